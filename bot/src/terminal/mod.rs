//! The terminal as a channel. Its user is an admin.

mod approval;
mod coding;
mod editor;
mod printer;
mod screen;
mod style;
mod wizard;

use std::{
    fs::File,
    hash::{DefaultHasher, Hash, Hasher},
    io::{IsTerminal, stdin},
    process::ExitCode,
    sync::Arc,
};

use tokio::sync::Notify;
use vicky_core::{
    Admission, ConversationId, Ending, Inbound, Language, Role, Sink, Speaker, Turn, Venue, mcp,
};

pub(crate) use self::{
    approval::Approver,
    coding::Coding,
    editor::{HISTORY_FILE, remove_from_history},
    printer::Manner,
    screen::Screen,
    wizard::{SetUp, Wizard},
};
use self::{editor::Editor, printer::Printer};
use crate::app::App;

const USER: &str = "console";
const LOCK_FILES: u64 = 256;
const MCP_GRACE: std::time::Duration = std::time::Duration::from_secs(3);

pub(crate) struct Terminal<'a> {
    pub(crate) app: &'a App,
    pub(crate) screen: &'a Screen,
    pub(crate) conversation: ConversationId,
    pub(crate) manner: Manner,
    pub(crate) approver: Arc<Approver>,
    pub(crate) coding: Option<Coding>,
}

/// A message that is being handled.
struct Exchange {
    turn: Turn,
    /// Rung when a tool wants the next line.
    listening: Arc<Notify>,
    _lock: File,
}

