//! The inside of a script's process. Each message is one line of JSON.

use std::{
    io::{self, BufRead, Write},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
        mpsc,
    },
    thread,
    time::Duration,
};

use super::sandbox;
use crate::{
    ScriptError, ScriptErrorKind,
    engine::{STACK_BYTES, Session},
    protocol::{Action, Input, Step, json_line},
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
            for line in io::stdin().lock().lines() {
                let input = serde_json::from_str(&line?)?;
                is_busy.store(true, Ordering::Relaxed);
                step_began.try_send(()).ok();
                let step = match enter_sandbox_for(&input) {
                    Ok(()) => session.step(input),
                    Err(error) => Step::death(error),
                };
                is_busy.store(false, Ordering::Relaxed);
                write(&json_line(&step)?)?;
            }
            Ok(())
        }
    })?;
    // A script that is stuck never sees its input end, so this thread looks for the host meanwhile.
    // JSON allows a space before a value, and writing one fails once the host is gone.
    for () in steps {
        thread::sleep(HOST_CHECK_INTERVAL);
        while is_busy.load(Ordering::Relaxed) && !engine.is_finished() {
            if write(b" ").is_err() {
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

fn write(bytes: &[u8]) -> io::Result<()> {
    let mut host = io::stdout().lock();
    host.write_all(bytes)?;
    host.flush()
}
