use std::sync::Arc;

use vicky_core::{testing::ScriptedModel, *};

struct Desk;

#[tool_group]
impl Desk {
    /// Ring the bell.
    #[tool]
    async fn ring(&self) {}
}

fn main() {
    let agent = Agent::builder(ScriptedModel::default()).group(Arc::new(Desk)).build().unwrap();
    assert!(agent.registry().get(ToolKind::Tool, "ring").is_some());
}
