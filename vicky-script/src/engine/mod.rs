//! The inside of a VM. All here is synchronous, and stays on one thread.

mod clock;
mod js;
mod lua;

use std::{cell::RefCell, rc::Rc};

use serde_json::{Value, json};

use self::clock::Clock;
pub use self::js::globals_read_by;
use crate::{
    ScriptError, ScriptErrorKind,
    api::{Bridge, EXPORTS, functions},
    protocol::{Action, CallId, Delivery, Input, Output, Step},
};

/// The stack that a thread needs to run a [`Session`].
pub(crate) const STACK_BYTES: usize = 16 << 20;

trait Engine {
    /// Hands the prelude a message, and runs until all waits. An error ends the engine.
    fn deliver(&self, delivery: &Delivery) -> Result<(), Thrown>;
}

/// An error as an engine sees it.
#[derive(Debug, Default)]
struct Thrown {
    message: String,
    /// The file and the line in the source as written.
    place: Option<(String, u32)>,
    is_out_of_memory: bool,
}

/// What an engine's callbacks share with the session.
struct Shared {
    bridge: RefCell<Bridge>,
    clock: Clock,
    /// The first sign in this step that a limit was passed.
    fatal: RefCell<Option<Thrown>>,
}

impl Shared {
    fn error(&self, kind: ScriptErrorKind, thrown: Thrown) -> ScriptError {
        let source = &self.bridge.borrow().source;
        match thrown.place {
            Some((file, line)) => ScriptError::new(kind, &file, thrown.message).at(line, source),
            None => ScriptError::new(kind, source.entry(), thrown.message),
        }
    }

    /// Reports what a call threw, or with no call, what nobody caught.
    fn fail(&self, call: Option<CallId>, thrown: Thrown) {
        if thrown.is_out_of_memory || self.clock.has_run_out() {
            self.fatal.borrow_mut().get_or_insert(thrown);
            return;
        }
        let error = self.error(ScriptErrorKind::Thrown, thrown);
        self.bridge.borrow_mut().emit(match call {
            Some(call) => Output::Finished { call, outcome: Err(error) },
            None => Output::Stray(error),
        });
    }

    fn death(&self, outcome: Result<(), Thrown>) -> Option<ScriptError> {
        let timed_out = self.clock.has_run_out();
        let mut thrown = self.fatal.take().or(outcome.err()).or(timed_out.then(Thrown::default))?;
        let limits = self.bridge.borrow().limits;
        if timed_out {
            thrown.message = format!("stopped after running for {:?} without a pause", limits.run);
        } else if thrown.is_out_of_memory {
            thrown.message =
                format!("out of memory: the limit is {} MB", limits.memory_bytes >> 20);
        }
        Some(self.error(ScriptErrorKind::Limit, thrown))
    }
}

/// What a prelude needs to install the host API.
fn api_outline(bridge: &Bridge) -> Value {
    let wanted =
        functions::all().filter(|function| bridge.source.is_lua() || !function.is_for_lua_only);
    let mut functions: Vec<_> = wanted.map(|it| json!([it.path, it.keeps_functions])).collect();
    functions.extend(
        bridge.host_functions.iter().map(|name| json!([format!("vicky.host.{name}"), false])),
    );
    json!({ "functions": functions, "exports": EXPORTS, "isSimulated": bridge.pretence.is_some() })
}

/// One script's engine, from its first input to its last.
#[derive(Default)]
pub(crate) struct Session(Option<(Box<dyn Engine>, Rc<Shared>)>);

impl Session {
    pub(crate) fn step(&mut self, Input { action, pretence }: Input) -> Step {
        let delivery = match action {
            Action::Deliver(delivery) => delivery,
            Action::Start(call, mut setup) => {
                let (is_lua, limits, config) =
                    (setup.source.is_lua(), setup.limits, setup.config.take());
                let bridge = RefCell::new(Bridge::new(*setup, pretence));
                let shared = Rc::new(Shared {
                    bridge,
                    clock: Clock::new(limits.run),
                    fatal: RefCell::default(),
                });
                match if is_lua { lua::start(&shared) } else { js::start(&shared) } {
                    Ok(engine) => self.0 = Some((engine, shared)),
                    Err(error) => return Step::death(error),
                }
                Delivery::Start { call, config }
            }
        };
        let Some((engine, shared)) = &self.0 else { return Step::default() };
        shared.bridge.borrow_mut().pretence = pretence;
        shared.bridge.borrow_mut().note(&delivery);
        shared.clock.restart();
        let death = shared.death(engine.deliver(&delivery));
        let outputs = shared.bridge.borrow_mut().take_outputs();
        Step { outputs, death }
    }
}
