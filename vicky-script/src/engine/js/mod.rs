//! JavaScript and TypeScript on QuickJS.

mod compile;
mod delays;
mod globals;
mod graph;
mod modules;

use std::{
    cell::RefCell,
    rc::Rc,
    time::{Duration, Instant},
};

use bytes::Bytes;
use rquickjs::{
    Coerced, Context, Ctx, Function, IntoJs, Module, Object, Persistent, Runtime, TypedArray,
    Value, context::EvalOptions, convert::List,
};

pub use self::globals::globals_read_by;
use self::{
    compile::Form,
    graph::Graph,
    modules::{Files, Modules},
};
use super::{Compiler, Engine, Shared, Thrown, advice, api_outline, linking::Links};
use crate::{
    ScriptError, ScriptErrorKind,
    api::{Bridge, Response},
    protocol::{CallId, Delivery, Import},
};

const PRELUDE: &str = include_str!("prelude.js");
/// The prelude evaluates each of these when a script first needs it.
const LIBRARIES: [(&str, &str); 7] = [
    ("bytes", include_str!("bytes.js")),
    ("commonJs", include_str!("common-js.js")),
    ("fetch", include_str!("fetch.js")),
    ("locale", include_str!("locale.js")),
    ("pairs", include_str!("pairs.js")),
    ("streams", include_str!("streams.js")),
    ("url", include_str!("url.js")),
];
const SCRIPT_STACK_BYTES: usize = super::STACK_BYTES / 4;
/// Only a step this long is worth the cost of a look at the heap.
const LONG_STEP: Duration = Duration::from_millis(1);
const SPARE_BYTES: usize = 256 << 10;
const MAX_STRAYS_PER_STEP: usize = 16;

/// Rejected promises that have no handler yet, with their reasons.
type Strays = Rc<RefCell<Vec<(Persistent<Value<'static>>, Persistent<Value<'static>>)>>>;

struct Js {
    // Values must go before the context that they live in.
    dispatch: Persistent<Function<'static>>,
    strays: Strays,
    context: Context,
    files: Rc<Files>,
    shared: Rc<Shared>,
}

struct JsCompiler {
    graph: Graph,
    shared: Rc<Shared>,
}

pub(super) fn compiler(shared: &Rc<Shared>, is_isolated: bool) -> Box<dyn Compiler> {
    let bridge = shared.bridge.borrow();
    let graph = Graph::new(bridge.source.clone(), bridge.limits, is_isolated);
    Box::new(JsCompiler { graph, shared: Rc::clone(shared) })
}

impl Compiler for JsCompiler {
    fn compile(&mut self, links: &mut Links) -> Result<Vec<Import>, ScriptError> {
        self.graph.extend(links)
    }

    fn finish(self: Box<Self>, links: Links) -> Result<Box<dyn Engine>, ScriptError> {
        let Graph { source, units, .. } = self.graph;
        start(&self.shared, Rc::new(Files { source, units, links: links.paths }))
    }
}

fn start(shared: &Rc<Shared>, files: Rc<Files>) -> Result<Box<dyn Engine>, ScriptError> {
    let (source, limits) = (files.source.clone(), shared.bridge.borrow().limits);
    let build = || -> rquickjs::Result<Box<dyn Engine>> {
        let runtime = Runtime::new()?;
        let modules = Modules { files: Rc::clone(&files), shared: Rc::clone(shared) };
        runtime.set_loader(modules.clone(), modules);
        runtime.set_max_stack_size(SCRIPT_STACK_BYTES);
        let context = Context::full(&runtime)?;
        let dispatch = context.with(|ctx| install(&ctx, shared, &files))?;
        runtime.set_memory_limit(limits.memory_bytes);
        interrupt_when_late(&context, Rc::clone(shared));
        let strays = track_rejections(&runtime);
        Ok(Box::new(Js { dispatch, strays, context, files, shared: Rc::clone(shared) }))
    };
    build().map_err(|error| ScriptError::new(ScriptErrorKind::Limit, source.entry(), error))
}

