//! Programs that are built on the libraries.

mod adapter;
mod examples;
mod memory;
mod new_crate;
mod own_bot;
