//! What there is to use, and its switches.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use vicky_core::{Inbound, Language, ToolKind};

use super::tools::Outcome;
use crate::{
    error::ApiError,
    host::Group,
    route::{Call, Nothing, Reply, Route},
    sessions::is_chat_key,
};

pub(super) fn routes() -> Vec<Route> {
    vec![
        Route::new("GET /v1/info", "Show the version, and who the key is", info),
        Route::new("GET /api/models", "List the models, the usual one first", models),
        Route::new(
            "GET /api/catalog/tools",
            "List the tools; an admin also sees those that are off",
            tools,
        ),
        Route::new(
            "PUT /api/catalog/tools/{name}",
            "Switch a tool on or off in all chats",
            switch_tool,
        )
        .for_admins(),
        Route::new("GET /api/catalog/commands", "List the slash commands", commands),
        Route::new(
            "GET /api/catalog/skills",
            "List the skills; an admin also sees those that are off",
            skills,
        ),
        Route::new(
            "PUT /api/catalog/skills/{name}",
            "Switch a skill on or off in all chats",
            switch_skill,
        )
        .for_admins(),
        Route::new("GET /api/catalog/prompts", "List the prompt templates", prompts),
        Route::new("GET /api/catalog/resources", "List the reference files", resources),
        Route::new("POST /api/catalog/reload", "Read skills, prompts and resources again", reload)
            .for_admins(),
        Route::new("GET /api/groups", "List the groups, and what differs in each", groups)
            .for_admins(),
        Route::new(
            "PUT /api/groups/{id}",
            "Change one setting of a group, as /group does",
            change_group,
        )
        .for_admins(),
    ]
}

#[derive(Serialize, JsonSchema)]
struct Info {
    name: &'static str,
    version: &'static str,
    namespace: String,
    role: String,
    model: String,
    mode: String,
    /// Of the bot's own messages: `zh-CN` or `en`.
    language: &'static str,
    tools: Vec<String>,
}