fn install<'js>(
    ctx: &Ctx<'js>,
    shared: &Rc<Shared>,
    files: &Rc<Files>,
) -> rquickjs::Result<Persistent<Function<'static>>> {
    let native = Object::new(ctx.clone())?;
    let state = Rc::clone(shared);
    let call = move |ctx: Ctx<'js>,
                     path: String,
                     token: String,
                     arguments: String,
                     blobs: Vec<TypedArray<'js, u8>>| {
        let (response, blobs) =
            call_host(&mut state.bridge.borrow_mut(), &path, token, &arguments, &blobs).split();
        let response = serde_json::to_string(&response).unwrap_or_default();
        if blobs.is_empty() {
            response.into_js(&ctx)
        } else {
            List((response, to_arrays(&ctx, &blobs)?)).into_js(&ctx)
        }
    };
    native.set("call", Function::new(ctx.clone(), call)?)?;

    let (state, compiled) = (Rc::clone(shared), Rc::clone(files));
    let fail =
        move |call: CallId, error: Value<'js>| state.fail(Some(call), describe(&error, &compiled));
    native.set("fail", Function::new(ctx.clone(), fail)?)?;

    let (entry, compiled) = (shared.bridge.borrow().source.entry().to_owned(), Rc::clone(files));
    let run_entry = move |ctx: Ctx<'js>| match compiled.code(&entry) {
        Some(file) if file.form == Form::Script => {
            evaluate::<()>(&ctx, &entry, &file.code).map(|()| Value::new_undefined(ctx))
        }
        _ => Module::import(&ctx, entry.as_str()).map(|namespace| namespace.into_value()),
    };
    native.set("runEntry", Function::new(ctx.clone(), run_entry)?)?;

    let library = |ctx: Ctx<'js>, wanted: String| {
        let code = LIBRARIES.iter().find(|(name, _)| *name == wanted).map_or("", |(_, code)| code);
        evaluate::<Function<'js>>(&ctx, "<vicky>", code)
    };
    native.set("library", Function::new(ctx.clone(), library)?)?;

    let compiled = Rc::clone(files);
    let link = move |ctx: Ctx<'js>, importer: Option<String>, specifier: String| {
        compiled.link(&ctx, importer, specifier, true)
    };
    native.set("link", Function::new(ctx.clone(), link)?)?;
    let compiled = Rc::clone(files);
    let open = move |ctx: Ctx<'js>, path: String| compiled.open(ctx, &path);
    native.set("open", Function::new(ctx.clone(), open)?)?;
    native.set("needsRequire", files.needs_global_require())?;

    let prelude: Function<'js> = evaluate(ctx, "<vicky>", PRELUDE)?;
    let outline = api_outline(&shared.bridge.borrow()).to_string();
    let dispatch: Function<'js> = prelude.call((native, ctx.json_parse(outline)?))?;
    Ok(Persistent::save(ctx, dispatch))
}

fn call_host(
    bridge: &mut Bridge,
    path: &str,
    token: String,
    arguments: &str,
    blobs: &[TypedArray<'_, u8>],
) -> Response {
    if arguments.len() > Bridge::MAX_VALUE_BYTES {
        return Response::Throw(Bridge::TOO_LARGE.to_owned());
    }
    if blobs.iter().map(|blob| with_bytes(blob, <[u8]>::len)).sum::<usize>()
        > bridge.max_blob_bytes()
    {
        return Response::Throw(bridge.blob_too_large());
    }
    let blobs = blobs.iter().map(|blob| with_bytes(blob, Bytes::copy_from_slice)).collect();
    match serde_json::from_str(arguments) {
        Ok(values) => bridge.call(path, token, values, blobs, arguments.len()),
        Err(error) => Response::Throw(format!("the value cannot leave the script: {error}")),
    }
}

#[allow(unsafe_code, reason = "rquickjs has no other way to read an array")]
fn with_bytes<T>(array: &TypedArray<'_, u8>, read: fn(&[u8]) -> T) -> T {
    // SAFETY: no JavaScript runs while the slice lives, so nothing can change or free it.
    read(unsafe { array.as_bytes() }.unwrap_or_default())
}

/// The bytes are copied, so that they count against the script's memory.
fn to_arrays<'js>(ctx: &Ctx<'js>, blobs: &[Bytes]) -> rquickjs::Result<Vec<TypedArray<'js, u8>>> {
    blobs.iter().map(|blob| TypedArray::new_copy(ctx.clone(), blob)).collect()
}

fn evaluate<'js, T: rquickjs::FromJs<'js>>(
    ctx: &Ctx<'js>,
    file: &str,
    code: &str,
) -> rquickjs::Result<T> {
    let mut options = EvalOptions::default();
    (options.strict, options.filename) = (false, Some(file.to_owned()));
    ctx.eval_with_options(code, options)
}

#[allow(unsafe_code, reason = "the runtime's own setter needs the lock that the script holds")]
fn interrupt_when_late(context: &Context, shared: Rc<Shared>) {
    let runtime = context.get_runtime_ptr();
    context.runtime().set_interrupt_handler(Some(Box::new(move || {
        if shared.clock.has_run_out() {
            // The first interrupt was swallowed, as `new Promise` does. With no stack left, no
            // function can start again.
            // SAFETY: the runtime owns this handler and calls it on its own thread, so it is alive.
            unsafe { rquickjs::qjs::JS_SetMaxStackSize(runtime, 1) };
        }
        shared.clock.check()
    })));
}

