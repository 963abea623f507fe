//! `vicky code` on a real pseudo-terminal, and `vicky ask --workspace`.

use std::{process::Command, sync::Arc};

use crate::{
    prelude::*,
    work::sandbox::{is_running, long_time},
};

const PROMPT: &str = "> ";
const QUESTION: &str = "Allow it?";

fn git(desk: &Desk, arguments: &str) -> String {
    let mut git = Command::new("git");
    git.args(["-c", "user.name=test", "-c", "user.email=test@example.org"])
        .args(arguments.split(' '));
    String::from_utf8(git.current_dir(desk.path("repo")).output().unwrap().stdout).unwrap()
}

#[tokio::test]
#[ignore = "needs bubblewrap and git"]
async fn a_repository_is_repaired_tested_and_restored() {
    let desk = Desk::new(json!({})).await;
    desk.save("repo/sum.sh", "sum() {\n  echo $(($1 - $2))\n}\n");
    desk.save(
        "repo/test.sh",
        ". ./sum.sh\n[ $(sum 2 3) = 5 ] && echo PASSED || { echo FAILED; exit 1; }\n",
    );
    ["init -q", "add .", "commit -qm start"].iter().for_each(|it| _ = git(&desk, it));
    let (test, release) =
        (|| calls("run_command", json!({ "command": "sh test.sh" })), Arc::default());
    desk.model.will([
        calls("create_task", json!({ "title": "Repair", "items": ["patch"] }))
            .and_calls("file_read", json!({ "path": "sum.sh" })),
        test(),
        calls("file_patch", json!({ "path": "sum.sh", "old": "$1 - $2", "new": "$1 + $2" })),
        test().and_calls("update_task", json!({ "task_id": 1, "item": 1, "status": "done" })),
        says("# Fixed\nIt **adds** now, and all of its tests pass.").held_until(&release),
    ]);
    let mut tty = Tty::open(&desk.home, &["code", "--workspace", "repo"]);
    tty.after(PROMPT, "fix the bug\\\r").await;
    tty.after("… ", "in\x1b\rsum.sh\r").await;
    tty.shows("[ ] 1. patch").await;
    tty.shows("· file_read sum.sh").await;
    tty.after(QUESTION, "y\r").await;
    tty.shows("FAILED").await;
    tty.after(QUESTION, "a\r").await;
    for shown in [
        "\x1b[31m-  echo $(($1 - $2))",
        "\x1b[32m+  echo $(($1 + $2))",
        "PASSED",
        "[x] #1 Repair (1/1)",
        "\x1b[1mFi",
    ] {
        tty.shows(shown).await;
    }
    release.notify_one();
    tty.shows("[tokens: ").await;
    assert_eq!(desk.model.saw("user"), ["fix the bug\nin\nsum.sh"]);
    assert!(desk.model.saw("tool")[1].starts_with("sum() {"));
    assert_eq!(git(&desk, "status --short"), " M sum.sh\n");

    tty.after(PROMPT, "/undo\r").await;
    tty.shows("Undone: sum.sh").await;
    tty.shows("What commands have changed stays.").await;
    assert_eq!(git(&desk, "status --short"), "");
    let time = long_time();
    desk.model.will([calls("run_command", json!({ "command": format!("sleep {time}") }))]);
    tty.after(PROMPT, "wait\r").await;
    eventually(|| "the command".to_owned(), || is_running(&time)).await;
    assert!(desk.model.last_request().to_string().contains("has undone"));
    tty.process.signal(Signal::INT);
    tty.shows("(stopped)").await;
    eventually(|| "its end".to_owned(), || !is_running(&time)).await;
    tty.after(PROMPT, "/exit\r").await;
    assert!(tty.process.end().await.success());
}

#[tokio::test]
async fn a_no_or_an_interrupt_at_the_question_changes_nothing() {
    let desk = Desk::new(json!({})).await;
    let write = || calls("file_write", json!({ "path": "a.txt", "content": "x\u{1b}[2K" }));
    desk.model.will([write(), write()]);
    let mut tty = Tty::open(&desk.home, &["--config", "config", "code"]);
    tty.after(PROMPT, "write\r").await;
    tty.shows("+x\\u{1b}[2K").await;
    tty.after(QUESTION, "n\r").await;
    tty.shows("refused").await;
    tty.after(QUESTION, "\x03").await;
    tty.shows("(stopped)").await;
    tty.after(PROMPT, "/exit\r").await;
    assert!(tty.process.end().await.success() && !desk.path("a.txt").exists());
}

#[tokio::test]
async fn a_folder_resumes_its_conversation_and_changes_need_a_yes() {
    let desk = Desk::new(json!({})).await;
    desk.save("one/x", "").save("two/x", "");
    let ask = async |folder: &str, text: &str| {
        desk.home.run(&["--config", "config", "ask", "--workspace", folder, text]).await
    };
    desk.model
        .will([calls("file_write", json!({ "path": "a.txt", "content": "x" })), says("I may not")]);
    let refused = ask("one", "first").await;
    assert!(
        refused.code == 1
            && refused.err.contains("--yes allows it")
            && !desk.path("one/a.txt").exists(),
        "{refused:?}"
    );
    assert!(desk.model.offered().contains(&"file_patch".to_owned()));
    let posing = calls("delegate", json!({ "agent": "vibe", "task": "/tool file_write please" }));
    desk.save("three/x", "").model.will([
        posing,
        calls("file_write", json!({ "path": "a.txt", "content": "x" })),
        says("no"),
        says("no"),
    ]);
    assert!(ask("three", "go").await.code == 1 && !desk.path("three/a.txt").exists());
    for (folder, text, context) in
        [("two", "other", &["other"][..]), ("./two/../one/", "second", &["first", "second"])]
    {
        desk.model.will([says("ok")]);
        ask(folder, text).await;
        assert_eq!(desk.model.saw("user"), context);
    }
    assert_eq!(ask("one", "/clear").await.out, "The context is cleared.\n");
}

#[tokio::test]
async fn the_commands_of_the_coding_agent_answer_and_a_workflow_is_matched() {
    let desk = Desk::new(json!({})).await;
    desk.home.save(
        "workflows/release.md",
        "\u{feff}---\r\ndescription: Ship it\r\ntriggers: 发布\r\n---\r\nTag first.",
    );
    desk.home.save("skills/lint/SKILL.md", "# Lint it");
    let answers = [
        ("/help", "/undo - "),
        ("/status", "Model: test"),
        ("/skills", "lint - Lint it"),
        ("/workflows", "release - Ship it"),
        ("/tools", "run_command - "),
        ("/model", "test"),
        ("/new", "Now in session"),
        ("/sessions", "▶"),
        ("/continue", "nothing to continue"),
    ];
    for (command, answer) in answers {
        let done = desk.asks(command).await;
        assert!(done.out.contains(answer), "{command}: {done:?}");
    }
    desk.model.will([says("ok"), says("ok")]);
    desk.asks("帮我发布一下").await;
    assert!(desk.model.last_request().to_string().contains("Tag first."));
    desk.asks("hello").await;
    assert_eq!(desk.model.saw("user"), ["hello"]);
}
