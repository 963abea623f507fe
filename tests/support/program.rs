//! The real `vicky` binary, in a config directory of its own.

use std::{
    fs,
    path::{Path, PathBuf},
    process::{ExitStatus, Stdio},
    sync::Arc,
};

use parking_lot::Mutex;
use rustix::process::{Pid, Signal, kill_process};
use tokio::{
    io::{AsyncRead, AsyncReadExt},
    process::{Child, Command},
    time::timeout,
};

use super::{PATIENCE, eventually};

pub(crate) struct Home {
    folder: tempfile::TempDir,
    program: PathBuf,
}

/// The program of an example. `cargo test --workspace` builds them, but `--test e2e` does not.
pub(crate) fn example(name: &str) -> PathBuf {
    let program = Path::new(env!("CARGO_BIN_EXE_vicky")).with_file_name("examples").join(name);
    assert!(program.exists(), "run `cargo test --workspace --no-run` first, which builds {name}");
    program
}

impl Home {
    pub(crate) fn new() -> Self {
        let installed = std::env::var_os("TEST_PROGRAM");
        Self::of(installed.unwrap_or(env!("CARGO_BIN_EXE_vicky").into()))
    }

    /// For another program than `vicky`.
    pub(crate) fn of(program: impl Into<PathBuf>) -> Self {
        Self { folder: tempfile::tempdir().unwrap(), program: program.into() }
    }

    pub(crate) fn path(&self, file: &str) -> PathBuf {
        self.folder.path().join("config").join(file)
    }

    pub(crate) fn save(&self, file: &str, content: impl AsRef<[u8]>) -> &Self {
        fs::create_dir_all(self.path(file).parent().unwrap()).unwrap();
        fs::write(self.path(file), content).unwrap();
        self
    }

    /// With none of the developer's own keys or proxies.
    pub(crate) fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(&self.program);
        command.args(arguments).env_clear().current_dir(self.folder.path()).kill_on_drop(true);
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    pub(crate) async fn run(&self, arguments: &[&str]) -> Finished {
        finish(&mut self.command(arguments)).await
    }

    /// Runs a line of words that must succeed, and gives its output.
    pub(crate) async fn does(&self, line: &str) -> String {
        let done = self.run(&Vec::from_iter(line.split(' '))).await;
        assert_eq!(done.code, 0, "{line}: {done:?}");
        done.out
    }

    /// Waits until the memory of group 300 lacks `fragment`.
    pub(crate) async fn comes_to_forget(&self, fragment: &str) {
        let gone = async {
            while self.does("memory export --conversation group:300").await.contains(fragment) {}
        };
        timeout(PATIENCE, gone).await.expect("it is still remembered");
    }

    /// One field of each hit of a search.
    pub(crate) async fn finds(&self, search: &str, field: &str) -> Vec<String> {
        let hits: Vec<serde_json::Value> =
            serde_json::from_str(&self.does(&format!("{search} --json")).await).unwrap();
        hits.iter()
            .map(|it| it[field].as_str().map_or_else(|| it[field].to_string(), str::to_owned))
            .collect()
    }

    /// Imports messages, each as its user and its text, two hours apart so that none explains another.
    pub(crate) async fn import(&self, chat: &str, messages: &[(i64, &str)]) {
        let lines = messages.iter().zip(0..).map(|((user, text), index)| {
            let time = chrono::DateTime::from_timestamp(1_700_000_000 + index * 7200, 0);
            format!(
                "{}\n",
                serde_json::json!({ "id": text, "user": user, "text": text, "time": time })
            )
        });
        self.save("../import.jsonl", lines.collect::<String>());
        self.does(&format!("memory import import.jsonl --conversation {chat}")).await;
    }
}

#[derive(Debug)]
pub(crate) struct Finished {
    pub(crate) code: i32,
    pub(crate) out: String,
    pub(crate) err: String,
}

pub(crate) async fn finish(command: &mut Command) -> Finished {
    let output = timeout(PATIENCE, command.output()).await.expect("it did not end").unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    Finished {
        code: output.status.code().unwrap(),
        out: text(output.stdout),
        err: text(output.stderr),
    }
}

/// All that a process has written so far.
#[derive(Clone, Default)]
pub(crate) struct Transcript(Arc<Mutex<(Vec<u8>, usize)>>);

impl Transcript {
    pub(crate) fn follow(&self, mut source: impl AsyncRead + Unpin + Send + 'static) {
        let this = self.clone();
        tokio::spawn(async move {
            let mut buffer = [0; 4096];
            while let Ok(length @ 1..) = source.read(&mut buffer).await {
                this.add(&buffer[..length]);
            }
        });
    }

    pub(crate) fn add(&self, bytes: &[u8]) {
        self.0.lock().0.extend(bytes);
    }

    pub(crate) fn text(&self) -> String {
        String::from_utf8_lossy(&self.0.lock().0).into_owned()
    }

    /// Waits for `fragment` after the last one that was waited for.
    pub(crate) async fn shows(&self, fragment: &str) {
        let is_there = || {
            let (bytes, read) = &mut *self.0.lock();
            let position =
                bytes[*read..].windows(fragment.len()).position(|it| it == fragment.as_bytes());
            position.inspect(|position| *read += position + fragment.len()).is_some()
        };
        eventually(|| format!("{fragment:?} in:\n{}", self.text()), is_there).await;
    }

    /// Waits for `start`, and gives the rest of its line.
    pub(crate) async fn line_after(&self, start: &str) -> String {
        self.has(start).await;
        self.text().split(start).nth(1).unwrap().lines().next().unwrap().to_owned()
    }

    /// For things whose order is open.
    pub(crate) async fn has(&self, fragment: &str) {
        eventually(
            || format!("{fragment:?} in:\n{}", self.text()),
            || self.text().contains(fragment),
        )
        .await;
    }
}

pub(crate) struct Process {
    child: Child,
    pub(crate) log: Transcript,
}

impl Process {
    pub(crate) fn start(command: &mut Command) -> Self {
        let (mut child, log) = (command.spawn().unwrap(), Transcript::default());
        child.stdout.take().into_iter().for_each(|pipe| log.follow(pipe));
        child.stderr.take().into_iter().for_each(|pipe| log.follow(pipe));
        Self { child, log }
    }

    pub(crate) fn id(&self) -> u32 {
        self.child.id().unwrap()
    }

    pub(crate) fn signal(&self, signal: Signal) {
        kill_process(Pid::from_raw(self.id() as i32).unwrap(), signal).unwrap();
    }

    /// Gives a function that kills the process from another task. It must be called before `end`.
    pub(crate) fn killer(&self) -> impl FnOnce() + Send + use<> {
        let id = Pid::from_raw(self.id() as i32).unwrap();
        move || kill_process(id, Signal::KILL).unwrap()
    }

    pub(crate) async fn end(&mut self) -> ExitStatus {
        let status = timeout(PATIENCE, self.child.wait()).await;
        status.unwrap_or_else(|_| panic!("it did not end:\n{}", self.log.text())).unwrap()
    }
}

pub(crate) fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}
