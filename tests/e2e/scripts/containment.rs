//! What only a whole process can show: native loops, children, and leaks.

use std::{cell::Cell, time::Duration};

use crate::{prelude::*, support::meter};

const OTHER: (&str, &str) = (
    "scripts/other.lua",
    "vicky.command { name = 'other', execute = function() return 'fine' end }",
);

fn children(world: &World) -> Vec<u32> {
    meter::family(world.bot.id()).split_off(1)
}

#[tokio::test]
async fn a_native_loop_ends_in_an_error_and_its_script_stays_in_a_child_for_good() {
    let js =
        |body| format!("vicky.command({{ name: 'bad', execute: (ctx, text) => text || {body} }})");
    let lua = "vicky.command { name = 'bad', execute = function(_, text) return if text ~= '' then text \
               else ('a'):rep(4e6):find(('a'):rep(2e6) .. 'b', 1, true) end }";
    for (file, code) in [
        ("scripts/a.js", js("new Array(4e9).join('')")),
        ("scripts/a.js", js("'a'.repeat(4e6).indexOf('a'.repeat(2e6) + 'b')")),
        ("scripts/a.lua", lua.to_owned()),
    ] {
        let settings = json!({ "scripts": { "limits": { "a": { "runMs": 1000 } } } });
        let mut world = World::start(settings, &[(file, &code), OTHER]).await;
        assert!(children(&world).is_empty());
        for _on_a_thread_then_in_a_child in 0..2 {
            world
                .member()
                .says("/bad")
                .says("/other")
                .hears("fine")
                .await
                .hears_about("The command failed")
                .await;
            world.log().shows("in native code").await;
            world.member().says("/bad back").hears("back").await;
            eventually(|| "one child".into(), || children(&world).len() == 1).await;
        }
        world.restart(Signal::TERM).await;
        world.member().says("/bad again").hears("again").await;
        assert_eq!(children(&world).len(), 1);
    }
}

#[tokio::test]
async fn a_child_has_no_keys_is_replaced_if_it_dies_and_does_not_outlive_the_bot() {
    let mut world = World::start(json!({ "scripts": { "isolate": true } }), &[OTHER]).await;
    world.member().says("/other").hears("fine").await;
    let first = children(&world)[0];
    let environment = std::fs::read_to_string(format!("/proc/{first}/environ")).unwrap();
    assert!(
        environment.starts_with("TZ=") && environment.matches('\0').count() == 1,
        "{environment}"
    );

    rustix::process::kill_process(
        rustix::process::Pid::from_raw(first as i32).unwrap(),
        Signal::KILL,
    )
    .unwrap();
    world.member().says("/other").hears_about("The command failed").await;
    world.member().says("/other").hears("fine").await;

    let second = children(&world)[0];
    world.bot.signal(Signal::KILL);
    world.bot.end().await;
    let is_gone = || {
        std::fs::read_to_string(format!("/proc/{second}/stat"))
            .map_or(true, |stat| stat.contains(") Z "))
    };
    eventually(|| "the child's end".into(), is_gone).await;
}

fn version(number: usize) -> (&'static str, String) {
    let (file, good) = match number / 2 % 3 {
        2 => (
            "scripts/lua.lua",
            "setInterval(function() end, 10) vicky.command { name = 'lua', execute = function(_, text) vicky.sleep(3) return text end }",
        ),
        1 => (
            "scripts/ts.ts",
            "setInterval(() => {}, 10); vicky.command({ name: 'ts', async execute(_: any, text: string) { await vicky.sleep(3); return text } })",
        ),
        _ => (
            "scripts/js.js",
            "setInterval(() => {}, 10); vicky.command({ name: 'js', execute: (_, text) => new Promise((done) => setTimeout(done, 3, text)) })",
        ),
    };
    let flaw = ["", ")(", "", "missing()"][number % 4];
    (file, format!("{good};\nversion = {number};\n{flaw}"))
}

#[tokio::test]
async fn a_thousand_reloads_under_traffic_lose_nothing_and_leak_nothing() {
    let files = [0, 2, 4].map(version);
    let files: Vec<_> = files.iter().map(|(file, code)| (*file, code.as_str())).collect();
    let world = World::start(
        json!({ "oneBot": { "adminList": [] }, "limits": { "enabled": false } }),
        &files,
    )
    .await;
    let (id, asked) = (world.bot.id(), Cell::new(0));
    let reload_under_traffic = async |numbers: std::ops::Range<usize>| {
        let is_done = Cell::new(false);
        let save = async {
            for number in numbers {
                let (file, code) = version(number);
                std::fs::rename(
                    world.home.save("draft", code).path("draft"),
                    world.home.path(file),
                )
                .unwrap();
                let verdict = if number % 2 == 0 { "loaded" } else { "the old version stays:" };
                world
                    .log()
                    .shows(&format!("{verdict} {}", file.trim_start_matches("scripts/")))
                    .await;
            }
            is_done.set(true);
        };
        let talk = async {
            while !is_done.get() {
                asked.set(asked.get() + 1);
                let mut expected = ["js", "lua", "ts"].map(|name| format!("{name}{}", asked.get()));
                (["js", "lua", "ts"].iter().zip(&expected))
                    .for_each(|(name, text)| _ = world.member().says(&format!("/{name} {text}")));
                let mut heard = [
                    world.member().answer().await,
                    world.member().answer().await,
                    world.member().answer().await,
                ];
                heard.sort();
                expected.sort();
                assert_eq!(heard, expected);
            }
        };
        tokio::join!(save, talk);
        tokio::time::sleep(Duration::from_millis(300)).await;
        (meter::memory(id), meter::count(id, "task"), meter::count(id, "fd"))
    };
    world.log().shows("connected to").await;
    let (memory, threads, descriptors) = reload_under_traffic(6..206).await;
    let after = reload_under_traffic(206..1206).await;
    // One leaked VM per reload would be 200 MB. The runtime may keep a spare blocking thread or two.
    assert!(
        after.0 < memory + 4.0 && after.1 <= threads + 2 && after.2 == descriptors,
        "{memory} {threads} {descriptors} became {after:?}"
    );
    assert!(asked.get() > 500);
    world.member().says("/js last").hears("last").await;
}
