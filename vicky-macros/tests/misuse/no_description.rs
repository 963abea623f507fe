use vicky_core::*;

#[tool]
fn roll() {}

fn main() {}
