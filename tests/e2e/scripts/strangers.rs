//! Nothing that a member types, and no site that is down, switches a script off.

use crate::prelude::*;

const FILTER: &str =
    "vicky.on('message', (ctx, e) => { if (e.text.includes('spam')) return false });
    vicky.command({ name: 'echo', execute: (ctx, text) => text });";

#[tokio::test]
async fn a_costly_argument_pauses_that_command_for_that_member_alone() {
    let script = format!(
        "{FILTER} const fib = (n) => n < 2 ? n : fib(n - 1) + fib(n - 2);
         vicky.command({{ name: 'fib', execute: (ctx, text) => fib(Number(text)) }})"
    );
    let world = World::start(json!({}), &[("scripts/a.js", &script)]).await;
    for _ in 0..2 {
        world.member().says("/fib 99").hears_about("The command failed").await;
    }
    world.member().says("/fib 99");
    let mut sent = [world.next_sent().await.text, world.next_sent().await.text];
    sent.sort();
    assert!(sent[0].starts_with("A part of a script keeps failing"), "{sent:?}");
    assert!(sent[1].starts_with("The command failed"), "{sent:?}");
    world.member().says("/fib 99").hears_about("/fib keeps failing for you. Try again in").await;
    for chat in [GROUP, Chat::Group(301)] {
        world.person(STRANGER, chat).says("/echo spam").says("/fib 10").hears("55").await;
    }
    world.member().says("/echo spam").says("/echo hi").hears("hi").await;
}

#[tokio::test]
async fn the_starters_choose_takes_any_number_of_spaces() {
    let choose = include_str!("../../../bot/starter/scripts/choose.lua");
    let world = World::start(json!({}), &[("scripts/choose.lua", choose)]).await;
    for spaces in [" ".repeat(15_000), " ".repeat(90_000)] {
        world.member().says(&format!("/choose tea{spaces}pot")).hears_about("👉").await;
        world.member().says(&format!("/choose tea,{spaces},tea")).hears("👉 tea").await;
        world.member().says(&format!("/choose a{spaces}b,")).hears("/choose A B C").await;
    }
}

#[tokio::test]
async fn polls_of_a_site_that_is_down_back_off_and_recover() {
    let web = Web::start().await;
    let script = format!(
        "{FILTER} const permissions = {{ net: ['{}'] }};
         const poll = setInterval(async () => {{
             const response = await fetch('{}');
             if (!response.ok) throw new Error('the site is down');
             clearInterval(poll);
             await vicky.sendGroupMessage(300, await response.text());
         }}, 100)",
        web.host,
        web.url("news")
    );
    let world = World::start(json!({}), &[("scripts/a.js", &script)]).await;
    world.owner().hears_about("keeps failing").await;
    assert!(web.visits.lock().len() >= 10);
    world.member().says("/echo spam").says("/echo hi").hears("hi").await;
    web.put("news", "it is back");
    world.member().hears("it is back").await;
}
