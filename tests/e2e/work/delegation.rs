//! Sub-agents, tasks and notifications.

use std::sync::Arc;

use crate::prelude::*;

const READER: (&str, &str) = (
    "agents/reader.md",
    "---\ndescription: Reads\ntools: file_list, delegate\nmodel: small\n---\nYou only read.",
);

fn delegate(agent: &str, task: &str) -> Move {
    calls("delegate", json!({ "agent": agent, "task": task }))
}

fn with_small_model() -> Value {
    json!({ "models": { "small": { "model": "tiny" } } })
}

#[tokio::test]
async fn a_sub_agent_has_its_own_prompt_tools_model_and_context_and_a_depth_limit() {
    let world = World::start(with_small_model(), &[READER]).await;
    let write = calls("file_write", json!({ "path": "a", "content": "x" }));
    world.model.will([
        delegate("reader", "look"),
        write,
        delegate("reader", "deeper"),
        delegate("reader", "deepest"),
        says("inner"),
        says("outer"),
    ]);
    world.owner().tells("a private matter").await;
    let requests = world.model.requests();
    let (first, last) = (requests[1].to_string(), |at: usize| {
        requests[at]["messages"].as_array().unwrap().last().unwrap()["content"].to_string()
    });
    assert!(
        first.contains("You only read.")
            && !first.contains("private matter")
            && !first.contains("file_write"),
        "{first}"
    );
    assert_eq!(
        Vec::from_iter(requests.iter().map(|it| it["model"].as_str().unwrap())),
        ["test", "tiny", "tiny", "tiny", "tiny", "tiny", "test"]
    );
    assert!(
        last(2).contains("not allowed") && last(4).contains("any deeper"),
        "{} {}",
        last(2),
        last(4)
    );
    assert_eq!(world.model.saw("tool"), ["outer"]);

    world.model.will([delegate("vibe", "x")]);
    world.member().tells("delegate!").await;
    assert!(world.model.saw("tool")[0].contains("not allowed"));
    world.member().says("/vibe x").hears_about("not allowed").await;
}

#[tokio::test]
async fn a_sub_agent_spends_its_callers_budget() {
    let world = World::start(json!({ "limits": { "overall": { "tokensPerDay": 10 } } }), &[]).await;
    world.owner().says("/vibe x").hears_about("budget").await;
    assert!(world.model.requests().is_empty());
}

#[tokio::test]
async fn vibe_waits_for_approval_goes_on_and_is_undone_as_one_turn() {
    let world = World::start(json!({}), &[("data/workspace/group-300/a.txt", "old\n")]).await;
    let write = |path| calls("file_write", json!({ "path": path, "content": "new\n" }));
    world.model.will([
        write("b.txt"),
        calls("file_read", json!({ "path": "a.txt" })),
        write("a.txt"),
        says("Both are written."),
    ]);
    world.admin().says("/vibe write two files").hears_about("+++ b.txt").await;
    let question = world.admin().hears_about("/approve").await;
    world.member().approves(&question).hears_about("Nothing waits").await;
    world.admin().approves(&question).hears_about("-old\n+new").await;
    world
        .admin()
        .hears("Both are written.")
        .await
        .says("/undo")
        .hears("Undone: b.txt, a.txt")
        .await;
}

#[tokio::test]
async fn one_in_the_background_posts_its_result_and_can_be_stopped() {
    let (small, release) = (Model::start().await, Arc::default());
    let settings =
        json!({ "models": { "small": { "model": "tiny", "baseUrl": small.url, "apiKey": KEY } } });
    let world = World::start(settings, &[READER]).await;
    small.will([says("found it").held_until(&release), says("never").held_until(&Arc::default())]);
    let start =
        || calls("delegate", json!({ "agent": "reader", "task": "look", "background": true }));
    world.model.will([start()]);
    world.admin().tells("look later").await;
    world.member().tells("the chat goes on").await;
    release.notify_one();
    world.admin().hears("[reader] found it").await;

    world.model.will([start()]);
    world.admin().tells("again").await;
    small.has_had(2).await;
    let stopped = world.admin().says("/stop").answer().await;
    assert_ne!(world.admin().says("/stop").answer().await, stopped);
}

