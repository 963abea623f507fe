use vicky_core::{testing::ScriptedModel, *};

/// Open the door.
#[tool]
async fn open() {}

fn main() {
    let _ = Agent::builder(ScriptedModel::default()).tool(open);
}
