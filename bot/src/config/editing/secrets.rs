//! Tells which values are secrets, and replaces them before the settings go to a browser.

use std::{
    collections::{BTreeMap, HashMap},
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher},
};

use serde_json::{Map, Value};
use url::Url;

use crate::config::{
    MASK,
    mask::{has_secrets, names_secret},
};

const PLACEHOLDER_START: &str = "(hidden ";
/// A shorter secret is too likely to be an ordinary part of a message.
const MIN_SCRUBBED_CHARS: usize = 4;
const MIN_TOKEN_BYTES: usize = 12;

pub(crate) struct Secrets {
    salt: String,
    of_scripts: BTreeMap<String, Map<String, Value>>,
    schema: Value,
}

/// Calls `visit` for each value that is neither an object nor a list.
fn each_scalar(
    value: &mut Value,
    path: &mut Vec<String>,
    visit: &mut impl FnMut(&[String], &mut Value),
) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| each_scalar(item, path, visit)),
        Value::Object(fields) => {
            for (key, field) in fields {
                path.push(key.clone());
                each_scalar(field, path, visit);
                path.pop();
            }
        }
        scalar => visit(path, scalar),
    }
}

fn is_placeholder(value: &Value) -> bool {
    value.as_str().is_some_and(|text| text.starts_with(PLACEHOLDER_START))
}

/// Whether a text only names a variable, as `${TOKEN}` does.
fn is_reference(text: &str) -> bool {
    let name = text.strip_prefix("${").and_then(|rest| rest.strip_suffix('}'));
    name.is_some_and(|name| name.chars().all(|c| c.is_ascii_alphanumeric() || "_:".contains(c)))
}

/// Hosted MCP servers and relays often have their key there.
fn has_token_in_path(url: &Url) -> bool {
    let is_token = |part: &str| {
        part.len() >= MIN_TOKEN_BYTES
            && part.contains(|c: char| c.is_ascii_digit() || c.is_ascii_uppercase())
    };
    url.path_segments().is_some_and(|mut parts| parts.any(is_token))
}

/// Whether a program's argument is surely no secret: a bare option, a path, or an MCP server's package.
fn is_plain_argument(text: &str) -> bool {
    let is_words = text.chars().all(|c| c.is_ascii_lowercase() || "-_.".contains(c));
    let is_path = ["/", "./", "../", "~/", "@"].iter().any(|start| text.starts_with(start))
        && text.contains('/');
    is_path && !text.contains(['=', '+'])
        || is_words && (text.starts_with(['-', '.']) || text.contains("mcp"))
}

impl Secrets {
    /// With `salt`, which must be secret, a placeholder's tag tells that a secret has changed, and
    /// nothing else. `of_scripts` has the schemas of the settings that each script declares.
    pub(crate) fn new(salt: String, of_scripts: BTreeMap<String, Map<String, Value>>) -> Self {
        Self { salt, of_scripts, schema: crate::config::schema() }
    }

    /// Whether the settings have no such key. It may be a mistyped `apiKey`.
    fn is_unknown(&self, path: &[String]) -> bool {
        let found = path.iter().try_fold(&self.schema, |schema, key| {
            let schema = schema.get("items").unwrap_or(schema);
            match schema.get("properties") {
                Some(known) => known.get(key),
                None => {
                    schema.get("additionalProperties").or(schema.is_boolean().then_some(schema))
                }
            }
        });
        found.is_none()
    }

    /// The path has no places in lists.
    fn is_secret(&self, path: &[String], value: &Value) -> bool {
        let is_address_with_secret = match value {
            Value::String(text) if text.is_empty() || is_reference(text) => return false,
            Value::String(text) => {
                Url::parse(text).is_ok_and(|url| has_secrets(&url) || has_token_in_path(&url))
            }
            Value::Number(_) => false,
            _ => return false,
        };
        let any_names_secret = |keys: &[&str]| keys.iter().any(|key| names_secret(key));
        is_address_with_secret
            || match &Vec::from_iter(path.iter().map(String::as_str))[..] {
                ["database"] => true,
                // Where nobody says what a text is, it may be a secret under any name.
                ["scripts", "settings", script, key, inner @ ..] => {
                    match self.of_scripts.get(*script).and_then(|declared| declared.get(*key)) {
                        Some(schema) => {
                            let is_marked = schema.get("secret").is_some_and(|it| it == true);
                            is_marked
                                || value.is_string()
                                    && (names_secret(key) || any_names_secret(inner))
                        }
                        None => value.is_string() || names_secret(key),
                    }
                }
                ["adapters", _, "settings", keys @ ..] => {
                    value.is_string() || any_names_secret(keys)
                }
                ["extraBody", keys @ ..] | ["models", _, "extraBody", keys @ ..] => {
                    any_names_secret(keys)
                }
                // People paste a whole command line there.
                ["mcpServers", _, "command"] => {
                    let mut arguments =
                        value.as_str().unwrap_or_default().split_whitespace().skip(1);
                    arguments.any(|it| !is_plain_argument(it))
                }
                ["mcpServers", _, "args"] => !value.as_str().is_some_and(is_plain_argument),
                [.., "headers" | "env", _] => true,
                [.., "proxy"] => value.as_str().is_some_and(|text| text.contains('@')),
                ["groups", _, "moderatorPersona"] => false,
                [.., key] => names_secret(key) || value.is_string() && self.is_unknown(path),
                [] => false,
            }
    }

