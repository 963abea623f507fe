use std::time::Duration;

use crate::rig::*;

#[tokio::test]
async fn hooks_see_a_turn_in_order_in_both_languages() {
    let js = "for (const name of ['message', 'beforeTurn', 'beforeTool', 'afterTool', 'beforeSend', 'afterTurn'])
                  vicky.on(name, (ctx, e) => vicky.sendMessage(1, `${name} ${ctx.userId} ${e.text ?? e.result ?? e.name ?? e.outcome}`));
              name = 't'; execute = () => 'ran'";
    let lua = "for _, name in { 'message', 'beforeTurn', 'beforeTool', 'afterTool', 'beforeSend', 'afterTurn' } do
                   vicky.on(name, function(ctx, e) vicky.sendMessage(1, `{name} {ctx.userId} {e.text or e.result or e.name or e.outcome}`) end)
               end
               name = 't' function execute() return 'ran' end";
    for (file, code) in [("a.js", js), ("a.lua", lua)] {
        let rig = Rig::new();
        rig.load(file, code).await.call("t", json!({})).await;
        let mut seen = rig.outbox.all();
        seen[4..].sort();
        let expected = [
            "message 20002 go",
            "beforeTurn 20002 go",
            "beforeTool 20002 t",
            "afterTool 20002 ran",
            "afterTurn 20002 answered",
            "beforeSend 20002 done",
        ];
        assert_eq!(seen, expected.map(|it| format!("private:1 {it}")));
    }
}

#[tokio::test]
async fn hooks_change_and_veto_in_the_order_of_their_scripts() {
    let rig = Rig::new();
    rig.load("b.lua", "vicky.on('message', function(_, e) return { text = e.text .. 'b' } end)")
        .await;
    let first = "vicky.on('message', (ctx, e) => e.text !== 'spam' && e.text + 'a');
                 vicky.on('beforeTurn', (ctx, e) => e.text.startsWith('no') ? { veto: true } : { text: e.text + '!' });
                 vicky.on('beforeSend', (ctx, e) => e.text !== 'secret' && e.text.toUpperCase())";
    rig.load("a.js", first)
        .await
        .model
        .will_answer(Answer::text("hi"))
        .will_answer(Answer::text("secret"));
    for (said, heard) in [("spam", ""), ("no", ""), ("x", "HI"), ("y", "")] {
        assert_eq!(rig.say(said).await, heard);
    }
    let requests = rig.model.requests();
    assert!(
        requests.len() == 2
            && matches!(&*requests[0].messages[0], Message::User(user) if user.text == "xab!")
    );
}

#[tokio::test]
async fn a_failing_before_tool_hook_blocks_the_call_and_other_failing_hooks_are_skipped() {
    let rig = Rig::new();
    rig.load("t.js", "execute = () => 'ran'; for (const name of ['message', 'beforeTurn', 'afterTool', 'beforeSend']) vicky.on(name, () => null.x)").await;
    assert_eq!(rig.call("t", json!({})).await, "ran");
    rig.load("guard.lua", "vicky.on('beforeTool', function(_, e) if e.args.why then return { veto = e.args.why } end error('oops') end)").await;
    assert_eq!(
        rig.call("t", json!({})).await,
        "Error: the call was blocked: a hook of the script guard failed"
    );
    assert_eq!(
        rig.call("t", json!({ "why": "not today" })).await,
        "Error: the call was blocked: not today"
    );
}

#[tokio::test]
async fn a_reply_after_the_call_passes_before_send() {
    let rig = Rig::new();
    let filter = "vicky.on('beforeSend', (ctx, e) => e.text != 'secret' && e.text.replace('darn', ctx.userId))";
    let later =
        "setTimeout(async () => { for (const word of text.split(' ')) await ctx.reply(word) }, 50)";
    rig.load("filter.js", filter).await.load("a.js", &go("a.js", "", later)).await;
    rig.say("/go darn secret tea").await;
    rig.outbox.gets("group:300 tea", 1).await;
    assert_eq!(rig.outbox.all(), ["group:300 20002", "group:300 tea"]);
}

#[tokio::test]
async fn the_wait_for_an_answer_does_not_count_against_the_call() {
    let rig = Rig::with(|settings| settings.limits.call = Duration::from_secs(1));
    let (turn, chat) = rig
        .load("a.js", &go("a.js", "", "return ctx.prompt('well?')"))
        .await
        .start(member(), "/go");
    eventually("the question", || !chat.said().is_empty()).await;
    tokio::time::sleep(Duration::from_millis(1200)).await;
    rig.say("/go").await;
    turn.await.unwrap();
    assert_eq!(chat.said(), ["well?", "/go"]);
}

#[tokio::test]
async fn an_aborted_call_stops_listening_and_runs_its_finally() {
    let rig = Rig::new();
    let body = "if (text) return globalThis.state; try { await ctx.prompt('well?') } finally { globalThis.state = 'tidy' }";
    let (turn, chat) = rig.load("a.js", &go("a.js", "", body)).await.start(member(), "/go");
    eventually("the question", || !chat.said().is_empty()).await;
    turn.abort();
    while rig.say_as(Speaker::member("3"), "/go state").await != "tidy" {}
    assert_eq!(rig.say("/go state").await, "tidy");
}

#[tokio::test]
async fn scripts_load_after_those_they_depend_on_and_a_cycle_is_named() {
    let rig = Rig::new();
    let script = |name: &str, needs: &str| {
        format!(
            "dependsOn = [{needs}]; onLoad = async () => {{ await vicky.sleep(20); vicky.sendMessage(1, '{name}') }}"
        )
    };
    let load = |name: &str, needs: &str| {
        rig.scripts.load(Source::new(&format!("{name}.js"), &script(name, needs)).unwrap())
    };
    let (a, b, c) = tokio::join!(load("a", "'b'"), load("b", "'c'"), load("c", "'a'"));
    assert_eq!(a.unwrap_err().message(), "dependsOn has a cycle: a -> b -> c -> a");
    assert!(b.is_err() && c.is_err());
    assert_eq!(
        load("d", "'x'").await.unwrap_err().message(),
        "it depends on the script x, which is not loaded"
    );

    load("c", "").await.unwrap();
    rig.outbox.gets("private:1 a", 1).await;
    assert_eq!(rig.outbox.all(), ["c", "b", "a"].map(|it| format!("private:1 {it}")));
}
