//! Gets a script from the gallery, a path or an address. Nothing here changes the scripts folder.

mod archive;
mod error;
mod git;
mod package;

use std::{
    io,
    path::{Path, PathBuf},
    time::Duration,
};

use url::Url;
use vicky_core::net::{FetchError, FetchRequest, Hosts};

use self::archive::{Files, Format};
pub(crate) use self::{
    error::InstallError,
    package::{Package, hash_of_installed},
};
use crate::{Folder, ScriptLanguage, host::Host};

const QUERY_LEFT_OUT: &str = "?…";
const DOWNLOAD_TIME: Duration = Duration::from_secs(120);

/// From where a script may be taken.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Reach {
    /// The gallery, and servers that anyone can reach.
    Public,
    /// Also the operator's files, local servers and git logins.
    Anywhere,
}

/// Where a script comes from.
#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Origin {
    Gallery(String),
    Path(PathBuf),
    Download(Url),
    /// An address as git takes it, perhaps with `#BRANCH` after it.
    Git(String),
}

async fn unblock<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, InstallError> + Send + 'static,
) -> Result<T, InstallError> {
    tokio::task::spawn_blocking(work).await.map_err(io::Error::from)?
}

/// The name of each script in the gallery, with its text.
pub(crate) fn gallery(host: &Host) -> impl Iterator<Item = (&'static str, &'static str)> {
    host.services
        .gallery
        .iter()
        .filter_map(|(file, text)| Some((ScriptLanguage::split(file)?.0, *text)))
}

impl Origin {
    /// A name of the gallery wins over a file of that name, which can be written as `./NAME`.
    pub(crate) async fn read(given: &str, reach: Reach, host: &Host) -> Result<Self, InstallError> {
        let unknown = || {
            let names = Vec::from_iter(gallery(host).map(|(name, _)| name));
            InstallError::Unknown(given.to_owned(), names.join(", "))
        };
        if let Some((name, _)) = gallery(host).find(|(name, _)| name.eq_ignore_ascii_case(given)) {
            return Ok(Self::Gallery(name.to_owned()));
        }
        let is_plain_name = !given.contains(['/', '\\', '.', ':']);
        let address = given.strip_prefix("git+").unwrap_or(given);
        let url = Url::parse(address).ok().filter(|_| address.contains("://"));
        match url {
            _ if given.ends_with(QUERY_LEFT_OUT) => Err(InstallError::QueryLeftOut),
            Some(url)
                if url.password().is_some()
                    || !url.username().is_empty() && url.scheme() != "ssh" =>
            {
                Err(InstallError::Password)
            }
            Some(url) if ["http", "https"].contains(&url.scheme()) && names_file(url.path()) => {
                Ok(Self::Download(url))
            }
            Some(url) if url.scheme() == "https" || reach == Reach::Anywhere => {
                Ok(Self::Git(url.into()))
            }
            _ if is_plain_name && reach == Reach::Public => Err(unknown()),
            _ if reach == Reach::Public => Err(InstallError::NotPublic),
            _ if given.starts_with("git@") => Ok(Self::Git(given.to_owned())),
            _ => Self::of_path(given).await.map_err(|error| match error {
                _ if is_plain_name => unknown(),
                error => InstallError::Path(given.to_owned(), error),
            }),
        }
    }

    async fn of_path(given: &str) -> io::Result<Self> {
        let repository = given.rsplit_once('#').filter(|(path, _)| path.ends_with(".git"));
        let (path, branch) =
            repository.map_or((given, None), |(path, branch)| (path, Some(branch)));
        let path = PathBuf::from(path);
        let path = tokio::task::spawn_blocking(|| dunce::canonicalize(path)).await??;
        let text = path.display().to_string();
        Ok(match branch {
            Some(branch) => Self::Git(format!("{text}#{branch}")),
            None if text.ends_with(".git") => Self::Git(text),
            None => Self::Path(path),
        })
    }

    /// What [`Origin::read`] takes for the same origin later, in any working directory.
    pub(crate) fn to_stored(&self) -> String {
        let whole = match self {
            Self::Gallery(text) | Self::Git(text) => text.clone(),
            Self::Path(path) => path.display().to_string(),
            Self::Download(url) => url.to_string(),
        };
        // A query may hold a token, and the lock file is meant to be committed.
        match whole.split_once('?').filter(|_| whole.contains("://")) {
            Some((address, _)) => format!("{address}{QUERY_LEFT_OUT}"),
            None => whole,
        }
    }

