//! The connections, the groups and the admins.

use chrono::{DateTime, Utc};
use schemars::JsonSchema;
use serde::Serialize;
use vicky_chat::{KnownGroup, LinkProblem, LinkProblemKind, PlatformState};
use vicky_core::ConversationId;

use crate::{
    error::ApiError,
    host::{Account, Health, Status, Switches},
    route::{Call, Nothing, Reply, Route},
    sign_in::pairing_code,
};

pub(super) fn routes() -> Vec<Route> {
    vec![
        Route::new("GET /api/console/state", "Show what works, and why the rest does not", state),
        Route::new("GET /api/console/groups", "List the groups that are known in any way", groups),
        Route::new("GET /api/console/switches", "List the tools and the skills", switches),
        Route::new("POST /api/console/admins", "Make a code for /pair", pair),
        Route::new("DELETE /api/console/admins/{id}", "Take the role from a paired admin", unpair),
    ]
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "ConsoleState")]
struct State {
    #[serde(flatten)]
    status: Status,
    #[serde(flatten)]
    health: Health,
    platforms: Vec<Platform>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Platform {
    name: String,
    title: String,
    accounts: Vec<Account>,
    problems: Vec<Problem>,
    /// In the platform's own ids.
    admins: Vec<String>,
}

#[derive(Serialize, JsonSchema)]
struct Problem {
    /// `token`, `unreachable`, `lost` or `other`.
    kind: &'static str,
    account: Option<String>,
    detail: String,
}

impl From<LinkProblem> for Problem {
    fn from(LinkProblem { kind, account, detail }: LinkProblem) -> Self {
        let kind = match kind {
            LinkProblemKind::Token => "token",
            LinkProblemKind::Unreachable => "unreachable",
            LinkProblemKind::Lost => "lost",
            _ => "other",
        };
        Self { kind, account, detail }
    }
}

impl From<PlatformState> for Platform {
    fn from(PlatformState { name, title, accounts, problems, admins }: PlatformState) -> Self {
        let accounts = accounts.into_iter().map(|(id, online)| Account { id, online }).collect();
        let problems = problems.into_iter().map(Into::into).collect();
        Self { name, title, accounts, problems, admins }
    }
}

async fn state(call: Call, _: Nothing) -> Reply<State> {
    let (program, platforms) = (&call.host.program, call.host.chats.platforms());
    let platforms = platforms.into_iter().map(Into::into).collect();
    Ok(State { status: program.status(), health: program.health(), platforms })
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(rename = "KnownGroup")]
struct Group {
    id: String,
    name: Option<String>,
    admitted: bool,
    /// When it last had a message, heard or not.
    last_message: Option<DateTime<Utc>>,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "KnownGroups")]
struct Groups {
    /// Those that were active last come first.
    groups: Vec<Group>,
}

impl Call {
    pub(super) async fn known_groups(&self) -> Reply<Vec<KnownGroup>> {
        let configured = self.host.program.groups().into_iter();
        Ok(self
            .host
            .chats
            .groups(configured.map(|it| ConversationId::group(it.id)).collect())
            .await?)
    }
}

async fn groups(call: Call, _: Nothing) -> Reply<Groups> {
    let mut groups = Vec::from_iter(call.known_groups().await?.into_iter().map(|group| Group {
        id: group.chat.key().to_owned(),
        name: group.name,
        admitted: group.is_admitted,
        last_message: group.last_message,
    }));
    groups.sort_by(|a, b| b.last_message.cmp(&a.last_message).then_with(|| a.id.cmp(&b.id)));
    Ok(Groups { groups })
}

async fn switches(call: Call, _: Nothing) -> Reply<Switches> {
    Ok(call.host.program.switches())
}

#[derive(Serialize, JsonSchema)]
struct Pairing {
    /// It works once, for ten minutes.
    code: String,
}

async fn pair(call: Call, _: Nothing) -> Reply<Pairing> {
    Ok(Pairing { code: pairing_code(&**call.agent().state()).await? })
}

async fn unpair(call: Call, _: Nothing) -> Reply<Nothing> {
    let was_paired = call.host.program.unpair(&call.id).await?;
    was_paired.then_some(Nothing {}).ok_or_else(|| ApiError::no_such("paired admin"))
}
