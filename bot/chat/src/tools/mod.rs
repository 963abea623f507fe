//! The tools that work on every platform, and what a platform's own tools need of the chat layer.

mod lines;
mod messages;
mod services;
mod why;

use std::sync::Arc;

use vicky_core::{Tool, ToolGroup};

pub(crate) use self::why::is_why;
pub use self::{
    lines::{listing, message_line},
    services::{Post, ToolServices},
};
use crate::components::Components;

/// The [group](vicky_core::ToolSpec::group) of the tools for any chat platform.
pub const GROUP: &str = "chat";

pub(crate) fn all(components: &Arc<Components>) -> Vec<Arc<dyn Tool>> {
    let mut tools = Arc::new(messages::Messages(Arc::clone(components))).tools();
    tools.push(why::command(Arc::clone(components), GROUP));
    tools
}
