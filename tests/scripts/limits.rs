use std::time::Duration;

use crate::rig::*;

fn strict_at(isolate: bool, run: Duration) -> Rig {
    Rig::with(move |settings| {
        settings.isolate = isolate;
        (settings.limits.run, settings.limits.memory_bytes) = (run, 16 << 20)
    })
}

fn command(file: &str, body: &str) -> String {
    match file.ends_with("lua") {
        true => format!(
            "vicky.command {{ name = 'bad', execute = function(ctx, text) if text == 'ok' then return 'ok' end\n{body}\nend }}"
        ),
        false => format!(
            "vicky.command({{ name: 'bad', async execute(ctx, text) {{ if (text) return 'ok';\n{body}\n}} }})"
        ),
    }
}

#[tokio::test]
async fn a_runaway_on_a_thread_ends_in_an_error_and_the_script_comes_back() {
    runaways_end(false).await;
}

#[tokio::test]
async fn a_runaway_in_a_child_ends_in_an_error_and_the_script_comes_back() {
    runaways_end(true).await;
}

async fn runaways_end(isolate: bool) {
    const TIME: &str = "without a pause";
    for (file, body, fault) in [
        ("a.js", "while (true) {}", TIME),
        ("a.js", "await 0; for (;;) try { for (;;) {} } catch {} finally { continue }", TIME),
        ("a.js", "for (;;) try { /^(a+)+$/.test('a'.repeat(50) + 'b') } catch {}", TIME),
        ("a.js", "for (;;) await 0", TIME),
        (
            "a.js",
            "const again = () => { Promise.resolve().then(again, again) }; again(); await new Promise(() => {})",
            TIME,
        ),
        ("a.js", "for (;;) new Promise(() => { for (;;) {} })", TIME),
        ("a.js", "throw { toJSON() { for (;;) {} } }", TIME),
        (
            "a.js",
            "const all = []; for (;;) all.push(new ArrayBuffer(1 << 20))",
            "out of memory: the limit is 16 MB",
        ),
        (
            "a.js",
            "globalThis.all = []; for (;;) all.push('x'.repeat(1000) + all.length)",
            "out of memory",
        ),
        ("a.js", "(function f() { f() })()", "stack"),
        ("a.js", "JSON.parse('['.repeat(1e6))", "stack"),
        ("a.js", "let a = []; for (let i = 0; i < 5e4; i++) a = [a]; JSON.stringify(a)", ""),
        (
            "a.lua",
            "setmetatable({}, { __gc = function() while true do end end }) while true do end",
            TIME,
        ),
        ("a.js", "const a = {}; a.a = a; return a", "circular"),
        (
            "a.js",
            "let a = []; for (let i = 0; i < 124; i++) a = [a]; return a",
            "cannot leave the script",
        ),
        ("a.lua", "while true do end", "a.lua:2: stopped after running for 500ms"),
        ("a.lua", "while true do pcall(function() while true do end end) end", TIME),
        ("a.lua", "coroutine.wrap(function() while true do end end)()", TIME),
        ("a.lua", "table.sort({ 1, 2, 3 }, function() while true do end end)", TIME),
        ("a.lua", "string.find(('a'):rep(60), ('a*'):rep(20) .. 'b')", TIME),
        (
            "a.lua",
            "local all = {} while true do table.insert(all, buffer.create(2 ^ 20)) end",
            "out of memory",
        ),
        ("a.lua", "local function f() return 1 + f() end f()", "stack overflow"),
        ("a.lua", "local a = {} a.a = a return a", "holds itself"),
    ] {
        // On a busy machine, the clock must not run out before the memory or the stack does.
        let is_about_time = fault == TIME || fault.contains("stopped after");
        let rig =
            strict_at(isolate, Duration::from_millis(if is_about_time { 500 } else { 20_000 }));
        rig.load(file, &command(file, body))
            .await
            .load("b.js", &go("b.js", "", "return 'fine'"))
            .await;
        let (said, other) = tokio::join!(rig.say("/bad"), rig.say("/go"));
        assert_eq!(other, "fine");
        assert!(said.starts_with("failed: a.") && said.contains(fault), "{body}: {said}");
        assert_eq!(rig.say("/bad ok").await, "ok", "{body}");
    }
}

#[tokio::test]
async fn a_value_that_explodes_as_json_is_refused() {
    let body = "local a = { ('x'):rep(1000) } for _ = 1, 50 do a = { a, a } end return a";
    assert!(
        Rig::new()
            .load("a.lua", &command("a.lua", body))
            .await
            .say("/bad")
            .await
            .contains("larger than 8 MB")
    );
}

#[tokio::test]
async fn source_that_nests_without_end_is_refused() {
    let size = 250_000;
    let repeated = |unit: &str| unit.repeat(size / unit.len()) + "1";
    for unit in
        ["(", "[", "{", "`${", "!", "a=>", "a=", "a?1:", "1+", "new ", "if(a)", "a.", "A<", "(')'+"]
    {
        for file in ["a.ts", "a.lua"] {
            let error = Rig::new()
                .try_load(file, &format!("x = {}; missing()", repeated(unit)))
                .await
                .unwrap_err();
            assert_eq!(error.file(), file);
        }
    }
}

