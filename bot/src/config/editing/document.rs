//! Edits one file, and leaves the rest of it as its author has saved it.

use std::{
    fs::Permissions,
    path::{Path, PathBuf},
};

use jsonc_parser::{
    ParseOptions,
    cst::{CstArray, CstInputValue, CstObject, CstRootNode},
};
use serde_json::Value;

use crate::config::{
    Fault,
    layer::{MAX_FILE_BYTES, plain_text, read_as_saved},
    local::replace_with,
};

const BYTE_ORDER_MARK: &str = "\u{feff}";

pub(crate) struct Document {
    pub(super) path: PathBuf,
    /// The file as it was read, or none if there was none.
    saved: Option<String>,
    /// With the edits, in the form of [`plain_text`].
    text: Option<String>,
}

impl Document {
    pub(crate) fn read(path: PathBuf) -> Result<Self, Fault> {
        let saved = read_as_saved(&path).map_err(Fault)?;
        Ok(Self { text: saved.as_deref().map(plain_text), saved, path })
    }

    pub(crate) fn text(&self) -> Option<&str> {
        self.text.as_deref()
    }

    pub(crate) fn set_text(&mut self, text: &str) {
        self.text = Some(plain_text(text));
    }

    pub(super) fn is_edited(&self) -> bool {
        self.text != self.saved.as_deref().map(plain_text)
    }

    fn fault(&self, reason: impl std::fmt::Display) -> Fault {
        Fault(format!("{}: {reason}", self.path.display()))
    }

    /// `change` says whether it has changed anything.
    fn edit(&mut self, change: impl FnOnce(CstObject) -> bool) -> Result<(), Fault> {
        let root = CstRootNode::parse(self.text().unwrap_or_default(), &ParseOptions::default())
            .map_err(|error| self.fault(error))?;
        if change(root.object_value_or_set()) {
            self.text = Some(format!("{}\n", root.to_string().trim_end()));
        }
        Ok(())
    }

    /// An object as the value only makes sure that there is one.
    pub(crate) fn set(&mut self, path: &[String], value: &Value) -> Result<(), Fault> {
        let Some((key, parents)) = path.split_last() else { return Ok(()) };
        self.edit(|root| {
            let parent = parents.iter().fold(root, |object, key| object.object_value_or_set(key));
            match (parent.get(key), value) {
                (_, Value::Object(_)) => drop(parent.object_value_or_set(key)),
                (Some(old), Value::Array(items)) if let Some(list) = old.array_value() => {
                    replace_items(&list, items);
                }
                (Some(old), _) => old.set_value(input(value)),
                (None, _) => drop(parent.append(key, input(value))),
            }
            true
        })
    }

    /// The text of a list, with its comments.
    pub(super) fn source_of_list(&self, path: &[String]) -> Option<String> {
        let (key, parents) = path.split_last()?;
        let root = CstRootNode::parse(self.text()?, &ParseOptions::default()).ok()?;
        let parent = parents
            .iter()
            .try_fold(root.object_value()?, |object, key| object.object_value(key))?;
        Some(parent.array_value(key)?.to_string())
    }

    /// Adds a key whose value is this text of [`Self::source_of_list`].
    pub(super) fn set_source(&mut self, path: &[String], source: String) -> Result<(), Fault> {
        let Some((key, parents)) = path.split_last() else { return Ok(()) };
        self.remove(path)?;
        self.edit(|root| {
            let parent = parents.iter().fold(root, |object, key| object.object_value_or_set(key));
            // A number is the one kind of input that is written as it is given.
            parent.append(key, CstInputValue::Number(source));
            true
        })
    }

    pub(crate) fn remove(&mut self, path: &[String]) -> Result<(), Fault> {
        let Some((key, parents)) = path.split_last() else { return Ok(()) };
        self.edit(|root| {
            let parent = parents.iter().try_fold(root, |object, key| object.object_value(key));
            parent.and_then(|parent| parent.get(key)).map(|old| old.remove()).is_some()
        })
    }

    /// Whether the file is no longer what was read.
    pub(crate) fn is_outdated(&self) -> bool {
        read_as_saved(&self.path).map_or(true, |now| now != self.saved)
    }

