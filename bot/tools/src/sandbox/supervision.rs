//! Watches a command, and ends all of its processes whatever becomes of the call.

use std::{collections::VecDeque, process::Stdio, sync::Arc, time::Duration};

use parking_lot::Mutex;
use tokio::{
    io::{AsyncRead, AsyncReadExt},
    process::{Child, Command},
};

use super::{
    SandboxError,
    backends::Launch,
    limits::{Limits, too_many_files},
};
use crate::{Sandbox, start_of};

/// Of the start and of the end each. The end is where a test run says how it went.
const KEPT_BYTES: usize = 10_000;
const MAX_OUTPUT_BYTES: usize = 20 << 20;
const LOOK_EVERY: Duration = Duration::from_millis(50);
/// The exit code with which a shell reports `SIGXFSZ`.
const FILE_TOO_LARGE: i32 = 128 + 25;
const LAST_WORDS: Duration = Duration::from_secs(1);

#[derive(Default)]
struct Output {
    start: Vec<u8>,
    end: VecDeque<u8>,
    bytes: usize,
}

impl Output {
    /// Says whether it has ended within the limit.
    async fn gather(&mut self, pipe: Option<&mut (impl AsyncRead + Unpin)>) -> bool {
        let (Some(pipe), mut buffer) = (pipe, vec![0; 1 << 16]) else { return true };
        while self.bytes <= MAX_OUTPUT_BYTES
            && let Ok(length @ 1..) = pipe.read(&mut buffer).await
        {
            let read = buffer.get(..length).unwrap_or_default();
            let (first, rest) = read.split_at(length.min(KEPT_BYTES - self.start.len()));
            self.start.extend(first);
            self.end.extend(rest);
            self.end.drain(..self.end.len().saturating_sub(KEPT_BYTES));
            self.bytes += length;
        }
        self.bytes <= MAX_OUTPUT_BYTES
    }

    fn text(mut self) -> String {
        if let cut @ 1.. = self.bytes - self.start.len() - self.end.len() {
            self.start.extend(format!("\n[{cut} bytes cut]\n").bytes());
        }
        self.start.extend(self.end);
        String::from_utf8_lossy(&self.start).trim_end().replace('\0', "")
    }
}

/// Names the limit that has been passed, if one has.
async fn check(limits: &Arc<Mutex<Limits>>, top: Option<u32>) -> Option<String> {
    let limits = Arc::clone(limits);
    tokio::task::spawn_blocking(move || limits.lock().passed(top)).await.ok().flatten()
}

/// Ends with the limit that has been passed.
async fn watch(limits: &Arc<Mutex<Limits>>, top: Option<u32>) -> String {
    loop {
        tokio::time::sleep(LOOK_EVERY).await;
        if let Some(limit) = check(limits, top).await {
            return limit;
        }
    }
}

struct Running {
    child: Child,
    /// Of its process group too.
    #[cfg_attr(not(unix), expect(dead_code, reason = "there are no process groups"))]
    id: Option<u32>,
    remove: Option<std::process::Command>,
    scratch: Option<tempfile::TempDir>,
}

impl Drop for Running {
    /// Bubblewrap's end takes its namespace along, with whatever has left the group.
    fn drop(&mut self) {
        #[cfg(unix)]
        if let Some(group) = self.id.and_then(|it| rustix::process::Pid::from_raw(it.cast_signed()))
        {
            rustix::process::kill_process_group(group, rustix::process::Signal::KILL).ok();
        }
        // It is started here, so that it also runs if this process ends at once.
        let removal = self
            .remove
            .as_mut()
            .and_then(|it| it.stdout(Stdio::null()).stderr(Stdio::null()).spawn().ok());
        let scratch = self.scratch.take();
        std::thread::Builder::new()
            .spawn(move || drop((removal.map(|mut it| it.wait()), scratch)))
            .ok();
    }
}

/// Gives the output, and how it ended.
pub(super) async fn run(launch: Launch, sandbox: &Sandbox) -> Result<Report, SandboxError> {
    let mut command = Command::from(launch.command);
    command.stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true);
    #[cfg(unix)]
    command.process_group(0);
    let mut child = command.spawn().map_err(|error| SandboxError::Failed(error.to_string()))?;
    let (mut out, mut err, id) = (child.stdout.take(), child.stderr.take(), child.id());
    let mut running = Running { child, id, remove: launch.remove, scratch: Some(launch.scratch) };
    let (mut output, mut own) = (Output::default(), Output::default());
    let limits = Arc::new(Mutex::new(launch.limits));
    let ending = tokio::select! {
        status = running.child.wait() => Ok(status.ok().and_then(|it| it.code())),
        false = async {
            tokio::select! {
                false = output.gather(out.as_mut()) => false,
                false = own.gather(err.as_mut()) => false,
                else => true,
            }
        } => Err(format!("it wrote more than {} MB", MAX_OUTPUT_BYTES >> 20)),
        limit = watch(&limits, id) => Err(limit),
        () = tokio::time::sleep(sandbox.timeout) => Err(format!("it ran for more than {:?}", sandbox.timeout)),
    };
    // A short command can pass the limit on files between two looks.
    let ending = match ending {
        Ok(Some(FILE_TOO_LARGE)) => Err(too_many_files(sandbox)),
        Ok(code) => check(&limits, None).await.map_or(Ok(code), Err),
        stopped => stopped,
    };
    drop(running);
    tokio::time::timeout(LAST_WORDS, async {
        tokio::join!(output.gather(out.as_mut()), own.gather(err.as_mut()))
    })
    .await
    .ok();
    let has_failed = ending != Ok(Some(0));
    let last_line = match ending {
        Ok(Some(1..)) if output.bytes == 0 && own.bytes > 0 => {
            return Err(SandboxError::Failed(start_of(&own.text(), 500)));
        }
        Ok(Some(code)) => format!("[exit code {code}]"),
        Ok(None) => "[it was killed]".to_owned(),
        Err(limit) => format!("[it was stopped: {limit}]"),
    };
    let text = format!("{}\n{last_line}", output.text()).trim_start_matches('\n').to_owned();
    Ok(Report { text, has_failed })
}

/// What a command has written, with a last line that says how it ended.
pub(super) struct Report {
    pub(super) text: String,
    pub(super) has_failed: bool,
}
