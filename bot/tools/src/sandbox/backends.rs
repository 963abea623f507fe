//! The command line of each back end. It blocks.

use std::{
    collections::BTreeMap,
    ffi::OsStr,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use tempfile::TempDir;

use super::{Job, SKILL_MOUNT, SandboxError, limits::Limits, seccomp};
use crate::{
    Backend, WorkSettings,
    workspace::{MOUNT, links},
};

const USUAL_PATH: &str = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";
const SYSTEM: [&str; 7] = ["/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32"];
/// The rest of `/etc` is where secrets live.
const ETC: [&str; 8] = [
    "alternatives",
    "fonts",
    "group",
    "ld.so.cache",
    "localtime",
    "mime.types",
    "passwd",
    "ssl/certs",
];

pub(super) struct Launch {
    pub(super) command: Command,
    /// Ends it, if ending `command` does not.
    pub(super) remove: Option<Command>,
    pub(super) scratch: TempDir,
    pub(super) limits: Limits,
}

fn installed(name: &'static str) -> Result<Command, SandboxError> {
    let path = std::env::var_os("PATH").unwrap_or_else(|| USUAL_PATH.into());
    let found = std::env::split_paths(&path)
        .filter(|it| it.is_absolute())
        .map(|it| it.join(name))
        .find(|it| it.is_file());
    found.map(Command::new).ok_or(SandboxError::Missing(name))
}

/// Each folder above a hidden one is a mount too, so that no command can move the hidden one aside.
fn pinned(hidden: &[PathBuf]) -> Vec<&Path> {
    let mut above = Vec::from_iter(
        hidden.iter().flat_map(|it| it.ancestors().skip(1)).filter(|it| *it != Path::new("")),
    );
    above.sort();
    above.dedup();
    above
}

/// One is left out if it is missing, lies in a forbidden folder, or could be redirected by a command.
fn more_readable(settings: &WorkSettings, root: &Path) -> Vec<PathBuf> {
    let is_fixed = |path: &&PathBuf| {
        !links::steps(path).iter().any(|it| {
            it.starts_with(root)
                && it != root
                && settings.really_forbidden().all(|hidden| !hidden.starts_with(it))
        })
    };
    let real =
        settings.sandbox.readable.iter().filter(is_fixed).filter_map(|it| it.canonicalize().ok());
    real.filter(|it| !settings.really_forbidden().any(|forbidden| it.starts_with(forbidden)))
        .collect()
}

/// What must be covered inside the folders that a command can read.
fn exposed(settings: &WorkSettings, readable: &[PathBuf]) -> Vec<PathBuf> {
    let inside = |folder: &PathBuf| {
        let real = folder.canonicalize().unwrap_or_else(|_| folder.clone());
        Vec::from_iter(
            settings
                .really_forbidden()
                .filter_map(|it| Some(folder.join(it.strip_prefix(&real).ok()?))),
        )
    };
    let mut all = Vec::from_iter(readable.iter().flat_map(inside));
    all.sort();
    all.dedup_by(|inner, outer| inner.starts_with(outer));
    all
}

fn bubblewrap(
    settings: &WorkSettings,
    root: &Path,
    hidden: &[PathBuf],
    job: &Job,
    scratch: &Path,
) -> Result<Command, SandboxError> {
    let (mut command, mount) = (Command::new("/bin/sh"), Path::new(MOUNT));
    let filter = seccomp::filter().map_err(|error| SandboxError::Failed(error.to_string()))?;
    // Bubblewrap reads the filter from a descriptor, which only a shell can pass without unsafe code.
    command.stdin(filter).args(["-c", "exec \"$@\" 3<&0 </dev/null", "sh"]);
    command.arg(installed("bwrap")?.get_program()).args(["--seccomp", "3"]);
    command.env_clear().args([
        "--unshare-all",
        "--die-with-parent",
        "--new-session",
        "--cap-drop",
        "ALL",
    ]);
    command.args(["--hostname", "sandbox", "--proc", "/proc", "--dev", "/dev"]);
    let mut bind = |how: &str, from: &Path, to: &Path| _ = command.arg(how).args([from, to]);
    // A folder of this machine's, so that its files can be measured.
    bind("--bind", scratch, Path::new("/tmp"));
    bind("--bind", scratch, Path::new("/dev/shm"));
    let system =
        SYSTEM.iter().map(PathBuf::from).chain(ETC.iter().map(|it| Path::new("/etc").join(it)));
    let readable = Vec::from_iter(system.chain(more_readable(settings, root)));
    readable.iter().for_each(|it| bind("--ro-bind-try", it, it));
    job.skill.iter().for_each(|it| bind("--ro-bind", it, Path::new(SKILL_MOUNT)));
    bind("--bind", root, mount);
    pinned(hidden).into_iter().for_each(|it| bind("--bind", &root.join(it), &mount.join(it)));
    for covered in
        exposed(settings, &readable).into_iter().chain(hidden.iter().map(|it| mount.join(it)))
    {
        command.arg("--tmpfs").arg(&covered).arg("--remount-ro").arg(&covered);
    }
    command.args(["--remount-ro", "/dev", "--remount-ro", "/", "--chdir", MOUNT, "--"]);
    Ok(command)
}

fn docker(
    settings: &WorkSettings,
    root: &Path,
    hidden: &[PathBuf],
    job: &Job,
    name: &str,
) -> Result<Command, SandboxError> {
    let (mut command, mount, sandbox) = (installed("docker")?, Path::new(MOUNT), &settings.sandbox);
    command.args([
        "run",
        "--rm",
        "--init",
        "--name",
        name,
        "--network",
        "none",
        "--read-only",
        "--cap-drop",
        "ALL",
    ]);
    command.args([
        "--security-opt",
        "no-new-privileges",
        "--tmpfs",
        &format!("/tmp:exec,size={}", sandbox.disk_bytes),
        "--workdir",
        MOUNT,
        "--entrypoint",
        "",
    ]);
    let (memory, processes) = (sandbox.memory_bytes.to_string(), sandbox.processes.to_string());
    command.args(["--memory", &memory, "--memory-swap", &memory, "--pids-limit", &processes]);
    #[cfg(unix)]
    command.args([
        "--user",
        &format!("{}:{}", rustix::process::getuid().as_raw(), rustix::process::getgid().as_raw()),
    ]);
    // The value is a line of CSV.
    let field = |key: &str, path: &Path| {
        format!("\"{key}={}\"", path.display().to_string().replace('"', "\"\""))
    };
    let mut bind = |from: &Path, to: &Path, more: &str| {
        command.args([
            "--mount",
            &format!("type=bind,{},{}{more}", field("source", from), field("target", to)),
        ]);
    };
    let readable = more_readable(settings, root);
    readable.iter().for_each(|it| bind(it, it, ",readonly"));
    job.skill.iter().for_each(|it| bind(it, Path::new(SKILL_MOUNT), ",readonly"));
    bind(root, mount, "");
    pinned(hidden).into_iter().for_each(|it| bind(&root.join(it), &mount.join(it), ""));
    for covered in
        exposed(settings, &readable).into_iter().chain(hidden.iter().map(|it| mount.join(it)))
    {
        command.args(["--mount", &format!("type=tmpfs,{},readonly", field("target", &covered))]);
    }
    Ok(command)
}

pub(super) fn prepare(
    settings: &WorkSettings,
    root: &Path,
    hidden: &[PathBuf],
    job: &Job,
) -> Result<Launch, SandboxError> {
    let (sandbox, mut remove) = (&settings.sandbox, None);
    let scratch = tempfile::tempdir().map_err(|error| SandboxError::Failed(error.to_string()))?;
    let mut variables =
        BTreeMap::from([("HOME", OsStr::new("/tmp")), ("LANG", OsStr::new("C.UTF-8"))]);
    variables
        .extend(sandbox.environment.iter().map(|(name, value)| (name.as_str(), OsStr::new(value))));
    // The kernel stops any one file just past the limit on all of them. It counts 512-byte blocks.
    let (kilobytes, blocks) = (sandbox.memory_bytes >> 10, (sandbox.disk_bytes + (1 << 20)) >> 9);
    let mut limits = format!("ulimit -c 0; ulimit -d {kilobytes}; ulimit -f {blocks};");
    let mut command = match &sandbox.backend {
        Backend::Bubblewrap => {
            // It does not bind root, so they are also counted from outside. Shells differ in its name.
            limits += &format!(
                "{{ ulimit -u {0} || ulimit -p {0}; }} 2>/dev/null;",
                sandbox.processes.saturating_mul(2)
            );
            let mut command = bubblewrap(settings, root, hidden, job, scratch.path())?;
            command.env("PATH", USUAL_PATH).envs(variables);
            command
        }
        Backend::Docker(image) => {
            let name = format!("vicky-{:x}", fastrand::u64(..));
            let mut command = docker(settings, root, hidden, job, &name)?;
            variables.iter().for_each(|(name, value)| {
                _ = command.arg("--env").arg(format!("{name}={}", value.display()))
            });
            remove.insert(installed("docker")?).args(["rm", "--force", &name]);
            command.stdin(Stdio::null()).arg("--").arg(image);
            command
        }
        Backend::Unconfined => {
            let mut command = Command::new("/usr/bin/env");
            command
                .env_clear()
                .env("PATH", std::env::var_os("PATH").unwrap_or_else(|| USUAL_PATH.into()));
            command.stdin(Stdio::null()).envs(variables).current_dir(root);
            command
        }
    };
    // What is left on standard error is then the back end's own. Models write for bash.
    let start =
        format!("exec 2>&1; {limits} exec \"$(command -v bash || echo /bin/sh)\" -c \"$@\"");
    command.args(["/bin/sh", "-c", &start, "sh", &job.script, "sh"]).args(&job.arguments);
    let limits = Limits::start(sandbox, vec![root.to_owned(), scratch.path().to_owned()]);
    Ok(Launch { command, remove, scratch, limits })
}
