//! The inside of a VM. All here is synchronous, and stays on one thread.

mod advice;
mod clock;
#[cfg(feature = "js")]
mod js;
mod linking;
#[cfg(feature = "lua")]
mod lua;

use std::{cell::RefCell, rc::Rc};

use serde_json::{Value, json};

#[cfg(feature = "js")]
pub use self::js::globals_read_by;
use self::{clock::Clock, linking::Links};
use crate::{
    ScriptError, ScriptErrorKind, ScriptLanguage,
    api::{Bridge, EXPORTS, functions},
    protocol::{Action, CallId, Delivery, Import, Input, Output, Pretence, Step},
    settings::raised_by,
};

/// The stack that a thread needs to run a [`Session`].
pub(crate) const STACK_BYTES: usize = 16 << 20;

trait Engine {
    /// Hands the prelude a message, and runs until all waits. An error ends the engine.
    fn deliver(&self, delivery: Delivery) -> Result<(), Thrown>;
}

/// A script whose files are being compiled.
trait Compiler {
    /// Compiles what it can with the files that there are, and gives the imports that it lacks.
    fn compile(&mut self, links: &mut Links) -> Result<Vec<Import>, ScriptError>;

    /// Makes the engine, once nothing is lacking.
    fn finish(self: Box<Self>, links: Links) -> Result<Box<dyn Engine>, ScriptError>;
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
        let Bridge { source, host_functions, .. } = &*self.bridge.borrow();
        let Thrown { mut message, place, .. } = thrown;
        let line = place
            .as_ref()
            .and_then(|(file, line)| source.file(file)?.lines().nth(line.checked_sub(1)? as usize));
        if let Some(advice) = advice::advise(&message, line.unwrap_or_default(), host_functions) {
            message = format!("{message}; {advice}");
        }
        match place {
            Some((file, line)) => ScriptError::new(kind, &file, message).at(line, source),
            None => ScriptError::new(kind, source.entry(), message),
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
        let (limits, source) = (self.bridge.borrow().limits, self.bridge.borrow().source.clone());
        if timed_out {
            let key = raised_by(source.name(), "runMs");
            thrown.message =
                format!("stopped after running for {:?} without a pause; {key}", limits.run);
        } else if thrown.is_out_of_memory {
            let key = raised_by(source.name(), "memoryMb");
            thrown.message =
                format!("out of memory: the limit is {} MB; {key}", limits.memory_bytes >> 20);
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
    json!({ "functions": functions, "exports": EXPORTS, "language": bridge.language, "isSimulated": bridge.pretence.is_some() })
}

#[cfg_attr(not(feature = "js"), allow(unused_variables))]
fn compiler(shared: &Rc<Shared>, is_isolated: bool) -> Result<Box<dyn Compiler>, ScriptError> {
    let source = shared.bridge.borrow().source.clone();
    match ScriptLanguage::split(source.entry()).map(|(_, language)| language) {
        #[cfg(feature = "lua")]
        Some(ScriptLanguage::Lua) => Ok(lua::compiler(shared)),
        #[cfg(feature = "js")]
        Some(ScriptLanguage::JavaScript | ScriptLanguage::TypeScript) => {
            Ok(js::compiler(shared, is_isolated))
        }
        other => Err(not_built_in(source.entry(), other.unwrap_or(ScriptLanguage::JavaScript))),
    }
}

/// Each language's feature has the name of its extension.
fn not_built_in(file: &str, language: ScriptLanguage) -> ScriptError {
    let feature = language.extension();
    let reason = format!("this program was built without the feature `{feature}` of vicky-script");
    crate::source::unusable(file, &reason)
}

/// A script that waits for the files of its imports.
struct Starting {
    call: CallId,
    config: Value,
    compiler: Box<dyn Compiler>,
    links: Links,
    shared: Rc<Shared>,
}

/// One script's engine, from its first input to its last.
#[derive(Default)]
pub(crate) struct Session {
    starting: Option<Starting>,
    running: Option<(Box<dyn Engine>, Rc<Shared>)>,
}

impl Session {
    pub(crate) fn step(&mut self, Input { action, pretence }: Input) -> Step {
        let starting = match action {
            Action::Deliver(delivery) => return self.deliver(delivery, pretence),
            Action::Start(call, setup) => {
                let is_isolated = setup.is_isolated;
                let (clock, config) = (Clock::new(setup.limits.run), setup.config.clone());
                let bridge = RefCell::new(Bridge::new(*setup, pretence));
                let shared = Rc::new(Shared { bridge, clock, fatal: RefCell::default() });
                let compiler = match compiler(&shared, is_isolated) {
                    Ok(compiler) => compiler,
                    Err(error) => return Step::death(error),
                };
                Starting { call, config, compiler, links: Links::default(), shared }
            }
            Action::Imported(imported) => {
                let Some(mut starting) = self.starting.take() else { return Step::default() };
                starting.links.add(imported);
                starting
            }
        };
        self.start(starting, pretence).unwrap_or_else(Step::death)
    }

    fn start(
        &mut self,
        mut starting: Starting,
        pretence: Option<Pretence>,
    ) -> Result<Step, ScriptError> {
        let wanted = starting.compiler.compile(&mut starting.links)?;
        if !wanted.is_empty() {
            self.starting = Some(starting);
            return Ok(Step { wanted, ..Step::default() });
        }
        let Starting { call, config, compiler, links, shared } = starting;
        self.running = Some((compiler.finish(links)?, shared));
        Ok(self.deliver(Delivery::Start { call, config }, pretence))
    }

    fn deliver(&self, delivery: Delivery, pretence: Option<Pretence>) -> Step {
        let Some((engine, shared)) = &self.running else { return Step::default() };
        shared.bridge.borrow_mut().pretence = pretence;
        shared.bridge.borrow_mut().note(&delivery);
        shared.clock.restart();
        let death = shared.death(engine.deliver(delivery));
        let outputs = shared.bridge.borrow_mut().take_outputs();
        Step { outputs, wanted: Vec::new(), death }
    }
}

#[cfg(all(test, feature = "js", not(feature = "ts"), not(feature = "lua")))]
mod tests {
    use vicky_core::{Agent, testing::ScriptedModel};

    use crate::{Scripts, Source};

    #[tokio::test]
    async fn a_script_in_a_language_that_is_left_out_is_told_the_feature() {
        let agent = Agent::builder(ScriptedModel::default()).build().unwrap();
        let scripts = Scripts::builder(&agent).build();
        let load = |file| scripts.load(Source::new(file, "").unwrap());
        load("a.js").await.unwrap();
        for (file, feature) in [("b.ts", "`ts`"), ("c.lua", "`lua`")] {
            let error = load(file).await.unwrap_err().to_string();
            assert!(error.contains(&format!("without the feature {feature}")), "{error}");
        }
    }
}
