//! What a script offers: tools, commands, and the functions that the host calls on its own.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use vicky_core::{Mode, Role, ToolSpec, net::Hosts};

use super::arguments::{names, read};
use crate::{Permissions, Source, pattern::PatternSource, protocol::Handle};

/// The top-level names that mean something to the host.
/// `adminOnly` is here to be refused: whoever writes it believes that the tool is restricted.
pub(crate) const EXPORTS: [&str; 11] = [
    "execute",
    "name",
    "description",
    "parameters",
    "role",
    "risky",
    "adminOnly",
    "permissions",
    "dependsOn",
    "onLoad",
    "onUnload",
];

#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum Declaration {
    Tool(ToolDeclaration),
    Command(CommandDeclaration),
    OnLoad(Handle),
    OnUnload(Handle),
    Hook(HookEvent, Handle),
    Hears(PatternSource, Handle),
    Route {
        name: String,
        secret: Option<String>,
        function: Handle,
    },
    Job(String, Handle),
    Mode(ModeDeclaration),
    /// A JSON Schema for each setting.
    Settings(Map<String, Value>),
    Permissions(Permissions),
    DependsOn(Vec<String>),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum HookEvent {
    Message,
    Notice,
    Request,
    BeforeTurn,
    BeforeTool,
    AfterTool,
    BeforeSend,
    AfterTurn,
    BeforeNewSession,
    BeforeFork,
    BeforeCompact,
}

impl HookEvent {
    pub(crate) fn name(self) -> String {
        json!(self).as_str().unwrap_or_default().to_owned()
    }
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase", expecting = "an object with `name`")]
pub(crate) struct ModeDeclaration {
    name: String,
    tools_enabled: Option<bool>,
    emit_agent_text: Option<bool>,
    #[serde(default)]
    instructions: String,
}

impl From<ModeDeclaration> for Mode {
    fn from(mode: ModeDeclaration) -> Self {
        Self::new(mode.name, mode.instructions)
            .tools_enabled(mode.tools_enabled.unwrap_or(true))
            .emit_agent_text(mode.emit_agent_text.unwrap_or(true))
    }
}

// Unknown fields are refused: a misspelt `role` would leave a tool open to all.
#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields, expecting = "an object with `name` and `execute`")]
pub(crate) struct ToolDeclaration {
    name: String,
    #[serde(default)]
    description: String,
    #[serde(default)]
    parameters: Map<String, Value>,
    #[serde(default)]
    role: Role,
    #[serde(default)]
    risky: bool,
    pub(crate) execute: Handle,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields, expecting = "an object with `name` and `execute`")]
pub(crate) struct CommandDeclaration {
    name: String,
    #[serde(default, deserialize_with = "names")]
    aliases: Vec<String>,
    #[serde(default)]
    description: String,
    #[serde(default)]
    role: Role,
    pub(crate) execute: Handle,
}

impl ToolDeclaration {
    pub(crate) fn into_spec(mut self) -> ToolSpec {
        if self.parameters.is_empty() {
            self.parameters.insert("properties".to_owned(), json!({}));
        }
        if self.parameters.contains_key("properties") {
            self.parameters.entry("type").or_insert("object".into());
        }
        let mut parameters = Value::Object(self.parameters);
        restore_lists(&mut parameters);
        let mut spec = ToolSpec::new(self.name, self.description).with_parameters(parameters);
        (spec.role, spec.risky) = (self.role, self.risky);
        spec
    }
}

impl CommandDeclaration {
    pub(crate) fn into_spec(self) -> ToolSpec {
        let bare = |name: &String| name.trim_start_matches('/').to_owned();
        let mut spec = ToolSpec::command(bare(&self.name), self.description).with_role(self.role);
        spec.aliases = self.aliases.iter().map(bare).collect();
        spec
    }
}

/// Lua's `{}` arrives as an object, also where a schema needs a list.
pub(super) fn restore_lists(schema: &mut Value) {
    let is_list = schema.get("type").is_some_and(|kind| kind == "array");
    for (key, value) in schema.as_object_mut().into_iter().flatten() {
        let is_empty = value.as_object().is_some_and(Map::is_empty);
        match key.as_str() {
            "required" if is_empty => *value = json!([]),
            "default" if is_empty && is_list => *value = json!([]),
            "items" => restore_lists(value),
            "properties" => {
                value.as_object_mut().into_iter().flat_map(Map::values_mut).for_each(restore_lists)
            }
            _ => {}
        }
    }
}

/// Reads a script's top-level names. Without `execute`, a variable called `name` is just that.
pub(super) fn from_exports(
    source: &Source,
    mut exports: Map<String, Value>,
) -> Result<Vec<Declaration>, String> {
    exports.retain(|_, value| !value.is_null());
    let mut function = |name: &str| {
        let handle = exports.remove(name).map(read::<Handle>).transpose();
        handle.map_err(|_| format!("`{name}` must be a function"))
    };
    let mut declarations = Vec::new();
    declarations.extend(function("onLoad")?.map(Declaration::OnLoad));
    declarations.extend(function("onUnload")?.map(Declaration::OnUnload));
    if let Some(permissions) = exports.remove("permissions") {
        let permissions: Permissions =
            read(permissions).map_err(|fault| format!("`permissions`: {fault}"))?;
        Hosts::new(
            permissions.net.iter().map(String::as_str).filter(|host| !host.starts_with('$')),
        )
        .map_err(|fault| format!("`permissions.net`: {fault}"))?;
        declarations.push(Declaration::Permissions(permissions));
    }
    if let Some(scripts) = exports.remove("dependsOn") {
        declarations.push(Declaration::DependsOn(
            names(scripts).map_err(|fault| format!("`dependsOn`: {fault}"))?,
        ));
    }
    if exports.contains_key("execute") {
        exports.entry("name").or_insert(source.name().into());
        if let Some(name) = ["role", "risky"]
            .into_iter()
            .find(|name| !exports.contains_key(*name) && is_lua_local(source, name))
        {
            return Err(format!(
                "`local {name}` does not restrict the tool; remove `local`, or rename the variable"
            ));
        }
        declarations.push(Declaration::Tool(read(exports.into())?));
    }
    Ok(declarations)
}

fn is_lua_local(source: &Source, name: &str) -> bool {
    let lines = source.file(source.entry()).filter(|_| source.is_lua()).unwrap_or_default().lines();
    lines
        .filter_map(|line| line.strip_prefix("local "))
        .any(|rest| rest.split([' ', '=', ':']).next() == Some(name))
}
