//! What strangers and bad input must not achieve.

mod egress;
mod every_tool;
mod oversize;
mod prompt_injection;
mod secrets;
