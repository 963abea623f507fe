use vicky_core::*;

enum Size {
    Small,
}

/// Order a tea.
#[tool]
fn order(size: Size) -> bool {
    matches!(size, Size::Small)
}

fn main() {}
