//! What fails is paused for whoever made it fail, and nothing else is.

use std::time::Duration;

use crate::rig::*;

const FILTER: &str =
    "vicky.on('message', (ctx, e) => { if (e.text.includes('spam')) return false });
    vicky.command({ name: 'echo', execute: (ctx, text) => text });";

fn strict() -> Rig {
    Rig::with(|settings| {
        settings.isolate = true;
        settings.limits.run = Duration::from_millis(500);
        settings.limits.memory_bytes = 8 << 20;
    })
}

fn alice() -> Speaker {
    Speaker::member("30003").named("Alice")
}

/// No call may be running meanwhile.
async fn let_pass(seconds: u64) {
    tokio::time::pause();
    tokio::time::advance(Duration::from_secs(seconds)).await;
    tokio::time::resume();
}

fn assert_paused(said: &str) {
    assert!(said.starts_with("Bob: /go keeps failing for you. Try again in "), "{said}");
}

async fn assert_others_are_served(rig: &Rig) {
    assert_eq!(rig.say_as(alice(), "/go").await, "fine");
    assert_eq!(rig.say("/echo hi").await, "hi");
    for speaker in [member(), alice()] {
        assert_eq!(rig.say_as(speaker, "/echo spam").await, "");
    }
}

fn assert_admins_heard_once(rig: &Rig) {
    let troubles = rig.troubles.lock();
    assert!(matches!(&troubles[..], [only] if only.starts_with("KeepsFailing")), "{troubles:?}");
}

#[tokio::test]
async fn a_command_that_kills_the_vm_is_paused_for_that_person_alone() {
    for harm in [
        "for (;;) {}",
        "await vicky.sleep(1); for (;;) {}",
        "const all = []; for (;;) all.push(new ArrayBuffer(1 << 20))",
        "new Array(4e9).join('')",
    ] {
        let rig = strict();
        rig.load("a.js", &go("a.js", FILTER, &format!("if (!text) return 'fine'; {harm}"))).await;
        for _ in 0..3 {
            // A harmless call in between buys no further attempt.
            assert_eq!(rig.say("/go").await, "fine");
            assert!(rig.say("/go 99").await.starts_with("failed"), "{harm}");
        }
        assert_paused(&rig.say("/go").await);
        assert_others_are_served(&rig).await;

        let_pass(10).await;
        assert!(rig.say("/go 99").await.starts_with("failed"));
        assert_others_are_served(&rig).await;
        let_pass(11).await;
        assert_paused(&rig.say("/go").await);
        let_pass(9).await;
        assert_eq!(rig.say("/go").await, "fine");
        assert_admins_heard_once(&rig);
    }
}

#[tokio::test]
async fn errors_and_timeouts_pause_a_command_for_that_person_alone() {
    for harm in ["throw 1", "await new Promise(() => {})"] {
        let rig = Rig::with(|settings| settings.limits.call = Duration::from_millis(400));
        rig.load("a.js", &go("a.js", FILTER, &format!("if (!text) return 'fine'; {harm}"))).await;
        for _ in 0..10 {
            assert!(rig.say("/go x").await.starts_with("failed"), "{harm}");
        }
        assert_paused(&rig.say("/go").await);
        assert_others_are_served(&rig).await;
        let_pass(1).await;
        assert_eq!(rig.say("/go").await, "fine");
        assert!(rig.say("/go x").await.starts_with("failed"));
        assert_eq!(rig.say("/go").await, "fine");
        assert_admins_heard_once(&rig);
    }
}

#[tokio::test]
async fn the_model_is_told_of_a_paused_tool() {
    let rig = Rig::new();
    rig.load("t.js", "execute = () => null.x").await;
    for _ in 0..10 {
        assert!(rig.call("t", json!({})).await.contains("TypeError"));
    }
    assert!(rig.call("t", json!({})).await.contains("keeps failing for this user"));
}

#[tokio::test]
async fn a_death_in_a_timer_counts_against_the_person_who_started_it() {
    let rig = strict();
    let body = "if (text) setTimeout(() => { for (;;) {} }); return 'fine'";
    let top = format!("{FILTER} vicky.sendMessage(1, 'started')");
    rig.load("a.js", &go("a.js", &top, body)).await;
    for restarts in 1..=3 {
        assert_eq!(rig.say("/go 99").await, "fine");
        rig.outbox.gets("private:1 started", restarts + 1).await;
    }
    assert_paused(&rig.say("/go").await);
    assert_others_are_served(&rig).await;
}