async fn info(call: Call, _: Nothing) -> Reply<Info> {
    let visitor = call.visitor()?;
    let settings = call.agent().settings(&visitor.conversation);
    Ok(Info {
        name: "vicky",
        version: env!("CARGO_PKG_VERSION"),
        tools: call
            .agent()
            .permitted(&visitor, ToolKind::Tool)
            .iter()
            .map(|it| it.name.clone())
            .collect(),
        namespace: call.caller.namespace,
        role: call.caller.role.to_string(),
        model: settings.model.name.clone(),
        mode: settings.mode.name.clone(),
        language: Language::pick(settings.language, "en", "zh-CN"),
    })
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Models {
    models: Vec<String>,
}

pub(super) async fn models(call: Call, _: Nothing) -> Reply<Models> {
    Ok(Models { models: call.models()? })
}

#[derive(Serialize, JsonSchema)]
struct Tool {
    name: String,
    description: String,
    /// A JSON Schema.
    parameters: Value,
    role: String,
    risky: bool,
    group: Option<String>,
    enabled: bool,
}

fn registered(call: &Call, kind: ToolKind) -> Reply<Vec<Tool>> {
    // Outside a session, the tools for memory, reminders and tasks are not offered.
    let conversation = call.caller.conversation("catalog")?;
    let in_session = Inbound::new(conversation, call.caller.speaker(), "");
    let permitted = call.agent().permitted(&in_session, kind);
    let tools = call.agent().registry().list(kind).into_iter().map(|it| Tool {
        enabled: permitted.iter().any(|other| other.name == it.name),
        name: it.name.clone(),
        description: it.description.clone(),
        parameters: it.parameters.clone(),
        role: it.role.to_string(),
        risky: it.risky,
        group: it.group.clone(),
    });
    Ok(tools.filter(|it| it.enabled || call.caller.is_admin()).collect())
}

#[derive(Serialize, JsonSchema)]
struct Tools {
    tools: Vec<Tool>,
}

async fn tools(call: Call, _: Nothing) -> Reply<Tools> {
    Ok(Tools { tools: registered(&call, ToolKind::Tool)? })
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Commands {
    commands: Vec<Tool>,
}

pub(super) async fn commands(call: Call, _: Nothing) -> Reply<Commands> {
    Ok(Commands { commands: registered(&call, ToolKind::Command)? })
}

#[derive(Serialize, JsonSchema)]
struct Skill {
    name: String,
    description: String,
    role: String,
    group: Option<String>,
    enabled: bool,
}

#[derive(Serialize, JsonSchema)]
struct Skills {
    skills: Vec<Skill>,
}

async fn skills(call: Call, _: Nothing) -> Reply<Skills> {
    let (settings, library) =
        (call.agent().settings(&call.visitor()?.conversation), call.host.program.library());
    let on = settings.shelf.skills.iter().filter(|it| it.role <= call.caller.role);
    let off = library
        .shelf
        .skills
        .iter()
        .filter(|it| call.caller.is_admin() && on.clone().all(|on| on.name != it.name));
    let mut skills =
        Vec::from_iter(on.clone().map(|it| (it, true)).chain(off.map(|it| (it, false))).map(
            |(it, enabled)| Skill {
                name: it.name.clone(),
                description: it.description.clone(),
                role: it.role.to_string(),
                group: it.group.as_ref().map(|it| it.name.clone()),
                enabled,
            },
        ));
    skills.sort_by(|a, b| a.name.cmp(&b.name));
    Ok(Skills { skills })
}

#[derive(Deserialize, JsonSchema)]
struct Switch {
    enabled: bool,
}

impl Switch {
    fn action(&self) -> &'static str {
        if self.enabled { "enable" } else { "disable" }
    }
}

async fn switch_tool(call: Call, switch: Switch) -> Reply<Outcome> {
    call.agent()
        .registry()
        .get(ToolKind::Tool, &call.id)
        .ok_or_else(|| ApiError::no_such("tool"))?;
    call.use_tool("manage_tools", json!({ "action": switch.action(), "tool_name": call.id })).await
}

async fn switch_skill(call: Call, switch: Switch) -> Reply<Outcome> {
    call.host
        .program
        .library()
        .shelf
        .skills
        .iter()
        .find(|it| it.name == call.id)
        .ok_or_else(|| ApiError::no_such("shared skill"))?;
    call.use_tool("manage_skills", json!({ "action": switch.action(), "name": call.id })).await
}

#[derive(Serialize, JsonSchema)]
struct Template {
    /// Say `/name` to use it.
    name: String,
    description: String,
}

#[derive(Serialize, JsonSchema)]
struct Prompts {
    prompts: Vec<Template>,
}

async fn prompts(call: Call, _: Nothing) -> Reply<Prompts> {
    let library = call.host.program.library();
    let own = library.templates.iter().filter(|it| it.role <= call.caller.role);
    Ok(Prompts {
        prompts: own
            .map(|it| Template { name: it.name.clone(), description: it.description.clone() })
            .collect(),
    })
}

#[derive(Serialize, JsonSchema)]
struct Resources {
    resources: Vec<String>,
}

async fn resources(call: Call, _: Nothing) -> Reply<Resources> {
    Ok(Resources {
        resources: call.host.program.library().shelf.resources.keys().cloned().collect(),
    })
}

#[derive(Serialize, JsonSchema)]
struct Reloaded {
    /// What is wrong with any of the files.
    faults: Vec<String>,
}

async fn reload(call: Call, _: Nothing) -> Reply<Reloaded> {
    Ok(Reloaded { faults: call.host.program.reload().await })
}

#[derive(Serialize, JsonSchema)]
struct Groups {
    groups: Vec<Group>,
}

async fn groups(call: Call, _: Nothing) -> Reply<Groups> {
    Ok(Groups { groups: call.host.program.groups() })
}

#[derive(Deserialize, JsonSchema)]
struct GroupSetting {
    /// Such as `enabled`, `mode`, `wake.words` or `tools.NAME`.
    key: String,
    /// Null leaves it to the config files again.
    #[serde(default)]
    value: Value,
}

async fn change_group(call: Call, GroupSetting { key, value }: GroupSetting) -> Reply<Outcome> {
    let id = &call.id;
    let is_group = match id.split_once(':') {
        None => id.parse::<u64>().is_ok(),
        Some(("telegram", number)) => number.parse::<i64>().is_ok_and(|number| number < 0),
        Some(_) => is_chat_key(id),
    };
    if !is_group {
        return Err(ApiError::no_such("group"));
    }
    if key.is_empty()
        || key == "reset"
        || key.contains(|c: char| c.is_whitespace() || c.is_control() || c == '=')
    {
        return Err(ApiError::invalid("key: it is one word, such as `mode`"));
    }
    let text = match value {
        Value::Null => format!("{id} reset {key}"),
        Value::String(text) => format!("{id} {key} {text}"),
        other => format!("{id} {key} {other}"),
    };
    call.through_the_gate(call.visitor()?, (ToolKind::Command, "group"), json!({ "text": text }))
        .await
}
