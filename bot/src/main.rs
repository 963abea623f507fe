//! The `vicky` program: it reads the settings, and wires the agent to its channels and scripts.

mod app;
mod authorizer;
mod channels;
mod chat_observer;
mod cli;
mod commands;
mod config;
mod erasing;
mod following;
mod gallery;
mod http_host;
mod library;
mod live_config;
mod logging;
mod models;
mod privacy;
mod recall;
mod retention;
mod script_host;
mod standby;
mod starter;
mod storage;
mod terminal;
mod tools;
mod trial;
mod wiring;
mod work;

use std::process::ExitCode;

use clap::Parser;

use crate::terminal::Screen;

/// With the C library's allocator, a message takes about half as much CPU again.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> anyhow::Result<ExitCode> {
    if std::env::args_os().nth(1).is_some_and(|first| first == script_host::CHILD_ARGUMENT) {
        return Ok(vicky_script::serve_child().map(|()| ExitCode::SUCCESS)?);
    }
    if let [_, first, path] = &Vec::from_iter(std::env::args_os())[..]
        && first == recall::CHILD_ARGUMENT
    {
        return Ok(vicky_documents::serve_child(path.as_ref()).map(|()| ExitCode::SUCCESS)?);
    }
    let arguments = cli::Arguments::parse();
    let location = arguments.locate_config()?;
    adopt_time_zone(&location.directory);
    #[cfg(target_os = "linux")]
    script_host::allow_more_open_files();
    let screen = Screen::open()?;
    // Scripts have processes of their own, and SQLite and output have threads. What is left mostly
    // waits on sockets, and handing it between workers would cost more than doing it.
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let code = runtime.block_on(cli::run(arguments, location, &screen)).unwrap_or_else(|error| {
        screen.remark(format!("error: {error:#}"));
        ExitCode::FAILURE
    });
    runtime.block_on(screen.flush());
    runtime.shutdown_background();
    Ok(code)
}

fn own_program() -> std::path::PathBuf {
    // This still names the running program after an upgrade has replaced its file.
    let itself = Some(std::path::PathBuf::from("/proc/self/exe"))
        .filter(|it| cfg!(target_os = "linux") && it.exists())
        .or_else(|| std::env::current_exe().ok());
    itself.unwrap_or_else(|| "vicky".into())
}

/// `Date` in JS and `os.date` in Lua ask the C library, which knows only `TZ`.
#[allow(unsafe_code, reason = "there is no other way to tell the C library")]
fn adopt_time_zone(config_directory: &std::path::Path) {
    let Ok(loaded) = config::Loaded::read(config_directory) else { return };
    let zone = loaded.config.timezone.0;
    let mut rule = zone.to_string();
    // A slim container has no zone files. Today's offset is then better than UTC.
    if !std::path::Path::new("/usr/share/zoneinfo").join(&rule).exists() {
        let east = zone.now().offset().local_minus_utc() / 60;
        rule = format!(
            "LOC{}{}:{:02}",
            if east > 0 { '-' } else { '+' },
            east.abs() / 60,
            east.abs() % 60
        );
    }
    // SAFETY: no other thread has been started yet.
    unsafe { std::env::set_var("TZ", rule) };
}