#[tokio::test]
async fn a_call_or_a_load_that_never_ends_times_out_and_its_loop_stops() {
    let rig = Rig::with(|it| {
        (it.limits.call, it.limits.load) = (Duration::from_millis(300), Duration::from_secs(2))
    });
    let ticking = "for (;;) { await new Promise((go) => setTimeout(go, 20)); globalThis.ticks++ }";
    let count = "ticks = 0; vicky.command({ name: 'ticks', execute: () => ticks });";
    rig.load("a.js", &format!("{count}{}", command("a.js", ticking))).await;
    assert_eq!(
        rig.say("/bad").await,
        "failed: a.js: the call did not finish within 300ms; `scripts.limits.a.callMs` raises that"
    );
    tokio::time::sleep(Duration::from_millis(100)).await;
    let ticks = rig.say("/ticks").await;

    let error = rig.try_load("b.js", "onLoad = () => new Promise(() => {})").await.unwrap_err();
    assert_eq!(
        error.to_string(),
        "b.js: onLoad did not finish within 2s; `scripts.limits.b.loadMs` raises that"
    );
    assert_eq!(rig.say("/ticks").await, ticks);
}

#[tokio::test]
async fn timers_and_sends_are_capped() {
    let rig =
        Rig::with(|settings| (settings.limits.timers, settings.limits.sends_per_minute) = (3, 2));
    let timers = rig
        .load("a.js", &command("a.js", "for (;;) setTimeout(() => {}, 1e9)"))
        .await
        .say("/bad")
        .await;
    assert!(timers.contains("already has 3 timers"), "{timers}");

    let (turn, chat) = rig
        .load("a.lua", &command("a.lua", "while true do ctx.reply('x') end"))
        .await
        .start(member(), "/bad");
    assert!(turn.await.unwrap_err().to_string().contains("2 messages a minute"));
    assert_eq!(chat.said().iter().filter(|it| *it == "x").count(), 12);
}

#[tokio::test]
async fn without_child_processes_a_stuck_script_is_off_until_it_is_loaded_again() {
    let agent = Agent::builder(ScriptedModel::default()).build().unwrap();
    let mut settings = ScriptSettings::default();
    settings.limits.run = Duration::from_millis(500);
    let scripts = Scripts::builder(&agent).settings(move |_| settings.clone()).build();
    let source = Source::new("a.js", &command("a.js", "new Array(4e9).join('')")).unwrap();
    scripts.load(source.clone()).await.unwrap();
    let inbound = Inbound::new(ConversationId::group("300"), member(), "/bad");
    assert!(agent.receive(inbound, Recorder::default()).await.is_err());
    eventually("the end of the script", || !scripts.list()[0].is_live).await;
    scripts.load(source).await.unwrap();
}

#[tokio::test]
async fn a_call_that_times_out_does_not_jam_those_queued_on_its_promise() {
    let rig = Rig::with(|settings| settings.limits.call = Duration::from_secs(1));
    let body = "return queue = queue.catch(() => {}).then(async () => { await vicky.sleep(+text); return text })";
    let (slow, _) = rig
        .load("a.js", &go("a.js", "let queue = Promise.resolve()", body))
        .await
        .start(member(), "/go 99999");
    tokio::time::sleep(Duration::from_millis(700)).await;
    assert_eq!(rig.say("/go 1").await, "1");
    assert!(slow.await.is_err());
    assert_eq!(rig.say("/go 2").await, "2");
}

#[tokio::test]
async fn reads_cannot_pile_up_in_the_host_and_null_is_only_an_error() {
    let body = "await vicky.kv.set('k', 'x'.repeat(3e6)); await Promise.all(Array.from({ length: 100 }, () => vicky.kv.get('k')))";
    assert!(
        Rig::new()
            .load("a.js", &go("a.js", "", body))
            .await
            .say("/go")
            .await
            .contains("await each read")
    );

    let rig = Rig::new();
    rig.load("a.js", &go("a.js", "let calls = 0", "calls++; if (!text) throw null; return calls"))
        .await
        .say("/go")
        .await;
    assert_eq!(rig.say("/go on").await, "2");
}

#[tokio::test]
async fn a_busy_timer_is_made_to_rest_while_calls_go_on() {
    let rig = Rig::new();
    let busy = "let runs = 0; setInterval(() => { const end = Date.now() + 1500; while (Date.now() < end); vicky.sendMessage(1, ++runs) }, 10)";
    rig.load("a.js", &go("a.js", busy, "return runs")).await.outbox.gets("private:1 3", 1).await;
    tokio::time::sleep(Duration::from_secs(2)).await;
    assert_eq!(rig.say("/go").await, "3");
}

#[tokio::test]
async fn bad_input_to_an_untried_command_cannot_remove_a_guard() {
    let rig = Rig::new();
    rig.load(
        "a.js",
        &go(
            "a.js",
            "vicky.on('beforeTool', () => false); name = 't'; execute = () => 1",
            "JSON.parse(text)",
        ),
    )
    .await;
    for _ in 0..15 {
        rig.say("/go x").await;
    }
    assert!(rig.call("t", json!({})).await.contains("blocked"));
}
