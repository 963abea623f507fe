use vicky_core::*;

struct Counter(u32);

impl Counter {
    /// Read.
    #[tool]
    fn read(&self) -> u32 {
        self.0
    }
}

#[tool_group]
impl Counter {
    /// Count.
    #[tool]
    fn count(&mut self) {
        self.0 += 1;
    }
}

fn main() {}
