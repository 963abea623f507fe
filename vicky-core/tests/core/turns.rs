use serde_json::json;
use vicky_core::*;

use crate::support::*;

fn counter() -> std::sync::Arc<dyn Tool> {
    let count = std::sync::atomic::AtomicU32::new(0);
    tool_fn(named("count"), move |_, _| {
        let count = count.fetch_add(1, std::sync::atomic::Ordering::Relaxed);
        async move { Ok(ToolResult::new(count.to_string())) }
    })
}

#[tokio::test]
async fn a_turn_tells_its_story_in_events() {
    let mut first = Answer::text("let me look").with_call("look", json!({}));
    (first.reasoning, first.usage) = ("hm".into(), Some(Usage::new(10, 2)));
    let look = tool_fn(named("look"), |context, _| async move {
        context.progress("half way");
        Ok(ToolResult::new("for the model").with_reply("for the person"))
    });
    let chat = Chat::new([first, Answer::text("done")], |agent| {
        agent.tool(look).settings(|settings| (settings.think, settings.debug) = (true, true))
    });
    let heard = chat.say(bob(), "look").await;

    let kind = |event: &Event| format!("{event:?}").split([' ', '(']).next().unwrap().to_owned();
    assert_eq!(
        heard.events.iter().map(kind).collect::<Vec<_>>().join(" "),
        "Debug Delta Delta Delta Usage Think Think ToolStart ToolProgress ToolReply ToolEnd \
         Debug Delta Reply"
    );
    assert_eq!(heard.said, ["for the person", "done"]);
    assert_eq!(chat.results(), ["for the model"]);
    assert!(!format!("{:?}", chat.last_request()).contains("for the person"));
}

#[tokio::test]
async fn end_turn_lets_the_step_finish_and_asks_no_more() {
    let log = Log::default();
    let chat = Chat::new([calls("stop").with_call("slow", json!({}))], |agent| {
        let stop = fixed(named("stop"), ToolResult::new("ok").ending_turn());
        agent.tools([stop, log.tool(named("slow"), 5)]).settings(|it| it.max_steps = 1)
    });
    assert_eq!(chat.say(bob(), "go").await.ending.unwrap(), Ending::EndedByTool);
    assert_eq!(log.read(), "+slow -slow");
    assert_eq!(chat.model.requests().len(), 1);
}

#[tokio::test]
async fn running_out_of_steps_is_reported_in_every_mode() {
    for mode in [Mode::silent(), Mode::verbose()] {
        let report = Answer::text("I got to 1").with_call("count", json!({}));
        let chat =
            Chat::new([calls("count"), calls("count"), report, Answer::text("x")], |agent| {
                agent.mode(mode).tool(counter()).settings(|it| it.max_steps = 2)
            });
        let heard = chat.say(bob(), "count").await;
        assert_eq!(heard.ending.unwrap(), Ending::OutOfSteps);
        assert_eq!(heard.said, ["I got to 1"]);
        assert!(chat.offered().is_empty());
        chat.say(bob(), "and?").await;
        assert_eq!(chat.results(), ["0", "1"], "the call in the report is neither run nor kept");
    }
}

#[tokio::test]
async fn a_blank_report_is_replaced() {
    let chat = Chat::new([calls("count"), Answer::text(" ")], |agent| {
        agent.tool(counter()).settings(|it| it.max_steps = 1)
    });
    assert_eq!(chat.say(bob(), "go").await.said, ["I had to stop before I could finish this."]);
}

#[tokio::test]
async fn three_identical_calls_with_identical_results_stop_the_turn() {
    let same = |arguments| Answer::default().with_call("same", arguments);
    let (one_way, other_way) = (json!({ "a": 1, "b": 2 }), json!({ "b": 2, "a": 1 }));
    let answers = [same(one_way.clone()), same(other_way), same(one_way), Answer::text("stuck")];
    let chat = Chat::new(answers, |agent| agent.tool(fixed(named("same"), ToolResult::new("no"))));
    let heard = chat.say(bob(), "go").await;
    assert_eq!((heard.ending.unwrap(), heard.said), (Ending::NoProgress, vec!["stuck".into()]));
}

#[tokio::test]
async fn changing_results_and_work_in_between_are_progress() {
    let steps = ["same", "count", "same", "count", "same", "count"].map(calls);
    let chat = Chat::new(steps.into_iter().chain([Answer::text("done")]), |agent| {
        agent.tools([counter(), fixed(named("same"), ToolResult::new("no"))])
    });
    assert_eq!(chat.say(bob(), "go").await.ending.unwrap(), Ending::Answered);
}

#[tokio::test]
async fn an_empty_answer_is_asked_for_once_more_and_never_stored() {
    let mut only_thought = Answer::default();
    (only_thought.reasoning, only_thought.cut_off) = ("secret".into(), true);
    let chat = Chat::new([only_thought.clone(), Answer::text("here")], |agent| agent);
    assert_eq!(chat.say(bob(), "hi").await.said, ["here"]);

    chat.model.will_answer(only_thought.clone()).will_answer(only_thought);
    let heard = chat.say(bob(), "again").await;
    assert!(matches!(heard.ending, Err(TurnError::EmptyAnswer)));
    let history = chat.agent.history(&group(), Role::Member).await.unwrap();
    assert_eq!(history.iter().filter(|it| matches!(***it, Message::Assistant(_))).count(), 1);
}

#[tokio::test]
async fn a_failure_gives_the_chat_one_line_with_an_id_and_no_cause() {
    let chat = Chat::new([], |agent| agent);
    chat.model.will_fail(ProviderError::new(ProviderErrorKind::Auth, "internal detail"));
    let heard = chat.say(bob(), "hi").await;
    let [Event::Failed { id, text, .. }] = &heard.events[..] else { panic!("{:?}", heard.events) };
    assert_eq!(*text, format!("The model's provider refused the API key. (error {id})"));
    assert_eq!(heard.ending.unwrap_err().to_string(), "internal detail");

    chat.model.will_answer(Answer::text("back"));
    assert_eq!(chat.say(bob(), "now?").await.said, ["back"]);
    assert_eq!(chat.questions(), ["hi", "now?"]);
}

#[tokio::test]
async fn each_request_extends_the_one_before() {
    let answers = [calls("count"), Answer::text("a"), calls("count"), Answer::text("b")];
    let chat = Chat::new(answers, |agent| agent.persona("You are Vicky.").tool(counter()));
    chat.say(bob(), "one").await;
    chat.say(Speaker::member("3"), "two").await;

    let requests = chat.model.requests();
    for pair in requests.windows(2) {
        assert_eq!((&pair[0].system, &pair[0].tools), (&pair[1].system, &pair[1].tools));
        assert!(pair[1].messages.starts_with(&pair[0].messages));
    }
    let system = &requests[3].system;
    let headings: Vec<_> = system.lines().filter(|line| line.starts_with('#')).collect();
    assert!(system.starts_with("You are Vicky.") && !system.contains("A tool."));
    assert_eq!(headings, ["# Security", "# Output rules"]);
}

#[tokio::test]
async fn an_overlong_message_is_refused_before_the_model_or_the_store() {
    let chat = Chat::new([], |agent| agent);
    let heard = chat.say(bob(), &"字".repeat(100_001)).await;
    assert_eq!(heard.said, ["That message is too long: the limit is 100000 characters."]);
    assert!(chat.agent.history(&group(), Role::Admin).await.unwrap().is_empty());
}
