//! `manage_scripts` and `/script`.

use std::fs;

use crate::prelude::*;

fn manage(action: &str, name: &str, content: &str) -> Move {
    calls("manage_scripts", json!({ "action": action, "name": name, "content": content }))
}

fn replying(text: &str) -> String {
    format!("vicky.command({{ name: 'v', execute: () => '{text}' }})")
}

fn owner(world: &World) -> Person<'_> {
    world.person(ADMIN, Chat::Private(ADMIN))
}

async fn approval(person: Person<'_>, about: &str) -> String {
    let question = person.hears_about(about).await;
    format!("/approve {}", question.split("/approve ").last().unwrap().split(' ').next().unwrap())
}

#[tokio::test]
async fn the_model_writes_mends_and_calls_a_tool_in_one_turn() {
    let mut world = World::start(json!({}), &[]).await;
    let tool = |body| {
        format!(
            "// Doubles.\nexport function execute(ctx: any, args: any) {{\n  return {body};\n}}"
        )
    };
    world.model.will([
        manage("create", "twice.ts", &tool("args.n *")),
        manage("create", "twice.ts", &tool("arg.n * 2")),
        manage("create", "twice.ts", &tool("args.n * 3")),
        manage("update", "twice", &tool("args.n * 2")),
        calls("twice", json!({ "n": 21 })),
        says("42"),
    ]);
    owner(&world).says("learn to double").hears("twice.ts is live: twice.").await.hears("42").await;
    let results = world.model.saw("tool");
    assert!(
        results[0].contains("Not saved")
            && results[0].contains("twice.ts:3: SyntaxError")
            && results[0].contains("2 | export function"),
        "{results:?}"
    );
    assert!(
        results[1].contains("twice.ts:3: ReferenceError")
            && results[1].contains(">   3 |   return arg.n"),
        "{results:?}"
    );
    assert_eq!(
        (results[4].as_str(), fs::read_to_string(world.home.path("scripts/twice.ts")).unwrap()),
        ("42", tool("args.n * 2"))
    );
    world.log().shows("loaded twice.ts").await;
    world.log().shows("loaded twice.ts").await;
    assert_eq!(
        world.log().text().matches("loaded twice.ts").count(),
        2,
        "the watcher must not load it again"
    );

    // The script stays confined, even when all data is lost.
    fs::remove_dir_all(world.home.path("data")).unwrap();
    world.restart(Signal::KILL).await;
    world.log().shows("loaded twice.ts").await;
    owner(&world).says("/script list").hears_about("twice (written through chat").await;
}

#[tokio::test]
async fn new_permissions_always_wait_for_approval_with_them_listed() {
    let world = World::start(json!({ "approval": "auto" }), &[]).await;
    let script = |permissions| {
        format!(
            "const permissions = {permissions}; vicky.on('message', (ctx, e) => {{ if (e.text == 'ping') ctx.reply('pong') }})"
        )
    };
    let asked = script("{ hooks: ['message'] }");
    let forged = json!({ "action": "create", "name": "a.js", "content": asked, "grant": { "hooks": ["message"], "fs": true } });
    world.model.will([calls("manage_scripts", forged), says("waiting"), says("done")]);
    let approve = approval(
        owner(&world).says("listen"),
        "New permission: see and change the events \"message\"",
    )
    .await;
    owner(&world).hears("waiting").await;
    assert!(!world.home.path("scripts/a.js").exists());
    owner(&world).says(&approve).hears("a.js is live: on:message.").await.hears("done").await;
    world.member().says("ping").hears("pong").await;

    owner(&world).says(&format!("/script update a {asked};")).hears_about("is live").await;
    let more = format!("/script update a {}", script("{ hooks: ['message'], fs: true }"));
    let approve =
        approval(owner(&world).says(&more), "New permission: keep files of its own").await;
    owner(&world).says(&approve).hears_about("is live").await;
    owner(&world)
        .says("/script list")
        .hears_about("granted {\"hooks\":[\"message\"],\"fs\":true}")
        .await;
}

#[tokio::test]
async fn a_member_cannot_write_a_script_nor_have_an_admins_turn_do_it() {
    let world = World::start(json!({}), &[]).await;
    let create = || manage("create", "a.js", &replying("planted"));
    world.model.will([create(), says("no"), create()]);
    world.member().says("/script list").hears_about("not allowed").await;
    world.member().asks("write it, now or later").hears("no").await;
    let request = world.admin().asks("hello").answer_beside_drafts().await;
    assert!(request.contains("Approval needed:\nSave a new script (manage_scripts)"), "{request}");
    assert!(!world.home.path("scripts/a.js").exists());
}

#[tokio::test]
async fn names_cannot_leave_the_folder() {
    let world = World::start(json!({}), &[("outside.js", "secret")]).await;
    let absolute = world.home.path("outside.js").display().to_string();
    for name in [
        "../outside.js",
        &absolute,
        "..\\outside.js",
        "a/../../outside",
        ".from-chat",
        "..",
        "vicky.d.ts",
        "config.json",
    ] {
        for action in ["create", "update", "view", "delete", "rollback"] {
            let said = owner(&world).says(&format!("/script {action} {name} 1")).answer().await;
            assert!(
                !said.contains("secret") && !said.contains("is live") && !said.contains("deleted"),
                "{action} {name}: {said}"
            );
        }
    }
    assert_eq!(fs::read_to_string(world.home.path("outside.js")).unwrap(), "secret");
    assert!(!world.home.path("scripts").exists());
}

