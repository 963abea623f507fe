//! Scripts inside the running program.

mod authoring;
mod cards;
mod containment;
mod drafts;
mod installing;
mod jobs;
mod managing;
mod origins;
mod packages;
mod plugins;
mod reload;
mod strangers;
mod terminal;
mod webhooks;
