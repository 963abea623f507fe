//! `mcp.json`, and the keys of a server, as other programs write them.

use std::{collections::HashMap, path::Path};

use serde_json::{Map, Value, json};

use super::{FILE, KEY};
use crate::config::layer::{Layer, read_text};

/// Where the servers stand: for most programs, for VS Code, and in VS Code's `settings.json`.
const SECTIONS: [&[&str]; 3] = [&[KEY], &["servers"], &["mcp", "servers"]];
/// VS Code and Claude Desktop write these even into a file that has no server.
const OTHER_SECTIONS: [&str; 5] = ["$schema", "inputs", "sandbox", "preferences", "globalShortcut"];
const SYNONYMS: [(&str, &str); 5] = [
    ("serverUrl", "url"),
    ("httpUrl", "url"),
    ("baseUrl", "url"),
    ("transport", "type"),
    ("transportType", "type"),
];
const TOOL_LISTS: [(&str, &str); 2] =
    [("tools", "includeTools"), ("disabledTools", "excludeTools")];
/// `timeout` is in seconds for Cline, which allows an hour, and in milliseconds for Claude Code.
const MAX_TIMEOUT_SECONDS: f64 = 3600.0;

/// The default of each of VS Code's `inputs` that has one, by its id.
pub(in crate::config) type InputDefaults = HashMap<String, String>;

/// Reads the file as a layer below the settings, whose one key is `mcpServers`.
pub(in crate::config) fn read_file(
    directory: &Path,
    warnings: &mut Vec<String>,
) -> Result<(Option<Layer>, InputDefaults), String> {
    let path = directory.join(FILE);
    let Some(text) = read_text(&path)? else { return Ok((None, InputDefaults::new())) };
    let mut layer = Layer::parse_allowing_repeats(path.display().to_string(), &text)?;
    // A second list of servers would silently replace the first.
    layer.refuse_repeats(|path| path.len() == 1)?;
    let file = std::mem::take(&mut layer.value);
    let at = |path: &[&str]| path.iter().try_fold(&file, |value, key| value.get(key));

    let mut sections = Vec::from_iter(SECTIONS.into_iter().filter(|path| at(path).is_some()));
    let top_level = || file.as_object().into_iter().flatten();
    if sections.is_empty() {
        // Claude Code's plugins, and many servers' instructions, give the entries alone.
        if top_level().any(|(_, entry)| entry.get("command").or(entry.get("url")).is_some()) {
            sections.push(&[]);
        } else if top_level().any(|(key, _)| !OTHER_SECTIONS.contains(&key.as_str())) {
            let advice = "no servers found; write {\"mcpServers\": {\"NAME\": {…}}}";
            warnings.push(format!("{}:1: {advice}", layer.name));
        }
    }
    let mut servers = Map::new();
    for section in sections {
        match at(section) {
            Some(Value::Object(entries)) => {
                for (name, entry) in entries {
                    servers.entry(name).or_insert_with(|| entry.clone());
                }
                layer.note_move(section, &[KEY]);
            }
            None | Some(Value::Null) => {}
            Some(_) => warnings.push(format!(
                "{}:1: {}: ignored: expected an object, in braces, with each server under its name",
                layer.name,
                section.join(".")
            )),
        }
    }
    layer.value = json!({ KEY: servers });

    let inputs = at(&["inputs"]).or(at(&["mcp", "inputs"])).and_then(Value::as_array);
    let defaults = inputs.into_iter().flatten().filter_map(|input| {
        let text = |key| input.get(key).and_then(Value::as_str).filter(|text| !text.is_empty());
        Some((text("id")?.to_owned(), text("default")?.to_owned()))
    });
    Ok((Some(layer), defaults.collect()))
}

