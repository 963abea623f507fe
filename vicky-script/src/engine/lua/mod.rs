//! Lua on Luau, which can be interrupted where Lua 5.4 cannot.

mod convert;

use std::{cell::Cell, rc::Rc, sync::Arc};

use mlua::{Function, Lua, MultiValue, Table, Value as LuaValue, VmState, chunk::ChunkMode};
use serde_json::Value;

use self::convert::{ListMark, ToJson};
use super::{
    Compiler, Engine, Shared, Thrown, api_outline,
    linking::{Data, Links},
};
use crate::{
    ScriptError, ScriptErrorKind, Source,
    api::Response,
    imports::{FileKind, not_found},
    packet::Packet,
    protocol::{CallId, Delivery, Import},
};

const PRELUDE: &str = include_str!("prelude.lua");
/// The prelude runs this when a script first fetches, or gets a request.
const WEB: &str = include_str!("web.lua");
/// Reading the clock at every chance would make loops five times slower.
const TICKS_PER_CHECK: u32 = 64;
const OUT_OF_MEMORY: &str = "not enough memory";

struct Luau {
    dispatch: Function,
    list_mark: Rc<ListMark>,
    source: Arc<Source>,
    lua: Lua,
}

struct LuaCompiler(Rc<Shared>);

pub(super) fn compiler(shared: &Rc<Shared>) -> Box<dyn Compiler> {
    Box::new(LuaCompiler(Rc::clone(shared)))
}

impl Compiler for LuaCompiler {
    fn compile(&mut self, links: &mut Links) -> Result<Vec<Import>, ScriptError> {
        let source = &self.0.bridge.borrow().source;
        Ok(data_imports(source).filter(|import| !links.paths.contains_key(import)).collect())
    }

    fn finish(self: Box<Self>, links: Links) -> Result<Box<dyn Engine>, ScriptError> {
        start(&self.0, links)
    }
}

/// Each `require("./NAME.EXT")` of a file that is no code.
fn data_imports(source: &Source) -> impl Iterator<Item = Import> {
    source.files().flat_map(|(path, text)| {
        text.split("require").skip(1).filter_map(|after| {
            let quoted = after.trim_start_matches([' ', '(']).strip_prefix(['"', '\''])?;
            let specifier =
                quoted.split(['"', '\'', '\n']).next().filter(|it| it.starts_with('.'))?;
            let is_data = specifier.rsplit('/').next()?.contains('.')
                && FileKind::of(specifier) != FileKind::Code;
            is_data.then(|| Import {
                importer: path.to_owned(),
                specifier: specifier.to_owned(),
                is_require: true,
            })
        })
    })
}

/// What a `require` of a data file gives, or why it fails.
fn read_data(source: &Source, links: &Links, import: &Import) -> Result<Packet, String> {
    let own = source
        .resolve(&import.importer, &import.specifier)
        .and_then(|path| Some((path, source.file(path)?)));
    let (path, bytes) = match (own, links.paths.get(import)) {
        (Some((path, text)), _) => (path, text.to_owned().into()),
        (None, Some(Ok(path))) => {
            (path.as_str(), links.files.get(path).cloned().unwrap_or_default())
        }
        (None, Some(Err(reason))) => return Err(reason.clone()),
        (None, None) => return Err(not_found(source, &import.specifier)),
    };
    Ok(match Data::read(path, bytes).map_err(|error| error.to_string())? {
        Data::Json(text) => {
            serde_json::from_str::<Value>(&text).map_err(|error| format!("{path}: {error}"))?.into()
        }
        Data::Text(text) => text.into(),
        Data::Bytes(bytes) => Packet::of_bytes(bytes),
    })
}

fn start(shared: &Rc<Shared>, links: Links) -> Result<Box<dyn Engine>, ScriptError> {
    let source = shared.bridge.borrow().source.clone();
    let lua = Lua::new();
    let files = compile(&lua, &source).map_err(|error| {
        shared.error(ScriptErrorKind::Syntax, advised(describe(&error, &source), &source))
    })?;
    install(lua, files, links, shared)
        .map_err(|error| shared.error(ScriptErrorKind::Limit, describe(&error, &source)))
}

