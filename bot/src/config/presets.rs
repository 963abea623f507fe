//! Providers that are known by name. `presets.json` holds them.

use std::{borrow::Cow, collections::BTreeMap, sync::LazyLock};

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use url::Url;
use vicky_core::Thinking;

use super::{
    behaviour::Price,
    models::{Api, Effort},
};

#[derive(PartialEq, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct Preset {
    pub(crate) id: String,
    pub(crate) name: String,
    pub(super) api: Option<Api>,
    pub(crate) base_url: String,
    /// The variables in which the vendor's own tools look for the key. A local server has none.
    #[serde(default)]
    pub(super) variables: Vec<String>,
    /// The model to use if none is named. Names change, so the first run offers the server's own list.
    pub(crate) model: Option<String>,
    /// The currency of the prices in `models`.
    pub(super) currency: Option<String>,
    /// What is known about single models, by name.
    #[serde(default)]
    pub(super) models: BTreeMap<String, KnownModel>,
    /// What to send from each thinking level upward, where that is not `reasoning_effort`.
    #[serde(default)]
    pub(super) thinking: BTreeMap<Thinking, Map<String, Value>>,
}

#[derive(PartialEq, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(super) struct KnownModel {
    pub(super) price: Option<Price>,
    /// For a model that would otherwise think at length before each line of chat.
    pub(super) reasoning_effort: Option<Effort>,
}

impl Preset {
    pub(crate) fn needs_key(&self) -> bool {
        !self.variables.is_empty()
    }
}

pub(crate) static PRESETS: LazyLock<Vec<Preset>> =
    LazyLock::new(|| serde_json::from_str(include_str!("presets.json")).unwrap_or_default());

/// Scheme, host and port must all match, so that a key never goes to a look-alike.
pub(crate) fn at(base_url: &str) -> Option<&'static Preset> {
    let wanted = origin_of(base_url);
    PRESETS.iter().find(|preset| origin_of(&preset.base_url) == wanted)
}

pub(crate) fn origin_of(address: &str) -> Option<url::Origin> {
    Url::parse(address).ok().map(|url| url.origin())
}

/// A preset, as the settings name it.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub(crate) struct Provider(pub(super) &'static Preset);

fn ids() -> Vec<&'static str> {
    PRESETS.iter().map(|it| it.id.as_str()).collect()
}

impl TryFrom<String> for Provider {
    type Error = String;

    fn try_from(id: String) -> Result<Self, String> {
        let unknown =
            || format!("expected one of {}; for any other, set `baseUrl`", ids().join(", "));
        PRESETS.iter().find(|it| it.id == id).map(Self).ok_or_else(unknown)
    }
}

impl From<Provider> for String {
    fn from(provider: Provider) -> Self {
        provider.0.id.clone()
    }
}

impl JsonSchema for Provider {
    fn schema_name() -> Cow<'static, str> {
        "Provider".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({ "type": "string", "enum": ids() })
    }
}
