//! Scripts inside the running program.

mod authoring;
mod containment;
mod managing;
mod plugins;
mod reload;