impl Terminal<'_> {
    /// Handles one message, where no other can follow.
    pub(crate) async fn ask(&self, text: String) -> anyhow::Result<ExitCode> {
        let Some(text) = self.for_the_agent(text).await else { return Ok(ExitCode::SUCCESS) };
        let can_be_asked =
            self.coding.is_some() && stdin().is_terminal() && !self.approver.approves_all();
        let (mut editor, mut exchange) =
            (can_be_asked.then(|| self.editor()).transpose()?, self.begin(text).await?);
        let code = self.follow(&mut exchange, editor.as_mut()).await.unwrap_or_else(|| {
            exchange.turn.abort();
            self.screen.remark("it waits for an answer, which only `vicky chat` can give");
            ExitCode::FAILURE
        });
        self.await_delegates(editor.as_mut()).await;
        Ok(if self.approver.has_lacked_a_person() { ExitCode::FAILURE } else { code })
    }

    async fn for_the_agent(&self, line: String) -> Option<String> {
        match &self.coding {
            Some(coding) => self.prepare(coding, line).await,
            None => Some(line),
        }
    }

    fn editor(&self) -> anyhow::Result<Editor> {
        Editor::open(self.app.loaded().data_directory().join(HISTORY_FILE), self.screen.clone())
    }

    /// Those in the background would be cut off by the end, or could not ask for approval.
    async fn await_delegates(&self, mut keyboard: Option<&mut Editor>) {
        while self.app.agent.delegates_at_work(&self.conversation) > 0 {
            let goes_on = tokio::select! {
                () = tokio::time::sleep(std::time::Duration::from_millis(50)) => true,
                Some(question) = self.approver.next_question() => {
                    self.approver.put(question, keyboard.as_deref_mut(), self.screen, self.language()).await
                }
                Ok(()) = tokio::signal::ctrl_c() => false,
            };
            if !goes_on {
                self.app.agent.stop(&self.conversation, None);
            }
        }
    }

    async fn begin(&self, text: String) -> anyhow::Result<Exchange> {
        // The terminal has just started its MCP servers, and the model should have their tools.
        tokio::time::timeout_at(self.app.started + MCP_GRACE, self.app.mcp.settled()).await.ok();
        for (name, status) in self.app.mcp.statuses() {
            if status == mcp::Status::Connecting {
                self.screen.remark(format!(
                    "note: the MCP server {name} is still connecting, so its tools are missing"
                ));
            }
        }
        // Two terminals in one conversation take turns, as two people in a group do.
        let mut hasher = DefaultHasher::new();
        self.conversation.hash(&mut hasher);
        let path = self
            .app
            .loaded()
            .data_directory()
            .join(format!("console-{:x}.lock", hasher.finish() % LOCK_FILES));
        let lock = tokio::task::spawn_blocking(|| {
            File::create(path).and_then(|file| file.lock().map(|()| file))
        });
        let (_lock, listening) = (lock.await??, Arc::default());
        Ok(Exchange { turn: self.send(text, &listening), listening, _lock })
    }

    fn inbound(&self, text: String) -> Inbound {
        let now = self.app.loaded().config.timezone.0.now();
        Inbound::new(self.conversation.clone(), Speaker::admin(USER), text).at(now)
    }

    fn send(&self, text: String, listening: &Arc<Notify>) -> Turn {
        let printer = Printer::new(self.screen.clone(), self.manner, Arc::clone(listening));
        self.app.agent.receive(self.inbound(text), printer)
    }

    /// Waits for the end, or gives none if the turn needs another line first. Ctrl-C stops it.
    async fn follow(
        &self,
        exchange: &mut Exchange,
        mut keyboard: Option<&mut Editor>,
    ) -> Option<ExitCode> {
        let ending = loop {
            let goes_on = tokio::select! {
                biased;
                ending = &mut exchange.turn => break ending,
                () = exchange.listening.notified() => return None,
                Some(question) = self.approver.next_question() => {
                    self.approver.put(question, keyboard.as_deref_mut(), self.screen, self.language()).await
                }
                Ok(()) = tokio::signal::ctrl_c() => false,
            };
            if !goes_on {
                exchange.turn.abort();
            }
        };
        Some(match ending {
            Ok(Ending::Aborted) => {
                self.screen.remark(self.language().texts().terminal_stopped());
                ExitCode::from(130)
            }
            Ok(_) => ExitCode::SUCCESS,
            Err(_) => ExitCode::FAILURE,
        })
    }

    pub(crate) async fn chat(&self) -> anyhow::Result<()> {
        let mut editor = self.editor()?;
        self.coding.iter().for_each(|it| self.screen.remark(it.folder.display().to_string()));
        self.screen.remark(self.language().texts().terminal_greeting());
        let mut waiting: Option<Exchange> = None;
        loop {
            let line =
                editor.read(None).await?.filter(|line| !["/exit", "/quit"].contains(&line.trim()));
            let mut exchange = match (line, waiting.take()) {
                (Some(line), None) => match self.for_the_agent(line).await {
                    Some(line) => self.begin(line).await?,
                    None => continue,
                },
                (Some(line), Some(asking)) => {
                    self.send(line, &asking.listening).await.ok();
                    asking
                }
                (None, asking) => {
                    asking.into_iter().for_each(|asking| asking.turn.abort());
                    return Ok(());
                }
            };
            // From a pipe, the next line is a message, and must not be taken for a yes.
            let has_keyboard = stdin().is_terminal();
            waiting = self
                .follow(&mut exchange, has_keyboard.then_some(&mut editor))
                .await
                .is_none()
                .then_some(exchange);
            if self.coding.is_some() && waiting.is_none() {
                self.await_delegates(has_keyboard.then_some(&mut editor)).await;
            }
        }
    }

    fn language(&self) -> Language {
        self.app.loaded().config.language.into()
    }
}

impl Venue for Terminal<'_> {
    fn admit(&self, due: &Inbound) -> Admission {
        if due.conversation == self.conversation {
            Admission::As(Role::Admin)
        } else {
            Admission::Elsewhere
        }
    }

    fn sink(&self, _: &mut Inbound) -> Box<dyn Sink> {
        Box::new(Printer::new(self.screen.clone(), Manner::Final, Arc::default()))
    }
}
