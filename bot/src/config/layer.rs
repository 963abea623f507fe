//! One source of settings, which can say where each of its keys stands.

use std::{
    collections::HashMap,
    fs::File,
    io::{self, Read},
    path::Path,
};

use jsonc_parser::{CollectOptions, ParseOptions, ast, common::Ranged, parse_to_ast};
use serde_json::{Value, json};

pub(super) const MAX_FILE_BYTES: u64 = 1 << 20;

pub(super) struct Layer {
    /// A file, or an environment variable.
    pub(super) name: String,
    pub(super) value: Value,
    /// The line of each key and list item.
    lines: Vec<(Vec<String>, usize)>,
    repeats: Vec<Repeat>,
}

/// A key that one object sets twice. Which of the two is meant cannot be known.
pub(super) struct Repeat {
    pub(super) path: Vec<String>,
    pub(super) first_line: usize,
    pub(super) line: usize,
}

/// Gives `None` if there is no such file.
pub(super) fn read_text(path: &Path) -> Result<Option<String>, String> {
    Ok(read_as_saved(path)?.as_deref().map(plain_text))
}

/// The text without a byte order mark, and with `\n` at the end of each line.
pub(super) fn plain_text(text: &str) -> String {
    text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n")
}

pub(super) fn read_as_saved(path: &Path) -> Result<Option<String>, String> {
    let mut text = String::new();
    let fault = |reason: &dyn std::fmt::Display| format!("{}: {reason}", path.display());
    if path.metadata().is_ok_and(|it| it.len() > MAX_FILE_BYTES) {
        return Err(fault(&"the file is larger than 1 MB"));
    }
    match File::open(path).and_then(|file| file.take(MAX_FILE_BYTES).read_to_string(&mut text)) {
        Ok(_) => Ok(Some(text)),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        Err(error) if error.kind() == io::ErrorKind::InvalidData => {
            Err(fault(&"the file is not UTF-8; save it as UTF-8"))
        }
        Err(error) => Err(fault(&error)),
    }
}

impl Layer {
    /// A layer that is no file.
    pub(super) fn of(name: &str, value: Value) -> Self {
        Self { name: name.to_owned(), value, lines: Vec::new(), repeats: Vec::new() }
    }

    pub(super) fn of_variable(variable: &str, key: &str, value: String) -> Self {
        Self::of(&format!("${variable}"), json!({ key: value }))
    }

    pub(super) fn called(self, name: &str) -> Self {
        Self { name: name.to_owned(), ..self }
    }

    pub(super) fn parse(name: String, text: &str) -> Result<Self, String> {
        let layer = Self::parse_allowing_repeats(name, text)?;
        // A repeat in the entry of an MCP server costs only that server.
        layer.refuse_repeats(|path| !matches!(path, [top, _, ..] if top == super::mcp::KEY))?;
        Ok(layer)
    }

    pub(super) fn refuse_repeats(
        &self,
        is_fatal: impl Fn(&[String]) -> bool,
    ) -> Result<(), String> {
        match self.repeats.iter().find(|repeat| is_fatal(&repeat.path)) {
            Some(Repeat { path, first_line, line }) => Err(format!(
                "{}:{line}: `{}` is already set on line {first_line}",
                self.name,
                path.last().map_or("", String::as_str)
            )),
            None => Ok(()),
        }
    }

    pub(super) fn parse_allowing_repeats(name: String, text: &str) -> Result<Self, String> {
        // A bare word would swallow a full-width colon or quote, and turn a typo into an odd key.
        let options =
            ParseOptions { allow_loose_object_property_names: false, ..ParseOptions::default() };
        let parsed = parse_to_ast(text, &CollectOptions::default(), &options).map_err(|error| {
            let line = text.lines().nth(error.line_display().saturating_sub(1)).unwrap_or_default();
            let at_fault = line.chars().nth(error.column_display().saturating_sub(1));
            let hint = match at_fault.filter(|character| !character.is_ascii()) {
                Some(character) => format!("; JSON needs ASCII punctuation, not `{character}`"),
                None if error.kind().to_string().contains("more than one") => {
                    "; put all keys inside one pair of braces".to_owned()
                }
                None if line.trim_start().starts_with("```") => {
                    "; remove the lines of ``` around the JSON".to_owned()
                }
                None if line.contains(":\\") => {
                    "; in a path, write / or \\\\ for each \\".to_owned()
                }
                None => String::new(),
            };
            format!(
                "{name}:{}:{}: {}{hint}",
                error.line_display(),
                error.column_display(),
                error.kind()
            )
        })?;
        let mut layer = Self { name, value: json!({}), lines: Vec::new(), repeats: Vec::new() };
        match parsed.value {
            None => {}
            Some(root @ ast::Value::Object(_)) => {
                let line_ends: Vec<_> =
                    text.match_indices('\n').map(|(offset, _)| offset).collect();
                layer.note_lines(&root, &mut Vec::new(), &line_ends);
                layer.value = root.into();
            }
            Some(_) => {
                return Err(format!(
                    "{}:1: the settings must be one object, in braces",
                    layer.name
                ));
            }
        }
        Ok(layer)
    }

