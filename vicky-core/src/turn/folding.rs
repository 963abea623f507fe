//! Tools that are rarely used, or too many for one request, take one line of the prompt until the
//! model opens them.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, HashSet},
    sync::Arc,
};

use serde_json::{Value, json};

use crate::{
    agent::built_in::REPLY,
    history::History,
    identity::Role,
    provider::ToolCall,
    settings::Settings,
    shelf::tools::{INVOKE_SKILL, READ_RESOURCE},
    tool::{Egress, Tool, ToolError, ToolKind, ToolResult, ToolSpec, tool_fn},
};

pub(crate) const OPEN_TOOLS: &str = "open_tools";
/// In a group, this stands for all that only admins have.
pub(crate) const ADMIN_FOLD: &str = "admin";
/// The agent itself depends on these, so they are never folded.
const ESSENTIAL: [&str; 4] = [REPLY, OPEN_TOOLS, INVOKE_SKILL, READ_RESOURCE];
/// OpenAI refuses a request with more tools.
const MAX_OFFERED: usize = 128;
const PAGE_TOOLS: usize = 30;

/// The names of the tools in each fold that is closed.
pub(crate) type Folds = BTreeMap<String, Vec<String>>;

/// Takes the tools of closed folds out of `tools`. A fold is open while the context holds a call
/// that opened it, or one to its tools that failed, so nothing more needs storing. A call that worked
/// without the description leaves it closed, because opening costs the provider's cache.
///
/// If more tools remain than a request may have, they are offered page by page. The first page of
/// ordinary tools always stays. Then come the pages that the model has asked for last, and those that
/// find no room are folded too.
pub(crate) fn fold(
    tools: &mut Vec<Arc<ToolSpec>>,
    history: &History,
    settings: &Settings,
) -> Folds {
    let calls = || history.messages().flat_map(|message| message.calls());
    let requests = Vec::from_iter(calls().map(|answered| requested_by(&answered.call)));
    let opening = calls().filter(|it| it.call.name == OPEN_TOOLS || it.outcome.is_error);
    let opening = Vec::from_iter(opening.map(|answered| requested_by(&answered.call)));
    let mut pages: Vec<_> =
        pages(tools).into_iter().map(|page| (page.last_request(&requests), page)).collect();
    let opened = pages.iter().filter(|(_, page)| page.last_request(&opening).is_some());
    let mut open: HashSet<&str> = opened.filter_map(|(_, page)| page.fold).collect();
    open.extend(settings.open_folds.iter().map(String::as_str));
    pages.sort_by_key(|(last_request, page)| Reverse((page.always_stays(), *last_request)));

    let (mut folds, mut room) = (Folds::new(), MAX_OFFERED - ESSENTIAL.len());
    for (_, page) in pages {
        let name = match page.fold {
            Some(fold) if settings.folds_tools && !open.contains(fold) => fold.to_owned(),
            _ if page.tools.len() > room => page.name(),
            _ => {
                room -= page.tools.len();
                continue;
            }
        };
        folds.entry(name).or_default().extend(page.tools.into_iter().map(str::to_owned));
    }
    let folded: HashSet<&String> = folds.values().flatten().collect();
    tools.retain(|tool| !folded.contains(&tool.name));
    folds
}

/// The tool that a call uses, or the tool, fold or page that it opens.
fn requested_by(call: &ToolCall) -> &str {
    let opened = call.arguments.get("name").and_then(Value::as_str);
    opened.filter(|_| call.name == OPEN_TOOLS).unwrap_or(&call.name)
}

/// Some tools of one fold, or of none, which are offered together.
struct Page<'a> {
    fold: Option<&'a str>,
    /// Counts from 1 within the fold.
    number: usize,
    tools: Vec<&'a str>,
}

impl Page<'_> {
    fn name(&self) -> String {
        format!("{}-{}", self.fold.unwrap_or("more"), self.number)
    }

    fn always_stays(&self) -> bool {
        self.fold.is_none() && self.number == 1
    }

    /// The position of the last of `requests` that this page can meet.
    fn last_request(&self, requests: &[&str]) -> Option<usize> {
        let name = self.name();
        requests.iter().rposition(|asked| {
            self.fold == Some(asked) || *asked == name || self.tools.contains(asked)
        })
    }
}

/// Tools without a fold come first, and among them those of MCP servers, named `SERVER__TOOL`, last.
fn pages(tools: &[Arc<ToolSpec>]) -> Vec<Page<'_>> {
    let mut by_fold = BTreeMap::<Option<&str>, Vec<&str>>::new();
    for tool in tools.iter().filter(|tool| !ESSENTIAL.contains(&tool.name.as_str())) {
        by_fold.entry(tool.fold.as_deref()).or_default().push(&tool.name);
    }
    let mut pages = Vec::new();
    for (fold, mut names) in by_fold {
        names.sort_by_key(|name| name.contains("__"));
        let numbered = names.chunks(PAGE_TOOLS).zip(1..);
        pages.extend(numbered.map(|(tools, number)| Page { fold, number, tools: tools.to_vec() }));
    }
    pages
}

pub(crate) fn open_tools() -> Arc<dyn Tool> {
    let parameters = json!({ "type": "object", "properties": { "name": { "type": "string" } }, "required": ["name"] });
    let spec = ToolSpec::new(OPEN_TOOLS, "Open a folded group of tools, to see and use them.");
    tool_fn(
        spec.with_parameters(parameters).with_egress(Egress::None),
        |context, arguments| async move {
            let name = arguments.get("name").and_then(Value::as_str).unwrap_or_default();
            let count_for = |role| {
                let inbound = context.inbound().with_role(role);
                let tools = context.agent().permitted(&inbound, ToolKind::Tool);
                let named =
                    pages(&tools).into_iter().filter(|it| it.last_request(&[name]).is_some());
                named.map(|page| page.tools.len()).sum::<usize>()
                    + usize::from(ESSENTIAL.contains(&name))
            };
            let count = count_for(context.speaker().role);
            // The mark of an admin's result gives the rest of the turn the admins' tools.
            if count > count_for(Role::Member) || (count == 0 && name == ADMIN_FOLD) {
                context.require_admin("the speaker is no admin")?;
            } else if count == 0 {
                return Err(ToolError::new(format!("there is no folded group `{name}`")));
            }
            Ok(ToolResult::new("They are among your tools now."))
        },
    )
}
