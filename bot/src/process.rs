//! The start of the process, which is either the bot or one of its children.

use std::{
    ffi::OsString,
    io::{self, Write},
    path::{Path, PathBuf},
    process::ExitCode,
};

use anyhow::ensure;
use clap::Parser;
use tracing::instrument::WithSubscriber;

use crate::{
    bot::{Bot, SetUpError},
    cli, config, logging,
    terminal::Screen,
};

pub(crate) const SCRIPT_CHILD: &str = "--script-child";
pub(crate) const DOCUMENT_CHILD: &str = "--document-child";

/// Runs the command line of `vicky`, with every `#[tool]` function of this program.
///
/// Call it first in `main`, and outside any tokio runtime. The bot starts this program again for
/// each script and each document, with no environment, and talks to it on standard output. So any
/// code before this call would run in those processes too.
pub fn main() -> ExitCode {
    main_with(async |bot| Ok(bot))
}

/// Like [`main`], but `set_up` may add to the [`Bot`].
///
/// `set_up` runs inside the bot's tokio runtime, so it can connect to a database or spawn a task.
/// It does not run in child processes, or for a command that starts no agent, such as `backup`.
/// Its error ends the program.
///
/// ```no_run
/// use std::sync::atomic::{AtomicU32, Ordering};
/// use vicky::{State, tool};
///
/// #[derive(Default)]
/// struct Tickets {
///     drawn: AtomicU32,
/// }
///
/// /// Draw the next ticket.
/// #[tool]
/// async fn draw(tickets: State<Tickets>) -> u32 {
///     tickets.drawn.fetch_add(1, Ordering::Relaxed) + 1
/// }
///
/// fn main() -> std::process::ExitCode {
///     vicky::main_with(async |bot| Ok(bot.with_state(Tickets::default())))
/// }
/// ```
pub fn main_with(set_up: impl AsyncFnOnce(Bot) -> Result<Bot, SetUpError>) -> ExitCode {
    let outcome = match serve_as_child(&Vec::from_iter(std::env::args_os())) {
        Some(served) => served.map(|()| ExitCode::SUCCESS).map_err(Into::into),
        None => run_command_line(set_up),
    };
    outcome.unwrap_or_else(|error| {
        writeln!(io::stderr(), "error: {error:#}").ok();
        ExitCode::FAILURE
    })
}

/// Gives none if the process is no child.
fn serve_as_child(arguments: &[OsString]) -> Option<io::Result<()>> {
    match arguments {
        [_, first] if first == SCRIPT_CHILD => Some(vicky_script::serve_child()),
        [_, first, path] if first == DOCUMENT_CHILD => {
            Some(vicky_documents::serve_child(path.as_ref()))
        }
        _ => None,
    }
}

fn run_command_line(
    set_up: impl AsyncFnOnce(Bot) -> Result<Bot, SetUpError>,
) -> anyhow::Result<ExitCode> {
    ensure!(
        tokio::runtime::Handle::try_current().is_err(),
        "Vicky starts its own runtime; remove `#[tokio::main]`, and give async work to `vicky::main_with`"
    );
    let arguments = cli::Arguments::parse();
    let location = arguments.locate_config()?;
    let has_time_zone = adopt_time_zone(&location.directory);
    #[cfg(target_os = "linux")]
    crate::script_host::allow_more_open_files();
    let screen = Screen::open()?;
    if !has_time_zone {
        screen.remark(
            "warning: a thread was started before `vicky::main`, so scripts' `Date` and `os.date` ignore `timezone`",
        );
    }
    // Scripts have processes of their own, and SQLite and output have threads. What is left mostly
    // waits on sockets, and handing it between workers would cost more than doing it.
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let run = async {
        let mut bot = Bot::new();
        if arguments.needs_bot() {
            let setting_up = set_up(bot).with_subscriber(logging::before_start(&screen));
            bot = setting_up.await.map_err(anyhow::Error::from_boxed)?;
        }
        // If one of the program's own dependencies has switched on `ring`, rustls has two providers,
        // and panics at the first WebSocket over TLS unless one is chosen. The program's choice stays.
        rustls::crypto::aws_lc_rs::default_provider().install_default().ok();
        cli::run(arguments, location, &bot, &screen).await
    };
    let code = runtime.block_on(run).unwrap_or_else(|error| {
        screen.remark(format!("error: {error:#}"));
        ExitCode::FAILURE
    });
    runtime.block_on(screen.flush());
    runtime.shutdown_background();
    Ok(code)
}

pub(crate) fn own_program() -> PathBuf {
    // This still names the running program after an upgrade has replaced its file.
    let itself = Some(PathBuf::from("/proc/self/exe"))
        .filter(|it| cfg!(target_os = "linux") && it.exists())
        .or_else(|| std::env::current_exe().ok());
    itself.unwrap_or_else(|| "vicky".into())
}

/// `Date` in JS and `os.date` in Lua ask the C library, which knows only `TZ`. Gives false if other
/// threads keep that from being set.
#[allow(unsafe_code, reason = "there is no other way to tell the C library")]
fn adopt_time_zone(config_directory: &Path) -> bool {
    if cfg!(not(windows)) && num_threads::is_single_threaded() != Some(true) {
        return false;
    }
    let Ok(loaded) = config::Loaded::read(config_directory) else { return true };
    let zone = loaded.config.timezone.0;
    let mut rule = zone.to_string();
    // A slim container has no zone files. Today's offset is then better than UTC.
    if !Path::new("/usr/share/zoneinfo").join(&rule).exists() {
        let east = zone.now().offset().local_minus_utc() / 60;
        rule = format!(
            "LOC{}{}:{:02}",
            if east > 0 { '-' } else { '+' },
            east.abs() / 60,
            east.abs() % 60
        );
    }
    // SAFETY: this is the only thread, or else this is Windows, where setting a variable is safe.
    unsafe { std::env::set_var("TZ", rule) };
    true
}