    /// Gets the script. It is called `name`, or else what its origin calls it.
    pub(crate) async fn fetch(
        &self,
        name: Option<&str>,
        reach: Reach,
        host: &Host,
    ) -> Result<Package, InstallError> {
        let (title, files) = match self.clone() {
            Self::Gallery(name) => {
                let own = host
                    .services
                    .gallery
                    .iter()
                    .filter(|(file, _)| file.split('.').next() == Some(&name));
                let files = own
                    .map(|(file, text)| ((*file).to_owned(), text.as_bytes().to_vec()))
                    .collect();
                (name, files)
            }
            Self::Path(path) => {
                (title_of(&path.to_string_lossy()), unblock(move || read_path(&path)).await?)
            }
            Self::Download(url) => {
                (title_of(&decoded(url.path())), download(url, reach, host).await?)
            }
            Self::Git(address) => {
                let (repository, branch) = address
                    .split_once('#')
                    .map_or((&*address, None), |(it, branch)| (it, Some(branch)));
                let tar = git::archive(repository, branch, reach, host.settings("*").proxy).await?;
                (title_of(repository), unblock(move || Format::Tar.unpack(&tar)).await?)
            }
        };
        let name = name.map(str::to_owned);
        unblock(move || Package::of(files, title, name)).await
    }
}

fn names_file(path: &str) -> bool {
    ScriptLanguage::split(path).is_some() || Format::of(path).is_some()
}

fn decoded(path: &str) -> String {
    percent_encoding::percent_decode_str(path).decode_utf8_lossy().into_owned()
}

fn file_name(path: &str) -> &str {
    path.trim_end_matches(['/', '\\']).rsplit(['/', '\\', ':']).next().unwrap_or(path)
}

/// The last part of a path, without the extension of an archive or a repository.
fn title_of(path: &str) -> String {
    let file = file_name(path.trim_end_matches('/').trim_end_matches(".git"));
    Format::of(file).map_or(file, |(stem, _)| stem).to_owned()
}

/// A script's transcript lies beside its file or its folder. It blocks.
fn read_path(path: &Path) -> Result<Files, InstallError> {
    let file = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
    let mut files = match Format::of(&file) {
        _ if path.is_dir() => archive::read_directory(path)?,
        Some((_, format)) => return format.unpack(&archive::read_file(path)?),
        None => Files::from([(file.clone(), archive::read_file(path)?)]),
    };
    let transcript = format!(
        "{}{}",
        ScriptLanguage::split(&file).map_or(&*file, |it| it.0),
        Folder::TRANSCRIPT_SUFFIX
    );
    if path.with_file_name(&transcript).is_file() {
        files.insert(transcript.clone(), archive::read_file(&path.with_file_name(transcript))?);
    }
    Ok(files)
}

async fn download(mut url: Url, reach: Reach, host: &Host) -> Result<Files, InstallError> {
    let file = file_name(&decoded(url.path())).to_owned();
    let bytes = get(&url, reach, host).await??;
    if let Some((_, format)) = Format::of(&file) {
        return unblock(move || format.unpack(&bytes)).await;
    }
    let mut files = Files::from([(file, bytes)]);
    let stem = ScriptLanguage::split(url.path()).map(|(stem, _)| stem.to_owned());
    url.set_path(&(stem.unwrap_or_default() + Folder::TRANSCRIPT_SUFFIX));
    files.extend(
        get(&url, reach, host).await?.ok().map(|bytes| (file_name(url.path()).to_owned(), bytes)),
    );
    Ok(files)
}

/// The inner error says that the server has no such file, which some say with a page or by denying access.
async fn get(
    url: &Url,
    reach: Reach,
    host: &Host,
) -> Result<Result<Vec<u8>, InstallError>, InstallError> {
    let (settings, mut request) = (host.settings("*"), FetchRequest::get(url.as_str()));
    (request.max_bytes, request.timeout) = (settings.limits.file_bytes, DOWNLOAD_TIME);
    request.proxy = settings.proxy;
    let hosts = match reach {
        Reach::Public => Hosts::public(),
        Reach::Anywhere => Hosts::public().and_that_of(url.as_str()),
    };
    let client = host.services.web.as_ref().ok_or(InstallError::NoNetwork)?;
    let response = client.fetch(request, &hosts).await.map_err(|error| match error {
        FetchError::Private(_) | FetchError::NotAllowed(_) if reach == Reach::Public => {
            InstallError::NotPublic
        }
        FetchError::TooLarge(_) => InstallError::DownloadTooLarge(settings.limits.file_bytes >> 20),
        other => InstallError::Download(other),
    })?;
    let is_page = response
        .headers
        .iter()
        .any(|(name, it)| name == "content-type" && it.starts_with("text/html"));
    match response.status {
        200 if is_page => Ok(Err(InstallError::WebPage)),
        200 => Ok(Ok(response.body)),
        status @ 400..=404 => Ok(Err(InstallError::Status(status))),
        status => Err(InstallError::Status(status)),
    }
}
