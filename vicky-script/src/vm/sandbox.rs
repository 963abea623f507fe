//! Takes from a script's process all that an engine does not need, by a seccomp filter.
//!
//! The filter lists what is allowed: memory, threads, clocks, random numbers, and the descriptors
//! that are open. Every other system call fails, so code that has taken over the engine can still
//! only talk to the host, which checks each request.
#![allow(
    unsafe_code,
    reason = "std cannot close a descriptor by number, ignore a signal, or load the local zone"
)]

use std::{collections::BTreeMap, error::Error, fs, io, mem::MaybeUninit, os::fd::RawFd};

use seccompiler::{
    BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter,
    SeccompRule,
};

const ALLOWED: &[libc::c_long] = &[
    // The pipes to the host.
    libc::SYS_read,
    libc::SYS_write,
    libc::SYS_writev,
    libc::SYS_close,
    // Memory.
    libc::SYS_brk,
    libc::SYS_madvise,
    libc::SYS_mmap,
    libc::SYS_mprotect,
    libc::SYS_mremap,
    libc::SYS_munmap,
    // Threads. The compiler runs on one of its own.
    libc::SYS_exit,
    libc::SYS_exit_group,
    libc::SYS_futex,
    libc::SYS_getpid,
    libc::SYS_gettid,
    libc::SYS_rseq,
    libc::SYS_sched_getaffinity,
    libc::SYS_sched_yield,
    libc::SYS_set_robust_list,
    // The handling of the process's own signals.
    libc::SYS_restart_syscall,
    libc::SYS_rt_sigaction,
    libc::SYS_rt_sigprocmask,
    libc::SYS_rt_sigreturn,
    libc::SYS_sigaltstack,
    // Time and chance.
    libc::SYS_clock_gettime,
    libc::SYS_clock_nanosleep,
    libc::SYS_getrandom,
    libc::SYS_gettimeofday,
    libc::SYS_nanosleep,
    // The idle workers of a program that has called `serve_child` under `#[tokio::main]`.
    libc::SYS_epoll_pwait,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_epoll_wait,
];

/// Applies to all threads of the process, and cannot be undone.
pub(super) fn enter() -> Result<(), Box<dyn Error>> {
    // Otherwise `top` shows it as `exe`.
    fs::write("/proc/self/comm", "vicky-script").ok();
    ignore_requests_to_end();
    load_local_zone();
    close_inherited_descriptors()?;
    Ok(seccompiler::apply_filter_all_threads(&filter()?)?)
}

fn filter() -> Result<BpfProgram, seccompiler::BackendError> {
    let mut rules: BTreeMap<_, _> = ALLOWED.iter().map(|call| (*call, Vec::new())).collect();
    let thread = libc::CLONE_THREAD as u64;
    let makes_thread =
        SeccompCondition::new(0, SeccompCmpArgLen::Dword, SeccompCmpOp::MaskedEq(thread), thread)?;
    rules.insert(libc::SYS_clone, vec![SeccompRule::new(vec![makes_thread])?]);
    // A filter cannot read the flags of `clone3`. This error makes glibc use `clone` instead.
    let refuse = SeccompAction::Errno(libc::ENOSYS as u32);
    let architecture = std::env::consts::ARCH.try_into()?;
    SeccompFilter::new(rules, refuse, SeccompAction::Allow, architecture)?.try_into()
}

/// A service manager signals all of the bot's processes at once, and `onUnload` has yet to run.
/// This process ends when the host does.
fn ignore_requests_to_end() {
    for signal in [libc::SIGHUP, libc::SIGINT, libc::SIGTERM] {
        // SAFETY: ignoring a signal installs no handler.
        unsafe { libc::signal(signal, libc::SIG_IGN) };
    }
}

/// `Date` and `os.date` ask the C library, which reads the zone's file the first time.
fn load_local_zone() {
    let mut fields = MaybeUninit::uninit();
    // SAFETY: both pointers are valid for the call, and `fields` is only written.
    unsafe { libc::localtime_r(&0, fields.as_mut_ptr()) };
}

/// Whatever started the host may have left descriptors open in it, and those pass on to here.
fn close_inherited_descriptors() -> io::Result<()> {
    for entry in fs::read_dir("/proc/self/fd")? {
        let number = entry?.file_name().to_string_lossy().parse::<RawFd>();
        let Ok(descriptor @ 3..) = number else { continue };
        // SAFETY: Rust opens everything with `FD_CLOEXEC`, so a descriptor without that flag has
        // no owner in this process.
        unsafe {
            if libc::fcntl(descriptor, libc::F_GETFD) == 0 {
                libc::close(descriptor);
            }
        }
    }
    Ok(())
}
