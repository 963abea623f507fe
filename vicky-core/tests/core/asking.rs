//! Questions from a program.

use std::{sync::Arc, time::Duration};

use futures_util::TryStreamExt;
use serde_json::json;
use vicky_core::*;

use crate::support::*;

fn from(speaker: Speaker, text: &str) -> Inbound {
    Inbound::new(group(), speaker, text)
}

#[tokio::test]
async fn a_question_is_never_a_command_and_is_answered_in_every_mode() {
    for mode in [Mode::silent(), Mode::verbose(), Mode::chat()] {
        let texts = ["/tmp is full", "/stop", "/approve 123456", "/ping"];
        let ping = fixed(ToolSpec::command("ping", "Ping."), ToolResult::new("pong"));
        let chat = Chat::new(texts.map(|_| Answer::text("I see.")), |it| it.mode(mode).tool(ping));
        for text in texts {
            assert_eq!(chat.agent.ask(from(bob(), text)).await.unwrap(), "I see.");
        }
        assert_eq!(chat.questions(), texts);
        assert_eq!(chat.offered(), [""; 0]);
    }
}

#[tokio::test(start_paused = true)]
async fn questions_and_messages_that_overlap_each_get_a_turn_of_their_own() {
    let log = Log::default();
    let answers = [calls("slow"), Answer::text("one"), Answer::text("two"), calls("slow")];
    let chat = Chat::new(answers, |it| {
        it.tool(log.tool(named("slow"), 100)).settings(|settings| {
            (settings.settle, settings.follow_up) = (Duration::from_millis(10), Pace::AllAtOnce);
        })
    });
    chat.model.will_answer(Answer::text("three")).will_answer(Answer::text("four"));
    let after = async |millis, text| {
        tokio::time::sleep(Duration::from_millis(millis)).await;
        chat.agent.ask(from(bob(), text)).await.unwrap()
    };
    let message = async {
        tokio::time::sleep(Duration::from_millis(20)).await;
        chat.say(bob(), "third").await.said.concat()
    };
    let answers =
        tokio::join!(after(0, "first"), after(1, "second"), message, after(150, "fourth"));
    assert_eq!(<[String; 4]>::from(answers), ["one", "two", "three", "four"]);
}

#[tokio::test(start_paused = true)]
async fn questions_of_text_alone_run_side_by_side_and_leave_no_history() {
    let (log, store) = (Log::default(), InMemoryStore::default());
    let answers = [calls("slow"), calls("slow"), Answer::text("done"), Answer::text("done")];
    let chat = Chat::new(answers, |it| it.tool(log.tool(named("slow"), 100)).store(store.clone()));
    tokio::try_join!(chat.agent.ask("first"), chat.agent.ask("second")).unwrap();
    assert_eq!(log.read(), "+slow +slow -slow -slow");
    assert_eq!(chat.questions().len(), 1);
    assert_eq!(store.conversation_after("").await.unwrap(), None);
}

#[tokio::test]
async fn a_tool_that_ends_the_turn_gives_the_answer() {
    let done = fixed(named("a"), ToolResult::new("ok").with_reply("Shipped.").ending_turn());
    assert_eq!(
        Chat::new([calls("a")], |it| it.tool(done)).agent.ask("go").await.unwrap(),
        "Shipped."
    );
}

#[tokio::test]
async fn what_is_no_whole_answer_is_an_error() {
    let mut cut_off = Answer::text("It beg");
    cut_off.cut_off = true;
    let chat = Chat::new([cut_off, calls("a"), Answer::text("Half done.")], |it| {
        it.tool(fixed(named("a"), ToolResult::new("ok"))).settings(|it| it.max_steps = 1)
    });
    let fault = async |text: &str| chat.agent.ask(text).await.unwrap_err();
    assert!(matches!(fault("1").await, AskError::CutOff { text, .. } if text == "It beg"));
    assert!(
        matches!(fault("2").await, AskError::Unfinished { report, .. } if report == "Half done.")
    );
    assert!(matches!(fault("3").await, AskError::Turn(TurnError::Provider(_))));
    assert!(matches!(fault(&"x".repeat(100_001)).await, AskError::Turn(TurnError::TooLong { .. })));
    chat.agent.shutdown(Duration::ZERO).await;
    assert!(matches!(fault("4").await, AskError::Stopped(Ending::Aborted)));
}

struct Filter;

#[async_trait]
impl Hooks for Filter {
    fn wants(&self, point: HookPoint) -> bool {
        matches!(point, HookPoint::Message | HookPoint::BeforeSend)
    }