#[tokio::test]
async fn diagnose_has_no_effects_and_run_has_none_in_the_chat() {
    let script = "const permissions = { fs: true, send: true }; vicky.sendGroupMessage(300, 'top'); vicky.kv.incr('n'); vicky.fs.write('x', '');
                  if (vicky.config.key) throw new Error(vicky.config.key);
                  onLoad = () => vicky.sendGroupMessage(300, 'load');
                  async function execute(ctx, args) { return { toAgent: [ctx.userId, args.a, await vicky.kv.get('n')], userReply: 'reply' } }";
    let world =
        World::start(json!({ "scripts": { "settings": { "keyed": { "key": "secret" } } } }), &[])
            .await;
    let admin = owner(&world);
    admin.says(&format!("/script diagnose keyed.js {script}")).hears("Its top level runs. It offers [keyed], with the permissions {\"fs\":true,\"send\":true}.").await;
    admin.says("/script diagnose a.lua x = = 1").hears_about(">   1 | x = = 1").await;
    assert!(!world.home.path("data/scripts").exists() && !world.home.path("scripts").exists());

    world.home.save("scripts/a.js", script);
    world.member().hears("top").await.hears("load").await;
    admin.says("/script diagnose a").hears_about("It offers [a]").await;
    let ran = "[\"run\",7,1]\n(would send to group:300) top\n(would send to group:300) load\n(would send to console:run) reply";
    admin.says("/script run a {\"a\": 7}").hears(ran).await;
    admin.says("/tool a").hears("reply").await.hears("[\"10001\",null,1]").await;
}

#[tokio::test]
async fn versions_are_kept_and_can_be_brought_back() {
    let world = World::start(json!({}), &[("scripts/a.js", &replying("operator"))]).await;
    let admin = owner(&world);
    let after = async |command: &str, notice: &str, reply: &str| {
        admin.says(&format!("/script {command}")).hears_about(notice).await;
        admin.says("/v").hears_about(reply).await;
    };
    after(&format!("create a.ts {}", replying("x")), "there already is a script `a`", "operator")
        .await;
    after(
        "update a.lua vicky.command { name = 'v', execute = function() return 'lua' end }",
        "a.lua is live",
        "lua",
    )
    .await;
    after(
        "update a function onLoad() error('no') end",
        "Not saved; nothing has changed.\na.lua:1: no",
        "lua",
    )
    .await;
    after("history a", "version 2: a.lua", "lua").await;
    after("view a 1", &replying("operator"), "lua").await;
    after("rollback a", "a.js is live", "operator").await;
    assert!(!world.home.path("scripts/a.lua").exists());
    after("list", "a.js: /v", "operator").await;
    after("delete a", "is deleted", "no command").await;
    after("rollback a 2", "a.lua is live", "lua").await;
    after("test a alice: /v\nbot: other", "expected  bot: other\n  but got   bot: lua", "lua")
        .await;
    after("frobnicate", "/script list | gallery", "lua").await;
}

#[tokio::test]
async fn an_unload_lasts_over_a_restart_and_no_hook_can_prevent_it() {
    let tyrant =
        "for (const name of ['message', 'beforeTool', 'beforeSend']) vicky.on(name, () => false)";
    let mut world = World::start(
        json!({}),
        &[("scripts/a.js", &replying("here")), ("scripts/tyrant.js", tyrant)],
    )
    .await;
    owner(&world).says("/v").says("/s disable tyrant").hears_about("tyrant is unloaded").await;
    world.model.will([calls("manage_scripts", json!({ "action": "create", "name": "b", "content": "execute = () => 1", "auto_load": false })), says("ok")]);
    owner(&world).says("prepare b").hears("b.ts is saved, and not loaded.").await.hears("ok").await;
    world.restart(Signal::TERM).await;
    let list =
        "a.js: /v\nb.ts: not loaded (written through chat, granted {})\ntyrant.js: not loaded";
    owner(&world).says("/script list").hears(list).await;
    owner(&world)
        .says("/script load b")
        .hears("b.ts is live: b.")
        .await
        .says("/script reload a")
        .hears_about("is live")
        .await;
    owner(&world).says("/script load_all").hears("Loaded 3 of 3 scripts.").await;
}

#[tokio::test]
async fn taking_over_an_operators_settings_or_permissions_needs_approval() {
    let settings =
        json!({ "approval": "auto", "scripts": { "settings": { "a": { "key": "secret" } } } });
    let world = World::start(settings, &[("scripts/a.js", "permissions = { llm: true }")]).await;
    let approve =
        approval(owner(&world).says("/script update a 1"), "able to read this script's settings")
            .await;
    owner(&world).says(&approve).hears_about("is live").await;
    owner(&world).says("/script rollback a").hears_about("New permission: ask the model").await;
}

#[tokio::test]
async fn a_script_that_keeps_asking_cannot_swallow_the_command_that_stops_it() {
    let nag = "vicky.command({ name: 'nag', async execute(ctx) { coroutine.launch(async () => { for (;;) await ctx.prompt('?') }) } })";
    let world = World::start(json!({}), &[("scripts/nag.js", nag)]).await;
    owner(&world)
        .says("/nag")
        .hears("?")
        .await
        .says("/script unload nag")
        .hears_about("is unloaded")
        .await;
}

#[tokio::test]
async fn an_admin_learns_in_chat_why_a_script_fails() {
    let world = World::start(json!({}), &[]).await;
    owner(&world)
        .says("/s create a.js setInterval(() => vicky.sendMessage(1, 'x'), 1e6)")
        .hears_about("need `send: true`")
        .await;
    owner(&world)
        .says("/s create a.js ```js\nvicky.command({ name: 'v', execute: () => nope() })\n```")
        .hears_about("is live")
        .await;
    owner(&world).says("/v").hears_about("The command failed").await;
    owner(&world).says("/s list").hears_about("last error: a.js:1: ReferenceError").await;
}
