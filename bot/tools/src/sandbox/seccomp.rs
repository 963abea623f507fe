//! The filter of system calls for bubblewrap.
//!
//! `fallocate` can take a whole disk in an instant, long before the limit on files is next checked.
//! It fails here as on a file system that lacks it, and programs then write their data instead.
//!
//! No limit can see System V shared memory that is not attached, so a segment may have only one
//! page. That is enough for PostgreSQL, which uses one as a lock.

use std::{
    fs::File,
    io::{self, Seek, Write},
};

// Instructions of classic BPF, and seccomp's verdicts, from `linux/filter.h` and `linux/seccomp.h`.
const LOAD_WORD: u16 = 0x20;
const JUMP_IF_EQUAL: u16 = 0x15;
const JUMP_IF_GREATER: u16 = 0x25;
const RETURN: u16 = 0x06;
const ALLOW: u32 = 0x7fff_0000;
const FAIL_AS_UNSUPPORTED: u32 = 0x0005_0000 | 95;
/// Where `seccomp_data` has the call's number and the architecture.
const NUMBER_AT: u32 = 0;
const ARCHITECTURE_AT: u32 = 4;
/// The two halves of its second argument, on the little-endian processors below.
const SIZE_AT: u32 = 24;
const SIZE_UPPER_HALF_AT: u32 = 28;
const MAX_SEGMENT_BYTES: u32 = 4096;
/// Each `AUDIT_ARCH_*` with its numbers for `fallocate` and `shmget`: x86-64, x86, AArch64, ARM and
/// RISC-V.
const CALLS: [(u32, u32, u32); 5] = [
    (0xc000_003e, 285, 29),
    (0x4000_0003, 324, 395),
    (0xc000_00b7, 47, 194),
    (0x4000_0028, 352, 307),
    (0xc000_00f3, 47, 194),
];
/// On x86, `ipc` is a second way to `shmget`.
const X86_IPC: (u32, u32) = (0x4000_0003, 117);

/// A nameless file that holds the compiled filter.
pub(super) fn filter() -> io::Result<File> {
    let mut program = Vec::new();
    // A comparison that fails skips `skipped` instructions.
    let mut add = |operation: u16, skipped: u8, value: u32| {
        program.extend(operation.to_ne_bytes());
        program.extend([0, skipped]);
        program.extend(value.to_ne_bytes());
    };
    let fallocate = CALLS.map(|(architecture, fallocate, _)| (architecture, fallocate));
    for (architecture, number) in fallocate.into_iter().chain([X86_IPC]) {
        add(LOAD_WORD, 0, ARCHITECTURE_AT);
        add(JUMP_IF_EQUAL, 3, architecture);
        add(LOAD_WORD, 0, NUMBER_AT);
        add(JUMP_IF_EQUAL, 1, number);
        add(RETURN, 0, FAIL_AS_UNSUPPORTED);
    }
    for (architecture, _, shmget) in CALLS {
        for (place, most) in [(SIZE_AT, MAX_SEGMENT_BYTES), (SIZE_UPPER_HALF_AT, 0)] {
            add(LOAD_WORD, 0, ARCHITECTURE_AT);
            add(JUMP_IF_EQUAL, 5, architecture);
            add(LOAD_WORD, 0, NUMBER_AT);
            add(JUMP_IF_EQUAL, 3, shmget);
            add(LOAD_WORD, 0, place);
            add(JUMP_IF_GREATER, 1, most);
            add(RETURN, 0, FAIL_AS_UNSUPPORTED);
        }
    }
    add(RETURN, 0, ALLOW);
    let mut file = tempfile::tempfile()?;
    file.write_all(&program)?;
    file.rewind()?;
    Ok(file)
}
