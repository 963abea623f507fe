//! Models behind an HTTP API.
#![allow(clippy::indexing_slicing, reason = "a missing field of a JSON value reads as null")]

mod adaptation;
mod answer_format;
mod anthropic;
mod catalog;
mod client;
mod config;
mod diagnosis;
mod dialect;
mod endpoint;
mod failure;
mod gemini;
mod inline;
mod keys;
mod openai;
mod response;
mod responses;
mod think;

pub use self::{
    client::HttpProvider,
    config::{Api, HttpConfig},
};
