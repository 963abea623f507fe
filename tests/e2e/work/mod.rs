//! Tools for files, commands, skills and sub-agents.

mod coding;
mod delegation;
mod documents;
pub(crate) mod operations;
mod sandbox;
mod skills;
mod workspace;
