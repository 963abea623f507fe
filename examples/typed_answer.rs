//! Asks for an answer of a Rust type.
#![allow(clippy::print_stdout)]

use schemars::JsonSchema;
use serde::Deserialize;
use vicky_core::{Agent, Answer, testing::ScriptedModel};

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Mood {
    Happy,
    Angry,
}

#[derive(Deserialize, JsonSchema)]
struct Review {
    mood: Mood,
    /// What the customer complains about, in a few words each.
    complaints: Vec<String>,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    // For a real model, use `HttpProvider`.
    let model =
        ScriptedModel::new([Answer::text(r#"{"mood": "angry", "complaints": ["cold tea"]}"#)]);
    let agent = Agent::builder(model).persona("You sort customers' reviews.").build()?;

    let review: Review = agent.ask_as("The tea came cold. Never again!").await?;
    println!("{:?}: {}", review.mood, review.complaints.join(", "));
    Ok(())
}
