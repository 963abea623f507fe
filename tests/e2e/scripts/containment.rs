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

/// Each has `/bad`, which gives its argument back, and with none gets stuck in native code.
fn stuck_scripts() -> [(&'static str, String); 3] {
    let js =
        |body| format!("vicky.command({{ name: 'bad', execute: (ctx, text) => text || {body} }})");
    let lua = "vicky.command { name = 'bad', execute = function(_, text) return if text ~= '' then text \
               else ('a'):rep(4e6):find(('a'):rep(2e6) .. 'b', 1, true) end }";
    [
        ("scripts/a.js", js("new Array(4e9).join('')")),
        ("scripts/a.js", js("'a'.repeat(4e6).indexOf('a'.repeat(2e6) + 'b')")),
        ("scripts/a.lua", lua.to_owned()),
    ]
}

fn is_gone(process: u32) -> bool {
    std::fs::read_to_string(format!("/proc/{process}/stat"))
        .map_or(true, |stat| stat.contains(") Z "))
}

#[tokio::test]
async fn a_native_loop_stops_with_its_call_and_other_scripts_keep_their_variables() {
    let counter = ("scripts/n.js", "let n = 0; vicky.command({ name: 'n', execute: () => ++n })");
    for (file, code) in stuck_scripts() {
        let world = World::start(json!({}), &[(file, &code), counter]).await;
        world.member().says("/bad").says("/n").hears("1").await;
        world.member().hears_about("The command failed").await;
        world.log().shows("in native code").await;
        world.member().says("/bad back").hears("back").await.says("/n").hears("2").await;
        eventually(|| "two children".into(), || children(&world).len() == 2).await;

        let before = meter::cpu(world.bot.id());
        tokio::time::sleep(Duration::from_secs(1)).await;
        let spent = meter::cpu(world.bot.id()).saturating_sub(before);
        assert!(spent < Duration::from_millis(100), "{code}: {spent:?}");
    }
}

#[tokio::test]
async fn a_stuck_script_does_not_outlive_a_bot_that_is_killed() {
    let [(file, code), ..] = stuck_scripts();
    let settings = json!({ "scripts": { "limits": { "a": { "runMs": 600_000 } } } });
    let mut world = World::start(settings, &[(file, &code)]).await;
    world.member().says("/bad here").hears("here").await;
    let child = children(&world)[0];
    let busy = meter::cpu(child) + Duration::from_millis(200);
    world.member().says("/bad");
    eventually(|| "the loop".into(), || meter::cpu(child) > busy).await;
    world.bot.signal(Signal::KILL);
    world.bot.end().await;
    eventually(|| "the child's end".into(), || is_gone(child)).await;
}

#[tokio::test]
async fn on_unload_runs_when_all_processes_are_told_to_end() {
    let script = "onUnload = () => console.log('saved in time');
        vicky.command({ name: 'ping', execute: () => 'pong' })";
    let mut world = World::start(json!({}), &[("scripts/a.js", script)]).await;
    world.member().says("/ping").hears("pong").await;
    let child = rustix::process::Pid::from_raw(children(&world)[0] as i32).unwrap();
    rustix::process::kill_process(child, Signal::TERM).unwrap();
    world.bot.signal(Signal::TERM);
    world.bot.end().await;
    assert!(world.log().text().contains("saved in time"), "{}", world.log().text());
}

#[tokio::test]
async fn a_script_that_was_stuck_on_a_thread_stays_in_a_child_for_good() {
    let [(file, code), ..] = stuck_scripts();
    let settings = json!({ "scripts": { "isolate": false, "limits": { "a": { "runMs": 1000 } } } });
    let mut world = World::start(settings, &[(file, &code), OTHER]).await;
    world.member().says("/other").hears("fine").await;
    assert!(children(&world).is_empty());
    for _on_a_thread_then_in_a_child in 0..2 {
        world.member().says("/bad").hears_about("The command failed").await;
        world.log().shows("in native code").await;
        world.member().says("/bad back").hears("back").await;
        eventually(|| "one child".into(), || children(&world).len() == 1).await;
    }
    world.restart(Signal::TERM).await;
    world.member().says("/bad again").hears("again").await;
    assert_eq!(children(&world).len(), 1);
}

#[tokio::test]
async fn local_time_works_in_the_sandbox() {
    let js = "vicky.command({ name: 'js', execute: () => [0, 6].map((month) => new Date(Date.UTC(2026, month, 1, 12)).getHours()).join(' ') + ' ' + crypto.randomUUID().length })";
    let lua = "vicky.command { name = 'lua', execute = function() return os.date('%H %Z ', 1767268800) .. os.date('%H %Z', 1782907200) end }";
    let files = [("scripts/js.js", js), ("scripts/lua.lua", lua)];
    let world = World::start(json!({ "timezone": "Europe/Berlin" }), &files).await;
    world.member().says("/js").hears("13 14 36").await;
    world.member().says("/lua").hears("13 CET 14 CEST").await;
    assert_eq!(children(&world).len(), 2);
    for child in children(&world) {
        let status = std::fs::read_to_string(format!("/proc/{child}/status")).unwrap();
        assert!(status.contains("\nSeccomp:\t2\n"), "{status}");
        assert_eq!(meter::count(child, "fd"), 3);
    }
}

#[tokio::test]
async fn a_filter_whose_process_was_killed_still_sees_the_next_message() {
    let filter = "vicky.on('message', (ctx, e) => { if (e.text.includes('spam')) return false });
        vicky.command({ name: 'echo', execute: (ctx, text) => text })";
    let world = World::start(json!({}), &[("scripts/a.js", filter)]).await;
    world.member().says("/echo hi").hears("hi").await;
    let child = children(&world)[0];
    kill(child);
    eventually(|| "the child's end".into(), || is_gone(child) && meter::count(child, "task") <= 1)
        .await;
    world.member().says("/echo spam").says("/echo bye").hears("bye").await;
}

fn kill(child: u32) {
    let child = rustix::process::Pid::from_raw(child as i32).unwrap();
    rustix::process::kill_process(child, Signal::KILL).unwrap();
}

#[tokio::test]
async fn a_child_has_no_keys_is_replaced_if_it_dies_and_does_not_outlive_the_bot() {
    let mut world = World::start(json!({}), &[OTHER]).await;
    world.member().says("/other").hears("fine").await;
    let first = children(&world)[0];
    let environment = std::fs::read_to_string(format!("/proc/{first}/environ")).unwrap();
    assert!(
        environment.starts_with("TZ=") && environment.matches('\0').count() == 1,
        "{environment}"
    );

    kill(first);
    world.member().says("/other").hears_about("The command failed").await;
    world.member().says("/other").hears("fine").await;

    let second = children(&world)[0];
    world.bot.signal(Signal::KILL);
    world.bot.end().await;
    eventually(|| "the child's end".into(), || is_gone(second)).await;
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
