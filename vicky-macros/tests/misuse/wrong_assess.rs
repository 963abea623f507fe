use vicky_core::{serde_json::Value, *};

async fn too_few(_: &ToolContext) -> Result<Risk, ToolError> {
    Ok(Risk::Safe)
}

fn not_async(_: &ToolSpec, _: &ToolContext, _: &mut Value) -> Result<Risk, ToolError> {
    Ok(Risk::Safe)
}

/// Kick.
#[tool(assess = too_few)]
fn kick() {}

/// Ban.
#[tool(assess = not_async)]
fn ban() {}

/// Mute.
#[tool(assess = "too_few")]
fn mute() {}

fn main() {}
