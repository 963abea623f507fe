//! Reads lines with editing and history, on a thread, because that blocks.

use std::{
    path::{Path, PathBuf},
    sync::mpsc,
    thread,
};

use anyhow::Context;
use rustyline::{
    Cmd, Config, DefaultEditor, KeyCode, KeyEvent, Modifiers,
    error::ReadlineError,
    history::{FileHistory, History},
};
use tokio::sync::oneshot;
use vicky_core::forgetting::asks_to_forget;

use super::Screen;

const PROMPT: &str = "> ";
const HISTORY_LINES: usize = 1000;
pub(crate) const HISTORY_FILE: &str = "chat-history.txt";

type Line = rustyline::Result<Option<String>>;

pub(super) struct Editor {
    /// Each with a question to ask, or none for a message.
    requests: mpsc::Sender<(Option<String>, oneshot::Sender<Line>)>,
    screen: Screen,
}

impl Editor {
    pub(super) fn open(history: PathBuf, screen: Screen) -> anyhow::Result<Self> {
        let mut editor = DefaultEditor::with_config(config()?)?;
        if let Ok(printer) = editor.create_external_printer() {
            screen.attach(Some(Box::new(printer)));
        }
        editor.bind_sequence(KeyEvent(KeyCode::Enter, Modifiers::ALT), Cmd::Newline);
        let (requests, inbox) = mpsc::channel::<(Option<String>, oneshot::Sender<Line>)>();
        thread::Builder::new().name("input".into()).spawn(move || {
            for (question, answer) in inbox {
                // `/forget` may have changed the file. There is none at first, and a chat can do without.
                editor.clear_history().ok();
                editor.load_history(&history).ok();
                let line = match question {
                    Some(question) => ask(&mut editor, &question),
                    None => read(&mut editor),
                };
                editor.append_history(&history).ok();
                answer.send(line).ok();
            }
        })?;
        Ok(Self { requests, screen })
    }

    /// A message, or the answer to a question. Gives none at the end of the input, or if a question
    /// is interrupted.
    pub(super) async fn read(&mut self, question: Option<&str>) -> anyhow::Result<Option<String>> {
        let (answer, line) = oneshot::channel();
        self.screen.flush().await;
        self.requests.send((question.map(str::to_owned), answer)).ok();
        line.await?.context("cannot read the input")
    }
}

impl Drop for Editor {
    fn drop(&mut self) {
        self.screen.attach(None);
    }
}

fn config() -> rustyline::Result<Config> {
    Ok(Config::builder().max_history_size(HISTORY_LINES)?.build())
}

/// Removes the messages for which `goes` holds from the file of an editor's history. It blocks.
pub(crate) fn remove_from_history(file: &Path, goes: impl Fn(&str) -> bool) -> anyhow::Result<()> {
    if !file.exists() {
        return Ok(());
    }
    let config = config()?;
    let (mut old, mut kept) =
        (FileHistory::with_config(&config), FileHistory::with_config(&config));
    old.load(file)?;
    for message in old.iter().filter(|message| !goes(message)) {
        kept.add(message)?;
    }
    if kept.is_empty() {
        // The editor does not write an empty history.
        std::fs::remove_file(file)?;
    } else if kept.len() < old.len() {
        kept.save(file)?;
    }
    Ok(())
}

fn ask(editor: &mut DefaultEditor, question: &str) -> Line {
    match editor.readline(question) {
        Err(ReadlineError::Interrupted | ReadlineError::Eof) => Ok(None),
        line => line.map(Some),
    }
}

/// A line that ends in a backslash goes on in the next.
fn read(editor: &mut DefaultEditor) -> Line {
    let (mut was_interrupted, mut text) = (false, String::new());
    loop {
        match editor.readline(if text.is_empty() { PROMPT } else { "… " }) {
            Ok(mut line) if line.ends_with('\\') => {
                line.pop();
                text.extend([&line, "\n"]);
            }
            Ok(line) => {
                text.push_str(&line);
                if !asks_to_forget(&text) {
                    editor.add_history_entry(&text)?;
                }
                return Ok(Some(text));
            }
            // The first Ctrl-C clears the message, and a second leaves.
            Err(ReadlineError::Interrupted) if !was_interrupted => {
                (was_interrupted, text) = (true, String::new())
            }
            Err(ReadlineError::Eof) if !text.is_empty() => return Ok(Some(text)),
            Err(ReadlineError::Interrupted | ReadlineError::Eof) => return Ok(None),
            Err(error) => return Err(error),
        }
    }
}