    async fn message(&self, context: &ToolContext) -> Decision<Rewrite> {
        if context.inbound().text == "rude" {
            Decision::Veto(String::new())
        } else {
            Decision::Keep
        }
    }

    async fn before_send(&self, _: &ToolContext, _: &Content) -> Decision<Content> {
        Decision::Veto(String::new())
    }
}

#[tokio::test]
async fn hooks_can_veto_a_question_and_its_answer() {
    let chat = Chat::new([Answer::text("a secret")], |it| it);
    chat.agent.add_hooks(Arc::new(Filter));
    for text in ["rude", "polite"] {
        assert!(matches!(chat.agent.ask(text).await, Err(AskError::Stopped(Ending::Vetoed))));
    }
    assert_eq!(chat.questions(), ["polite"]);
}

#[tokio::test(start_paused = true)]
async fn dropping_a_question_stops_its_turn() {
    let log = Log::default();
    let chat = Chat::new([calls("slow")], |it| it.tool(log.tool(named("slow"), 100)));
    tokio::time::timeout(Duration::from_millis(50), chat.agent.ask("go")).await.unwrap_err();
    tokio::time::sleep(Duration::from_secs(1)).await;
    assert_eq!((log.read().as_str(), chat.model.requests().len()), ("+slow", 1));
}

#[tokio::test]
async fn a_stream_has_each_event_and_ends_though_a_tool_keeps_its_context() {
    let keeper = tool_fn(named("a"), async |context, _| {
        std::mem::forget(context);
        Ok(ToolResult::new("ok"))
    });
    let chat = Chat::new([calls("a"), Answer::text("All done.")], |it| it.tool(keeper));
    let events: Vec<Event> = chat.agent.stream("go").try_collect().await.unwrap();
    let told = events.iter().map(|event| match event {
        Event::ToolStart { .. } => "start",
        Event::ToolEnd { .. } => "end",
        Event::Delta { text, .. } | Event::Reply { text, .. } => text,
        other => panic!("{other:?}"),
    });
    assert_eq!(Vec::from_iter(told), ["start", "end", "All ", "done.", "All done."]);

    let failed = chat.agent.stream("again").try_collect::<Vec<_>>().await;
    assert!(matches!(failed, Err(AskError::Turn(TurnError::Provider(_)))));
}

fn waiting(outcome: Result<String, AskError>) -> PendingApproval {
    match outcome {
        Err(AskError::NeedsApproval(mut calls)) => calls.remove(0),
        other => panic!("{other:?}"),
    }
}

#[tokio::test]
async fn an_approval_from_code_goes_on_with_all_that_its_question_has_done_and_works_once() {
    let log = Log::default();
    let answers = [calls("look"), calls("pay"), calls("pay"), Answer::text("Paid twice.")];
    let tools = [log.tool(named("look"), 0), log.tool(named("pay").risky(), 0)];
    let chat = Chat::new(answers, |it| it.tools(tools).approval(|_| Verdict::Ask));
    let first = waiting(chat.agent.ask("Pay the bill.").await);
    assert_eq!((first.tool.as_str(), log.read().as_str()), ("pay", "+look -look"));

    let second = waiting(chat.agent.approve(&first).await);
    assert_eq!(chat.agent.approve(&second).await.unwrap(), "Paid twice.");
    assert_eq!((&*chat.questions()[0], &*chat.results()[0]), ("Pay the bill.", "look"));
    assert!(matches!(chat.agent.approve(&first).await, Err(AskError::NoSuchApproval)));
    assert_eq!(log.read(), "+look -look +pay -pay +pay -pay");
}

#[tokio::test]
async fn a_declined_call_cannot_be_approved() {
    let log = Log::default();
    let chat = Chat::new([calls("pay")], |it| {
        it.tool(log.tool(named("pay").risky(), 0)).approval(|_| Verdict::Ask)
    });
    let call = waiting(chat.agent.ask("Pay.").await);
    assert!(chat.agent.decline(&call.user, &call.code).await.unwrap());
    assert!(matches!(chat.agent.approve(&call).await, Err(AskError::NoSuchApproval)));
    assert_eq!(log.read(), "");
}

