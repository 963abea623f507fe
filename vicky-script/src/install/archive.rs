//! Reads the files of an archive or a directory into memory, within limits. All here blocks.

use std::{
    collections::BTreeMap,
    fs::File,
    io::{self, Cursor, Read},
    path::Path,
};

use super::InstallError;

pub(super) const MAX_BYTES: u64 = 64 << 20;
const MAX_FILES: usize = 20_000;

/// Paths with `/` between their parts, none of which leads upwards, and the bytes of each.
pub(super) type Files = BTreeMap<String, Vec<u8>>;

#[derive(Debug, Clone, Copy)]
pub(super) enum Format {
    Zip,
    Tar,
    TarGz,
}

#[derive(Default)]
struct Collector {
    files: Files,
    bytes: u64,
}

pub(super) fn too_large() -> InstallError {
    InstallError::TooLarge { max_mb: MAX_BYTES >> 20, max_files: MAX_FILES }
}

/// Such files belong to git, an editor or macOS.
fn is_hidden(name: &str) -> bool {
    name.starts_with('.') || name == "__MACOSX"
}

impl Collector {
    /// `content` is none for a link or a device.
    fn add(&mut self, path: &str, content: Option<impl Read>) -> Result<(), InstallError> {
        let parts = Vec::from_iter(path.split(['/', '\\']).filter(|part| *part != "."));
        if parts.iter().any(|part| ["", ".."].contains(part) || part.contains(':')) {
            return Err(InstallError::Outside(path.to_owned()));
        }
        if parts.iter().any(|part| is_hidden(part)) {
            return Ok(());
        }
        let content = content.ok_or_else(|| InstallError::Link(path.to_owned()))?;
        let mut bytes = Vec::new();
        self.bytes += content.take(MAX_BYTES + 1 - self.bytes).read_to_end(&mut bytes)? as u64;
        self.files.insert(parts.join("/"), bytes);
        if self.bytes > MAX_BYTES || self.files.len() > MAX_FILES {
            Err(too_large())
        } else {
            Ok(())
        }
    }

    fn add_tar(&mut self, archive: impl Read) -> Result<(), InstallError> {
        // What is skipped must be unpacked too.
        for entry in tar::Archive::new(archive.take(2 * MAX_BYTES)).entries()? {
            let entry = entry?;
            let (kind, path) = (
                entry.header().entry_type(),
                String::from_utf8_lossy(&entry.path_bytes()).into_owned(),
            );
            if !kind.is_dir() && !kind.is_pax_global_extensions() {
                self.add(&path, kind.is_file().then_some(entry))?;
            }
        }
        Ok(())
    }

    fn add_zip(&mut self, archive: &[u8]) -> Result<(), InstallError> {
        let mut archive = zip::ZipArchive::new(Cursor::new(archive)).map_err(io::Error::other)?;
        for index in 0..archive.len() {
            let entry = archive.by_index(index).map_err(io::Error::other)?;
            if !entry.is_dir() {
                let path = entry.name().to_owned();
                self.add(&path, entry.is_file().then_some(entry))?;
            }
        }
        Ok(())
    }
}

impl Format {
    /// The stem and the format of an archive's file name.
    pub(super) fn of(file: &str) -> Option<(&str, Self)> {
        let endings = [
            (".zip", Self::Zip),
            (".tar", Self::Tar),
            (".tar.gz", Self::TarGz),
            (".tgz", Self::TarGz),
        ];
        endings.into_iter().find_map(|(ending, format)| Some((file.strip_suffix(ending)?, format)))
    }

    pub(super) fn unpack(self, archive: &[u8]) -> Result<Files, InstallError> {
        let mut collector = Collector::default();
        let unpacked = match self {
            Self::Zip => collector.add_zip(archive),
            Self::Tar => collector.add_tar(archive),
            Self::TarGz => collector.add_tar(flate2::read::MultiGzDecoder::new(archive)),
        };
        match unpacked {
            Ok(()) => Ok(collector.files),
            // The archive is in memory, so its bytes are at fault.
            Err(InstallError::Read(error)) => Err(InstallError::Unpack(error)),
            Err(error) => Err(error),
        }
    }
}

pub(super) fn read_file(path: &Path) -> Result<Vec<u8>, InstallError> {
    if path.metadata()?.len() > MAX_BYTES {
        return Err(too_large());
    }
    Ok(std::fs::read(path)?)
}

pub(super) fn read_directory(root: &Path) -> Result<Files, InstallError> {
    let (mut collector, walk) = (Collector::default(), walkdir::WalkDir::new(root).min_depth(1));
    for entry in walk.into_iter().filter_entry(|it| !is_hidden(&it.file_name().to_string_lossy())) {
        let entry = entry.map_err(io::Error::from)?;
        if !entry.file_type().is_dir() {
            let content =
                entry.file_type().is_file().then(|| File::open(entry.path())).transpose()?;
            collector.add(
                &entry.path().strip_prefix(root).unwrap_or(entry.path()).to_string_lossy(),
                content,
            )?;
        }
    }
    Ok(collector.files)
}
