//! Changes the settings' files as the console asks. Nothing is written before all of it is checked.

mod document;
mod secrets;

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

pub(crate) use self::{document::Document, secrets::Secrets};
use super::{
    Environment, Fault, LOCAL_FILE, Loaded, MAIN_FILE, Overrides, environment,
    layer::{Layer, Layers},
    mcp, variable_layers,
};

/// The source of what was set with a command or a tool.
const FROM_CHAT: &str = "chat";
/// Each of these replaces the others of an earlier file, so they must stand in one.
const MODEL_KEYS: [&str; 3] = ["provider", "baseUrl", "model"];

/// Why a key cannot be changed.
#[derive(Debug)]
pub(crate) enum Refusal {
    /// It is no longer what the browser has seen.
    ChangedMeanwhile,
    /// The new value has a placeholder that stands for no secret in its place.
    UnknownPlaceholder,
    SetByVariable(String),
    SetInMcpFile,
    Fault(Fault),
}

impl From<Fault> for Refusal {
    fn from(fault: Fault) -> Self {
        Self::Fault(fault)
    }
}

/// A value that is no object with keys, or null to remove one, with the keys that lead to it.
pub(crate) type Leaf = (Vec<String>, Value);

/// The files, with the edits that have been made since they were read.
pub(crate) struct Draft {
    directory: PathBuf,
    environment: Environment,
    main: Document,
    local: Document,
    /// As they were read, from `mcp.json` up to the chats.
    layers: Layers,
}

fn value_at<'a>(root: &'a Value, path: &[String]) -> &'a Value {
    path.iter().try_fold(root, |value, key| value.get(key)).unwrap_or(&Value::Null)
}

/// Settings that have only this value, at `path`.
pub(crate) fn nested(path: &[String], value: &Value) -> Value {
    path.iter().rfold(value.clone(), |value, key| json!({ key: value }))
}

/// A browser cannot tell `1` from `1.0`, so neither does this.
fn is_same(a: &Value, b: &Value) -> bool {
    match (a, b) {
        (Value::Number(a), Value::Number(b)) => a.as_f64() == b.as_f64(),
        (Value::Array(a), Value::Array(b)) => {
            a.len() == b.len() && a.iter().zip(b).all(|(a, b)| is_same(a, b))
        }
        (Value::Object(a), Value::Object(b)) => {
            a.len() == b.len() && a.iter().all(|(key, a)| b.get(key).is_some_and(|b| is_same(a, b)))
        }
        _ => a == b,
    }
}

/// What must be set and removed so that `old` becomes `new`.
fn differences(path: &mut Vec<String>, old: &Value, new: &Value, found: &mut Vec<Leaf>) {
    match new.as_object().filter(|fields| !fields.is_empty() || old.is_object()) {
        _ if is_same(old, new) => {}
        None => found.push((path.clone(), new.clone())),
        Some(fields) => {
            let gone =
                old.as_object().into_iter().flatten().filter(|(key, _)| !fields.contains_key(*key));
            for (key, field) in gone.map(|(key, _)| (key, &Value::Null)).chain(fields) {
                path.push(key.clone());
                differences(path, old.get(key).unwrap_or(&Value::Null), field, found);
                path.pop();
            }
        }
    }
}

impl Draft {
    pub(crate) fn read(directory: &Path, overrides: &Overrides) -> Result<Self, Fault> {
        let [main, local] =
            [MAIN_FILE, LOCAL_FILE].map(|file| Document::read(directory.join(file)));
        let (main, local, environment) = (main?, local?, environment());
        let (of_mcp, _) = mcp::read_file(directory, &mut Vec::new()).map_err(Fault)?;
        let mut layers = Vec::from_iter(of_mcp.map(|layer| layer.called(mcp::FILE)));
        for (name, file) in [(MAIN_FILE, &main), (LOCAL_FILE, &local)] {
            let layer =
                Layer::parse(file.path.display().to_string(), file.text().unwrap_or_default());
            layers.push(layer.map_err(Fault)?.called(name));
        }
        layers.extend(variable_layers(&environment));
        layers.iter_mut().for_each(mcp::translate_keys);
        layers.extend(
            overrides.paths().map(|(path, _, value)| Layer::of(FROM_CHAT, nested(&path, value))),
        );
        Ok(Self {
            directory: directory.to_owned(),
            environment,
            main,
            local,
            layers: Layers(layers),
        })
    }

    /// What was set when the files were read, with its secrets.
    pub(crate) fn values(&self) -> Value {
        let mut values = self.layers.merged();
        let layer_of = |key| self.layers.0.iter().rposition(|layer| layer.value.get(key).is_some());
        let replaced = [("provider", "baseUrl"), ("baseUrl", "provider"), ("model", "provider")];
        if let Some(fields) = values.as_object_mut() {
            for (key, by) in replaced {
                if fields.contains_key(by) && layer_of(key) < layer_of(by) {
                    fields.shift_remove(key);
                }
            }
        }
        values
    }

