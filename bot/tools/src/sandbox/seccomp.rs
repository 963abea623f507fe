//! The filter of system calls for bubblewrap.
//!
//! `fallocate` can take a whole disk in an instant, long before the limit on files is next checked.
//! It fails here as on a file system that lacks it, and programs then write their data instead.

use std::{
    fs::File,
    io::{self, Seek, Write},
};

// Instructions of classic BPF, and seccomp's verdicts, from `linux/filter.h` and `linux/seccomp.h`.
const LOAD_WORD: u16 = 0x20;
const JUMP_IF_EQUAL: u16 = 0x15;
const RETURN: u16 = 0x06;
const ALLOW: u32 = 0x7fff_0000;
const FAIL_AS_UNSUPPORTED: u32 = 0x0005_0000 | 95;
/// Where `seccomp_data` has the call's number and the architecture.
const NUMBER_AT: u32 = 0;
const ARCHITECTURE_AT: u32 = 4;
/// Each `AUDIT_ARCH_*` with its number for `fallocate`: x86-64, x86, AArch64, ARM and RISC-V.
const FALLOCATE: [(u32, u32); 5] = [
    (0xc000_003e, 285),
    (0x4000_0003, 324),
    (0xc000_00b7, 47),
    (0x4000_0028, 352),
    (0xc000_00f3, 47),
];

/// A nameless file that holds the compiled filter.
pub(super) fn filter() -> io::Result<File> {
    let mut program = Vec::new();
    // A comparison that fails skips `skipped` instructions.
    let mut add = |operation: u16, skipped: u8, value: u32| {
        program.extend(operation.to_ne_bytes());
        program.extend([0, skipped]);
        program.extend(value.to_ne_bytes());
    };
    for (architecture, number) in FALLOCATE {
        add(LOAD_WORD, 0, ARCHITECTURE_AT);
        add(JUMP_IF_EQUAL, 3, architecture);
        add(LOAD_WORD, 0, NUMBER_AT);
        add(JUMP_IF_EQUAL, 1, number);
        add(RETURN, 0, FAIL_AS_UNSUPPORTED);
    }
    add(RETURN, 0, ALLOW);
    let mut file = tempfile::tempfile()?;
    file.write_all(&program)?;
    file.rewind()?;
    Ok(file)
}
