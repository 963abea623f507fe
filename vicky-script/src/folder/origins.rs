//! Decides from the lock file where each script in a folder came from.
//!
//! A confined script is known by its name and by the hash of its text. An edit keeps the name, and
//! a rename or a copy keeps the hash. Each scan records both anew, so any series of such steps keeps
//! the origin. If both change between two scans, as they can while the bot is down, the only sign
//! is that one script has gone and an unknown one has come. That one is confined, to be safe.

use std::collections::BTreeMap;

use sha2::{Digest, Sha256};

use super::{
    lock_file::{Entry, FileState, LockFile, Origin},
    scan::Found,
};
use crate::{Permissions, Source};

const MAX_HASHES_PER_SCRIPT: usize = 20;

type Entries = BTreeMap<String, Entry>;

/// The hashes of a script's files. They do not depend on any name, and blank files have none.
#[derive(Default)]
struct Hashes {
    main: Option<String>,
    all: Vec<String>,
}

impl Hashes {
    fn of(source: &Source) -> Self {
        let hash = |text: &str| {
            let text = text.trim();
            (!text.is_empty()).then(|| hex::encode(Sha256::digest(text)))
        };
        Self {
            main: source.file(source.entry()).and_then(hash),
            all: source.files().filter_map(|(_, text)| hash(text)).collect(),
        }
    }

    fn has_main_in(&self, entry: &Entry) -> bool {
        self.main.as_ref().is_some_and(|main| entry.hashes.contains(main))
    }

    fn record_in(self, entry: &mut Entry) {
        entry.file = FileState::Present;
        let Some(main) = self.main else { return };
        if !entry.is_confined() {
            entry.hashes = self.all;
        } else if !entry.hashes.contains(&main) {
            entry.hashes.push(main);
            entry.hashes.drain(..entry.hashes.len().saturating_sub(MAX_HASHES_PER_SCRIPT));
        }
    }
}

fn operators() -> Entry {
    Entry::new(Origin::Operator, Permissions::default())
}

/// The confined script from which one of these texts has been taken, by a rename or a copy.
fn taken_from<'a>(entries: &'a Entries, own: Option<&Entry>, hashes: &Hashes) -> Option<&'a Entry> {
    // The other files of a script that is confined already do not change what it was granted.
    let texts =
        if own.is_some_and(Entry::is_confined) { hashes.main.as_slice() } else { &hashes.all };
    let mut new_texts =
        texts.iter().filter(|hash| own.is_none_or(|own| !own.hashes.contains(hash)));
    new_texts.find_map(|hash| {
        let holders =
            entries.values().filter(|entry| entry.is_confined() && entry.hashes.contains(hash));
        // A script that is still there has the latest grant.
        holders.min_by_key(|entry| entry.file != FileState::Present)
    })
}

impl LockFile {
    /// Brings the entries in step with the scripts that are in the folder now.
    pub(super) fn follow(&mut self, found: &Found) {
        let before = self.scripts.clone();
        let mut gone = before.clone();
        gone.retain(|name, entry| entry.file == FileState::Present && !found.contains_key(name));
        let (mut renamed, mut unknown) = (Vec::new(), Vec::new());
        for (name, source) in found {
            let hashes = source.as_ref().map(Hashes::of).unwrap_or_default();
            let own = before.get(name).filter(|entry| entry.file != FileState::Deleted);
            let is_new_text = own.is_none_or(|own| !hashes.has_main_in(own));
            let predecessor =
                gone.iter().find(|(_, entry)| is_new_text && hashes.has_main_in(entry));
            let known = taken_from(&before, own, &hashes).or(own).or(predecessor.unzip().1);
            renamed.extend(predecessor.map(|(name, _)| name.clone()));
            match known {
                Some(entry) => {
                    if own.is_some_and(|own| own.is_confined() && own.file == FileState::Missing) {
                        warn_of_doubt(name, "a confined script had this name before");
                    }
                    self.record(name, entry.clone(), hashes);
                }
                None => unknown.push((name, hashes)),
            }
        }
        for name in renamed {
            gone.remove(&name);
            self.scripts.remove(&name);
        }
        let suspects: Vec<_> = gone.iter().filter(|(_, entry)| entry.is_confined()).collect();
        for (name, hashes) in unknown {
            let entry = match suspects[..] {
                [] => operators(),
                [(_, only)] => only.clone(),
                [(_, first), ..] => Entry::new(first.origin, Permissions::default()),
            };
            if let Some((suspect, _)) = suspects.first() {
                warn_of_doubt(
                    name,
                    &format!("it may be the confined script {suspect}, renamed and edited"),
                );
            } else if !before.is_empty() {
                tracing::info!(target: "script", "{name} is new in the folder, and counts as yours");
            }
            self.record(name, entry, hashes);
        }
        for (name, entry) in gone {
            self.note_missing(name, entry);
        }
    }

