//! What strangers and bad input must not achieve.

mod oversize;
mod prompt_injection;
mod secrets;
