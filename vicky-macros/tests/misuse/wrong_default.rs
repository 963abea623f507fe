use vicky_core::*;

/// Roll.
#[tool]
fn roll(#[param(default = 6.5)] faces: u32) -> u32 {
    faces
}

fn main() {}