    fn record(&mut self, name: &str, mut entry: Entry, hashes: Hashes) {
        hashes.record_in(&mut entry);
        self.scripts.insert(name.to_owned(), entry);
    }

    /// The entry of an operator's script is worth keeping only if the script could be taken for a
    /// confined one when it comes back.
    fn note_missing(&mut self, name: String, mut entry: Entry) {
        let shares_text =
            |other: &Entry| entry.hashes.iter().any(|hash| other.hashes.contains(hash));
        if entry.is_confined()
            || entry.was_confined
            || self.scripts.values().any(|other| other.is_confined() && shares_text(other))
        {
            entry.file = FileState::Missing;
            self.scripts.insert(name, entry);
        } else {
            self.scripts.remove(&name);
        }
    }

    /// Records a script as installed or written through chat if it has a grant, and otherwise as the operator's.
    pub(super) fn set(
        &mut self,
        name: &str,
        granted: Option<&Permissions>,
        source: Option<&Source>,
    ) {
        let mut entry =
            granted.map_or_else(operators, |granted| Entry::new(Origin::Chat, granted.clone()));
        if let Some(installation) =
            source.and_then(Source::installation).filter(|_| granted.is_some())
        {
            (entry.origin, entry.installed) = (Origin::Installed, Some(installation.clone()));
        }
        if let Some(old) =
            self.scripts.remove(name).filter(|old| old.is_confined() && entry.is_confined())
        {
            entry.hashes = old.hashes;
        }
        self.record(name, entry, source.map(Hashes::of).unwrap_or_default());
    }

    /// Makes a script the operator's, also under any name that it gets later. Copies that are in
    /// the folder stay confined.
    pub(super) fn trust(&mut self, source: &Source) {
        let hashes = Hashes::of(source).all;
        for entry in self.scripts.values_mut().filter(|entry| entry.file != FileState::Present) {
            entry.hashes.retain(|hash| !hashes.contains(hash));
        }
        let was_confined = self.granted(source.name()).is_some();
        self.set(source.name(), None, Some(source));
        if let Some(entry) = self.scripts.get_mut(source.name()) {
            entry.was_confined = was_confined;
        }
    }

    /// Whether the operator has trusted this text, under any name.
    #[cfg(feature = "manage")]
    pub(super) fn has_trusted(&self, source: &Source) -> bool {
        let hashes = Hashes::of(source);
        self.scripts.values().any(|entry| entry.was_confined && hashes.has_main_in(entry))
    }

    /// What a script has been granted; none if it is the operator's.
    pub(super) fn granted(&self, name: &str) -> Option<&Permissions> {
        self.scripts.get(name).filter(|entry| entry.is_confined()).map(|entry| &entry.granted)
    }
}

fn warn_of_doubt(name: &str, reason: &str) {
    tracing::warn!(target: "script", "{name} is confined, because {reason}; if it is yours, run `vicky script trust {name}`");
}