/// Luau's own message for a feature of Lua 5.4 is only "expected something else".
fn advised(mut thrown: Thrown, source: &Source) -> Thrown {
    let line = thrown
        .place
        .as_ref()
        .and_then(|(file, line)| source.file(file)?.lines().nth(line.checked_sub(1)? as usize));
    let code = line.unwrap_or_default().split("--").next().unwrap_or_default().replace("~=", "");
    let has = |marks: &[&str]| marks.iter().any(|mark| code.contains(mark));
    if has(&["goto "]) || code.trim_start().starts_with("::") {
        thrown.message += "; Luau has no `goto` or labels: use `continue`, `break` or a function";
    } else if has(&["<const>", "<close>"]) {
        thrown.message += "; Luau has no attributes: use a plain `local`";
    } else if has(&["&", "|", "~", "<<", ">>"]) {
        thrown.message +=
            "; Luau has no bit operators: use bit32.band, bor, bxor, bnot, lshift or rshift";
    }
    thrown
}

/// All files are compiled at once, so that a typo in any of them fails the load.
fn compile(lua: &Lua, source: &Source) -> mlua::Result<Table> {
    let files = lua.create_table()?;
    for (path, text) in source.files().filter(|(path, _)| path.to_lowercase().ends_with(".lua")) {
        let chunk = lua.load(text).set_name(format!("={path}")).set_mode(ChunkMode::Text);
        files.raw_set(path, chunk.into_function()?)?;
    }
    Ok(files)
}

fn install(
    lua: Lua,
    files: Table,
    links: Links,
    shared: &Rc<Shared>,
) -> mlua::Result<Box<dyn Engine>> {
    let (source, limits) = {
        let bridge = shared.bridge.borrow();
        (bridge.source.clone(), bridge.limits)
    };
    let list_mark = Rc::new(ListMark(lua.create_table()?));
    let native = lua.create_table()?;
    native.set("files", files)?;
    native.set("entry", source.entry())?;

    let (state, mark) = (Rc::clone(shared), Rc::clone(&list_mark));
    let call =
        move |lua: &Lua,
              (path, token, keep, given): (String, String, Option<Function>, MultiValue)| {
            let too_large = || state.bridge.borrow().blob_too_large();
            let blob_room = (state.bridge.borrow().max_blob_bytes(), &too_large as _);
            let mut to_json = ToJson {
                list_mark: &mark,
                keep: keep.as_ref(),
                bytes: 0,
                blobs: Vec::new(),
                blob_room,
            };
            let values = given.into_iter().map(|value| to_json.convert(value, 0)).collect();
            let response = match values {
                Ok(values) => state.bridge.borrow_mut().call(
                    &path,
                    token,
                    values,
                    to_json.blobs,
                    to_json.bytes,
                ),
                Err(reason) => Response::Throw(reason),
            };
            let (response, blobs) = response.split();
            mark.to_lua(lua, &serde_json::to_value(response).unwrap_or_default(), &blobs)
        };
    native.set("call", lua.create_function(call)?)?;

    let (state, files) = (Rc::clone(shared), Arc::clone(&source));
    let fail = move |_: &Lua,
                     (call, message, file, line): (
        CallId,
        mlua::LuaString,
        Option<String>,
        Option<u32>,
    )| {
        let mut thrown = read_message(&message.to_string_lossy(), &files);
        thrown.place = thrown.place.or(file.zip(line));
        state.fail(Some(call), thrown);
        Ok(())
    };
    native.set("fail", lua.create_function(fail)?)?;

    let files = Arc::clone(&source);
    let resolve = move |_: &Lua, (importer, name): (String, String)| {
        let found = files
            .resolve(&importer, &name)
            .or_else(|| files.resolve(files.entry(), &name.replace('.', "/")));
        Ok(found.map(str::to_owned))
    };
    native.set("resolve", lua.create_function(resolve)?)?;

    let (files, mark) = (Arc::clone(&source), Rc::clone(&list_mark));
    let data = move |lua: &Lua, (importer, specifier): (String, String)| match read_data(
        &files,
        &links,
        &Import { importer, specifier, is_require: true },
    ) {
        Ok(Packet { value, blobs }) => Ok((mark.to_lua(lua, &value, &blobs)?, None)),
        Err(reason) => Ok((LuaValue::Nil, Some(reason))),
    };
    native.set("data", lua.create_function(data)?)?;
    let load_web = |lua: &Lua, (): ()| lua.load(WEB).set_name("=<vicky>").into_function();
    native.set("loadWeb", lua.create_function(load_web)?)?;

    let outline = list_mark.to_lua(&lua, &api_outline(&shared.bridge.borrow()), &[])?;
    let dispatch = lua.load(PRELUDE).set_name("=<vicky>").call((native, outline))?;
    lua.set_memory_limit(limits.memory_bytes)?;
    interrupt_when_late(&lua, Rc::clone(shared), Arc::clone(&source));
    Ok(Box::new(Luau { dispatch, list_mark, source, lua }))
}

