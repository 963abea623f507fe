//! Scripts with the rest of the program: QQ's events, modes, storage and shutdown.

use crate::prelude::*;

#[tokio::test]
async fn notices_and_requests_reach_hooks_with_ids_as_strings() {
    let script = "const permissions = { onebot: ['get_login_info'] };
        vicky.on('notice', (ctx, e) => ctx.reply([{ type: 'at', data: { qq: ctx.userId } }, ` ${typeof e.group_id} ${ctx.isAdmin}`]));
        vicky.on('request', async (ctx, e) => vicky.sendMessage(10001, `${e.comment} ${(await vicky.onebot('get_login_info')).nickname}`));";
    let world = World::start(json!({}), &[("scripts/a.js", script)]).await;
    for group in [999, 300] {
        world.peer.emit(json!({ "post_type": "notice", "notice_type": "group_increase", "self_id": BOT, "group_id": group, "user_id": ADMIN }));
    }
    assert_eq!(world.next_sent().await.segments, json!([at(ADMIN), text(" string false")]));
    world.peer.emit(json!({ "post_type": "request", "request_type": "friend", "self_id": BOT, "user_id": STRANGER, "comment": "hi" }));
    world.person(ADMIN, Chat::Private(ADMIN)).hears("hi Vicky").await;
}

#[tokio::test]
async fn a_script_defines_a_mode_wakes_the_bot_and_keeps_a_context() {
    let script = "vicky.mode { name = 'poet', instructions = 'Rhyme.', toolsEnabled = false }
        vicky.on('message', function(_, e) if e.text:find('Vicky') then return { addressed = true } end end)
        vicky.on('beforeNewSession', function() return false end)";
    let world = World::start(json!({ "mode": "Poet" }), &[("scripts/a.lua", script)]).await;
    world.model.will([says("a rhyme")]);
    world.member().says("nothing").says("hey Vicky").hears("a rhyme").await;
    assert!(world.model.saw("system")[0].ends_with("# Output rules\nRhyme."));
    world.admin().says("/ctx clear").hears("A script has kept the context.").await;
}

#[tokio::test]
async fn stored_data_survives_a_kill_and_on_unload_runs_at_shutdown() {
    let script = "const permissions = { fs: true };
        vicky.command({ name: 'n', execute: async () => (await vicky.fs.append('log', '.'), vicky.kv.incr('n')) });
        onUnload = () => vicky.sendGroupMessage(300, 'goodbye')";
    let mut world = World::start(json!({}), &[("scripts/a.js", script)]).await;
    world.member().says("/n").hears("1").await;
    world.restart(Signal::KILL).await;
    world.member().says("/n").hears("2").await;
    assert_eq!(std::fs::read_to_string(world.home.path("data/scripts/a/log")).unwrap(), "..");
    world.bot.signal(Signal::TERM);
    world.member().hears("goodbye").await;
}

#[tokio::test]
async fn a_late_reply_reaches_an_admin_in_an_unlisted_group_and_a_send_does_not() {
    let script = "vicky.command({ name: 'later', execute(ctx) {
        setTimeout(() => ctx.sendGroupMessage(ctx.groupId, 'x').catch((e) => ctx.reply(e.message)), 10) } })";
    let world = World::start(json!({}), &[("scripts/a.js", script)]).await;
    world
        .person(ADMIN, Chat::Group(999))
        .says("/later")
        .hears("the bot is not allowed in group:999")
        .await;
}

#[tokio::test]
async fn a_prompt_works_in_a_group_and_in_the_terminal() {
    let script = "vicky.command { name = 'ask', execute = function(ctx) return ctx.prompt('one?') .. ctx.prompt('two?') end }";
    let world = World::start(json!({}), &[("scripts/a.lua", script)]).await;
    world.member().says("/ask").hears("one?").await;
    world.admin().says("not me");
    world.member().says("a").hears("two?").await.says("b").hears("ab").await;

    let input =
        std::fs::File::open(world.home.save("input", "/ask\nc\nd\n").path("input")).unwrap();
    assert_eq!(finish(world.home.command(&["chat"]).stdin(input)).await.out, "one?\ntwo?\ncd\n");
    assert_eq!(world.home.run(&["ask", "/ask"]).await.code, 1);
}

#[tokio::test]
async fn a_word_filter_leaves_a_message_its_mentions() {
    let script = "vicky.on('message', (_, { text }) => text.replace('darn', 'drat'));
        vicky.command({ name: 'who', execute: (ctx) => JSON.stringify([ctx.mentions, ctx.segments.at(-1).data.text]) })";
    let world = World::start(json!({}), &[("scripts/a.js", script)]).await;
    world
        .member()
        .posts(json!([text("/who "), at(STRANGER), text(" darn")]))
        .hears(r#"[["40004"]," drat"]"#)
        .await;
}

#[tokio::test]
async fn lua_reads_the_fields_of_a_time_as_it_gives_them() {
    let script = "vicky.command { name = 'a', execute = function() return os.time({ year = 2026, month = 1, day = 1, hour = 8 }) end }";
    let world =
        World::start(json!({ "timezone": "Asia/Shanghai" }), &[("scripts/a.lua", script)]).await;
    world.member().says("/a").hears("1767225600").await;
}
