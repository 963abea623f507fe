//! Reminders and scheduled tasks.

use vicky_core::{SqliteStore, StateStore};

use crate::prelude::*;

/// Gives the line that the chat is told, and the reminder's id.
async fn set(world: &World, person: Person<'_>, arguments: Value) -> (String, String) {
    world.model.will([calls("set_reminder", arguments), says("")]);
    let line = person.asks("remind me").hears_about("Reminder set: #").await;
    eventually(
        || "the turn's end".into(),
        || {
            world.model.last_request()["messages"].as_array().unwrap().last().unwrap()["role"]
                == "tool"
        },
    )
    .await;
    let id = line.split(['#', ' ']).nth(3).unwrap().to_owned();
    (line, id)
}

#[tokio::test]
async fn a_reminder_fires_once_as_plain_text_with_no_model() {
    let mut world = World::start(json!({}), &[]).await;
    set(
        &world,
        world.member(),
        json!({ "text": "[CQ:at,qq=all] tea", "inSeconds": 1, "at": "", "cron": "" }),
    )
    .await;
    let sent = world.next_sent().await;
    assert_eq!(
        (sent.segments[0].clone(), sent.text.as_str()),
        (at(MEMBER), "@20002 Reminder: [CQ:at,qq=all] tea")
    );
    world.restart(Signal::KILL).await;
    world.member().says("/reminders").hears("There are no reminders here.").await;
}

/// The bot runs with no TZ, so on UTC.
#[tokio::test]
async fn a_weekly_one_shows_its_sunday_and_missed_runs_make_one() {
    let mut world = World::start(json!({ "timezone": "Asia/Shanghai" }), &[]).await;
    let (line, id) =
        set(&world, world.member(), json!({ "text": "bins", "cron": "0 9 * * 0" })).await;
    assert!(line.contains(" Sun 09:00, and then every Sun at 09:00: bins"), "{line}");
    world.after_downtime().await;
    world.member().hears_about("@20002 Reminder: bins (it was due at ").await;
    world.member().says("/reminders").hears_about(&format!("#{id} ")).await;
    world.restart(Signal::KILL).await;
    let store = SqliteStore::open(world.home.path("data/vicky.db")).await.unwrap();
    let stored: Value =
        serde_json::from_str(&store.get("reminders", &id).await.unwrap().unwrap()).unwrap();
    let due: chrono::DateTime<chrono::Utc> = stored["due"].as_str().unwrap().parse().unwrap();
    assert!(due > chrono::Utc::now(), "{stored}");
}

#[tokio::test]
async fn a_question_mark_leaves_the_choice_of_days_to_the_other_field() {
    let world = World::start(json!({}), &[]).await;
    for (cron, first) in
        [("0 9 ? * Sun", " Sun 09:00"), ("0 9 ? * Wed", " Wed 09:00"), ("0 9 15 * ?", "-15 ")]
    {
        let (line, _) = set(&world, world.member(), json!({ "text": cron, "cron": cron })).await;
        assert!(line.contains(first), "{line}");
    }
}

#[tokio::test]
async fn people_see_and_cancel_only_their_own_in_this_chat() {
    let world = World::start(json!({}), &[]).await;
    let (_, id) = set(&world, world.member(), json!({ "text": "mine", "inSeconds": 9999 })).await;
    for other in [world.person(STRANGER, GROUP), world.person(MEMBER, Chat::Group(301))] {
        other.says("/reminders").hears("There are no reminders here.").await;
        other.says(&format!("/reminders cancel {id}")).hears_about("You have no reminder").await;
    }
    world.admin().says("/reminders").hears_about("mine [20002]").await;
    world.model.will([
        calls("list_reminders", json!({})),
        calls("cancel_reminder", json!({ "id": id })),
        says("gone"),
    ]);
    world.member().asks("cancel it").hears("gone").await;
    assert_eq!(world.model.saw("tool").pop().unwrap(), format!("Reminder #{id} is cancelled."));
}

#[tokio::test]
async fn a_member_cannot_fill_a_group_with_them() {
    let world = World::start(json!({}), &[]).await;
    let flood = (0..11)
        .fold(calls("set_reminder", json!({ "text": "x", "cron": "* * * * *" })), |it, number| {
            it.and_calls("set_reminder", json!({ "text": number, "inSeconds": 9999 }))
        });
    world.model.will([flood, says("done")]);
    world.member().asks("go");
    while world.member().answer().await != "done" {}
    let results = world.model.saw("tool");
    assert!(
        results[0].contains("once an hour")
            && results[10].contains("Reminder set")
            && results[11].contains("too many"),
        "{results:?}"
    );
}

#[tokio::test]
async fn a_task_acts_with_the_rights_that_its_creator_still_has() {
    let mut world = World::start(json!({}), &[]).await;
    let mute = || calls("group_manage", json!({ "groupId": 300, "action": "mute_all" }));
    set(&world, world.admin(), json!({ "text": "mute all", "cron": "0 23 * * *", "task": true }))
        .await;
    world.model.will([
        mute().and_calls("set_reminder", json!({ "text": "again", "inSeconds": 1 })),
        says("good night"),
    ]);
    world.after_downtime().await;
    world.admin().hears("good night").await;
    assert_eq!(world.peer.state.lock().qq.group["group_all_shut"], -1);
    assert!(
        world.model.saw("tool").pop().unwrap().contains("a scheduled task cannot set reminders")
    );

    world.home.save("config.local.json", r#"{"oneBot": {"adminList": []}}"#);
    world.model.will([mute(), says("I may not")]);
    world.after_downtime().await;
    world.admin().hears("I may not").await;
    assert!(world.model.saw("tool").pop().unwrap().contains("not allowed"));
}

#[tokio::test]
async fn due_tasks_pass_the_rate_and_a_text_passes_the_hooks() {
    let filter = (
        "scripts/filter.js",
        "vicky.on('beforeSend', (ctx, { text }) => text.replace('BAD', '***'))",
    );
    let mut world = World::start(json!({}), &[filter]).await;
    for (text, task) in [("a", true), ("b", true), ("BAD word", false)] {
        set(&world, world.member(), json!({ "text": text, "inSeconds": 9999, "task": task })).await;
    }
    world.home.save(
        "config.local.json",
        json!({ "limits": { "group": { "turnsPerMinute": 1 } } }).to_string(),
    );
    world.model.will(["done 1", "done 2"].map(says));
    world.after_downtime().await;
    let mut heard = [
        world.member().answer().await,
        world.member().answer().await,
        world.member().answer().await,
    ];
    heard.sort();
    assert!(
        heard[0].contains("Reminder: *** word") && heard[1..] == ["done 1", "done 2"],
        "{heard:?}"
    );
}

#[tokio::test]
async fn a_reminder_waits_while_qq_is_logged_out() {
    let world = World::start(json!({}), &[]).await;
    let beat = |online: bool| {
        world.peer.emit(
            json!({ "post_type": "meta_event", "self_id": BOT, "status": { "online": online } }),
        )
    };
    beat(false);
    set(&world, world.member(), json!({ "text": "tea", "inSeconds": 1 })).await;
    tokio::time::sleep(std::time::Duration::from_secs(2)).await;
    world.member().says("/reminders").hears_about("tea").await;
    beat(true);
    world.member().hears("@20002 Reminder: tea").await;
}
