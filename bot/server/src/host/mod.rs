//! What the program lends to the server: all that lies outside `vicky-core`.

mod console;

use std::{collections::BTreeMap, sync::Arc};

use chrono::{DateTime, FixedOffset, Utc};
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;
use vicky_chat::ChatBrowser;
use vicky_core::{
    ConversationId, Inbound, Language, Library, ToolContext, UserId, async_trait, notes::NoteId,
};

pub use self::console::*;
use crate::error::ApiError;

pub struct Host {
    pub program: Box<dyn Program>,
    pub scripts: Box<dyn Scripting>,
    pub recall: Box<dyn Recall>,
    pub settings: Box<dyn Configuring>,
    pub chats: ChatBrowser,
}

#[async_trait]
pub trait Program: Send + Sync {
    fn status(&self) -> Status;

    fn library(&self) -> Arc<Library>;

    /// Reads skills, prompts and resources again, and gives what is wrong with them.
    async fn reload(&self) -> Vec<String>;

    fn groups(&self) -> Vec<Group>;

    fn health(&self) -> Health;

    fn switches(&self) -> Switches;

    /// Takes the role from an admin who has been paired, and says whether there was one with this id.
    async fn unpair(&self, user: &str) -> Result<bool, ApiError>;

    /// Removes what is kept for a conversation besides its history.
    async fn erase(&self, chat: &ConversationId) -> Result<(), ApiError>;
}

#[async_trait]
pub trait Scripting: Send + Sync {
    async fn list(&self) -> Result<Vec<Script>, ApiError>;

    async fn source(&self, name: &str) -> Result<ScriptSource, ApiError>;

    fn log(&self) -> Vec<LogLine>;

    /// Looks at a webhook whose body is yet to be read.
    async fn admit_webhook(
        &self,
        script: &str,
        route: &str,
        head: Webhook,
    ) -> Result<WebhookAdmission, ApiError>;

    /// Checks a webhook's secret, size and rate, and has the script answer it.
    async fn webhook(
        &self,
        script: &str,
        route: &str,
        request: Webhook,
    ) -> Result<WebhookAnswer, ApiError>;

    /// `name` has its extension if `draft` is given.
    async fn test(
        &self,
        context: &ToolContext,
        name: &str,
        draft: Option<&str>,
        transcript: &str,
    ) -> Result<Vec<TestCase>, ApiError>;

    /// Replaces a script's transcript if that still is `seen`, and says whether it was.
    async fn save_transcript(
        &self,
        name: &str,
        seen: Option<String>,
        text: String,
    ) -> Result<bool, ApiError>;

    /// The text of one of a script's versions.
    async fn version(&self, name: &str, number: u64) -> Result<Option<String>, ApiError>;

    async fn deleted(&self) -> Result<Vec<DeletedScript>, ApiError>;

    async fn gallery(&self, language: Language) -> Result<Vec<GalleryScript>, ApiError>;

    /// Installs a script of the gallery with the permissions that it lists, and says how it went.
    async fn install(&self, context: ToolContext, name: &str) -> Result<String, ApiError>;
}

#[async_trait]
pub trait Recall: Send + Sync {
    /// Each chat, with the number of its facts and messages.
    async fn chats(&self) -> Result<Vec<(ConversationId, u64)>, ApiError>;

    async fn facts(&self, chat: &ConversationId) -> Result<Vec<Memory>, ApiError>;

    /// The facts and the messages of a chat, or of one person there, oldest first.
    async fn all(
        &self,
        chat: &ConversationId,
        of: Option<&UserId>,
    ) -> Result<Vec<Memory>, ApiError>;

    async fn remember(
        &self,
        asker: &ToolContext,
        query: &str,
        top: usize,
    ) -> Result<Vec<Memory>, ApiError>;

    /// With `whose`, only what that person has said or is about them.
    async fn forget(
        &self,
        chat: &ConversationId,
        whose: Option<&UserId>,
        which: Unwanted,
    ) -> Result<usize, ApiError>;

    /// Erases all of a person's from these chats.
    async fn forget_person(&self, chats: &[ConversationId], user: &UserId) -> Result<(), ApiError>;

    /// Those that may be searched for this message.
    fn collections(&self, asker: &Inbound) -> Vec<String>;

    async fn documents(&self, collection: &str) -> Result<Vec<Document>, ApiError>;

    async fn upload(
        &self,
        collection: &str,
        name: &str,
        bytes: Vec<u8>,
    ) -> Result<Document, ApiError>;

