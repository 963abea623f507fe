use vicky_core::*;

/// Kick.
#[tool(admin)]
fn kick() {}

/// Ban.
#[tool(role = "owner")]
fn ban() {}

/// Roll.
#[tool]
fn roll(#[param(defualt = 6)] _faces: u32) {}

fn main() {}
