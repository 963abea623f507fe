//! `vicky memory`

mod import;

use std::{path::PathBuf, process::ExitCode};

use anyhow::{bail, ensure};
use clap::{Args, Subcommand};
use serde_json::json;
use vicky_core::{
    ConversationId, UserId,
    notes::{Note, NoteKind, Scope},
};
use vicky_memory::{Hit, Saying, Selection};

use super::recall::{Desk, Search};
use crate::{config::Loaded, terminal::Screen};

#[derive(Args)]
pub(super) struct Chat {
    /// group:NUMBER, private:NUMBER, group:telegram:ID, or the name of a conversation in the terminal
    #[arg(long = "conversation", value_name = "ID", value_parser = conversation)]
    id: ConversationId,
}

#[derive(Args)]
pub(super) struct Person {
    /// Only this person's, and those that they have shared
    #[arg(long, value_name = "ID")]
    user: Option<String>,
}

#[derive(Subcommand)]
pub(super) enum MemoryCommand {
    /// Add messages from JSON Lines of {id, user, text, time}, with time in RFC 3339
    Import {
        /// The file; - for standard input
        file: PathBuf,
        #[command(flatten)]
        chat: Chat,
    },
    /// Search a chat as a turn does
    Search {
        #[command(flatten)]
        search: Search,
        #[command(flatten)]
        chat: Chat,
        /// Search as this person, who is then "I" and has their shared facts
        #[arg(long, value_name = "ID")]
        user: Option<String>,
    },
    /// List a chat's facts, or without --conversation the chats
    List {
        /// group:NUMBER, private:NUMBER, group:telegram:ID, or the name of a conversation in the terminal
        #[arg(long, value_name = "ID", value_parser = conversation)]
        conversation: Option<ConversationId>,
        #[command(flatten)]
        person: Person,
    },
    /// Print a chat's messages and facts, in the form that import reads
    Export {
        #[command(flatten)]
        chat: Chat,
        #[command(flatten)]
        person: Person,
    },
    /// Erase memories, with all that was derived from them
    Forget {
        /// The numbers of facts, as list shows them
        #[arg(value_name = "NUMBER", group = "which")]
        numbers: Vec<i64>,
        /// A message, by the id that search and export show
        #[arg(long = "id", value_name = "ID", group = "which", allow_hyphen_values = true)]
        ids: Vec<String>,
        /// All that hold these words
        #[arg(long, value_name = "TEXT", group = "which")]
        words: Option<String>,
        /// Everything
        #[arg(long, group = "which")]
        all: bool,
        #[command(flatten)]
        chat: Chat,
        #[command(flatten)]
        person: Person,
    },
}

/// A bare name is the terminal's, as it is for `vicky chat`.
fn conversation(text: &str) -> Result<ConversationId, vicky_core::ParseIdError> {
    match text.trim() {
        name if !name.is_empty() && !name.contains([':', '：']) => {
            Ok(ConversationId::console(name))
        }
        id => id.replacen('：', ":", 1).parse(),
    }
}

fn user(given: Option<String>) -> Option<UserId> {
    given.map(|it| it.trim().into())
}

fn line(note: &Note) -> String {
    let Saying { id, user, name, text, time, confidence, importance, .. } = Saying::of(note);
    let (who, time) = (
        name.map_or_else(|| user.to_string(), |it| format!("{it} ({user})")),
        time.format("%Y-%m-%d %H:%M"),
    );
    let text = text.replace('\n', " ");
    match confidence.zip(importance).filter(|_| note.kind != NoteKind::Message) {
        Some((sure, weight)) => format!(
            "{} {id}  {time}  {who}: {text}  (confidence {sure:.1}, importance {weight:.1})",
            note.kind.as_str()
        ),
        None => format!("message {id}  {time}  {who}: {text}"),
    }
}

fn show(Hit { note, score, .. }: &Hit) -> (serde_json::Value, String) {
    let Saying { id, user, text, time, kind, .. } = Saying::of(note);
    let source = note.scope.to_string();
    (
        json!({ "id": id, "source": source, "text": text, "score": score, "kind": kind, "user": user, "time": time }),
        line(note),
    )
}

pub(super) async fn run(
    loaded: Loaded,
    command: MemoryCommand,
    screen: &Screen,
) -> anyhow::Result<ExitCode> {
    let desk = Desk::open(loaded, screen).await?;
    let outcome = carry_out(&desk, command).await;
    desk.close().await;
    outcome
}

/// An empty chat is most often a slip in its name.
async fn mention_if_empty(desk: &Desk<'_>, chat: &ConversationId) -> anyhow::Result<()> {
    if desk.store.notes.postings(&Scope::Chat(chat.clone()), &[]).await?.notes == 0 {
        desk.screen.remark(format!(
            "warning: nothing is remembered of {chat}; `vicky memory list` shows the chats"
        ));
    }
    Ok(())
}

async fn carry_out(desk: &Desk<'_>, command: MemoryCommand) -> anyhow::Result<ExitCode> {
    let (memories, screen) = (&desk.recall.memories, desk.screen);
    match command {
        MemoryCommand::Import { file, chat } => return import::run(desk, &file, &chat.id).await,
        MemoryCommand::Search { search, chat: Chat { id: chat }, user: asker } => {
            mention_if_empty(desk, &chat).await?;
            desk.embed([Scope::Chat(chat.clone())]).await;
            let find = async |query: vicky_memory::Query| match user(asker.clone()) {
                Some(asker) => memories.search(&chat, &query.by(asker)).await,
                None => memories.search(&chat, &query).await,
            };
            desk.answer(search, chat.clone(), find, show).await?;
        }
        MemoryCommand::List { conversation: None, person } => {
            ensure!(person.user.is_none(), "--user needs --conversation");
            let mut chats = desk.store.notes.scopes().await?;
            chats.retain(|(scope, _)| matches!(scope, Scope::Chat(_)));
            chats.iter().for_each(|(chat, count)| {
                screen.line(format!("{chat}  messages and facts: {count}"))
            });
            if chats.is_empty() {
                screen.remark("Nothing is remembered yet.");
            }
        }
        MemoryCommand::List { conversation: Some(chat), person } => {
            mention_if_empty(desk, &chat).await?;
            let facts = memories.facts(&chat, user(person.user).as_ref()).await?;
            facts.iter().for_each(|fact| screen.line(line(fact)));
            if facts.is_empty() {
                screen.remark("There are no facts yet. `vicky memory export` shows the messages.");
            }
        }
        MemoryCommand::Export { chat, person } => {
            mention_if_empty(desk, &chat.id).await?;
            let print = async |page: Vec<Saying>| {
                screen.write(page.iter().map(|it| format!("{}\n", json!(it))).collect::<String>());
                screen.flush().await;
            };
            memories.export(&chat.id, user(person.user).as_ref(), print).await?;
        }
        MemoryCommand::Forget { numbers, ids, words, all, chat, person } => {
            let selection = match words {
                Some(words) => Selection::Words(words),
                None if !numbers.is_empty() => Selection::Ids(numbers),
                None if !ids.is_empty() => Selection::Imported(ids),
                None if all || person.user.is_some() => Selection::All,
                None => {
                    bail!("say what to erase: the numbers of facts, --id, --words, --user or --all")
                }
            };
            let count = memories
                .forget(&desk.agent, &chat.id, user(person.user).as_ref(), &selection)
                .await?;
            ensure!(count > 0, "{} has no such memory", chat.id);
            screen.line(format!("Facts and messages erased: {count}."));
        }
    }
    Ok(ExitCode::SUCCESS)
}