    /// The secrets in the value at `path`.
    fn within(&self, path: &[String], value: &Value) -> Vec<Value> {
        let mut found = Vec::new();
        each_scalar(&mut value.clone(), &mut path.to_vec(), &mut |path, scalar| {
            found.extend(self.is_secret(path, scalar).then(|| scalar.clone()));
        });
        found
    }

    /// Whether `new` has a secret that `old` lacks.
    pub(super) fn are_added(&self, path: &[String], old: &Value, new: &Value) -> bool {
        let known = self.within(path, old);
        self.within(path, new).iter().any(|secret| !known.contains(secret))
    }

    fn placeholder(&self, secret: &Value) -> String {
        let hash = BuildHasherDefault::<DefaultHasher>::default()
            .hash_one((&self.salt, secret.to_string()));
        format!("{PLACEHOLDER_START}{:08x})", hash >> 32)
    }

    pub(crate) fn hidden(&self, path: &[String], mut value: Value) -> Value {
        each_scalar(&mut value, &mut path.to_vec(), &mut |path, scalar| {
            if self.is_secret(path, scalar) {
                *scalar = self.placeholder(scalar).into();
            }
        });
        value
    }

    /// `new` with the secrets of `old` in the place of their placeholders. It gives none if a
    /// placeholder is unknown, or stands where its secret would be shown.
    pub(super) fn revealed(&self, path: &[String], old: &Value, mut new: Value) -> Option<Value> {
        let known = self.within(path, old).into_iter().map(|it| (self.placeholder(&it), it));
        let (known, mut is_whole) = (HashMap::<_, _>::from_iter(known), true);
        each_scalar(&mut new, &mut path.to_vec(), &mut |path, scalar| match scalar
            .as_str()
            .and_then(|text| known.get(text))
        {
            Some(secret) if self.is_secret(path, secret) => scalar.clone_from(secret),
            _ => is_whole &= !is_placeholder(scalar),
        });
        is_whole.then_some(new)
    }

    /// A message without any of the secrets in `settings`.
    pub(crate) fn scrubbed(&self, message: &str, settings: &Value) -> String {
        let secrets = self.within(&[], settings).into_iter();
        let texts =
            secrets.map(|it| it.as_str().map_or_else(|| it.to_string(), |it| it.trim().to_owned()));
        texts
            .filter(|secret| secret.chars().count() >= MIN_SCRUBBED_CHARS)
            .fold(message.to_owned(), |message, secret| message.replace(&secret, MASK))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn secrets() -> Secrets {
        let declared = json!({ "city": {}, "login": { "secret": true } });
        let of_scripts = [("weather".to_owned(), declared.as_object().unwrap().clone())].into();
        Secrets::new("salt".to_owned(), of_scripts)
    }

    #[test]
    fn each_kind_of_secret_is_hidden_and_nothing_else() {
        let settings = json!({
            "apiKey": ["s1", "${KEY}"],
            "baseUrl": "https://s2@example.com",
            "proxy": "user:s3@example.com:1080",
            "maxTokens": 5,
            "model": "large",
            "prices": { "monkey": { "input": 1 } },
            "server": { "keys": [{ "key": "s4", "namespace": "shop" }] },
            "mcpServers": { "a": { "command": "npx --token s0", "args": ["-y", "@a/server", "--key", "s5", "/home"], "env": { "N": 6 } } },
            "bridge": { "url": "wss://example.com/s/SECRETTOKEN123/mcp" },
            "scripts": { "settings": { "weather": { "city": "Oslo", "login": "s7", "other": "s8" } } },
            "apiKye": "s9",
        });
        let found = json!(secrets().within(&[], &settings));
        assert_eq!(
            found,
            json!([
                "s1",
                "https://s2@example.com",
                "user:s3@example.com:1080",
                "s4",
                "npx --token s0",
                "s5",
                6,
                "wss://example.com/s/SECRETTOKEN123/mcp",
                "s7",
                "s8",
                "s9"
            ])
        );
    }

    #[test]
    fn a_placeholder_brings_its_secret_back_only_where_it_stays_hidden() {
        let (secrets, path) = (secrets(), ["server".to_owned()]);
        let old = json!({ "keys": [{ "key": "s" }] });
        let hidden = secrets.hidden(&path, old.clone());
        assert_eq!(secrets.revealed(&path, &old, hidden.clone()), Some(old.clone()));
        let moved = json!({ "keys": [{ "name": hidden["keys"][0]["key"] }] });
        assert_eq!(secrets.revealed(&path, &old, moved), None);
    }
}
