//! Functions that only the preludes call.

use serde_json::{Value, json};

use super::{Function, function, give, give_bytes, text::encoding, web};
use crate::{
    api::{Arguments, Bridge, Declaration, Response, declared_settings},
    pattern::PatternSource,
    protocol::{Level, Request},
};

/// The longest character has this many bytes, in every encoding.
const MAX_CHARACTER_BYTES: usize = 4;
/// As in browsers.
const MAX_RANDOM_BYTES: u32 = 65_536;

pub(super) const FUNCTIONS: &[Function] = &[
    function("settings", &["settings", "isFinal"], "", "", settings),
    function("bytes", &["ref"], "", "", |bridge, given| {
        bridge.request(Request::Download(given.take()?))
    }),
    function("response.read", &["stream", "amount"], "", "", |bridge, given| {
        bridge.request(Request::Read(given.take()?, given.take()?))
    }),
    function("response.text", &["bytes", "contentType"], "", "", |_, given| {
        give(web::body_as_text(&given.bytes()?, given.take::<Option<String>>()?.as_deref()))
    }),
    function("match", &["pattern", "text"], "", "", |bridge, given| {
        let pattern = bridge.patterns.get(&given.take_with(PatternSource::read)?)?;
        give(pattern.find(&given.take::<String>()?))
    }),
    function("abort", &["request"], "", "", |bridge, given| {
        bridge.abort(given.take()?);
        give(())
    }),
    function("encode", &["text"], "", "", |_, given| give_bytes(given.bytes()?)),
    function("random", &["length"], "", "", |_, given| {
        let mut bytes = vec![0; given.take::<u32>()?.min(MAX_RANDOM_BYTES + 1) as usize];
        if bytes.len() > MAX_RANDOM_BYTES as usize {
            return Err(format!("it gives at most {MAX_RANDOM_BYTES} bytes"));
        }
        getrandom::fill(&mut bytes).map_err(|error| error.to_string())?;
        give_bytes(bytes)
    }),
    function("TextDecoder", &["bytes", "label", "isLast"], "", "", decode_piece),
];

/// Gives `vicky.config` as the script's `settings` make it, or null if that variable has no schemas.
fn settings(bridge: &mut Bridge, given: &mut Arguments) -> Result<Response, String> {
    let (Some(schemas), is_final) = (declared_settings::schemas(given.take()?), given.take()?)
    else {
        return give(Value::Null);
    };
    let config = declared_settings::apply(&schemas, &bridge.config, bridge.source.name())?;
    if is_final {
        let keys = config.as_object().into_iter().flat_map(|config| config.keys());
        for unknown in keys.filter(|key| !schemas.contains_key(*key)) {
            let known = Vec::from_iter(schemas.keys().map(String::as_str)).join(", ");
            let text = format!("it has no setting `{unknown}`; its settings are {known}");
            bridge.emit(crate::protocol::Output::Log { level: Level::Warn, text });
        }
        bridge.declare(Declaration::Settings(schemas))?;
    }
    give(config)
}

/// Gives the text, and how many of the last bytes begin a character that the next piece will end.
fn decode_piece(_: &mut Bridge, given: &mut Arguments) -> Result<Response, String> {
    let (bytes, encoding, is_last) =
        (given.bytes()?, given.take_with(encoding)?, given.take::<bool>()?);
    let whole = (0..if is_last { 1 } else { MAX_CHARACTER_BYTES }).find_map(|left| {
        let start = bytes.get(..bytes.len().checked_sub(left)?)?;
        Some((encoding.decode_without_bom_handling_and_without_replacement(start)?, left))
    });
    let is_faulty = whole.is_none();
    let (text, left) = whole.unwrap_or_else(|| (encoding.decode_without_bom_handling(&bytes).0, 0));
    give(json!({ "text": text, "left": left, "isFaulty": is_faulty, "encoding": encoding.name() }))
}