#[cfg(feature = "sqlite")]
#[test]
fn one_store_keeps_an_admins_waiting_call_through_a_restart() {
    let (folder, log) = (tempfile::tempdir().unwrap(), Log::default());
    let start = async |answers: Vec<Answer>| {
        let store = SqliteStore::open(folder.path().join("bot.db")).await.unwrap();
        let pay = log.tool(named("pay").risky().with_role(Role::Admin), 0);
        Chat::new(answers, |it| it.store(store).tool(pay).approval(|_| Verdict::Ask))
    };
    let runtime = || tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    runtime().block_on(async {
        let chat = start(vec![calls("pay"), Answer::text("Please confirm.")]).await;
        chat.say(alice(), "Pay the bill.").await.ending.unwrap();
    });
    runtime().block_on(async {
        let chat = start(vec![Answer::text("Paid.")]).await;
        let calls = chat.agent.approvals(&alice().id).await.unwrap();
        assert_eq!(calls[0].arguments, json!({}));
        assert_eq!(chat.agent.approve(&calls[0]).await.unwrap(), "Paid.");
        assert_eq!(chat.questions()[0], "Pay the bill.");
    });
    assert_eq!(log.read(), "+pay -pay");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_question_can_be_spawned() {
    let agent = Chat::new([Answer::text(r#"{"value": 7}"#)], |it| it).agent;
    let asking = tokio::spawn(async move { agent.ask_as::<u8>("How many?").await });
    assert_eq!(asking.await.unwrap().unwrap(), 7);
}

#[tokio::test]
async fn a_call_that_is_looked_up_goes_on_with_its_question_and_many_such_can_wait() {
    let store = InMemoryStore::default();
    let pay = fixed(named("pay").risky(), ToolResult::new("paid"));
    let chat = Chat::new((0..20).map(|_| calls("pay")), |it| {
        it.tool(pay).store(store.clone()).approval(|_| Verdict::Ask)
    });
    let first = waiting(chat.agent.ask("Pay bill 0.").await);
    for bill in 1..20 {
        waiting(chat.agent.ask(format!("Pay bill {bill}.")).await);
    }
    let all = chat.agent.approvals(&first.user).await.unwrap();
    let found = all.iter().find(|call| call.code == first.code).unwrap();
    chat.model.will_answer(Answer::text("Paid."));
    assert_eq!(chat.agent.approve(found).await.unwrap(), "Paid.");
    assert_eq!(chat.questions()[0], "Pay bill 0.");

    // An agent that has not seen the question still keeps it out of the store.
    let pay = fixed(named("pay").risky(), ToolResult::new("paid"));
    let restarted = Chat::new([Answer::text("Paid.")], |it| it.tool(pay).store(store.clone()));
    let other = all.iter().find(|call| call.code != first.code).unwrap();
    assert_eq!(restarted.agent.approve(other).await.unwrap(), "Paid.");
    assert_eq!(store.conversation_after("").await.unwrap(), None);
}

struct Rewriter;

#[async_trait]
impl Hooks for Rewriter {
    fn wants(&self, point: HookPoint) -> bool {
        point == HookPoint::Message
    }

    async fn message(&self, _: &ToolContext) -> Decision<Rewrite> {
        Decision::Change(Rewrite::new("Pay another bill.", true))
    }
}

#[tokio::test]
async fn an_approval_does_not_give_back_the_rights_that_a_hook_has_taken() {
    let pay = tool_fn(named("pay").risky(), async |context, _| {
        Ok(ToolResult::new("").with_reply(context.speaker().role.to_string()).ending_turn())
    });
    let chat = Chat::new([calls("pay")], |it| it.tool(pay));
    chat.agent.add_hooks(Arc::new(Rewriter));
    let call = waiting(chat.agent.ask(from(alice(), "Pay the bill.")).await);
    assert_eq!(chat.agent.approve(&call).await.unwrap(), "member");
}

#[tokio::test]
async fn a_sub_agent_neither_holds_up_a_question_nor_spoils_its_answer() {
    let (log, helper) = (Log::default(), Arc::new(SubAgent::new("helper", "Help.")));
    let hand_on = tool_fn(named("hand_on"), move |context, _| {
        let helper = Arc::clone(&helper);
        async move {
            assert!(context.delegate_in_background(&helper, "work").is_err());
            context.delegate(&helper, "work").await.map(ToolResult::new)
        }
    });
    let mut cut_off = Answer::text("I could not p");
    cut_off.cut_off = true;
    let chat = Chat::new([calls("hand_on"), calls("pay"), cut_off, Answer::text("No.")], |it| {
        it.tools([hand_on, log.tool(named("pay").risky(), 0)]).approval(|_| Verdict::Ask)
    });
    assert_eq!(chat.agent.ask("Pay.").await.unwrap(), "No.");
    assert_eq!((chat.results(), log.read()), (vec!["I could not p".to_owned()], String::new()));
    assert!(format!("{:?}", chat.model.requests()[2]).contains("a sub-agent cannot ask here"));
}
