//! The keys of an MCP server.

mod entries;
mod env_file;
mod file;
mod substitution;

use std::{collections::BTreeMap, num::NonZeroU32, time::Duration};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use vicky_core::mcp::{self, Transport};

pub(super) use self::{
    entries::Sources,
    file::{read_file, translate_keys},
};
use super::{HttpUrl, Loaded};

pub(super) const FILE: &str = "mcp.json";
pub(super) const KEY: &str = "mcpServers";

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Role {
    #[default]
    Admin,
    Member,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct McpServer {
    /// The program to start, for a server on stdio.
    command: Option<String>,
    /// Its arguments.
    args: Vec<String>,
    /// Its environment variables. Of Vicky's own it gets only `PATH`, `HOME` and the like.
    env: BTreeMap<String, String>,
    /// A file of `NAME=value` lines with more such variables. `env` wins over it.
    env_file: Option<String>,
    /// Its working directory. Unset: the config directory.
    cwd: Option<String>,
    /// The address of a server with streamable HTTP, or with the older HTTP+SSE.
    url: Option<HttpUrl>,
    /// HTTP headers for it.
    headers: BTreeMap<String, String>,
    /// `stdio`, `http` or `sse`. Unset: found out from `command` or `url`.
    r#type: Option<String>,
    /// Whether to leave the server out.
    disabled: bool,
    /// Who may use its tools: `admin` or `member`.
    role: Role,
    /// Whether its tools are risky. Unset: those of an admin's server are, unless it says that they only read.
    risky: Option<bool>,
    /// The names of its tools that only read, and so are not risky. `*` stands for any text.
    read_only_tools: Vec<String>,
    /// The only tools to use. `*` stands for any text. Empty: all.
    include_tools: Vec<String>,
    /// The tools to leave out. `*` stands for any text.
    exclude_tools: Vec<String>,
    /// Whether its tools are folded. Unset: if it has over 20.
    folded: Option<bool>,
    /// How long a call may take. Unset: `toolTimeoutMs`.
    timeout_ms: Option<NonZeroU32>,
}

impl McpServer {
    fn switched_off() -> Self {
        Self { disabled: true, ..Self::default() }
    }
}

impl Loaded {
    pub(crate) fn mcp_servers(&self) -> BTreeMap<String, mcp::Server> {
        let enabled = self.config.mcp_servers.iter().filter(|(_, it)| !it.disabled);
        enabled.map(|(name, given)| (name.clone(), self.mcp_server(given))).collect()
    }

    fn mcp_server(&self, given: &McpServer) -> mcp::Server {
        let mut server = mcp::Server::new(match &given.url {
            Some(url) if given.r#type.as_deref() == Some("sse") => {
                Transport::sse(url.as_str(), given.headers.clone())
            }
            Some(url) => Transport::http(url.as_str(), given.headers.clone()),
            None => Transport::stdio(
                given.command.clone().unwrap_or_default(),
                given.args.clone(),
                given.env.clone(),
                Some(self.path(given.cwd.as_deref().unwrap_or("."))),
            ),
        });
        if given.role == Role::Member {
            server.role = vicky_core::Role::Member;
        }
        (server.risky, server.folded) = (given.risky, given.folded);
        server.read_only_tools.clone_from(&given.read_only_tools);
        server.include_tools.clone_from(&given.include_tools);
        server.exclude_tools.clone_from(&given.exclude_tools);
        server.timeout = given.timeout_ms.map(|it| Duration::from_millis(it.get().into()));
        server
    }
}
