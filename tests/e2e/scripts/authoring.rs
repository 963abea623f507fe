//! `vicky test`, `vicky script new`, the starters and the examples in the manual.

use std::fs;

use crate::prelude::*;

#[tokio::test]
async fn each_starter_script_passes_its_transcript() {
    let home = Home::new();
    let tested = home.run(&["test"]).await;
    assert_eq!(tested.code, 0, "{}{}", tested.out, tested.err);
    for script in ["choose", "dice", "guess", "morning", "poll", "signin", "weather", "welcome"] {
        assert!(tested.out.contains(&format!("ok      {script}.test.txt")), "{}", tested.out);
    }
    assert!(!home.path("data").exists());
}

#[tokio::test]
async fn a_new_script_passes_its_transcript_and_replaces_nothing() {
    let home = Home::new();
    home.save("config.json", "{}");
    for arguments in [&["a"][..], &["问好", "--lang", "lua"], &["it's.js"]] {
        assert_eq!(home.run(&[&["script", "new"], arguments].concat()).await.code, 0);
    }
    for refused in ["a.lua", "../b"] {
        assert_eq!(home.run(&["script", "new", refused]).await.code, 1);
    }
    assert!(
        home.run(&["test"]).await.out.ends_with("3 passed, 0 failed\n")
            && home.path("scripts/vicky.d.ts").exists()
    );
    assert!(
        home.run(&["test", "a", "config/scripts/问好.lua"])
            .await
            .out
            .ends_with("2 passed, 0 failed\n")
    );
}

const SCRIPT: &str = "const permissions = { onebot: ['get_x'], net: ['example.com'] };  vicky.command({ name: 'up', async execute(ctx) { await fetch('https://example.com', { method: 'POST', body: String(await ctx.images[0].bytes()) }) } });  vicky.command({ name: 'get', async execute() { await fetch('https://example.com', { headers: { key: 'a\\nb' } }) } });  vicky.route('r', () => 'fine');
    vicky.command({ name: 'a', execute: () => 'one' });
    vicky.command({ name: 'boom', execute() { console.log('about to'); null.x } });
    vicky.command({ name: 'late', execute(ctx) { setTimeout(() => ctx.sendMessage(ctx.userId, `${new Date().getHours()} ${Date.now() - start >= 36e5}`), 36e5) } });
    vicky.command({ name: 'x', role: 'admin', execute: () => vicky.onebot('get_x') });
    vicky.command({ name: 'fall', execute() { setTimeout(() => null.x, 500) } });
    vicky.on('message', (ctx, event) => event.text !== 'veto');
    const start = Date.now()";

async fn verdict(transcript: &str) -> (i32, String) {
    let tested = Home::new()
        .save("scripts/s.js", SCRIPT)
        .save("scripts/s.test.txt", transcript)
        .run(&["test"])
        .await;
    (tested.code, tested.out)
}

#[tokio::test]
async fn a_transcript_has_its_own_time_and_world() {
    let transcript = "\u{feff}time 2026-03-01 10:00\r\nonebot get_x -> 5\r\n\r\nadmin in private： /x\r\nbot: 5\r\nbob: /late\r\nwait 59m\r\nsilence\r\nwait 1m\r\nbot to bob: 11 true\r\n";
    assert_eq!(
        verdict(transcript).await,
        (0, "ok      s.test.txt\n1 passed, 0 failed\n".to_owned())
    );
}

#[tokio::test]
async fn a_failure_shows_the_line_and_the_difference() {
    for (transcript, shown) in [
        (
            "== first\na: /a\nbot: two",
            "FAILED  s.test.txt:3 first\n  expected  bot: two\n  but got   bot: one",
        ),
        ("a: /a\nsilence", "s.test.txt:2 \n  expected  silence here\n  but got   bot: one"),
        ("a: /a", "silence at the end"),
        ("a: hello\nbot: hi", "but got   silence"),
        ("a: @bot hello\nbot: hi", "add a `model:` line"),
        ("a: /a\nbot in group 1: one", "but got   bot: one"),
        ("a: /boom\nbot: fine", "log: [s] about to\n  log: [error] s.js:3: TypeError"),
        ("a: /x\nbot: *not allowed*\na: /fall\nwait 1s", "a timer or task failed: s.js:"),
        ("a: veto\nbot: x", "log: [s] its message hook vetoed"),
        ("# nothing", "nothing happens"),
        ("\nwiat 5s", "s.test.txt:2 \n  expected `NAME: text`"),
        ("a: /a\ntime 2026-01-01 00:00", "must come before"),
        (
            "http POST https://example.com -> 200\na: /up [image]\nsent POST * [image]",
            "but got   sent POST https://example.com 137,80,",
        ),
        ("http GET https://example.com -> 200\na: /get\nsilence", "header"),
        ("a: /up [image: ../../config.png]", "in the transcript's folder"),
        ("a quoting b: /a", "b has said nothing"),
        ("webhook r\nanswered 200 bad", "but got   answered 200 fine"),
        ("webhook other", r#"there is no route `other`; the routes are ["s/r"]"#),
        ("use missing\nsilence", "there is no script `missing`"),
    ] {
        let (code, out) = verdict(transcript).await;
        assert!(code == 1 && out.contains(shown), "{transcript}: {out}");
    }
}

/// Each fenced block with its language.
fn blocks(page: &str) -> Vec<(&str, &str)> {
    page.split("```").skip(1).step_by(2).map(|block| block.split_once('\n').unwrap()).collect()
}

#[tokio::test]
async fn every_example_in_the_manual_runs_and_passes_the_transcript_below_it() {
    let (home, mut examples) = (Home::new(), 0);
    let manual = fs::read_dir(repository().join("docs"))
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .filter(|it| it.is_file());
    for path in manual
        .chain(["README.md", "vicky-script/docs/guide.md"].map(|page| repository().join(page)))
    {
        let page = fs::read_to_string(&path).unwrap();
        let blocks = blocks(&page);
        for (position, (language, code)) in
            blocks.iter().enumerate().filter(|(_, it)| ["js", "ts", "lua"].contains(&it.0))
        {
            let name = format!("{}{position}", path.file_stem().unwrap().display());
            let transcript = blocks.get(position + 1).filter(|it| it.0 == "transcript");
            let (_, transcript) =
                transcript.unwrap_or_else(|| panic!("{name} has no transcript below it"));
            home.save(&format!("scripts/{name}.{language}"), code)
                .save(&format!("scripts/{name}.test.txt"), transcript);
            examples += 1;
        }
    }
    let tested = home.run(&["test"]).await;
    assert!(
        tested.code == 0 && examples >= 8,
        "{examples} examples:\n{}{}",
        tested.out,
        tested.err
    );
}
