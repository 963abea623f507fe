//! The way of a message from an adapter to the agent.

mod arrival;
mod classifying;
mod consent;
mod details;
mod opener;
mod receiver;

pub use self::receiver::{Notice, Observer};
pub(crate) use self::{opener::Opener, receiver::Receiver};