#[tokio::test]
async fn tasks_are_shown_at_each_change_and_stored_for_their_chat() {
    let mut world = World::start(json!({}), &[]).await;
    let admin = world.admin();
    assert_eq!(
        admin.sees_from("create_task", json!({ "title": "搬家", "items": ["pack"] })).await,
        "[ ] #1 搬家 (0/1)\n  [ ] 1. pack"
    );
    admin.sees_from("add_task_item", json!({ "task_id": 1, "title": "drive" })).await;
    admin.sees_from("update_task", json!({ "task_id": 1, "item": 1, "status": "done" })).await;
    assert!(
        admin
            .uses("update_task", json!({ "task_id": 1, "item": 0, "status": "done" }))
            .await
            .contains("no step 0")
    );
    world.restart(Signal::KILL).await;
    world.admin().says("/tasks").hears("[>] #1 搬家 (1/2)").await;
    world.admin().says("/tasks 1").hears("[>] #1 搬家 (1/2)\n  [x] 1. pack\n  [ ] 2. drive").await;
    world.owner().says("/tasks").hears("There are no tasks.").await;
}

#[tokio::test]
async fn notifications_go_where_the_operator_has_said_and_a_dry_run_nowhere() {
    let web = Web::start().await;
    let channels = json!({
        "team": { "chat": "group:301" },
        "hook": { "webhook": web.put("s3cret", "ok"), "format": "slack" },
        "robot": { "webhook": web.put("robot", r#"{"errcode": 310000}"#), "format": "dingtalk" },
    });
    let world = World::start(json!({ "notifications": channels, "approval": "deny" }), &[]).await;
    let send = async |channel: &str, is_dry: bool| {
        world
            .owner()
            .uses(
                "send_notification",
                json!({ "channel": channel, "text": "<!channel> hi", "dry_run": is_dry }),
            )
            .await
    };
    assert!(send("hook", true).await.starts_with("Not sent.") && web.visits.lock().is_empty());
    assert!(send("hook", false).await.contains("refused") && web.visits.lock().is_empty());
    world.configure(json!({ "notifications": channels })).await;
    assert_eq!(send("hook", false).await, "Sent.");
    assert_eq!(web.visits.lock()[0], r#"/s3cret{"text":"&lt;!channel&gt; hi","mrkdwn":false}"#);
    assert!(send("robot", false).await.contains("310000"));
    let listed = world.owner().uses("list_notification_channels", json!({})).await;
    assert!(
        listed.contains("hook: a webhook")
            && !(listed + &world.home.does("config").await).contains("s3cret")
    );
    world.owner().says(r#"/tool send_notification {"channel": "team", "text": "[CQ:at,qq=all]"}"#);
    let sent = [world.next_sent().await, world.next_sent().await];
    assert!(sent.iter().any(|it| it.chat == Chat::Group(301) && it.segments == json!([text("[CQ:at,qq=all]")])));
}

#[tokio::test]
async fn handing_work_on_gains_no_tool() {
    let world = World::start(with_small_model(), &[READER]).await;
    world.model.will([
        delegate("reader", "look"),
        delegate("vibe", "write"),
        says("cannot"),
        says("done"),
    ]);
    world.owner().tells("go").await;
    assert_eq!(
        Vec::from_iter(
            world.model.requests()[2]["tools"]
                .as_array()
                .unwrap()
                .iter()
                .map(|it| &it["function"]["name"])
        ),
        ["file_list"]
    );
    world.model.will([delegate("vibe", "write"), says("report")]);
    world.owner().says("/aiops").hears("report").await;
    assert!(world.model.saw("tool")[0].contains("only to: planner, executor"));
}
