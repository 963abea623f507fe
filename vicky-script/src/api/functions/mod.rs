//! Every function that the host gives a script, with its description. The preludes, the editors'
//! definitions, the skills and the reference page are all made from this.

mod chat;
mod internal;
mod markup;
mod media;
mod offers;
mod outside;
mod pages;
mod storage;
mod text;
mod time;
mod web;

use super::{Arguments, Bridge, Response};
use crate::packet::Packet;

pub(crate) const TOPICS: &[Topic] = &[
    chat::TOPIC,
    media::TOPIC,
    offers::TOPIC,
    time::TOPIC,
    storage::TOPIC,
    web::TOPIC,
    outside::TOPIC,
    text::TOPIC,
];

pub(crate) fn all() -> impl Iterator<Item = &'static Function> {
    TOPICS.iter().flat_map(|topic| topic.functions)
}

/// A function that a prelude may call, whether or not scripts see it.
pub(super) fn find(path: &str) -> Option<&'static Function> {
    all().chain(internal::FUNCTIONS).find(|function| function.path == path)
}

pub(crate) struct Topic {
    pub(crate) name: &'static str,
    pub(crate) summary: &'static str,
    pub(crate) functions: &'static [Function],
    pub(crate) types: &'static [Type],
}

/// Types are written as in TypeScript, but only as `A | B`, `A[]`, `Record<string, A>`,
/// `Promise<A>`, literals and names, so that they translate to Luau.
pub(crate) enum Type {
    /// Its name, and each field as `name: type` with its meaning.
    Record(&'static str, &'static [(&'static str, &'static str)]),
    /// Its name, its parameters, and what it returns.
    Callback(&'static str, &'static [&'static str], &'static str),
    Alias(&'static str, &'static str),
    /// A [`Type::Record`] that JavaScript has as a class of the browser's, with more than this.
    Class(&'static str, &'static [(&'static str, &'static str)]),
    /// Its name, and what it is in TypeScript and in Luau.
    Native(&'static str, &'static str, &'static str),
}

pub(crate) struct Function {
    /// Where a script finds it. Those under `ctx.` are on each call's context.
    pub(crate) path: &'static str,
    /// `name: type`, `name?: type` or `...name: type`.
    pub(crate) parameters: &'static [&'static str],
    pub(crate) returns: &'static str,
    pub(crate) meaning: &'static str,
    /// Whether functions among its arguments are kept for the host to call.
    pub(crate) keeps_functions: bool,
    /// JavaScript has its own under the same name.
    pub(crate) is_for_lua_only: bool,
    pub(super) run: Run,
}

type Run = fn(&mut Bridge, &mut Arguments) -> Result<Response, String>;

const fn function(
    path: &'static str,
    parameters: &'static [&'static str],
    returns: &'static str,
    meaning: &'static str,
    run: Run,
) -> Function {
    Function {
        path,
        parameters,
        returns,
        meaning,
        keeps_functions: false,
        is_for_lua_only: false,
        run,
    }
}

impl Function {
    const fn keeping_functions(self) -> Self {
        Self { keeps_functions: true, ..self }
    }

    const fn for_lua_only(self) -> Self {
        Self { is_for_lua_only: true, ..self }
    }
}

fn give(value: impl Into<serde_json::Value>) -> Result<Response, String> {
    Ok(Response::Return(value.into()))
}

fn give_bytes(bytes: impl Into<bytes::Bytes>) -> Result<Response, String> {
    Ok(Response::ReturnPacket(Packet::of_bytes(bytes)))
}