#[tokio::test]
async fn one_member_cannot_take_all_of_a_scripts_timers() {
    for wait in ["setTimeout(() => {}, 60000)", "vicky.sleep(60000)"] {
        let rig = Rig::new();
        rig.load("a.js", &go("a.js", FILTER, &format!("{wait}; return 'fine'"))).await;
        for _ in 0..64 {
            assert_eq!(rig.say("/go").await, "fine");
        }
        assert!(rig.say("/go").await.contains("64 things waiting for you"));
        assert_others_are_served(&rig).await;
        let_pass(60).await;
        let is_served = async { while rig.say("/go").await != "fine" {} };
        tokio::time::timeout(Duration::from_secs(30), is_served).await.unwrap();
    }
}

#[tokio::test]
async fn one_members_flood_leaves_a_filter_requests_for_the_others() {
    let rig = Rig::new();
    let filter = "permissions = { onebot: ['delete_msg'] };
        vicky.on('message', async (ctx, e) => {
            if (e.text.includes('spam')) return vicky.onebot('delete_msg').then(() => false);
        });";
    rig.load("a.js", &go("a.js", filter, "return 'passed'")).await;
    for _ in 0..130 {
        rig.say("/go spam").await;
    }
    assert_eq!(rig.say_as(alice(), "/go spam").await, "");
    let_pass(60).await;
    assert_eq!(rig.say("/go spam").await, "");
}

#[tokio::test]
async fn a_filter_that_someone_elses_call_interrupts_runs_again() {
    let rig = strict();
    let slow_filter = "vicky.on('message', async (ctx, e) => {
            if (!e.text.includes('spam')) return;
            await vicky.sendMessage(1, 'checking');
            while (!(await vicky.kv.get('killed'))) await vicky.sleep(20);
            return false;
        });
        vicky.command({ name: 'echo', execute: (ctx, text) => text });";
    rig.load("a.js", &go("a.js", slow_filter, "vicky.kv.set('killed', true); for (;;) {}")).await;
    let chat = Recorder::default();
    let spam = Inbound::new(ConversationId::group("301"), alice(), "/echo spam");
    let spam = rig.agent.receive(spam, chat.clone());
    rig.outbox.gets("private:1 checking", 1).await;
    assert!(rig.say("/go").await.starts_with("failed"));
    assert_eq!(spam.await.unwrap(), Ending::Vetoed);
    assert_eq!((chat.said().len(), rig.outbox.count("private:1 checking")), (0, 2));
}

#[tokio::test]
async fn killing_a_filter_is_no_way_around_it() {
    let rig = strict();
    let bomb = "vicky.on('message', (ctx, e) => { while (e.text.includes('bomb')); });";
    rig.load("a.js", &format!("{FILTER} {bomb}")).await;
    for _ in 0..3 {
        rig.say("/echo bomb").await;
    }
    assert_eq!(rig.say("/echo hi").await, "");
    assert_eq!(rig.say_as(alice(), "/echo hi").await, "hi");
    assert_eq!(rig.say_as(alice(), "/echo spam").await, "");
    let_pass(10).await;
    assert_eq!(rig.say("/echo hi").await, "hi");
}

#[tokio::test]
async fn a_hook_that_hangs_for_everybody_is_skipped_and_mutes_nobody() {
    let rig = Rig::with(|settings| settings.limits.call = Duration::from_millis(400));
    let hanging = "vicky.on('message', () => (vicky.sendMessage(1, 'ran'), new Promise(() => {})))";
    rig.load("a.js", &go("a.js", hanging, "return 'fine'")).await;
    let people = ["1", "2", "3"].map(Speaker::member);
    for person in people.iter().cycle().take(12) {
        assert_eq!(rig.say_as(person.clone(), "/go").await, "fine");
    }
    assert_eq!(rig.outbox.count("private:1 ran"), 9);
    assert_admins_heard_once(&rig);
}

#[tokio::test]
async fn a_hook_that_waits_too_long_for_one_person_does_not_mute_them() {
    let rig = Rig::with(|settings| settings.limits.call = Duration::from_millis(400));
    let hanging = "vicky.on('message', () => new Promise(() => {}))";
    rig.load("a.js", &go("a.js", hanging, "return 'fine'")).await;
    for _ in 0..5 {
        assert_eq!(rig.say("/go").await, "fine");
    }
}

#[tokio::test]
async fn calls_that_stay_under_the_limit_get_only_a_share_of_the_time() {
    let rig = Rig::with(|settings| settings.limits.run = Duration::from_secs(1));
    let work = "for (const end = Date.now() + +text; Date.now() < end; ); return 'fine'";
    rig.load("a.js", &go("a.js", "", work)).await;
    let mut served = 0;
    let refusal = loop {
        match rig.say("/go 500").await {
            said if said == "fine" && served < 20 => served += 1,
            said => break said,
        }
    };
    assert!(refusal.starts_with("Bob: /go has worked a lot for you."), "{served}: {refusal}");
    assert_eq!(rig.say_as(alice(), "/go 0").await, "fine");
    let_pass(10).await;
    assert_eq!(rig.say("/go 0").await, "fine");
}

