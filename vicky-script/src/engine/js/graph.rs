//! Follows a script's imports from its entry, and compiles each file that they lead to.

use std::{collections::HashMap, sync::Arc};

use bytes::Bytes;

use super::compile::{Compiled, File, How, with_large_stack};
use crate::{
    ScriptError, ScriptErrorKind, ScriptLimits, Source,
    engine::linking::{Data, Links, text_of},
    imports::{FileKind, not_found},
    protocol::Import,
};

/// In a process of its own, a stack that is too small harms nothing else. One in proportion to a
/// package of several megabytes is more than a small server will map.
const MAX_STACK_SOURCE_BYTES: usize = 256 << 10;

pub(super) enum Unit {
    Code(Compiled),
    Data(Data),
}

pub(super) struct Graph {
    pub(super) source: Arc<Source>,
    limits: ScriptLimits,
    is_isolated: bool,
    pub(super) units: HashMap<String, Unit>,
    /// The imports that have been met and not yet followed.
    open: Vec<Import>,
}

impl Graph {
    pub(super) fn new(source: Arc<Source>, limits: ScriptLimits, is_isolated: bool) -> Self {
        Self { source, limits, is_isolated, units: HashMap::new(), open: Vec::new() }
    }

    /// Goes as far as `links` allow, and gives the imports that the host has yet to look for.
    pub(super) fn extend(&mut self, links: &mut Links) -> Result<Vec<Import>, ScriptError> {
        let source = Arc::clone(&self.source);
        let sizes =
            source.files().map(|(_, text)| text.len()).chain(links.files.values().map(Bytes::len));
        let largest = sizes.max().unwrap_or(0);
        let largest = if self.is_isolated { largest.min(MAX_STACK_SOURCE_BYTES) } else { largest };
        with_large_stack(source.entry(), largest, || {
            self.add(source.entry(), links)?;
            let mut wanted = Vec::new();
            while let Some(import) = self.open.pop() {
                let own = source
                    .file(&import.importer)
                    .and(source.resolve(&import.importer, &import.specifier));
                if let Some(path) = own {
                    links.paths.insert(import.clone(), Ok(path.to_owned()));
                }
                match links.paths.get(&import).cloned() {
                    Some(Ok(path)) => self.add(&path, links)?,
                    Some(Err(_)) => {}
                    None => wanted.push(import),
                }
            }
            if wanted.is_empty() {
                self.check_links(links, &mut vec![source.entry()], &mut Vec::new())?;
            }
            self.open.clone_from(&wanted);
            Ok(wanted)
        })
    }

    fn add(&mut self, path: &str, links: &mut Links) -> Result<(), ScriptError> {
        if self.units.contains_key(path) {
            return Ok(());
        }
        let own = self.source.file(path).map(|text| Bytes::from(text.to_owned()));
        let bytes = own.or_else(|| links.files.remove(path)).unwrap_or_default();
        let unit = if FileKind::of(path) == FileKind::Code {
            let file = File { source: &self.source, path, text: &text_of(path, &bytes)? };
            let compiled = file.compile(self.limits.nesting)?;
            self.open.extend(compiled.imports.iter().map(|(import, ..)| import.clone()));
            Unit::Code(compiled)
        } else {
            Unit::Data(Data::read(path, bytes)?)
        };
        self.units.insert(path.to_owned(), unit);
        Ok(())
    }

    /// Refuses an `import` statement that leads nowhere, and a cycle among the script's own files.
    /// `trail` is the chain of imports that ends in the file to check.
    fn check_links<'a>(
        &'a self,
        links: &'a Links,
        trail: &mut Vec<&'a str>,
        checked: &mut Vec<&'a str>,
    ) -> Result<(), ScriptError> {
        let Some(&path) = trail.last() else { return Ok(()) };
        let Some(Unit::Code(compiled)) = self.units.get(path) else { return Ok(()) };
        let fault = |line, reason: &str| {
            ScriptError::new(ScriptErrorKind::Syntax, path, reason).at(line, &self.source)
        };
        for (import, line, _) in compiled.imports.iter().filter(|(.., how)| *how == How::Statement)
        {
            let imported = match links.paths.get(import) {
                Some(Ok(imported)) => imported.as_str(),
                Some(Err(reason)) => return Err(fault(*line, reason)),
                None => return Err(fault(*line, &not_found(&self.source, &import.specifier))),
            };
            match trail.iter().position(|earlier| *earlier == imported) {
                Some(start) if self.source.file(imported).is_some() => {
                    let cycle = trail.split_off(start).join(" -> ");
                    return Err(fault(*line, &format!("import cycle: {cycle} -> {imported}")));
                }
                None if !checked.contains(&imported) => {
                    trail.push(imported);
                    self.check_links(links, trail, checked)?;
                    checked.extend(trail.pop());
                }
                _ => {}
            }
        }
        Ok(())
    }
}
