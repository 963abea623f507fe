//! Scripts inside the running program.

mod authoring;
mod containment;
mod managing;
mod origins;
mod plugins;
mod reload;
mod strangers;
mod terminal;