#[tokio::test]
async fn calls_that_began_together_get_only_that_share_too() {
    let rig = Rig::with(|settings| settings.limits.run = Duration::from_secs(1));
    let top = "let begun = 0";
    let work = "for (begun++; begun < 30; ) await vicky.sleep(10);
        await vicky.sleep(10);
        for (const end = Date.now() + 500; Date.now() < end; );
        return 'fine'";
    rig.load("a.js", &go("a.js", top, work)).await;
    let chats = Vec::from_iter((0..30).map(|_| Recorder::default()));
    let calls = chats.iter().enumerate().map(|(number, chat)| {
        let message = Inbound::new(ConversationId::group(number.to_string()), alice(), "/go");
        rig.agent.receive(message, chat.clone())
    });
    for call in Vec::from_iter(calls) {
        call.await.unwrap();
    }
    let count = |words| chats.iter().filter(|chat| chat.said().concat().contains(words)).count();
    let served = count("fine");
    assert!((1..15).contains(&served) && served + count("worked a lot") == 30, "{served}");
}

#[tokio::test]
async fn a_hook_that_throws_still_sees_each_message() {
    let rig = Rig::new();
    let filter = FILTER.replace("return false", "return false; null.x");
    rig.load("a.js", &go("a.js", &filter, "return 'fine'")).await;
    for _ in 0..15 {
        assert_eq!(rig.say("/go").await, "fine");
    }
    assert_others_are_served(&rig).await;
    assert_admins_heard_once(&rig);
}

#[tokio::test]
async fn a_failing_poll_backs_off_and_recovers_whoever_started_it() {
    let poll =
        "setInterval(() => { vicky.sendMessage(1, isUp ? 'up' : 'down'); if (!isUp) throw 1 })";
    for (at_load, in_call) in [(poll, ""), ("", poll)] {
        let rig = Rig::with(|settings| settings.limits.sends_per_minute = u32::MAX);
        let top = format!("let isUp = false; {FILTER} {at_load}");
        let body =
            format!("if (text == 'start') {{ {in_call} }} isUp ||= text == 'up'; return 'fine'");
        rig.load("a.js", &go("a.js", &top, &body)).await.say("/go start").await;
        rig.outbox.gets("private:1 down", 10).await;
        let tenth = std::time::Instant::now();
        assert_others_are_served(&rig).await;
        rig.outbox.gets("private:1 down", 11).await;
        // Its own interval is 10 ms, and the first pause a second.
        assert!(tenth.elapsed() > Duration::from_millis(300));
        rig.say("/go up").await;
        rig.outbox.gets("private:1 up", 20).await;
        assert_admins_heard_once(&rig);
    }
}

#[tokio::test]
async fn background_work_that_kills_the_vm_is_paused_while_the_rest_goes_on() {
    for start in [
        "setInterval(work, 10)",
        "(async () => { for (;;) { await vicky.sleep(50); await work() } })()",
    ] {
        let rig = strict();
        let top = format!(
            "{FILTER} async function work() {{
                 if (await vicky.kv.get('mended')) return vicky.sendMessage(1, 'worked');
                 vicky.sendMessage(1, 'dying');
                 for (;;) {{}}
             }}
             {start}"
        );
        let body = "if (text) await vicky.kv.set('mended', true); return 'fine'";
        rig.load("a.js", &go("a.js", &top, body)).await.outbox.gets("private:1 dying", 3).await;
        assert_others_are_served(&rig).await;
        tokio::time::sleep(Duration::from_millis(300)).await;
        rig.say("/go mend").await;
        assert_eq!(rig.outbox.all(), ["private:1 dying"; 3]);
        let_pass(10).await;
        rig.outbox.gets("private:1 worked", 1).await;
    }
}

#[tokio::test]
async fn a_restart_that_fails_is_tried_again() {
    let rig = strict();
    let top = "onLoad = async () => { const n = await vicky.kv.incr('starts');
               await vicky.sendMessage(1, `start ${n}`); if (n == 2) throw 'the site is down' }";
    rig.load("a.js", &go("a.js", top, "while (text); return 'fine'")).await.say("/go 99").await;
    assert!(rig.say_as(alice(), "/go").await.contains("the site is down"));
    rig.outbox.gets("private:1 start 3", 1).await;
    assert_eq!(rig.say_as(alice(), "/go").await, "fine");
}
