//! Links the program at a fixed address on Linux.
//!
//! Each script runs in a process of this program. In a position-independent program, the loader
//! rewrites megabytes of pointers at each start, and every process then holds its own copy of them.
//! At a fixed address all processes share those pages. The heap, the stacks and the system's
//! libraries still get random addresses.

use std::env;

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    let target = |key: &str| env::var(format!("CARGO_CFG_TARGET_{key}")).unwrap_or_default();
    // A static program has other start-up code, which rustc has already chosen.
    let is_dynamic = !target("FEATURE").contains("crt-static");
    if target("OS") == "linux" && target("ENV") == "gnu" && is_dynamic {
        println!("cargo::rustc-link-arg-bins=-no-pie");
    }
}
