//! The Telegram adapter, against the stand-in for the Bot API.

mod losses;
mod polling;
mod program;
mod receiving;
mod rig;
mod sending;
mod stand_in;