    /// The names of the layers that have the key. The one whose value is in force comes last.
    fn setters<'a>(&'a self, path: &'a [String]) -> impl Iterator<Item = &'a str> {
        let layers = self.layers.0.iter().filter(|layer| !value_at(&layer.value, path).is_null());
        layers.map(|layer| layer.name.as_str())
    }

    /// Each value's keys, with the name of the file or the variable that sets it.
    pub(crate) fn sources(&self) -> Vec<(Vec<String>, String)> {
        let mut leaves = Vec::new();
        differences(&mut Vec::new(), &json!({}), &self.values(), &mut leaves);
        let sources = leaves
            .into_iter()
            .map(|(path, _)| (self.setters(&path).last().map(str::to_owned), path));
        sources.filter_map(|(source, path)| Some((path, source?))).collect()
    }

    /// What a change comes to. `seen` and `value` have placeholders for the secrets.
    pub(crate) fn leaves(
        &self,
        path: &[String],
        (seen, value): (&Value, Value),
        secrets: &Secrets,
    ) -> Result<Vec<Leaf>, Refusal> {
        let values = self.values();
        let old = value_at(&values, path);
        if !is_same(&secrets.hidden(path, old.clone()), seen) {
            return Err(Refusal::ChangedMeanwhile);
        }
        let new = secrets.revealed(path, old, value).ok_or(Refusal::UnknownPlaceholder)?;
        let mut leaves = Vec::new();
        differences(&mut path.to_vec(), old, &new, &mut leaves);
        Ok(leaves)
    }

    /// Sets a value in the file where it belongs, or removes it from both.
    pub(crate) fn set(&mut self, (path, value): &Leaf, secrets: &Secrets) -> Result<(), Refusal> {
        if let Some(variable) = self.setters(path).find_map(|name| name.strip_prefix('$')) {
            return Err(Refusal::SetByVariable(variable.to_owned()));
        }
        if value.is_null() {
            // A value that lies over that of `mcp.json` can go, but a whole entry would stay.
            let mut setters = self.setters(path);
            if setters.next() == Some(mcp::FILE)
                && (setters.next().is_none() || value_at(&self.values(), path).is_object())
            {
                return Err(Refusal::SetInMcpFile);
            }
            drop(setters);
            self.main.remove(path)?;
            self.local.remove(path)?;
        } else if secrets.are_added(path, value_at(&self.values(), path), value) {
            if let Some(list) = self.main.source_of_list(path).filter(|_| !self.is_local(path)) {
                self.local.set_source(path, list)?;
            }
            self.main.remove(path)?;
            self.local.set(path, value)?;
        } else if self.is_local(path) {
            self.local.set(path, value)?;
        } else {
            self.main.set(path, value)?;
        }
        Ok(())
    }

    /// A key stays in its file, and a new one goes where its neighbours are.
    fn is_local(&self, path: &[String]) -> bool {
        let has = |file, path: &[String]| self.setters(path).any(|name| name == file);
        if matches!(path, [key] if MODEL_KEYS.contains(&key.as_str())) {
            let has_any = |file| MODEL_KEYS.iter().any(|key| has(file, &[(*key).to_owned()]));
            return has_any(LOCAL_FILE) || !has_any(MAIN_FILE);
        }
        let mut starts = (1..=path.len()).rev().filter_map(|length| path.get(..length));
        let nearest = starts.find(|start| has(MAIN_FILE, start) || has(LOCAL_FILE, start));
        has(LOCAL_FILE, path) || nearest.is_some_and(|start| !has(MAIN_FILE, start))
    }

    /// The settings that the edited files would give.
    pub(crate) fn check(&self) -> Result<Loaded, Fault> {
        let text_of = |name: &str| {
            let file = if name == LOCAL_FILE { &self.local } else { &self.main };
            Ok(file.text().map(str::to_owned))
        };
        Loaded::read_with(&self.directory, &self.environment, text_of).map_err(Fault)
    }

    /// A message of the loader's without its place, which is a line of a file that is not written.
    pub(crate) fn without_place<'a>(&self, message: &'a str) -> &'a str {
        let after =
            |file: &Document| Some(message.strip_prefix(file.path.to_str()?)?.split_once(": ")?.1);
        after(&self.main).or_else(|| after(&self.local)).unwrap_or(message)
    }

    /// Writes both files or neither.
    pub(crate) fn write(&self) -> Result<(), Refusal> {
        if self.main.is_outdated() || self.local.is_outdated() {
            return Err(Refusal::ChangedMeanwhile);
        }
        // A secret that moves must be in its new place before it leaves the old one.
        if self.local.is_edited() {
            self.local.write(true)?;
        }
        let written = if self.main.is_edited() { self.main.write(false) } else { Ok(()) };
        if written.is_err() && self.local.is_edited() {
            self.local.restore(true)?;
        }
        Ok(written?)
    }
}
