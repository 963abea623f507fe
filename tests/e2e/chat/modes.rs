//! Every mode with every tool language.

use crate::prelude::*;

const SCRIPTS: &[(&str, &str)] = &[
    (
        "scripts/in_js.js",
        r#"var parameters = { type: "object", properties: { n: { type: "integer" }, m: { type: "integer", default: 1 } } };
           function execute(ctx, args) { return { toAgent: args.n + args.m, userReply: "for " + ctx.userId } }"#,
    ),
    (
        "scripts/in_ts.ts",
        r#"export const parameters = { type: "object", properties: { n: { type: "integer" }, m: { type: "integer", default: 1 } } };
           export async function execute(ctx: { userId: string }, { n, m }: Record<string, number>) {
               return { toAgent: n + m, userReply: `for ${ctx.userId}` };
           }"#,
    ),
    (
        "scripts/in_lua.lua",
        r#"return {
               parameters = { type = "object", properties = { n = { type = "integer" }, m = { type = "integer", default = 1 } }, required = {} },
               execute = function(ctx, args) return { toAgent = args.n + args.m, userReply = "for " .. ctx.userId } end,
           }"#,
    ),
];

/// The call, what the model gets back, and what the person is told.
fn tools() -> [(&'static str, Value, &'static str, Option<&'static str>); 4] {
    let script = |name| (name, json!({ "n": "41" }), "42", Some("for 20002"));
    let rust = ("current_time", json!({ "timezone": "Asia/Kolkata" }), "+05:30", None);
    [rust, script("in_js"), script("in_ts"), script("in_lua")]
}

async fn with_tools(settings: Value, shows_text: bool) {
    let world = World::start(settings, SCRIPTS).await;
    for (tool, arguments, result, reply) in tools() {
        world.model.will([says("an aside").and_calls(tool, arguments), says("final text")]);
        let member = world.member().asks("go");
        for words in reply.into_iter().chain(shows_text.then_some("final text")) {
            member.hears(words).await;
        }
        world.stays_silent().await;
        assert!(world.model.saw("tool").pop().unwrap().ends_with(result), "{tool}");
        assert!(world.model.offered().contains(&tool.to_owned()));
        assert_eq!(world.model.offered().contains(&"reply".to_owned()), !shows_text);
    }
}

#[tokio::test]
async fn verbose_shows_what_tools_say_and_the_final_text() {
    with_tools(json!({ "mode": "verbose" }), true).await;
}

#[tokio::test]
async fn silent_shows_only_what_tools_say() {
    with_tools(json!({ "mode": "Silent" }), false).await;
}

#[tokio::test]
async fn a_custom_mode_can_be_set_for_one_group() {
    let modes = json!({ "lurk": { "emitAgentText": false, "instructions": "Lurk." } });
    with_tools(json!({ "modes": modes, "groups": { "300": { "mode": "LURK" } } }), false).await;
}

#[tokio::test]
async fn chat_offers_no_tool_and_runs_none() {
    let world = World::start(json!({ "mode": "CHAT" }), SCRIPTS).await;
    for (tool, arguments, ..) in tools() {
        world.model.will([says("only text").and_calls(tool, arguments)]);
        world.member().asks("go").hears("only text").await;
        world.stays_silent().await;
        assert!(world.model.offered().is_empty() && world.model.saw("tool").is_empty());
    }
}

#[tokio::test]
async fn silent_may_say_nothing_but_reports_when_it_is_stopped() {
    let world = World::start(json!({ "mode": "SILENT", "maxSteps": 2 }), SCRIPTS).await;
    world.model.will([says("")]);
    world.member().asks("nothing to do");
    world.stays_silent().await;

    let step = |zone| calls("current_time", json!({ "timezone": zone }));
    world.model.will([step("UTC"), step("Mars"), says("I ran out of steps")]);
    world.member().asks("go on").hears("I ran out of steps").await;
    assert!(world.model.offered().is_empty());
}
