//! Scripts, reminders, memory, budgets, `/group` and `/why`.

use crate::prelude::*;

on_every_platform!(
    scripts_see_the_platforms_ids_and_can_send_to_them,
    a_reminder_outlasts_a_restart,
    what_is_said_is_remembered,
    a_budget_runs_out,
    a_group_has_its_own_settings,
    why_explains_silence_and_turns,
);

async fn scripts_see_the_platforms_ids_and_can_send_to_them(platform: Platform) {
    let script = "vicky.command({ name: 'ids', execute: (ctx) => [ctx.userId, ctx.groupId, ctx.conversationId, ctx.isAdmin].join(' ') });
        vicky.command({ name: 'tell', execute(ctx, group) { ctx.sendGroupMessage(group, 'news') } });
        vicky.command({ name: 'name', execute: async (ctx) => `Hello, ${await ctx.prompt('Who?')}` });
        vicky.on('message', (ctx, { text }) => { if (text == 'knock') ctx.reply('who is there?') })";
    let scene = Scene::start(&[platform], json!({}), &[("scripts/a.js", script)]).await;
    let (user, group) = (platform.user_id(MEMBER), platform.group_id(300));
    let member = scene.member();
    member.says("/ids").hears(&format!("{user} {group} group:{group} false")).await;
    member.says("knock").hears("who is there?").await;
    member.says("/name").hears("Who?").await.says("Ann").hears("Hello, Ann").await;
    scene.private(ADMIN).says(&format!("/tell {group}"));
    member.hears("news").await;
}

async fn a_reminder_outlasts_a_restart(platform: Platform) {
    let mut scene = Scene::start(&[platform], json!({}), &[]).await;
    let reminder = json!({ "text": "tea", "inSeconds": 3 });
    scene.world.model.will([calls("set_reminder", reminder), says("I will")]);
    scene.member().asks("remind me").hears_about("Reminder set").await;
    scene.member().hears("I will").await;
    scene.restart(Signal::TERM).await;
    scene.member().hears_about("20002 Reminder: tea").await;
    scene.member().says("/reminders").hears("There are no reminders here.").await;
}

async fn what_is_said_is_remembered(platform: Platform) {
    let scene = Scene::start(&[platform], json!({ "memory": { "enabled": true } }), &[]).await;
    scene.member().says("the locker code is 7431").tells("good morning").await;
    scene.admin().says("/ctx clear").hears("The context is cleared.").await;
    scene.member().tells("what is the locker code?").await;
    assert!(scene.world.model.recalled().contains(&"the locker code is 7431".to_owned()));
    assert!(!scene.private(MEMBER).tells("what is the locker code?").await.contains("7431"));
}

async fn a_budget_runs_out(platform: Platform) {
    let group = platform.group_id(300);
    let settings = json!({
        "maxTokens": 1000, "groups": { group: { "tools": { "*": false } } },
        "limits": { "user": { "tokensPerDay": 2000 } },
    });
    let scene = Scene::start(&[platform], settings, &[]).await;
    scene.world.model.always(|_| says("ok"));
    let mut answers = 0;
    while scene.member().asks("hi").next().await.text == "ok" {
        answers += 1;
    }
    assert!((1..10).contains(&answers), "{answers}");
    // Each request is 40 fresh tokens, 60 cached ones at a tenth, and 20 written ones.
    scene.member().says("/usage").hears_about(&format!("You: {} / 2000", answers * 66)).await;
    let line = format!("user:{}: {} tokens", platform.user_id(MEMBER), answers * 66);
    scene.private(ADMIN).says("/usage 7").hears_about(&line).await;
}

async fn a_group_has_its_own_settings(platform: Platform) {
    let group = platform.group_id(300);
    let settings = json!({ "groups": { &group: { "model": "small" } } });
    let mut scene = Scene::start(&[platform], settings, &[]).await;
    scene.member().says("/group model large").hears_about("not allowed").await;
    let shown = format!("What differs in group {group}:\nmodel: \"small\" (from the file)");
    scene.admin().says("/group wake.words kitty").hears_about(&shown).await;
    scene.restart(Signal::TERM).await;
    scene.world.model.will([says("meow")]);
    scene.member().says("kitty?").hears("meow").await;
    assert_eq!(scene.world.model.last_request()["model"], "small");

    scene.private(ADMIN).says(&format!("/group {group} reset")).hears(&shown).await;
    // Only an id that is a number shows its platform by itself.
    let bare = group.trim_start_matches("telegram:");
    scene.private(ADMIN).says(&format!("/group {bare} enabled off")).hears_about(&group).await;
    scene.member().asks("hi");
    scene.stays_silent().await;
}

async fn why_explains_silence_and_turns(platform: Platform) {
    let scene = Scene::start(&[platform], json!({}), &[]).await;
    scene.member().says("nice weather");
    scene.admin().says("/why").hears_about("nice weather\n· It did not wake the bot: no @").await;
    scene.member().tells("a question").await;
    scene.admin().says("/why question").hears_about("It woke the bot: an @").await;
    scene.person(MEMBER, Chat::Group(999)).asks("anyone there?");
    let key = format!("{}.groupWhitelist", platform.config_key());
    scene.private(ADMIN).says("/why anyone").hears_about(&key).await;
}
