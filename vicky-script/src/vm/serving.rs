//! The inside of a script's process.

use std::{
    io::{self, Read, Write},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
        mpsc,
    },
    thread,
    time::Duration,
};

use super::{frames, sandbox};
use crate::{
    ScriptError, ScriptErrorKind,
    engine::{STACK_BYTES, Session},
    protocol::{Action, Input, Step},
};

/// How often a process whose script is busy makes sure that the host is still there.
const HOST_CHECK_INTERVAL: Duration = Duration::from_secs(1);

/// Runs one script for a host on standard input and output. It returns when the host is gone,
/// perhaps with the script still running: exit the process then.
///
/// On Linux, it puts the whole process into a sandbox, in which no thread can open a file or a
/// socket, or start a program. Call it before the program opens anything, since that stays open.
pub fn serve_child() -> io::Result<()> {
    let is_busy = Arc::new(AtomicBool::new(false));
    let (step_began, steps) = mpsc::sync_channel(1);
    let engine = thread::Builder::new().stack_size(STACK_BYTES).spawn({
        let is_busy = Arc::clone(&is_busy);
        move || {
            let mut session = Session::default();
            while let Some(input) = read()? {
                is_busy.store(true, Ordering::Relaxed);
                step_began.try_send(()).ok();
                let step = match enter_sandbox_for(&input) {
                    Ok(()) => session.step(input),
                    Err(error) => Step::death(error),
                };
                is_busy.store(false, Ordering::Relaxed);
                write(&frames::encode(&step)?)?;
            }
            Ok(())
        }
    })?;
    // A script that is stuck never sees its input end, so this thread looks for the host meanwhile.
    // Writing an empty frame fails once the host is gone.
    for () in steps {
        thread::sleep(HOST_CHECK_INTERVAL);
        while is_busy.load(Ordering::Relaxed) && !engine.is_finished() {
            if write(&frames::EMPTY).is_err() {
                return Ok(());
            }
            thread::sleep(HOST_CHECK_INTERVAL);
        }
    }
    engine.join().map_err(|_| io::Error::other("the engine panicked"))?
}

/// Enters the sandbox before a script is compiled. Some kernels and emulators refuse that, and then
/// only the operator's own scripts run.
fn enter_sandbox_for(input: &Input) -> Result<(), ScriptError> {
    let Action::Start(_, setup) = &input.action else { return Ok(()) };
    match sandbox::enter() {
        Err(error) if setup.source.granted().is_some() => Err(ScriptError::new(
            ScriptErrorKind::Refused,
            setup.source.entry(),
            format!("it is confined, and this system refuses the sandbox: {error}"),
        )),
        _ => Ok(()),
    }
}

/// Gives none once the host is gone.
fn read() -> io::Result<Option<Input>> {
    let (mut host, mut length) = (io::stdin().lock(), frames::EMPTY);
    if host.read_exact(&mut length).is_err() {
        return Ok(None);
    }
    let mut content = vec![0; u32::from_be_bytes(length) as usize];
    host.read_exact(&mut content)?;
    frames::decode(&content).map(Some)
}

fn write(bytes: &[u8]) -> io::Result<()> {
    let mut host = io::stdout().lock();
    host.write_all(bytes)?;
    host.flush()
}