    fn note_lines(&mut self, node: &ast::Value<'_>, path: &mut Vec<String>, line_ends: &[usize]) {
        let children: Vec<_> = match node {
            ast::Value::Object(object) => object
                .properties
                .iter()
                .map(|it| (it.name.as_str().to_owned(), it.start(), &it.value))
                .collect(),
            ast::Value::Array(array) => array
                .elements
                .iter()
                .enumerate()
                .map(|(index, it)| (index.to_string(), it.start(), it))
                .collect(),
            _ => return,
        };
        let mut seen = HashMap::new();
        for (key, offset, child) in children {
            let line = 1 + line_ends.partition_point(|end| *end < offset);
            path.push(key.clone());
            if let Some(first_line) = seen.insert(key, line) {
                self.repeats.push(Repeat { path: path.clone(), first_line, line });
            }
            self.lines.push((path.clone(), line));
            self.note_lines(child, path, line_ends);
            path.pop();
        }
    }

    /// Keeps the lines of the keys at and below `from`, whose value has been moved to `to`.
    pub(super) fn note_move(&mut self, from: &[&str], to: &[&str]) {
        let repeated = self.repeats.iter_mut().map(|repeat| &mut repeat.path);
        for path in self.lines.iter_mut().map(|(path, _)| path).chain(repeated) {
            if path.get(..from.len()).is_some_and(|start| start == from) {
                path.splice(..from.len(), to.iter().map(|key| (*key).to_owned()));
            }
        }
    }

    /// `FILE:LINE`, if this layer sets the key.
    pub(super) fn place_of(&self, path: &[String]) -> Option<String> {
        path.iter().try_fold(&self.value, |value, key| {
            value.get(key).or_else(|| value.get(key.parse::<usize>().ok()?))
        })?;
        Some(match self.lines.iter().find(|(known, _)| known == path) {
            Some((_, line)) => format!("{}:{line}", self.name),
            None => self.name.clone(),
        })
    }
}

/// Later layers win. Objects are merged key by key; lists are replaced whole.
pub(super) struct Layers(pub(super) Vec<Layer>);

impl Layers {
    pub(super) fn merged(&self) -> Value {
        let mut merged = json!({});
        self.0.iter().for_each(|layer| merge(&mut merged, &layer.value));
        merged
    }

    pub(super) fn repeat_within(&self, path: &[String]) -> Option<&Repeat> {
        self.0.iter().flat_map(|layer| &layer.repeats).find(|repeat| repeat.path.starts_with(path))
    }

    /// `FILE:LINE: KEY: MESSAGE`, for the layer whose value is in force.
    pub(super) fn report(&self, path: &[String], message: impl std::fmt::Display) -> String {
        let mut prefixes = (1..=path.len()).rev().filter_map(|length| path.get(..length));
        let place = prefixes
            .find_map(|prefix| self.0.iter().rev().find_map(|layer| layer.place_of(prefix)));
        format!("{}: {}: {message}", place.as_deref().unwrap_or("by default"), path.join("."))
    }
}

fn merge(base: &mut Value, over: &Value) {
    match (base, over) {
        (Value::Object(base), Value::Object(over)) => {
            over.iter()
                .for_each(|(key, value)| merge(base.entry(key).or_insert(Value::Null), value));
        }
        (base, over) => *base = over.clone(),
    }
}