fn interrupt_when_late(lua: &Lua, shared: Rc<Shared>, source: Arc<Source>) {
    let ticks = Cell::new(0u32);
    lua.set_interrupt(move |lua| {
        ticks.set(ticks.get().wrapping_add(1));
        if !shared.clock.has_run_out() {
            if !ticks.get().is_multiple_of(TICKS_PER_CHECK) || !shared.clock.check() {
                return Ok(VmState::Continue);
            }
            shared.fail(None, Thrown { place: running_line(lua, &source), ..Thrown::default() });
        }
        // Yielding instead would hang inside a comparator of `table.sort`.
        Err(mlua::Error::runtime("interrupted"))
    });
}

fn running_line(lua: &Lua, source: &Source) -> Option<(String, u32)> {
    let frame = |level| {
        lua.inspect_stack(level, |frame| {
            let file = frame.source().source?.strip_prefix('=')?.to_owned();
            source.file(&file)?;
            Some((file, frame.current_line()?.try_into().ok()?))
        })
    };
    (0..).map_while(frame).flatten().next()
}

impl Engine for Luau {
    fn deliver(&self, mut delivery: Delivery) -> Result<(), Thrown> {
        let blobs = delivery.take_blobs();
        let message: Value = serde_json::to_value(delivery).unwrap_or_default();
        let outcome = self
            .list_mark
            .to_lua(&self.lua, &message, &blobs)
            .and_then(|it: LuaValue| self.dispatch.call(it));
        outcome.map_err(|error| describe(&error, &self.source))
    }
}

fn describe(error: &mlua::Error, source: &Source) -> Thrown {
    match error {
        mlua::Error::SyntaxError { message, .. } | mlua::Error::RuntimeError(message) => {
            read_message(message, source)
        }
        mlua::Error::MemoryError(_) => read_message(OUT_OF_MEMORY, source),
        mlua::Error::CallbackError { cause, .. } => describe(cause, source),
        other => read_message(&other.to_string(), source),
    }
}

/// Lua puts `FILE:LINE: ` before most messages.
fn read_message(text: &str, source: &Source) -> Thrown {
    let text = text.split("\nstack traceback:").next().unwrap_or(text);
    let located = source.files().find_map(|(path, _)| {
        let (line, message) = text.strip_prefix(path)?.strip_prefix(':')?.split_once(": ")?;
        Some(((path.to_owned(), line.parse().ok()?), message))
    });
    let (place, message) = located.unzip();
    let is_out_of_memory = text.trim_start_matches("memory error: ") == OUT_OF_MEMORY;
    Thrown { message: message.unwrap_or(text).to_owned(), place, is_out_of_memory }
}
