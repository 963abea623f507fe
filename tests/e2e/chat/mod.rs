//! Life in a chat, on any platform.

mod attachments;
mod commands;
mod conversations;
mod groups;
mod modes;
mod reminders;
mod sessions;
mod speaking;
mod steering;
mod waking;
mod why;
