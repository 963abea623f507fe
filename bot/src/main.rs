//! The `vicky` program.

#[global_allocator]
static ALLOCATOR: vicky::Allocator = vicky::Allocator;

fn main() -> std::process::ExitCode {
    vicky::main()
}
