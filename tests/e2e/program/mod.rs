//! The command line, the settings and the stored data.

mod generated;
mod importing;
mod moving;
mod settings;
mod stores;
mod subcommands;
mod terminal;