fn track_rejections(runtime: &Runtime) -> Strays {
    let strays = Strays::default();
    let tracked = Rc::downgrade(&strays);
    runtime.set_host_promise_rejection_tracker(Some(Box::new(
        move |ctx, promise, reason, is_handled| {
            let Some(strays) = tracked.upgrade() else { return };
            let (mut strays, promise) = (strays.borrow_mut(), Persistent::save(&ctx, promise));
            if is_handled {
                strays.retain(|(stray, _)| *stray != promise);
            } else if strays.len() < MAX_STRAYS_PER_STEP {
                strays.push((promise, Persistent::save(&ctx, reason)));
            }
        },
    )));
    strays
}

impl Engine for Js {
    fn deliver(&self, mut delivery: Delivery) -> Result<(), Thrown> {
        let (started, blobs) = (Instant::now(), delivery.take_blobs());
        self.context.with(|ctx| {
            let message = serde_json::to_string(&delivery).unwrap_or_default();
            let dispatch = || {
                let arguments = (ctx.json_parse(message)?, to_arrays(&ctx, &blobs)?);
                self.dispatch.clone().restore(&ctx)?.call::<_, ()>(arguments)
            };
            dispatch().map_err(|_| describe(&ctx.catch(), &self.files))?;
            while let Err(job) = ctx.drain_jobs() {
                let error = job.into_value(&ctx).unwrap_or_else(|_| Value::new_null(ctx.clone()));
                self.shared.fail(None, describe(&error, &self.files));
                if self.shared.clock.check() || self.shared.fatal.borrow().is_some() {
                    break;
                }
            }
            for reason in
                self.strays.take().into_iter().flat_map(|(_, reason)| reason.restore(&ctx))
            {
                self.shared.fail(None, describe(&reason, &self.files));
            }
            // Out of memory, QuickJS can drop a promise's job unnoticed, and the call would hang.
            match started.elapsed() > LONG_STEP && is_full(&ctx) {
                true => Err(Thrown { is_out_of_memory: true, ..Thrown::default() }),
                false => Ok(()),
            }
        })
    }
}

fn is_full(ctx: &Ctx<'_>) -> bool {
    rquickjs::String::from_str(ctx.clone(), &" ".repeat(SPARE_BYTES)).is_err()
}

fn describe(error: &Value<'_>, files: &Files) -> Thrown {
    let ctx = error.ctx();
    let is_plain_object = error.is_object() && !error.is_error();
    let json = is_plain_object.then(|| ctx.json_stringify(error).ok()??.to_string().ok()).flatten();
    let message = json.or_else(|| Some(error.get::<Coerced<String>>().ok()?.0));
    let stack = error.as_object().and_then(|error| error.get::<_, String>("stack").ok());
    // With no memory left for an error, QuickJS throws null. So may a script.
    let is_out_of_memory = message.as_deref() == Some("InternalError: out of memory")
        || (error.is_null() && is_full(ctx));
    let stack = stack.unwrap_or_default();
    let frames = Vec::from_iter(stack.lines().filter_map(|frame| Frame::read(frame, files)));
    let message = if error.is_null() {
        Some("it threw null, or ran out of memory".to_owned())
    } else if message.as_deref() == Some("TypeError: not a function")
        && let Some(callee) = frames.first().and_then(|frame| frame.callee(files))
    {
        Some(format!("TypeError: {callee} is not a function"))
    } else {
        message
    };
    // Reading the error may itself have thrown.
    ctx.catch();
    // An author can mend only their own files.
    let frame =
        frames.iter().find(|frame| files.source.file(frame.path).is_some()).or(frames.first());
    Thrown {
        is_out_of_memory,
        message: message.unwrap_or_else(|| "it threw something unreadable".to_owned()),
        place: frame
            .and_then(|it| Some((it.path.to_owned(), files.code(it.path)?.written_line(it.line)))),
    }
}

/// A place in the compiled code.
struct Frame<'a> {
    path: &'a str,
    line: u32,
    column: usize,
}

impl<'a> Frame<'a> {
    /// A frame reads `at NAME (FILE:LINE:COLUMN)` or `at FILE:LINE:COLUMN`.
    fn read(text: &str, files: &'a Files) -> Option<Self> {
        files.units.keys().find_map(|path| {
            let after =
                ["(", "at "].iter().find_map(|lead| text.split_once(&format!("{lead}{path}:")))?.1;
            let mut numbers = after.split([':', ')']);
            let line = numbers.next()?.parse().ok()?;
            Some(Self {
                path,
                line,
                column: numbers.next().and_then(|it| it.parse().ok()).unwrap_or(0),
            })
        })
    }

    fn callee(&self, files: &Files) -> Option<String> {
        let line = files.code(self.path)?.code.lines().nth(self.line.checked_sub(1)? as usize)?;
        advice::callee_at(line, self.column)
    }
}
