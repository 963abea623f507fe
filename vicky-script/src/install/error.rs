//! Why a script cannot be had.

use std::{io, time::Duration};

use vicky_core::{Texts, net::FetchError};

use crate::ScriptError;

#[derive(Debug)]
pub(crate) enum InstallError {
    /// What was given, and the names that the gallery has.
    Unknown(String, String),
    NotPublic,
    Password,
    QueryLeftOut,
    Path(String, io::Error),
    NoNetwork,
    Download(FetchError),
    /// The limit, in MB.
    DownloadTooLarge(usize),
    Status(u16),
    WebPage,
    NoGit(io::Error),
    /// What git has printed.
    Git(String),
    GitTimeout(Duration),
    EmptyRepository,
    Read(io::Error),
    Unpack(io::Error),
    TooLarge {
        max_mb: u64,
        max_files: usize,
    },
    /// A path in an archive that leads out of its folder.
    Outside(String),
    Link(String),
    NotUtf8(String),
    /// The scripts at its top, which are none or several.
    NoScript(Vec<String>),
    Name(String),
    Script(ScriptError),
}

impl From<io::Error> for InstallError {
    fn from(error: io::Error) -> Self {
        Self::Read(error)
    }
}

impl From<ScriptError> for InstallError {
    fn from(error: ScriptError) -> Self {
        Self::Script(error)
    }
}

impl InstallError {
    pub(crate) fn in_words(&self, texts: Texts) -> String {
        // A path from an archive may hold line breaks.
        let quoted = |path: &str| format!("{path:?}");
        match self {
            Self::Unknown(given, names) => texts.install_unknown(given, names),
            Self::NotPublic => texts.install_not_public().to_owned(),
            Self::Password => texts.install_password().to_owned(),
            Self::QueryLeftOut => texts.install_query_left_out().to_owned(),
            Self::Path(path, error) if error.kind() == io::ErrorKind::NotFound => {
                texts.install_no_such_path(path)
            }
            Self::Path(path, error) => format!("{path}: {error}"),
            Self::NoNetwork => texts.install_no_network().to_owned(),
            Self::Download(error) => texts.install_download_failed(error),
            Self::DownloadTooLarge(max_mb) => texts.install_download_too_large(max_mb),
            Self::Status(status) => texts.install_status(status),
            Self::WebPage => texts.install_web_page().to_owned(),
            Self::NoGit(error) => texts.install_no_git(error),
            Self::Git(printed) => texts.install_git_failed(printed),
            Self::GitTimeout(limit) => texts.install_git_timeout(limit.as_secs()),
            Self::EmptyRepository => texts.install_empty_repository().to_owned(),
            Self::Read(error) => texts.install_unreadable(error),
            Self::Unpack(error) => texts.install_bad_archive(error),
            Self::TooLarge { max_mb, max_files } => texts.install_too_large(max_files, max_mb),
            Self::Outside(path) => texts.install_outside(quoted(path)),
            Self::Link(path) => texts.install_link(quoted(path)),
            Self::NotUtf8(file) => texts.install_not_text(file),
            Self::NoScript(found) => texts.install_no_script(format!("{found:?}")),
            Self::Name(name) => texts.install_bad_name(name),
            Self::Script(error) => error.detailed(),
        }
    }
}
