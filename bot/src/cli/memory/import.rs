//! `vicky memory import`, which holds one batch of the file at a time.

use std::{path::Path, process::ExitCode};

use anyhow::{Context, bail};
use indicatif::ProgressBar;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, BufReader};
use vicky_core::{ConversationId, notes::Scope};
use vicky_memory::{Imported, Saying};

use crate::cli::recall::{Desk, bar};

const BATCH_LINES: usize = 500;
const BATCH_BYTES: usize = 256 << 10;
const MAX_LINE_BYTES: u64 = 1 << 20;
const MAX_NAMED_FAULTS: usize = 20;

struct Import<'a> {
    desk: &'a Desk<'a>,
    file: &'a Path,
    chat: &'a ConversationId,
    bar: ProgressBar,
    batch: Vec<(usize, Saying)>,
    stored: usize,
    known: usize,
    faults: usize,
}

fn parse(line: &[u8]) -> Result<Option<Saying>, String> {
    let line = str::from_utf8(line).map_err(|_| "it is not UTF-8; save the file as UTF-8")?;
    match line.trim_start_matches('\u{feff}').trim() {
        "" => Ok(None),
        line if !line.starts_with('{') => Err("expected one JSON object on each line".to_owned()),
        line => serde_json::from_str(line)
            .map(Some)
            .map_err(|error| error.to_string().replace(" at line 1 column", ", at column")),
    }
}

/// What is wrong with the whole file, and not with one line.
fn ends_the_import(line: &[u8], number: usize) -> Option<&'static str> {
    let start = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line).trim_ascii();
    let faults = [
        (line.contains(&0), "it is not UTF-8; save the file as UTF-8"),
        (
            number == 1 && start.starts_with(b"["),
            "this is a JSON array; write one object on each line",
        ),
        (
            start.windows(3).any(|it| it == b"}\r{"),
            "its lines end in CR alone; save it with LF or CRLF",
        ),
        (line.len() as u64 == MAX_LINE_BYTES, "the line is longer than 1 MB"),
    ];
    faults.into_iter().find_map(|(is_so, fault)| is_so.then_some(fault))
}

pub(super) async fn run(
    desk: &Desk<'_>,
    file: &Path,
    chat: &ConversationId,
) -> anyhow::Result<ExitCode> {
    let unreadable = || format!("cannot read {}", file.display());
    let (input, length): (Box<dyn AsyncRead + Unpin>, _) = if file == "-" {
        (Box::new(tokio::io::stdin()), None)
    } else {
        let opened = tokio::fs::File::open(file).await.with_context(unreadable)?;
        let length = opened.metadata().await.ok().map(|it| it.len());
        (Box::new(opened), length)
    };
    let (bar, batch) = (bar("importing", length), Vec::new());
    let mut import = Import { desk, file, chat, bar, batch, stored: 0, known: 0, faults: 0 };
    let (mut input, mut line, mut held) =
        (BufReader::with_capacity(BATCH_BYTES, input), Vec::new(), 0);
    for number in 1.. {
        line.clear();
        let read = (&mut input)
            .take(MAX_LINE_BYTES)
            .read_until(b'\n', &mut line)
            .await
            .with_context(unreadable)?;
        if read == 0 {
            break;
        }
        if let Some(fault) = ends_the_import(&line, number) {
            import.store_batch().await?;
            bail!(
                "{}:{number}: {fault}. Lines imported before it: {}",
                file.display(),
                import.stored
            );
        }
        match parse(&line) {
            Ok(saying) => import.batch.extend(saying.map(|it| (number, it))),
            Err(fault) => import.name_fault(number, &fault),
        }
        import.bar.inc(read as u64);
        held += read;
        if import.batch.len() >= BATCH_LINES || held >= BATCH_BYTES {
            import.store_batch().await?;
            held = 0;
        }
    }
    import.store_batch().await?;
    import.finish().await
}

impl Import<'_> {
    fn name_fault(&mut self, line: usize, fault: &str) {
        self.faults += 1;
        if self.faults <= MAX_NAMED_FAULTS {
            self.desk.screen.remark(format!("{}:{line}: {fault}", self.file.display()));
        }
    }

    async fn store_batch(&mut self) -> anyhow::Result<()> {
        let (lines, sayings): (Vec<_>, Vec<_>) = self.batch.drain(..).unzip();
        for (line, outcome) in
            lines.into_iter().zip(self.desk.recall.memories.import(self.chat, &sayings).await?)
        {
            match outcome {
                Imported::Stored => self.stored += 1,
                Imported::Known => self.known += 1,
                Imported::NoRoom => self.name_fault(
                    line,
                    "this person has 8 preferences, or memory.maxPerUser facts, already",
                ),
                _ => self.name_fault(line, "another message in this chat has this `id`"),
            }
        }
        Ok(())
    }

    async fn finish(self) -> anyhow::Result<ExitCode> {
        let Self { desk, chat, stored, known, faults, bar, .. } = self;
        bar.finish_and_clear();
        desk.embed([Scope::Chat(chat.clone())]).await;
        desk.screen.line(format!(
            "Imported into {chat}: {stored}. Already there: {known}. Refused: {faults}."
        ));
        if desk.agent.settings(chat).memory.is_none() {
            desk.screen
                .remark("note: turns in this chat recall nothing until memory.enabled is true");
        }
        if chat.kind() == vicky_core::ConversationKind::Console && chat.key().parse::<u64>().is_ok()
        {
            desk.screen.remark(format!(
                "note: for a QQ chat, write --conversation group:{0} or private:{0}",
                chat.key()
            ));
        }
        Ok(if faults == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }
}
