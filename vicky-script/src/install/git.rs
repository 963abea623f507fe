//! Gets the newest files of a repository with the program `git`. Nothing is checked out, so no hook,
//! filter or link of the repository's takes effect.

use std::{path::Path, process::Stdio, time::Duration};

use tokio::{io::AsyncReadExt, process::Command};
use url::Url;
use vicky_core::net::Hosts;

use super::{DOWNLOAD_TIME, InstallError, Reach, archive, unblock};

const SIZE_INTERVAL: Duration = Duration::from_millis(200);

/// Gives a tar file.
pub(super) async fn archive(
    repository: &str,
    branch: Option<&str>,
    reach: Reach,
    proxy: Option<String>,
) -> Result<Vec<u8>, InstallError> {
    let scratch = unblock(|| Ok(tempfile::tempdir()?)).await?;
    let work = async {
        let mut clone = git(scratch.path());
        if reach == Reach::Public {
            keep_public(&mut clone, repository, scratch.path()).await?;
        }
        // In the environment, other users of the machine do not see its password.
        clone.envs(proxy.map(|proxy| ("https_proxy", proxy)));
        clone
            .args(["clone", "--quiet", "--bare", "--depth=1"])
            .args(branch.map(|it| format!("--branch={it}")));
        let cloned = clone
            .args(["--", repository, "clone.git"])
            .output()
            .await
            .map_err(InstallError::NoGit)?;
        if !cloned.status.success() {
            let reason = String::from_utf8_lossy(&cloned.stderr);
            return Err(InstallError::Git(reason.trim().chars().take(500).collect()));
        }
        pack(scratch.path()).await
    };
    let bounded = async {
        tokio::select! {
            outcome = work => outcome,
            error = until_too_large(scratch.path()) => Err(error),
        }
    };
    let outcome = tokio::time::timeout(DOWNLOAD_TIME, bounded).await;
    unblock(|| Ok(scratch.close()?)).await.ok();
    outcome.map_err(|_| InstallError::GitTimeout(DOWNLOAD_TIME))?
}

/// git has no limit on what it downloads.
async fn until_too_large(folder: &Path) -> InstallError {
    loop {
        tokio::time::sleep(SIZE_INTERVAL).await;
        let files = walkdir::WalkDir::new(folder).into_iter().flatten();
        let size = unblock(|| {
            Ok(files.filter_map(|it| it.metadata().ok()).map(|it| it.len()).sum::<u64>())
        });
        if size.await.is_ok_and(|bytes| bytes > archive::MAX_BYTES) {
            return archive::too_large();
        }
    }
}

fn git(directory: &Path) -> Command {
    let mut git = Command::new("git");
    git.current_dir(directory)
        .env("GIT_TERMINAL_PROMPT", "0")
        .stdin(Stdio::null())
        .kill_on_drop(true);
    git
}

/// Holds git to a public address of this one server, and keeps the operator's logins from it.
async fn keep_public(
    git: &mut Command,
    repository: &str,
    empty: &Path,
) -> Result<(), InstallError> {
    let url = Url::parse(repository).map_err(|_| InstallError::NotPublic)?;
    Hosts::public().check(repository).map_err(|_| InstallError::NotPublic)?;
    let server = format!("{}:{}", url.host_str().unwrap_or_default(), url.port().unwrap_or(443));
    let address = tokio::net::lookup_host(&server).await?.next().ok_or(InstallError::NotPublic)?;
    Hosts::public().check(&format!("https://{address}/")).map_err(|_| InstallError::NotPublic)?;
    let address = address.to_string();
    let ip = address.rsplit_once(':').map_or(&*address, |(ip, _port)| ip);
    git.env("GIT_ALLOW_PROTOCOL", "https").env("GIT_CONFIG_NOSYSTEM", "1");
    git.env("HOME", empty)
        .env("XDG_CONFIG_HOME", empty)
        .env_remove("GIT_CONFIG_GLOBAL")
        .env_remove("GIT_ASKPASS");
    git.args([
        "-c",
        "http.followRedirects=false",
        "-c",
        &format!("http.curloptResolve={server}:{ip}"),
    ]);
    Ok(())
}

async fn pack(scratch: &Path) -> Result<Vec<u8>, InstallError> {
    let mut command = git(scratch);
    command.args(["--git-dir=clone.git", "archive", "--format=tar", "HEAD"]);
    let mut child = command
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .map_err(InstallError::NoGit)?;
    let (mut tar, limit) = (Vec::new(), 2 * archive::MAX_BYTES);
    if let Some(output) = child.stdout.take()
        && output.take(limit).read_to_end(&mut tar).await? as u64 == limit
    {
        return Err(archive::too_large());
    }
    if child.wait().await?.success() { Ok(tar) } else { Err(InstallError::EmptyRepository) }
}
