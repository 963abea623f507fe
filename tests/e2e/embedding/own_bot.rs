//! A program that adds to the bot with `vicky::Bot`.

use crate::prelude::*;

const TRACK_JS: &str =
    "vicky.command({ name: 'track', execute: (ctx, id) => vicky.host.orderState(id) })";
const TRACK_LUA: &str = "vicky.command { name = 'trace', execute = function(ctx, id)
    local _, result = pcall(vicky.host.orderState, id)
    return tostring(result)
end }";

fn own_bot() -> Home {
    Home::of(example("own_bot"))
}

#[tokio::test]
async fn its_tools_state_and_hooks_serve_a_group_in_silent() {
    let world = World::on_starter_in(own_bot(), json!({ "mode": "SILENT" })).await;
    world.model.will([calls("order", json!({ "id": 7 }))]);
    world.member().asks("where is order 7?").hears("20002, order 7 is on its way.").await;
    let offered = world.model.offered();
    for tool in ["order", "draw_ticket", "reply", "current_time"] {
        assert!(offered.iter().any(|name| name == tool), "{tool}: {offered:?}");
    }
    assert!(!offered.iter().any(|name| name.eq_ignore_ascii_case("orderState")), "{offered:?}");

    world.model.will([
        calls("draw_ticket", json!({})),
        calls("reply", json!({ "text": "Our purchase price is 2." })),
    ]);
    world.member().asks("what do you pay?").hears("That is between us and our suppliers.").await;
    assert_eq!(world.model.saw("tool").pop().unwrap(), "1");
}

#[tokio::test]
async fn scripts_run_in_its_child_processes_and_call_its_functions_with_checked_arguments() {
    let home = own_bot();
    home.does("init").await;
    home.save("scripts/track.js", TRACK_JS).save("scripts/trace.lua", TRACK_LUA);
    let world = World::on_starter_in(home, json!({})).await;
    world.member().says("/track 7").hears("on its way").await;
    world.member().says("/trace 8").hears_about("there is no order 8").await;
    world.member().says("/trace seven").hears_about("vicky.host.orderState: `id`: ").await;
    let children = format!("/proc/{0}/task/{0}/children", world.bot.id());
    let children = std::fs::read_to_string(children).unwrap();
    let first = children.split(' ').next().unwrap();
    assert_eq!(
        std::fs::read_link(format!("/proc/{first}/exe")).unwrap(),
        example("own_bot").canonicalize().unwrap()
    );
}

#[tokio::test]
async fn a_check_and_a_trial_run_none_of_its_functions() {
    let (home, refusal) = (own_bot(), "vicky.host.orderState does not run in a check or a trial");
    let script = "vicky.command({ name: 'go', execute: () => 'ok' }); async function onLoad() { await vicky.host.orderState(7) }";
    home.save("scripts/early.js", script);
    let settings = json!({ "baseUrl": "http://127.0.0.1:1/v1", "model": "unused" });
    home.save("config.json", settings.to_string());
    assert!(home.does("check").await.contains(refusal));
    let trial = json!({ "action": "run", "name": "early" });
    let tried = home.run(&["ask", &format!("/tool manage_scripts {trial}")]).await;
    assert!(format!("{}{}", tried.out, tried.err).contains(refusal), "{tried:?}");
    assert_eq!(home.does("ask /go").await, "ok\n");
}

#[tokio::test]
async fn the_model_that_writes_a_script_is_told_its_functions() {
    let guide = own_bot().run(&["ask", r#"/tool manage_scripts {"action": "guide"}"#]).await.out;
    assert!(guide.contains("orderState: ($id: number) => Promise<string>;"), "{guide}");
}

#[tokio::test]
#[ignore = "needs tsc"]
async fn typescript_checks_a_call_of_its_functions() {
    let home = own_bot();
    home.does("ask /whoami").await;
    for (call, fault) in
        [("orderState(7)", ""), ("orderState('7')", "not assignable to parameter of type 'number'")]
    {
        home.save("scripts/track.ts", format!("const state: Promise<string> = vicky.host.{call};"));
        let checked =
            finish(tokio::process::Command::new("tsc").arg("--project").arg(home.path("scripts")))
                .await;
        assert!(
            (checked.code == 0) == fault.is_empty() && checked.out.contains(fault),
            "{checked:?}"
        );
    }
}

#[tokio::test]
async fn a_transcript_gives_the_result_of_a_host_function_which_does_not_run() {
    let home = own_bot();
    let transcript =
        "host orderState -> \"lost\"\nalice: /track 7\nbot: lost\nsent host orderState [\"7\"]\n";
    home.save("scripts/track.js", TRACK_JS).save("scripts/track.test.txt", transcript);
    assert!(home.does("test").await.ends_with("1 passed, 0 failed\n"));
    home.save("scripts/track.test.txt", "alice: /track 7\nbot: on its way\n");
    let failed = home.run(&["test"]).await;
    assert!(
        failed.code == 1 && failed.out.contains("no line `host orderState -> …`"),
        "{failed:?}"
    );
}

#[tokio::test]
async fn its_command_line_lists_its_tools_and_reads_documents_in_a_child_process() {
    let home = own_bot();
    let tools = home.does("tools").await;
    assert!(
        tools.contains("draw_ticket()") && tools.contains("vicky.host.orderState(id)"),
        "{tools}"
    );
    let handbook = repository().join("tests/documents/handbook.docx");
    home.save("../docs/handbook.docx", std::fs::read(handbook).unwrap());
    home.does("kb add docs/handbook.docx").await;
    assert!(home.does("kb search refunds").await.contains("Refunds"));
}

async fn with_mistake(mistake: &str, arguments: &[&str]) -> Finished {
    finish(Home::of(example("faulty_bot")).command(arguments).env("MISTAKE", mistake)).await
}

#[tokio::test]
async fn a_mistake_in_its_set_up_ends_it_with_the_fix() {
    for (mistake, fix) in [
        ("runtime", "remove `#[tokio::main]`"),
        ("failure", "error: no database: connection refused"),
        (
            "no state",
            "`count` needs a `State<faulty_bot::Db>`; give a value of that type to `with_state`",
        ),
        ("no state for scripts", "`size` needs a `State<alloc::vec::Vec<u8>>`"),
        ("tool twice", "each free #[tool] function is added by itself"),
        ("taken name", "the tool `current_time` is added twice, or Vicky has one of that name"),
        ("platform taken", "there is a platform called `telegram` already"),
        ("platform with a colon", "`a:b` cannot name a platform"),
    ] {
        let done = with_mistake(mistake, &["run"]).await;
        assert!(done.code == 1 && done.err.contains(fix), "{mistake}: {done:?}");
    }
}

#[tokio::test]
async fn its_set_up_does_not_run_for_a_command_that_needs_no_tools() {
    assert_eq!(with_mistake("failure", &["init"]).await.code, 0);
}

#[tokio::test]
async fn it_can_set_up_its_own_logging() {
    let done = with_mistake("own log", &["tools"]).await;
    assert!(done.code == 0 && done.out.contains("count()"), "{done:?}");
}

#[tokio::test]
async fn a_warning_from_its_set_up_is_in_the_log() {
    let done = with_mistake("warning", &["tools"]).await;
    assert!(done.err.contains("WARN there is no menu"), "{done:?}");
}

#[tokio::test]
async fn a_thread_from_before_the_start_keeps_the_environment_unchanged() {
    let warning = "a thread was started before `vicky::main`";
    assert!(with_mistake("thread", &["tools"]).await.err.contains(warning));
    assert!(!with_mistake("none", &["tools"]).await.err.contains(warning));
}
