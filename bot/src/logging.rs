//! The log, on standard error.

use std::{io, sync::Arc};

use parking_lot::RwLock;
use tracing::Level;
use tracing_subscriber::{Registry, filter::Targets, fmt, prelude::*, reload};
use vicky_core::Zone;

use crate::terminal::Screen;

/// How much of the program's own doings to show.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Detail {
    /// Only what scripts print: the command reports faults itself.
    Nothing,
    /// Only warnings and errors, and not what scripts print.
    Warnings,
    Problems,
    Events,
}

#[derive(Clone)]
pub(crate) struct Log {
    filter: reload::Handle<Targets, Registry>,
    detail: Detail,
    clock: Clock,
}

/// Writes the time of an entry, in the configured zone once the settings have been read.
#[derive(Clone, Default)]
struct Clock(Arc<RwLock<Zone>>);

impl fmt::time::FormatTime for Clock {
    fn format_time(&self, line: &mut fmt::format::Writer<'_>) -> std::fmt::Result {
        write!(line, "{}", self.0.read().now().format("%Y-%m-%dT%H:%M:%S%.3f%:z"))
    }
}

impl Log {
    pub(crate) fn start(screen: &Screen, detail: Detail) -> Self {
        let (filter, handle) = reload::Layer::new(targets(detail, false));
        let (screen, clock) = (screen.clone(), Clock::default());
        let lines = fmt::layer()
            .with_timer(clock.clone())
            .with_ansi(false)
            .with_target(false)
            .with_writer(move || Entry(screen.clone()));
        // A program that has set up its own logging keeps that, and gets these lines there.
        if tracing_subscriber::registry().with(filter).with(lines).try_init().is_ok() {
            std::panic::set_hook(Box::new(|panic| tracing::error!("{panic}")));
        }
        Self { filter: handle, detail, clock }
    }

    /// The same log for another part of the run. It takes effect with [`Log::set_debug`].
    pub(crate) fn with_detail(&self, detail: Detail) -> Self {
        Self { detail, ..self.clone() }
    }

    pub(crate) fn set_zone(&self, zone: Zone) {
        *self.clock.0.write() = zone;
    }

    pub(crate) fn set_debug(&self, debug: bool) {
        self.filter.reload(targets(self.detail, debug)).ok();
    }
}

/// Shows the warnings of a program's set-up, and leaves the place of the global subscriber free.
pub(crate) fn before_start(screen: &Screen) -> tracing::Dispatch {
    let screen = screen.clone();
    let lines = fmt::layer().without_time().with_ansi(false).with_target(false);
    let lines = lines.with_writer(move || Entry(screen.clone()));
    tracing_subscriber::registry().with(targets(Detail::Problems, false)).with(lines).into()
}

/// Other crates stay at warnings, because their debug lines show headers and keys.
fn targets(detail: Detail, debug: bool) -> Targets {
    let own = match detail {
        Detail::Nothing => return Targets::new().with_target("script", Level::INFO),
        Detail::Warnings => return Targets::new().with_default(Level::WARN),
        _ if debug => Level::DEBUG,
        Detail::Problems => Level::WARN,
        Detail::Events => Level::INFO,
    };
    Targets::new()
        .with_default(Level::WARN)
        // Its errors quote addresses with their keys. Vicky reports the same without.
        .with_target("rmcp", tracing::level_filters::LevelFilter::OFF)
        // It has a line for each connection that an outage ends.
        .with_target("deadpool", Level::ERROR)
        .with_target("vicky", own)
        .with_target("script", own.max(Level::INFO))
}

/// Takes one whole entry in one write.
struct Entry(Screen);

impl io::Write for Entry {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        // Indented, so that text from a chat cannot pass for an entry of its own.
        self.0.log(String::from_utf8_lossy(bytes).trim_end().replace('\n', "\n    "));
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
