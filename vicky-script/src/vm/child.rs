//! The host's side of a VM in a process of its own, which can be killed.

use std::{ffi::OsString, io, path::PathBuf, process::Stdio};

use tokio::{
    io::{AsyncReadExt, AsyncWriteExt, BufReader},
    process::{Child, ChildStdin, ChildStdout, Command},
};

use super::frames;
use crate::protocol::{Input, Step};

const MAX_FRAME_BYTES: u32 = 1 << 30;

/// Starts a process that calls [`serve_child`](crate::serve_child): usually the program itself,
/// with a hidden argument. The tokio runtime needs its I/O driver, as `#[tokio::main]` gives it.
#[derive(Debug, Clone)]
pub struct ChildCommand {
    program: PathBuf,
    arguments: Vec<OsString>,
}

impl ChildCommand {
    /// Runs `program` with `arguments`, and with no environment but `TZ`.
    pub fn new(
        program: impl Into<PathBuf>,
        arguments: impl IntoIterator<Item = impl Into<OsString>>,
    ) -> Self {
        Self { program: program.into(), arguments: arguments.into_iter().map(Into::into).collect() }
    }
}

fn environment() -> impl Iterator<Item = (&'static str, OsString)> {
    // Without `TZ`, glibc reads this file again for each `mktime`, which the sandbox would refuse.
    let system_zone = cfg!(target_os = "linux").then(|| ":/etc/localtime".into());
    let zone = std::env::var_os("TZ").or(system_zone);
    // Parts of Windows do not load without `SYSTEMROOT`.
    [("TZ", zone), ("SYSTEMROOT", std::env::var_os("SYSTEMROOT"))]
        .into_iter()
        .filter_map(|(name, value)| Some((name, value?)))
}

/// Dropping it kills the process.
pub(super) struct Process {
    _child: Child,
    to_child: ChildStdin,
    from_child: BufReader<ChildStdout>,
}

impl Process {
    pub(super) fn start(ChildCommand { program, arguments }: &ChildCommand) -> io::Result<Self> {
        let mut command = Command::new(program);
        command.args(arguments).env_clear().envs(environment()).kill_on_drop(true);
        // Ctrl-C is for the host, which then lets `onUnload` run.
        #[cfg(unix)]
        command.process_group(0);
        #[cfg(windows)]
        {
            const CREATE_NEW_PROCESS_GROUP: u32 = 0x200;
            command.creation_flags(CREATE_NEW_PROCESS_GROUP);
        }
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
        let mut child = command.spawn()?;
        let pipes = child.stdin.take().zip(child.stdout.take());
        let (to_child, from_child) = pipes.ok_or(io::ErrorKind::BrokenPipe)?;
        Ok(Self { _child: child, to_child, from_child: BufReader::new(from_child) })
    }

    /// Gives [`io::ErrorKind::BrokenPipe`] if the process had ended before it got the input.
    pub(super) async fn step(&mut self, input: &Input) -> io::Result<Step> {
        self.to_child.write_all(&frames::encode(input)?).await?;
        self.to_child.flush().await?;
        let length = loop {
            match self.from_child.read_u32().await? {
                0 => {}
                length @ ..=MAX_FRAME_BYTES => break length,
                _ => return Err(io::ErrorKind::InvalidData.into()),
            }
        };
        let mut content = Vec::new();
        (&mut self.from_child).take(length.into()).read_to_end(&mut content).await?;
        frames::decode(&content)
    }
}
