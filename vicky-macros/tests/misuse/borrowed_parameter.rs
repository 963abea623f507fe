use vicky_core::*;

/// Sum.
#[tool]
fn sum(numbers: &[u32]) -> u32 {
    numbers.iter().sum()
}

fn main() {}
