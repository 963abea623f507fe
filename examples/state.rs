//! Shares a value between a tool and the program, and streams what happens.
#![allow(clippy::print_stdout)]

use std::sync::Arc;

use tokio::sync::Mutex;
use vicky_core::{Agent, Answer, Event, State, serde_json::json, testing::ScriptedModel, tool};

#[derive(Default)]
struct Basket {
    items: Mutex<Vec<String>>,
}

/// Put an item into the basket, and give the number of items in it.
#[tool]
async fn add(basket: State<Basket>, item: String) -> usize {
    let mut items = basket.items.lock().await;
    items.push(item);
    items.len()
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    // For a real model, use `HttpProvider`.
    let model = ScriptedModel::new([
        Answer::default().with_call("add", json!({ "item": "oolong" })),
        Answer::text("It is in your basket."),
    ]);
    let basket = Arc::new(Basket::default());
    let agent = Agent::builder(model).with_state(Arc::clone(&basket)).tool(add_tool()).build()?;

    let mut events = agent.stream("I'll take the oolong.");
    while let Some(event) = events.next().await {
        match event? {
            Event::ToolStart { tool, arguments, .. } => println!("({tool} {arguments})"),
            Event::Delta { text, .. } => print!("{text}"),
            _ => {}
        }
    }
    println!("\n{:?}", basket.items.lock().await);
    Ok(())
}
