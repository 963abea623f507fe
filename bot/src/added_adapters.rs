//! The adapters that the program has added, and the settings that each was given.

use std::{collections::HashMap, sync::Arc};

use anyhow::anyhow;
use parking_lot::Mutex;
use serde_json::Value;
use vicky_chat::Adapter;

use crate::config::Config;

pub(crate) struct AddedAdapters {
    pub(crate) all: Vec<Arc<dyn Adapter>>,
    /// By platform.
    applied: Mutex<HashMap<String, Value>>,
}

impl AddedAdapters {
    pub(crate) fn new(all: Vec<Arc<dyn Adapter>>) -> Self {
        Self { all, applied: Mutex::default() }
    }

    /// Gives each adapter its own settings if they have changed. The error is the first refusal.
    pub(crate) fn configure(&self, config: &Config) -> anyhow::Result<()> {
        let mut outcome = Ok(());
        for adapter in &self.all {
            let name = adapter.platform();
            let Some(given) = config.adapters.get(name) else { continue };
            let settings = Value::from(given.settings.clone());
            if self.applied.lock().get(name) == Some(&settings) {
                continue;
            }
            match adapter.apply_settings(&settings) {
                Ok(()) => drop(self.applied.lock().insert(name.to_owned(), settings)),
                Err(fault) => {
                    outcome = outcome.and(Err(anyhow!("adapters.{name}.settings: {fault}")))
                }
            }
        }
        outcome
    }

    /// Whether the program has this adapter, and that has yet to accept any settings.
    pub(crate) fn lacks_settings(&self, platform: &str) -> bool {
        self.all.iter().any(|adapter| adapter.platform() == platform)
            && !self.applied.lock().contains_key(platform)
    }

    /// A warning for each adapter with no settings, and for each that only the settings have.
    pub(crate) fn advice(&self, config: &Config) -> Vec<String> {
        let names = Vec::from_iter(self.all.iter().map(|adapter| adapter.platform()));
        let off = names.iter().filter(|name| !config.adapters.contains_key(**name)).map(|name| {
            format!(
                "the adapter `{name}` is off; to switch it on, set \
                 \"adapters\": {{\"{name}\": {{\"groupWhitelist\": [\"*\"]}}}}"
            )
        });
        let unknown = config.adapters.keys().filter(|name| !names.contains(&name.as_str()));
        off.chain(unknown.map(|name| format!("adapters.{name}: this program has no such adapter")))
            .collect()
    }
}
