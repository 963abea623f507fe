//! Measures what a command has written to its workspace and its `/tmp`. It blocks.
//!
//! A quota would need root, and walking a large workspace many times a second would cost too much.
//! So the meter watches the free space of the file systems, which other programs use too. Only when
//! they have grown by the limit does it look for the files that have changed since the start.

use std::{
    collections::HashSet,
    fs::{self, Metadata},
    io,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    time::{Duration, SystemTime},
};

/// An empty file or a folder counts as this much, so that their number is bounded too.
const ENTRY_BYTES: u64 = 4096;
/// The clock that stamps files is coarse.
const CLOCK_MARGIN: Duration = Duration::from_millis(50);

pub(super) struct FileMeter {
    folders: Vec<PathBuf>,
    since: SystemTime,
    /// For each folder, what was in use on its file system at the last look.
    used: Vec<u64>,
    /// The most that the command can have written.
    upper_bound: u64,
}

impl FileMeter {
    pub(super) fn start(folders: Vec<PathBuf>) -> Self {
        let used = folders.iter().map(|folder| bytes_in_use(folder)).collect();
        Self { folders, since: SystemTime::now() - CLOCK_MARGIN, used, upper_bound: 0 }
    }

    /// Whether the command's files take more than `limit` bytes. `processes` are the command's.
    pub(super) fn exceeds(&mut self, limit: u64, processes: &[u32]) -> bool {
        let mut devices = HashSet::new();
        for (folder, before) in self.folders.iter().zip(&mut self.used) {
            let now = bytes_in_use(folder);
            if devices.insert(fs::metadata(folder).map(|folder| folder.dev()).ok()) {
                self.upper_bound += now.saturating_sub(*before);
            }
            *before = now;
        }
        // A command that has made a folder unreadable does not get the benefit of the doubt.
        if self.upper_bound > limit
            && let Ok(changed) = self.bytes_changed()
        {
            self.upper_bound = changed + Nameless::held_by(processes).on_disk;
        }
        self.upper_bound > limit
    }

    fn is_changed(&self, entry: &Metadata) -> bool {
        let time = Duration::new(entry.ctime().unsigned_abs(), entry.ctime_nsec() as u32);
        SystemTime::UNIX_EPOCH + time >= self.since
    }

    /// A file that has changed counts whole.
    fn bytes_changed(&self) -> io::Result<u64> {
        let (mut bytes, mut counted) = (0, HashSet::new());
        let mut folders = Vec::from_iter(self.folders.iter().map(|folder| (folder.clone(), true)));
        while let Some((folder, is_changed)) = folders.pop() {
            let mut look = || {
                for entry in fs::read_dir(&folder)? {
                    let entry = entry?;
                    let file = match entry.metadata() {
                        Err(error) if error.kind() == io::ErrorKind::NotFound => continue,
                        file => file?,
                    };
                    if self.is_changed(&file) && counted.insert((file.dev(), file.ino())) {
                        bytes += size(&file);
                    }
                    if file.is_dir() {
                        folders.push((entry.path(), self.is_changed(&file)));
                    }
                }
                io::Result::Ok(())
            };
            match look() {
                Err(error) if is_changed && error.kind() != io::ErrorKind::NotFound => {
                    return Err(error);
                }
                _ => {}
            }
        }
        Ok(bytes)
    }
}

fn size(file: &Metadata) -> u64 {
    (file.blocks() * 512).max(ENTRY_BYTES)
}

fn bytes_in_use(folder: &Path) -> u64 {
    rustix::fs::statvfs(folder).map_or(0, |disk| {
        let blocks = disk.f_blocks.saturating_sub(disk.f_bfree).saturating_mul(disk.f_frsize);
        blocks.saturating_add(disk.f_files.saturating_sub(disk.f_ffree).saturating_mul(ENTRY_BYTES))
    })
}

/// The bytes of files that are open and have no name. Only Linux shows them.
#[derive(Default)]
pub(super) struct Nameless {
    /// Those that have been deleted.
    on_disk: u64,
    /// Those from `memfd_create`.
    pub(super) in_memory: u64,
}

impl Nameless {
    pub(super) fn held_by(processes: &[u32]) -> Self {
        let (mut bytes, mut counted) = (Self::default(), HashSet::new());
        let tables = processes.iter().filter_map(|id| fs::read_dir(format!("/proc/{id}/fd")).ok());
        for path in tables.flatten().flatten().map(|descriptor| descriptor.path()) {
            let Ok(file) = fs::metadata(&path) else { continue };
            if !file.is_file() || file.nlink() > 0 || !counted.insert((file.dev(), file.ino())) {
                continue;
            }
            if fs::read_link(&path).is_ok_and(|name| name.to_string_lossy().starts_with("/memfd:"))
            {
                bytes.in_memory += size(&file);
            } else {
                bytes.on_disk += size(&file);
            }
        }
        bytes
    }
}
