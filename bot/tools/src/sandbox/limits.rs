//! Checks a running command against its limits on processes, memory and files. It blocks.
//!
//! Processes and memory are read from `/proc`, so only Linux counts those.

use std::{collections::HashSet, fs, path::PathBuf};

#[cfg(unix)]
use super::files::{FileMeter, Nameless};
use crate::{Backend, Sandbox};

pub(super) struct Limits {
    sandbox: Sandbox,
    #[cfg(unix)]
    files: FileMeter,
}

impl Limits {
    /// Must be called before the command starts. It can write in `folders`.
    #[cfg_attr(not(unix), expect(unused_variables, reason = "files are not measured"))]
    pub(super) fn start(sandbox: &Sandbox, folders: Vec<PathBuf>) -> Self {
        Self {
            sandbox: sandbox.clone(),
            #[cfg(unix)]
            files: FileMeter::start(folders),
        }
    }

    /// Names the limit that has been passed by the process `top` and all below it. With no `top`,
    /// the command has ended, and only its files are left.
    pub(super) fn passed(&mut self, top: Option<u32>) -> Option<String> {
        let Sandbox { processes: most, memory_bytes, ref backend, .. } = self.sandbox;
        let (processes, tasks) = family(top, most);
        if tasks > most {
            return Some(format!(
                "it had more than {most} processes and threads (sandbox.processes)"
            ));
        }
        if memory(&processes) > memory_bytes {
            let megabytes = memory_bytes >> 20;
            return Some(format!("it used more than {megabytes} MB of memory (sandbox.memoryMb)"));
        }
        // Bubblewrap itself has one namespace, and the command another.
        if *backend == Backend::Bubblewrap && mount_namespaces(&processes) > 2 {
            return Some("it made a mount namespace, whose files no limit could count".to_owned());
        }
        #[cfg(unix)]
        if self.files.exceeds(self.sandbox.disk_bytes, &processes) {
            return Some(too_many_files(&self.sandbox));
        }
        None
    }
}

pub(super) fn too_many_files(sandbox: &Sandbox) -> String {
    format!("it wrote more than {} MB of files (sandbox.diskMb)", sandbox.disk_bytes >> 20)
}

/// A process and all below it, and the number of their threads.
fn family(top: Option<u32>, most_tasks: u32) -> (Vec<u32>, u32) {
    let (mut open, mut processes, mut tasks) = (Vec::from_iter(top), Vec::new(), 0);
    while tasks <= most_tasks
        && let Some(id) = open.pop()
    {
        for task in fs::read_dir(format!("/proc/{id}/task")).into_iter().flatten().flatten() {
            let children = fs::read_to_string(task.path().join("children")).unwrap_or_default();
            open.extend(children.split_whitespace().filter_map(|child| child.parse::<u32>().ok()));
            tasks += 1;
        }
        processes.push(id);
    }
    (processes, tasks)
}

fn memory(processes: &[u32]) -> u64 {
    let sum_of = |field: &str, statuses: &[String]| {
        let lines = statuses.iter().flat_map(|status| status.lines());
        let values = lines.filter_map(|line| line.strip_prefix(field)?.split_whitespace().next());
        values.filter_map(|kilobytes| kilobytes.parse::<u64>().ok()).sum::<u64>() << 10
    };
    let read = |id: &u32| fs::read_to_string(format!("/proc/{id}/status")).ok();
    let statuses = Vec::from_iter(processes.iter().filter_map(read));
    let shared = sum_of("RssShmem:", &statuses);
    // A file in memory that is also mapped must not count twice.
    #[cfg(unix)]
    let shared = shared.max(Nameless::held_by(processes).in_memory);
    sum_of("RssAnon:", &statuses) + shared
}

fn mount_namespaces(processes: &[u32]) -> usize {
    let namespace = |id: &u32| fs::read_link(format!("/proc/{id}/ns/mnt")).ok();
    processes.iter().filter_map(namespace).collect::<HashSet<_>>().len()
}
