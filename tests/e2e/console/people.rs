//! What is kept of people.

use crate::prelude::*;

#[tokio::test]
async fn a_person_is_found_by_name_counted_in_each_chat_and_erased_alone() {
    let (world, console) = World::with_console(json!({ "memory": { "enabled": true } }), &[]).await;
    world.peer.post_as(
        GROUP,
        MEMBER,
        json!({ "card": "Ann Lee" }),
        json!([text("my cat is Mochi")]),
    );
    world.person(MEMBER, Chat::Private(MEMBER)).tells("Mochi is ill").await;
    world.person(MEMBER, Chat::Group(777)).says("Mochi is not heard here");
    world.admin().tells("tea is at five").await;
    let is_kept = |it: &Value| it["items"][0]["chats"]["private:20002"]["remembered"] == 1;
    let found = console.comes_to("/api/console/people?query=ann+lee", is_kept).await;
    assert_eq!(column(&found["items"], "id"), ["20002"]);
    let chats = &found["items"][0]["chats"];
    assert_eq!(chats["group:777"]["logged"], 1);
    assert_eq!(console.get("/api/console/chats/group:300/kept").await["logged"], 2);
    assert_eq!([&chats["group:300"]["logged"], &chats["private:20002"]["inHistory"]], [1, 1]);

    assert_eq!(
        console.ok("DELETE /api/console/people/20002", Value::Null).await["chats"],
        json!({})
    );
    assert_eq!(column(&console.get("/api/console/people").await["items"], "id"), ["10001"]);
    assert_eq!(console.get("/api/traces?query=Mochi").await["traces"], json!([]));
    let request = world.admin().tells("and now?").await;
    assert!(request.contains("tea is at five") && !request.contains("Mochi"), "{request}");
}

#[tokio::test]
async fn memories_are_filtered_before_they_are_paged_and_a_shared_fact_is_forgotten() {
    const LIST: &str = "/api/console/memories/group:300";
    let (world, console) = World::with_console(json!({ "memory": { "enabled": true } }), &[]).await;
    let texts = Vec::from_iter((0..1100).map(|number| format!("remark number {number}")));
    let messages = texts.iter().map(|text| (MEMBER, text.as_str()));
    world
        .home
        .import(
            "group:300",
            &Vec::from_iter([(ADMIN, "the very first")].into_iter().chain(messages)),
        )
        .await;
    let page = console.get(&format!("{LIST}?query=remark&offset=1090")).await;
    assert_eq!((column(&page["items"], "text").len(), &page["total"]), (10, &json!(1100)));
    assert_eq!(
        column(&console.get(&format!("{LIST}?user={ADMIN}")).await["items"], "text"),
        ["the very first"]
    );
    assert_eq!(console.get(&format!("{LIST}?since=2999-01-01T00:00:00Z")).await["total"], 0);

    world.model.will([calls("memory_store", json!({ "content": "Likes oolong" }))]);
    world.member().tells("I like oolong").await;
    let found = console.get(&format!("{LIST}?kind=fact")).await;
    let share = format!("/memory share {}", found["items"][0]["id"]);
    world.member().says(&share).hears_about("wherever you speak").await;
    let id = console.get(&format!("{LIST}?kind=fact&user={MEMBER}")).await["items"][0]["id"].take();
    let forgotten = console.post("/api/memory/group:300/forget", json!({ "ids": [id] })).await;
    // The fact goes with the message that it came from.
    assert_eq!(forgotten["erased"], 2);
    assert_eq!(console.get(&format!("{LIST}?query=oolong&user={MEMBER}")).await["total"], 0);
}
