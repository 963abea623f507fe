use vicky_core::*;

struct Socket;

/// Open.
#[tool]
fn open() -> Socket {
    Socket
}

fn main() {}
