//! What the program lends to the console alone.

use std::collections::BTreeMap;

use chrono::{DateTime, Utc};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use vicky_core::{Language, async_trait};

use crate::error::ApiError;

/// Reads and changes the operator's files. Whoever may use it can run any program, as in a shell.
#[async_trait]
pub trait Configuring: Send + Sync {
    /// The settings' JSON Schema, with each key's title and description in that language.
    fn schema(&self, language: Language) -> Value;

    async fn read(&self) -> Result<SettingsView, ApiError>;

    /// Makes all the changes or none, and returns once they are in force.
    async fn change(&self, changes: Vec<Change>, language: Language) -> Result<(), ApiError>;

    async fn personas(&self) -> Result<Vec<Persona>, ApiError>;

    async fn change_persona(
        &self,
        change: PersonaChange,
        language: Language,
    ) -> Result<(), ApiError>;

    /// The names of a server's models.
    async fn list_models(&self, server: ModelServer) -> Result<Vec<String>, ApiError>;

    /// Sends a model the request of a turn. Gives a line for each setting that its server has refused.
    async fn try_model(&self, server: ModelServer, model: &str) -> Result<Vec<String>, ApiError>;

    /// Makes it the main model. The key of another server is not kept. `seen` is the settings'
    /// `values` as they were read, and counts as in a [`Change`].
    async fn use_model(
        &self,
        server: ModelServer,
        model: &str,
        seen: &Value,
        language: Language,
    ) -> Result<(), ApiError>;
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SettingsView {
    /// What the files, the variables and the chats set. Each secret is replaced by `(hidden TAG)`.
    pub values: Value,
    /// Where each of those values comes from.
    pub sources: Vec<SettingSource>,
    /// The names that fit some keys, by a key such as `mode` or `tools`.
    pub choices: BTreeMap<&'static str, Vec<String>>,
    pub providers: Vec<ProviderPreset>,
    pub warnings: Vec<String>,
    /// Why the files as they are now are not in force.
    pub fault: Option<String>,
    /// Whether the files name another database than the one that is in use.
    pub needs_restart: bool,
    /// Whether other nodes share the database, each with files of its own.
    pub is_node: bool,
}

#[derive(Serialize, JsonSchema)]
pub struct SettingSource {
    pub path: Vec<String>,
    /// A file's name, `$VARIABLE`, or `chat`.
    pub source: String,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ProviderPreset {
    pub id: String,
    pub name: String,
    pub base_url: String,
    pub needs_key: bool,
    pub model: Option<String>,
}

#[derive(Clone, Deserialize, JsonSchema)]
pub struct Change {
    /// The keys that lead to the value. A list is changed as a whole.
    pub path: Vec<String>,
    /// Null removes it from the files, and from what was set in a chat.
    #[serde(default)]
    pub value: Value,
    /// What `values` had there when it was read. If it has changed since, nothing is saved.
    #[serde(default)]
    pub seen: Value,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Persona {
    pub file: String,
    pub text: String,
    /// Whether it is the persona of all chats that have no other.
    pub is_general: bool,
    /// The ids of the groups that have chosen it.
    pub groups: Vec<String>,
}

#[derive(Deserialize, JsonSchema)]
pub struct PersonaChange {
    pub file: String,
    /// Null deletes the file.
    pub text: Option<String>,
    /// Its text when it was read, or null for a new one. If it has changed since, nothing is saved.
    pub seen: Option<String>,
}

/// A model's server, as someone has entered it.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ModelServer {
    /// Without it, the main model's. Without a key too, a model is reached as it is saved.
    pub base_url: Option<String>,
    /// Without it, the saved key is used if it is that of this server.
    pub api_key: Option<String>,
}

/// What the operator should know about the parts that the program has besides the chat platforms.
#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Health {
    /// The main model's name, or null if it lacks a server or a key.
    pub model: Option<String>,
    /// The models whose latest request has failed.
    pub failing_models: Vec<FailingModel>,
    /// The models in use whose tokens are counted, and whose cost is not.
    pub models_without_price: Vec<String>,
    pub mcp_servers: Vec<McpState>,
    /// The admins whom a pairing code has made, by their ids.
    pub paired_admins: Vec<String>,
    /// Whether the latest edit of the files is not in force. The settings' `fault` says why.
    pub has_settings_fault: bool,
}

#[derive(Clone, Serialize, JsonSchema)]
pub struct FailingModel {
    pub name: String,
    /// Such as `key_refused`.
    pub code: &'static str,
    pub detail: String,
    pub time: DateTime<Utc>,
}

#[derive(Serialize, JsonSchema)]
pub struct McpState {
    pub name: String,
    /// How many tools it has, or null while it is not connected.
    pub tools: Option<usize>,
    pub problem: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct Switches {
    pub tools: Vec<Switch>,
    pub skills: Vec<Switch>,
}

/// A tool or a skill.
#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(rename = "GeneralSwitch")]
pub struct Switch {
    pub name: String,
    pub description: String,
    pub group: Option<String>,
    pub for_admins: bool,
    pub risky: bool,
    /// Whether it is switched on for the chats that have no switch of their own.
    pub on: bool,
    /// What must be set up before it is offered: `chat`, `qq`, `memory` or `documents`.
    pub needs: Option<&'static str>,
}

#[derive(Serialize, JsonSchema)]
pub struct GalleryScript {
    pub name: String,
    pub summary: String,
    pub permissions: Vec<String>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct DeletedScript {
    pub name: String,
    pub file: String,
    pub deleted_at: DateTime<Utc>,
}
