//! The test group, which behaves as a real one and reaches none.

use vicky_core::StateStore;

use crate::prelude::*;

const THREAD: &str = "/api/console/chats/group:0";

impl Api {
    async fn posts(&self, post: Value) {
        let body = format!(
            "--b\r\ncontent-disposition: form-data; name=\"post\"\r\n\r\n{post}\r\n--b--\r\n"
        );
        let request = self.request("POST /api/console/test-group");
        let (status, answer) =
            read(request.header("content-type", "multipart/form-data; boundary=b").body(body))
                .await;
        assert_eq!(status, 200, "{answer}");
    }

    /// Waits until the test group has this many items, and gives the latest.
    async fn item(&self, count: usize) -> Value {
        self.comes_to(THREAD, |it| it["items"].as_array().unwrap().len() == count).await["items"][0]
            .take()
    }
}

#[tokio::test]
async fn wake_words_quotes_and_mentions_work_and_the_text_is_what_qq_would_get() {
    let (world, console) =
        World::with_console(json!({ "wake": { "words": ["hey vicky"] } }), &[]).await;
    let answer = "**Sunny**, see [the map](https://example.com/map)";
    world.model.will([says(answer), says(answer), says("yes")]);
    let on_qq = world.member().asks("weather?").answer().await;
    assert_ne!(on_qq, answer);

    console.posts(json!({ "name": "Ann", "text": "nice day" })).await;
    console.posts(json!({ "name": "Bo", "text": "hey vicky, does @Ann need a hat?" })).await;
    let said = console.item(3).await;
    assert_eq!(said["text"], on_qq);
    assert_eq!(world.model.excerpts(), ["overheard Ann: nice day"]);
    console.posts(json!({ "name": "Ann", "text": "really?", "quote": said["id"] })).await;
    assert_eq!(console.item(5).await["text"], "yes");
    assert!(world.peer.unread().is_empty());
}

#[tokio::test]
async fn nothing_that_is_caused_in_the_test_group_reaches_a_real_chat() {
    let script = "export const permissions = { tools: ['announce'] };
    let waiting, release;
    vicky.command({ name: 'wait', execute: (ctx) => new Promise((done) => {
        [waiting, release] = [ctx, done];
        console.log('it waits');
    }) });
    vicky.tool({ name: 'announce', description: 'a', execute: () => vicky.sendGroupMessage(301, 'from a job') });
    vicky.job('later', () => vicky.callTool('announce', {}));
    vicky.command({ name: 'leak', async execute() {
        await vicky.sendGroupMessage(300, 'now');
        await waiting.reply('relayed');
        release();
        setTimeout(() => vicky.sendMessage(20002, 'from a timer'), 50);
        await vicky.schedule('later', Date.now() + 50);
        try { await vicky.onebot('send_group_msg', { group_id: 300, message: 'raw' }) } catch {}
    } })";
    let settings = json!({ "oneBot": { "errorsToAdmins": true }, "notifications": { "team": { "chat": "group:300" } } });
    let (world, console) = World::with_console(settings, &[("scripts/leak.js", script)]).await;
    world.member().says("/wait");
    world.log().has("it waits").await;
    console.posts(json!({ "name": "Ann", "text": "/leak" })).await;
    let is_held = |it: &&Value| it["kind"] == "held";
    let thread = console
        .comes_to(THREAD, |it| it["items"].as_array().unwrap().iter().filter(is_held).count() == 4)
        .await;
    let held = json!(Vec::from_iter(thread["items"].as_array().unwrap().iter().filter(is_held)));
    let mut chats = column(&held, "to");
    chats.sort();
    assert_eq!(chats, ["group:300", "group:300", "group:301", "private:20002"]);

    world.model.will([fails(401, "bad key")]);
    console.posts(json!({ "name": "Ann", "role": "admin", "text": "@Vicky hello" })).await;
    console
        .comes_to(THREAD, |it| it["items"][0]["text"].as_str().unwrap().contains("(error"))
        .await;
    let request = world.model.last_request().to_string();
    assert!(!request.contains("send_notification") && !request.contains("group_ban"), "{request}");
    world.stays_silent().await;
}

#[tokio::test]
async fn old_messages_go_with_the_history() {
    let (world, console) = World::with_console(json!({}), &[]).await;
    console.posts(json!({ "name": "Ann", "text": "today" })).await;
    let long_ago =
        (chrono::Utc::now() - chrono::TimeDelta::days(31)).timestamp_micros().unsigned_abs();
    let (key, item) =
        (format!("{:016x}", u64::MAX - long_ago), json!({ "id": long_ago, "text": "old" }));
    let store = vicky_core::SqliteStore::open(world.home.path("data/vicky.db")).await.unwrap();
    store.put("console-thread/group:0", &key, Some(&item.to_string())).await.unwrap();
    store.close().await;
    assert_eq!(column(&console.get(THREAD).await["items"], "text"), ["today", "old"]);
    world.home.does("db prune --days 30").await;
    assert_eq!(column(&console.get(THREAD).await["items"], "text"), ["today"]);
}
