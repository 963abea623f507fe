//! Long-term memory and the knowledge base.

mod commands;
mod knowledge;
mod learning;
mod recall;
mod search_models;