    async fn remove_upload(&self, collection: &str, name: &str) -> Result<bool, ApiError>;

    async fn search(
        &self,
        asker: &ToolContext,
        collections: &[String],
        query: &str,
        top: usize,
    ) -> Result<Vec<Passage>, ApiError>;
}

/// No collection of the operator's can have such a name.
pub(crate) fn collection_of(namespace: &str) -> String {
    format!("api:{namespace}")
}

/// The namespace whose own collection this is.
pub fn owner_of(collection: &str) -> Option<&str> {
    collection.strip_prefix("api:")
}

/// A request to a script's route.
#[derive(Clone)]
pub struct Webhook {
    /// Names in lower case, and values.
    pub headers: Vec<(String, String)>,
    pub query: String,
    pub body: Vec<u8>,
}

pub struct WebhookAdmission {
    /// The most bytes that the body may have.
    pub max_bytes: usize,
    /// Whether the caller has shown that it knows the route's secret.
    pub has_token: bool,
}

pub struct WebhookAnswer {
    pub status: u16,
    pub content_type: String,
    pub body: Vec<u8>,
}

pub enum Unwanted {
    All,
    Ids(Vec<NoteId>),
    Words(String),
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(rename = "ProgramStatus")]
pub struct Status {
    /// Whether QQ is configured.
    pub qq: bool,
    pub accounts: Vec<Account>,
    /// Whether Telegram is connected, or `null` if it is not configured.
    pub telegram: Option<bool>,
    /// The same for QQ's official API.
    pub qq_bot: Option<bool>,
    /// Whether a login behind the Satori server is online, or `null` if that is not configured.
    pub satori: Option<bool>,
    pub scripts_live: usize,
    pub scripts_failed: usize,
    /// What stands before a cost.
    pub currency: String,
    pub uptime_seconds: u64,
}

#[derive(Serialize, JsonSchema)]
pub struct Account {
    pub id: String,
    /// Whether it is logged in.
    pub online: bool,
}

#[derive(Serialize, JsonSchema)]
pub struct Group {
    pub id: String,
    /// Whether its members are heard.
    pub enabled: bool,
    /// What differs here, by keys such as `mode` and `wake.words`.
    pub settings: BTreeMap<String, Value>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Script {
    pub name: String,
    pub file: String,
    pub live: bool,
    /// Whether it runs in a child process.
    pub isolated: bool,
    /// Whether it is the operator's own, and was not installed or written by the model or the API.
    pub trusted: bool,
    /// Each as `TOOL`, `/COMMAND`, `on:EVENT`, `route:NAME`, `job:NAME` or `mode:NAME`.
    pub offers: Vec<String>,
    pub permissions: Value,
    /// A JSON Schema for each setting that it declares.
    pub settings: Value,
    /// Why the newest version does not run.
    pub error: Option<String>,
    /// The latest error of the version that does.
    pub last_failure: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct ScriptSource {
    pub file: String,
    pub source: String,
    /// Tells this text from any other.
    pub fingerprint: String,
    /// False for a script that is a folder.
    pub editable: bool,
    /// Its test, if it has one.
    pub transcript: Option<String>,
    /// Newest first.
    pub versions: Vec<ScriptVersion>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ScriptVersion {
    pub version: u32,
    pub saved_at: DateTime<Utc>,
    pub by: String,
    /// Whether the file has this text now.
    pub current: bool,
}

#[derive(Serialize, JsonSchema)]
pub struct LogLine {
    pub number: u64,
    pub time: DateTime<Utc>,
    pub script: String,
    /// Whether it is a warning or an error.
    pub problem: bool,
    pub text: String,
}

#[derive(Serialize, JsonSchema)]
pub struct TestCase {
    pub title: String,
    /// The line of the transcript at which it failed.
    pub line: Option<u32>,
    pub failure: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct Memory {
    pub id: NoteId,
    /// `message`, `fact` or `preference`.
    pub kind: String,
    pub user: String,
    pub name: Option<String>,
    pub text: String,
    pub time: DateTime<FixedOffset>,
}

#[derive(Serialize, JsonSchema)]
pub struct Document {
    pub collection: String,
    /// The name of an upload, or the path of a file.
    pub name: String,
    pub uploaded: bool,
    pub passages: usize,
    /// Why it cannot be read.
    pub fault: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct Passage {
    /// The document's name.
    pub source: String,
    /// Its page or headings.
    pub place: String,
    pub text: String,
    pub score: f32,
}
