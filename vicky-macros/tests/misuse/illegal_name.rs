use vicky_core::*;

/// Read.
#[tool(name = "doc.read")]
fn read() {}

fn main() {}
