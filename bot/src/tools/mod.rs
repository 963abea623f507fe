//! The tools that the program itself brings.

mod general;
mod skills;
mod switches;

use std::sync::Arc;

use serde_json::Value;
use vicky_core::{Memory, Risk, Tool, ToolContext, ToolError, ToolGroup, ToolSpec};

use crate::{library::Librarian, live_config::LiveConfig};

/// The groups that `builtinTools` switches.
pub(crate) const BUILT_IN: [&str; 2] = ["builtin", "reminders"];

pub(crate) fn all(
    live: &Arc<LiveConfig>,
    librarian: &Arc<Librarian>,
) -> impl Iterator<Item = Arc<dyn Tool>> {
    let skills = skills::Skills { live: Arc::clone(live), librarian: Arc::clone(librarian) };
    let switches = Arc::new(switches::Switches(Arc::clone(live)))
        .tools()
        .into_iter()
        .chain(Arc::new(skills).tools());
    let for_grants = Arc::clone(live);
    let documents =
        live.recall.knowledge.tools(move |inbound, it| for_grants.now().config.grants(it, inbound));
    let general = Arc::new(general::General).tools();
    general.into_iter().chain(switches).chain(live.recall.memories.tools()).chain(documents)
}

/// Assesses a risky tool whose action `list` changes nothing.
async fn safe_to_list(
    spec: &ToolSpec,
    _: &ToolContext,
    arguments: &mut Value,
) -> Result<Risk, ToolError> {
    let only_lists = arguments.get("action").is_some_and(|action| action == "list");
    Ok(if only_lists { Risk::Safe } else { spec.risk() })
}
