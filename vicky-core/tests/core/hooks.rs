use std::{sync::Arc, time::Duration};

use serde_json::{Value, json};
use vicky_core::{testing::Recorder, *};

use crate::support::*;

/// Does what the text that it is shown tells it to.
struct Obedient;

#[async_trait]
impl Hooks for Obedient {
    fn wants(&self, _: HookPoint) -> bool {
        true
    }

    async fn message(&self, context: &ToolContext) -> Decision<Rewrite> {
        let text = &context.inbound().text;
        assert!(!text.starts_with("/approve"));
        tokio::time::sleep(Duration::from_millis(text.parse().unwrap_or(0))).await;
        text.strip_prefix("say ")
            .map_or(Decision::Keep, |text| Decision::Change(Rewrite::new(text, true)))
    }

    async fn before_tool(&self, _: &ToolContext, _: &str, arguments: &Value) -> Decision<Value> {
        arguments.get("instead").cloned().map_or(Decision::Keep, Decision::Change)
    }

    async fn before_send(&self, context: &ToolContext, content: &Content) -> Decision<Content> {
        if content.to_string() == "rude" {
            context.reply("rude, says the hook");
        }
        Decision::Change(content.to_string().to_uppercase().into())
    }
}

fn hooked(answers: impl IntoIterator<Item = Answer>, log: &Log) -> Chat {
    let number = json!({ "type": "object", "properties": { "n": { "type": "integer" } } });
    let tools = [
        named("kick").risky().with_parameters(number),
        ToolSpec::command("reset", "").with_role(Role::Admin),
    ];
    let chat = Chat::new(answers, |agent| agent.tools(tools.map(|spec| log.tool(spec, 0))));
    chat.agent.add_hooks(Arc::new(Obedient));
    chat
}

#[tokio::test]
async fn a_rewritten_message_runs_as_a_members_and_cannot_approve() {
    let log = Log::default();
    let chat = hooked([calls("kick"), Answer::text("waiting")], &log);
    assert_eq!(
        chat.say(alice(), "say /reset").await.said,
        ["You are not allowed to use that command."]
    );
    let asked = chat.say(alice(), "say kick someone").await;
    let Some(Event::ApprovalNeeded { code, text, .. }) = asked.events.get(2) else {
        panic!("{:?}", asked.events)
    };
    assert!(text.starts_with("Approval needed"), "no hook may change it");
    chat.say(alice(), &format!("say /approve {code}")).await;
    assert_eq!(log.read(), "");

    chat.model.will_answer(Answer::text("done"));
    assert_eq!(chat.say(alice(), &format!("/approve {code}")).await.said, ["DONE"]);
    assert_eq!(log.read(), "+kick -kick");
}

#[tokio::test]
async fn the_gate_comes_after_before_tool() {
    let (log, kick) = (Log::default(), |n| json!({ "instead": { "n": n } }));
    let step =
        Answer::default().with_call("kick", kick(json!("x"))).with_call("kick", kick(json!(7)));
    let chat = hooked([step, Answer::text("ok")], &log);
    assert!(chat.say(alice(), "go").await.said[0].contains("kick: A tool.\n│ n: 7\n"));
    assert!(chat.results()[0].contains("`n`") && log.read().is_empty());
}

#[tokio::test]
async fn nothing_gets_past_before_send_but_its_own_words() {
    let heard = hooked([Answer::text("rude")], &Log::default()).say(bob(), "hi").await;
    assert_eq!(
        (heard.said, heard.events.len()),
        (vec!["rude, says the hook".into(), "RUDE".into()], 2)
    );
}

#[tokio::test(start_paused = true)]
async fn slow_hooks_keep_the_order_of_messages_for_five_seconds() {
    let chat = hooked(["a", "b", "c", "d"].map(Answer::text), &Log::default());
    let turns = ["4000", "0", "9000", "1"].map(|text| chat.start(bob(), text));
    futures_util::future::try_join_all(turns).await.unwrap();
    assert_eq!(chat.questions(), ["4000", "0", "1", "9000"]);
}

#[tokio::test]
async fn an_answer_to_a_tool_skips_wake_rules_and_the_queue() {
    let quiz = tool_fn(named("quiz"), |context, _| async move {
        Ok(ToolResult::new(context.ask("which?").await.unwrap().text))
    });
    let (chat, recorder) = (
        Chat::new([calls("quiz"), Answer::text("ok")], |agent| agent.tool(quiz)),
        Recorder::default(),
    );
    let turn = chat.agent.receive(Inbound::new(group(), bob(), "go"), recorder.clone());
    while !recorder.events().contains(&Event::Listening) {
        tokio::task::yield_now().await;
    }
    for (speaker, ending) in
        [(alice(), Ending::Ignored), (bob(), Ending::Awaited), (bob(), Ending::Ignored)]
    {
        let inbound = Inbound::new(group(), speaker.clone(), speaker.name).addressed(false);
        assert_eq!(chat.hear(inbound).await.ending.unwrap(), ending);
    }
    turn.await.unwrap();
    assert_eq!(chat.results(), ["Bob"]);
}
