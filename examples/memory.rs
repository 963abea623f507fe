//! Gives an agent long-term memory, which outlasts its context.
#![allow(clippy::print_stdout)]

use vicky_core::{
    Agent, Answer, ConversationId, Inbound, Message, SessionChange, Speaker, SqliteStore,
    testing::ScriptedModel,
};
use vicky_memory::Memories;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    // For a real model, use `HttpProvider`. To keep the memory, name a file.
    let model = ScriptedModel::new(["Noted.", "Your cat is Mochi."].map(Answer::text));
    let store = SqliteStore::open(":memory:").await?;
    let memories = Memories::in_store(store.clone());
    let agent = Agent::builder(model.clone()).store(store).memory(memories.clone()).build()?;
    let for_upkeep = agent.clone();
    tokio::spawn(async move { memories.maintain(&for_upkeep).await });

    let chat = ConversationId::private("ann");
    let from_ann = |text| Inbound::new(chat.clone(), Speaker::member("ann"), text);
    agent.ask(from_ann("My cat is called Mochi.")).await?;
    agent.change_session(&chat, SessionChange::New(None)).await?;
    let answer = agent.ask(from_ann("What is my cat called?")).await?;

    // The context was empty, so the model has learnt the name from what was recalled.
    for message in model.requests().pop().into_iter().flat_map(|request| request.messages) {
        if let Message::User(message) = &*message {
            for memory in &message.recalled {
                println!("recalled: {}", memory.text);
            }
        }
    }
    println!("{answer}");
    Ok(())
}