/// Gives the keys of a layer's servers Vicky's names, so that layers merge key by key.
pub(in crate::config) fn translate_keys(layer: &mut Layer) {
    let mut renamed = Vec::new();
    for (name, entry) in
        layer.value.get_mut(KEY).and_then(Value::as_object_mut).into_iter().flatten()
    {
        let Some(entry) = entry.as_object_mut() else { continue };
        let mut translate = |theirs: &'static str, ours, convert: fn(&Value) -> Option<Value>| {
            if let Some(value) = entry.get(theirs).and_then(convert) {
                entry.shift_remove(theirs);
                let own = entry.entry(ours).or_insert(Value::Null);
                if own.is_null() || *own == "" || (*own == false && value == true) {
                    *own = value;
                    renamed.push((name.clone(), theirs, ours));
                }
            }
        };
        for (theirs, ours) in SYNONYMS {
            translate(theirs, ours, |value| value.is_string().then(|| value.clone()));
        }
        for theirs in SWITCHES {
            translate(theirs, "disabled", |value| Some((!read_switch(value)?).into()));
        }
        translate("timeout", "timeoutMs", timeout_in_milliseconds);
        for (theirs, ours) in TOOL_LISTS {
            let list = |key| entry.get(key).and_then(Value::as_array).cloned();
            if let Some(names) = list(theirs).filter(|names| names.iter().all(Value::is_string)) {
                let all = [list(ours).unwrap_or_default(), names].concat();
                entry.shift_remove(theirs);
                entry.insert(ours.to_owned(), all.into());
            }
        }
    }
    for (name, theirs, ours) in renamed {
        layer.note_move(&[KEY, &name, theirs], &[KEY, &name, ours]);
    }
}

/// The keys with which other programs switch a server on.
const SWITCHES: [&str; 3] = ["enabled", "isActive", "active"];

fn read_switch(given: &Value) -> Option<bool> {
    match given.as_str().map_or_else(|| given.to_string(), str::to_lowercase).trim() {
        "true" | "1" | "null" => Some(true),
        "false" | "0" => Some(false),
        _ => None,
    }
}

fn timeout_in_milliseconds(given: &Value) -> Option<Value> {
    let number = given.as_f64().or_else(|| given.as_str()?.trim().parse().ok());
    let number = number.filter(|number| number.is_finite() && *number > 0.0)?;
    let milliseconds = if number <= MAX_TIMEOUT_SECONDS { number * 1000.0 } else { number };
    Some((milliseconds.ceil() as u32).into())
}

/// What becomes of a key that another program has and Vicky lacks.
pub(super) enum ForeignKey {
    /// The key changes nothing that matters here.
    Harmless,
    /// The server is used, with this warning.
    Ignored(&'static str),
    /// The server is left out, for this reason.
    Refused(&'static str),
}

/// Gives `None` for Vicky's own keys, and for unknown ones.
pub(super) fn foreign_key(key: &str, value: &Value) -> Option<ForeignKey> {
    let outcome = match key {
        "name" | "description" | "icon" | "version" | "gallery" | "source" | "dev" | "sandbox"
        | "autoApprove" | "alwaysAllow" | "alwaysLoad" | "trust" => ForeignKey::Harmless,
        "oauth" | "auth" => {
            ForeignKey::Ignored("Vicky cannot sign in with OAuth; give a token in `headers`")
        }
        "headersHelper" => ForeignKey::Ignored("Vicky runs no such command; give `headers`"),
        "tools" | "disabledTools" => {
            ForeignKey::Ignored("give a list of names as `includeTools` or `excludeTools`")
        }
        "sandboxEnabled" => ForeignKey::Refused(
            "Vicky has no sandbox for MCP servers; remove this key to run the server without one",
        ),
        _ if SWITCHES.contains(&key) => {
            ForeignKey::Refused("expected true or false; only `disabled` takes a variable")
        }
        _ => return None,
    };
    let asks_nothing = [Value::Null, json!(false), json!([]), json!({})].contains(value);
    Some(if asks_nothing { ForeignKey::Harmless } else { outcome })
}
