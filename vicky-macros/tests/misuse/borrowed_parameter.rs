use vicky_core::*;

struct Db;

/// Count the orders.
#[tool]
fn count(db: &Db) -> u32 {
    let _ = db;
    0
}

/// Join words.
#[tool]
fn join(words: Vec<&str>) -> String {
    words.concat()
}

fn main() {}
