//! The outside of a VM: where it runs, and what happens when it stops answering.

mod child;
mod frames;
#[cfg_attr(
    not(all(
        target_os = "linux",
        target_endian = "little",
        any(target_arch = "x86_64", target_arch = "aarch64", target_arch = "riscv64")
    )),
    path = "no_sandbox.rs"
)]
mod sandbox;
mod serving;
mod thread;

use std::{io, sync::mpsc, time::Duration};

pub use self::{child::ChildCommand, serving::serve_child};
use self::{child::Process, thread::Thread};
use crate::{
    ScriptError, ScriptErrorKind,
    protocol::{Input, Step},
};

/// How long past its allowance a script may take to notice its interrupt.
const GRACE: Duration = Duration::from_secs(1);

/// Dropping it ends its thread or its process.
pub(crate) struct Vm {
    place: Place,
    file: String,
}

enum Place {
    Thread(Thread),
    Child(Box<Process>),
}

impl Place {
    async fn step(&mut self, input: Input) -> io::Result<Step> {
        match self {
            Self::Thread(thread) => thread.step(input).await,
            Self::Child(process) => process.step(&input).await,
        }
    }
}

impl Vm {
    /// On a thread, or with `child` in a process of its own.
    pub(crate) fn new(file: &str, child: Option<&ChildCommand>) -> Result<Self, ScriptError> {
        let place = match child {
            Some(command) => Process::start(command).map(Box::new).map(Place::Child),
            None => Thread::start().map(Place::Thread),
        };
        let place = place.map_err(|error| {
            let reason = format!("cannot start its engine: {error}");
            ScriptError::new(ScriptErrorKind::Refused, file, reason)
        })?;
        Ok(Self { place, file: file.to_owned() })
    }

    /// After a step with a `death`, or one that was not awaited to its end, drop the VM.
    pub(crate) async fn step(&mut self, input: Input, allowance: Duration) -> Step {
        let is_simulated = input.pretence.is_some();
        let (kind, reason) = tokio::select! {
            biased;
            step = self.place.step(input) => match step {
                Ok(step) => return step,
                Err(error) if error.kind() == io::ErrorKind::BrokenPipe => {
                    (ScriptErrorKind::Interrupted, "its process had ended".to_owned())
                }
                Err(_) => (ScriptErrorKind::Runaway, "its engine crashed".to_owned()),
            },
            () = real_time(allowance + GRACE, is_simulated) => {
                if let Place::Thread(thread) = &self.place {
                    thread.abandon();
                }
                let reason =
                    format!("it ran for over {allowance:?} in native code, which cannot be interrupted");
                (ScriptErrorKind::Runaway, reason)
            }
        };
        Step::death(ScriptError::new(kind, &self.file, reason))
    }
}

/// A paused clock leaps ahead whenever the runtime is idle, but not while a blocking task runs.
async fn real_time(span: Duration, is_clock_paused: bool) {
    if is_clock_paused {
        let (_until_dropped, wait) = mpsc::channel::<()>();
        tokio::task::spawn_blocking(move || wait.recv_timeout(span)).await.ok();
    } else {
        tokio::time::sleep(span).await;
    }
}
