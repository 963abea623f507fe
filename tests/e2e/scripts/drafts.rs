//! The model writes a script in a group.

use std::fs;

use crate::prelude::*;

const TRANSCRIPT: &str = "random 0\nalice: /抽签\nbot: @alice 大吉";

fn lots(list: &str) -> String {
    format!(
        "// key: sk-in-the-source\nconst LOTS = ['大吉', '小吉', '凶'];\n{}\
         vicky.command({{ name: '抽签', execute: (ctx) => [vicky.at(ctx.userId), ' ' + {list}[Math.floor(Math.random() * 3)]] }});",
        "// Each member may draw as often as they like.\n".repeat(10)
    )
}

fn manage(action: &str, content: &str, transcript: Option<&str>) -> Move {
    let arguments = json!({ "action": action, "name": "lots.ts", "content": content, "transcript": transcript });
    calls("manage_scripts", arguments)
}

#[tokio::test]
async fn a_script_with_one_bug_takes_one_approval_six_requests_and_three_messages() {
    let world = World::on_starter(json!({})).await;
    let (admin, model) = (world.admin(), &world.model);
    world.member().says("今天运气怎么样");
    model.will([
        calls("open_tools", json!({ "name": "admin" })),
        calls("manage_scripts", json!({ "action": "guide" })),
        manage("create", &lots("LOT"), Some(TRANSCRIPT)),
        manage("create", &lots("LOTS"), Some(TRANSCRIPT)),
        says("写好了，发 /抽签 试试")
            .and_calls("reply", json!({ "text": "写好了，发 /抽签 试试" })),
    ]);
    admin.asks("帮我写个抽签插件");
    let mut first = [world.next_sent().await, world.next_sent().await];
    first.sort_by_key(|sent| sent.chat == GROUP);
    let [source, request] = first;
    assert!(
        source.chat == Chat::Private(ADMIN) && source.text.contains(&lots("LOTS")),
        "{source:?}"
    );
    assert!(request.text.contains("lots.ts") && request.text.contains("/抽签"), "{request:?}");
    assert!(!request.text.contains("LOTS") && !request.text.contains("sk-in"), "{request:?}");
    assert!(model.saw("tool").iter().any(|it| it.contains("LOT is not defined")));
    assert!(
        !world.home.path("scripts/lots.ts").exists()
            && !world.log().text().contains("loaded lots.ts")
    );

    admin.approves(&request.text).hears_about("lots.ts").await;
    admin.hears_about("写好了").await;
    world.member().says("/抽签").hears_about("@20002 ").await;
    assert_eq!((model.requests().len(), model.moves_left()), (5, 0));
    assert!(world.home.does("test lots").await.ends_with("1 passed, 0 failed\n"));

    for person in [world.member(), admin] {
        model.will([says("好").and_calls("reply", json!({ "text": "好" }))]);
        person.asks("刚才写了什么？").hears_about("好").await;
        let context = model.last_request().to_string();
        assert!(
            !context.contains("sk-in-the-source") && !context.contains("# Writing a script"),
            "{context}"
        );
    }
}

#[tokio::test]
async fn a_draft_that_fails_does_not_go_live_with_or_without_its_transcript() {
    let world = World::start(json!({}), &[("scripts/lots.test.txt", "# Mine.")]).await;
    let wrong = lots("LOTS.slice(1)");
    world.model.will([
        manage("test", &wrong, Some(TRANSCRIPT)),
        manage("create", &wrong, None),
        manage("create", &lots("LOT"), None),
        manage("test", &lots("LOTS"), Some(TRANSCRIPT)),
        says("tested"),
    ]);
    world.owner().says("write it").hears("tested").await;
    let results = world.model.saw("tool");
    assert_eq!(results.len(), 4);
    for (result, fragment) in
        results.iter().zip(["but got   bot: @alice 小吉", "Not saved", "ReferenceError", "ok "])
    {
        assert!(result.contains(fragment), "{results:?}");
    }
    assert!(!world.home.path("scripts/lots.ts").exists());

    world.model.will([manage("create", &lots("LOTS"), None), says("done")]);
    world.owner().says("save it").hears("lots.ts is live: /抽签.").await.hears("done").await;
    assert_eq!(fs::read_to_string(world.home.path("scripts/lots.test.txt")).unwrap(), "# Mine.");
}

#[tokio::test]
async fn nobody_is_asked_about_a_draft_that_breaks_its_old_transcript_or_cannot_load() {
    let files = [("scripts/lots.ts", &*lots("LOTS")), ("scripts/lots.test.txt", TRANSCRIPT)];
    let world = World::start(json!({}), &files).await;
    let create = |content: &str| {
        calls("manage_scripts", json!({ "action": "create", "name": "b.js", "content": content }))
    };
    for (step, fault) in [
        (manage("update", &lots("LOTS.slice(1)"), None), "give a new `transcript`"),
        (create("function onLoad() { nope() }"), "nope is not defined"),
        (create(&lots("LOTS")), "the name `抽签` already belongs"),
    ] {
        world.model.will([step, says("no")]);
        world.member().says("hello");
        world.admin().asks("change it").hears("no").await;
        assert!(world.model.saw("tool").pop().unwrap().contains(fault), "{fault}");
    }
}
