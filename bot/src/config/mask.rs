//! The settings in force, fit to paste into a bug report.

use serde_json::Value;
use url::Url;

use super::Loaded;

pub(crate) const MASK: &str = "***";
const SECRET_ENDINGS: &[&str] = &[
    "key",
    "keys",
    "token",
    "secret",
    "password",
    "cookie",
    "authorization",
    "headers",
    "env",
    "args",
    "webhook",
];

impl Loaded {
    pub(crate) fn masked(&self) -> Value {
        let mut settings = serde_json::to_value(&self.config).unwrap_or_default();
        // Here a secret can have any name, so where it came from counts too.
        let free_forms =
            ["/scripts/settings", "/extraBody", "/models", "/mcpServers"].map(str::to_owned);
        let of_adapters =
            self.config.adapters.keys().map(|name| format!("/adapters/{name}/settings"));
        for free_form in free_forms.into_iter().chain(of_adapters) {
            let is_private = |text: &str| {
                self.private_values.iter().any(|it| !it.is_empty() && text.contains(it))
            };
            settings
                .pointer_mut(&free_form)
                .into_iter()
                .for_each(|part| mask(part, false, &is_private));
        }
        mask(&mut settings, false, &|_| false);
        settings
            .get_mut("database")
            .zip(self.config.database.as_ref())
            .map(|(it, url)| std::mem::replace(it, url.to_string().into()));
        settings
    }
}

fn mask(value: &mut Value, is_secret: bool, is_private: &dyn Fn(&str) -> bool) {
    match value {
        Value::Object(fields) => {
            for (key, field) in fields {
                mask(field, is_secret || names_secret(key), is_private);
            }
        }
        Value::Array(items) => items.iter_mut().for_each(|item| mask(item, is_secret, is_private)),
        Value::Number(_) if is_secret => *value = MASK.into(),
        Value::String(text) if !text.is_empty() && (is_secret || is_private(text)) => {
            *value = MASK.into()
        }
        Value::String(text) => {
            if let Some(url) = Url::parse(text).ok().filter(has_secrets) {
                *text = format!("{}{}?{MASK}", url.origin().ascii_serialization(), url.path());
            }
        }
        _ => {}
    }
}

pub(super) fn has_secrets(url: &Url) -> bool {
    url.has_host() && (url.query().is_some() || url.authority().contains('@'))
}

pub(super) fn names_secret(key: &str) -> bool {
    SECRET_ENDINGS.iter().any(|ending| key.to_lowercase().ends_with(ending))
}

/// Whether a file's settings hold a secret itself, and not only the name of a variable.
pub(super) fn holds_secret(value: &Value, is_secret: bool) -> bool {
    match value {
        Value::Object(fields) => {
            fields.iter().any(|(key, field)| holds_secret(field, is_secret || names_secret(key)))
        }
        Value::Array(items) => items.iter().any(|item| holds_secret(item, is_secret)),
        Value::String(text) if text.is_empty() || text.contains("${") && !text.contains(":-") => {
            false
        }
        Value::String(text) => is_secret || Url::parse(text).is_ok_and(|url| has_secrets(&url)),
        other => is_secret && other.is_number(),
    }
}

pub(super) fn strings_in(value: &Value, found: &mut Vec<String>) {
    match value {
        Value::String(text) => found.push(text.clone()),
        Value::Array(items) => items.iter().for_each(|item| strings_in(item, found)),
        Value::Object(fields) => fields.values().for_each(|field| strings_in(field, found)),
        _ => {}
    }
}