    /// Replaces the file in one step, with the line ends that it had. A private one is readable by
    /// its owner alone if it is new, and by no strangers in any case.
    pub(crate) fn write(&self, is_private: bool) -> Result<(), Fault> {
        let (old, mut text) =
            (self.saved.as_deref().unwrap_or_default(), self.text.clone().unwrap_or_default());
        if old.contains("\r\n") {
            text = text.replace('\n', "\r\n");
        }
        if old.starts_with(BYTE_ORDER_MARK) {
            text.insert_str(0, BYTE_ORDER_MARK);
        }
        if text.len() as u64 > MAX_FILE_BYTES {
            return Err(self.fault("the file would be larger than 1 MB"));
        }
        self.replace(&text, is_private)
    }

    /// Takes back [`Self::write`].
    pub(super) fn restore(&self, is_private: bool) -> Result<(), Fault> {
        match &self.saved {
            Some(text) => self.replace(text, is_private),
            None => self.delete(),
        }
    }

    pub(crate) fn delete(&self) -> Result<(), Fault> {
        std::fs::remove_file(&self.path).map_err(|error| self.fault(error))
    }

    fn replace(&self, text: &str, is_private: bool) -> Result<(), Fault> {
        // A link stays a link.
        let path = self.path.canonicalize().unwrap_or_else(|_| self.path.clone());
        replace_with(&path, text.as_bytes(), permissions_for(&path, is_private))
            .map_err(|error| self.fault(format!("it cannot be written: {error}")))
    }
}

#[cfg(unix)]
fn permissions_for(path: &Path, is_private: bool) -> Option<Permissions> {
    use std::os::unix::fs::PermissionsExt;
    let old = path.metadata().map(|file| file.permissions().mode());
    let mode = if is_private { old.unwrap_or(0o600) & 0o770 } else { old.unwrap_or(0o644) };
    Some(Permissions::from_mode(mode))
}

#[cfg(not(unix))]
fn permissions_for(_: &Path, _: bool) -> Option<Permissions> {
    None
}

/// The items that stay keep their comments.
fn replace_items(list: &CstArray, items: &[Value]) {
    let text_of = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    let (wanted, mut done) = (Vec::from_iter(items.iter().map(text_of)), 0);
    for old in list.elements() {
        let text = old.to_serde_value().as_ref().map(text_of);
        match wanted.iter().skip(done).position(|it| Some(it) == text.as_ref()) {
            Some(new_ones) => {
                for (index, item) in items.iter().enumerate().skip(done).take(new_ones) {
                    list.insert(index, input(item));
                }
                done += new_ones + 1;
            }
            None => old.remove(),
        }
    }
    for item in items.iter().skip(done) {
        list.append(input(item));
    }
}

fn input(value: &Value) -> CstInputValue {
    match value {
        Value::Null => CstInputValue::Null,
        Value::Bool(flag) => CstInputValue::Bool(*flag),
        Value::Number(number) => CstInputValue::Number(number.to_string()),
        Value::String(text) => CstInputValue::String(text.clone()),
        Value::Array(items) => CstInputValue::Array(items.iter().map(input).collect()),
        Value::Object(fields) => {
            CstInputValue::Object(fields.iter().map(|(key, it)| (key.clone(), input(it))).collect())
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn edited(text: &str, key: &str, value: Value) -> String {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("config.json");
        std::fs::write(&path, text).unwrap();
        let mut document = Document::read(path.clone()).unwrap();
        document.set(&[key.to_owned()], &value).unwrap();
        document.write(false).unwrap();
        std::fs::read_to_string(path).unwrap()
    }

    #[test]
    fn a_file_from_notepad_keeps_its_mark_its_line_ends_and_its_comments() {
        let before = "\u{feff}{\r\n  // why\r\n  \"a\": 1 // one\r\n}\r\n";
        assert_eq!(edited(before, "a", json!(2)), before.replace(": 1", ": 2"));
    }

    #[test]
    fn the_items_that_stay_in_a_list_keep_their_comments() {
        let before = "{\n  \"a\": [\n    1, // Ann\n    2, // Bob\n    3 // Cy\n  ]\n}\n";
        let after = edited(before, "a", json!(["0", "1", "3", "4"]));
        assert!(
            after.contains("1, // Ann") && after.contains("3, // Cy") && !after.contains("Bob"),
            "{after}"
        );
        let read = crate::config::layer::Layer::parse(String::new(), &after).unwrap().value;
        assert_eq!(read, json!({ "a": ["0", 1, 3, "4"] }));
    }

    #[test]
    fn any_text_is_read_back_as_it_was_given() {
        let text = "a \"b\" \\ c\n\t\r\u{1} // 好";
        let after = edited("{}", text, json!(text));
        assert_eq!(serde_json::from_str::<Value>(&after).unwrap(), json!({ text: text }));
    }
}
