//! Long-term memory in a program of one's own.

use vicky_core::{
    Agent, Answer, ConversationId, Inbound, Request, Speaker, SqliteStore,
    notes::NoteStore,
    testing::{Recorder, ScriptedModel},
};
use vicky_memory::{Memories, Query};

#[tokio::test]
async fn a_question_of_text_alone_has_no_memory_and_a_conversation_can_forget_its_own() {
    let model = ScriptedModel::new(["Hello.", "Noted."].map(Answer::text));
    let store = SqliteStore::open(":memory:").await.unwrap();
    let memories = Memories::in_store(store.clone());
    let agent = Agent::builder(model.clone())
        .store(store.clone())
        .memory(memories.clone())
        .build()
        .unwrap();
    let chat = ConversationId::private("ann");
    let from_ann = |text| Inbound::new(chat.clone(), Speaker::member("ann"), text);

    agent.ask("My dog is called Rex.").await.unwrap();
    assert_eq!(store.scopes().await.unwrap().len(), 0);
    agent.ask(from_ann("My cat is called Mochi.")).await.unwrap();
    let offers_memory =
        |request: &Request| request.tools.iter().any(|tool| tool.name == "memory_store");
    assert_eq!(Vec::from_iter(model.requests().iter().map(offers_memory)), [false, true]);

    let hits = async || memories.search(&chat, &Query::new("cat", 5)).await.unwrap().len();
    assert_eq!(hits().await, 1);
    agent.receive(from_ann("/forget all"), Recorder::default()).await.unwrap();
    assert_eq!(hits().await, 0);
}
