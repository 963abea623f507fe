use schemars::JsonSchema;
use serde::Deserialize;
use vicky_core::*;

use crate::support::*;

#[derive(Debug, PartialEq, Deserialize, JsonSchema)]
struct Order {
    /// The name on the menu.
    tea: String,
    cups: u8,
    note: Option<String>,
}

fn two_oolong() -> Order {
    Order { tea: "oolong".to_owned(), cups: 2, note: None }
}

const GOOD: &str = r#"{"tea": "oolong", "cups": 2, "note": null}"#;

#[tokio::test]
async fn the_model_gets_the_schema_and_its_answer_is_read_as_models_write_it() {
    for text in [GOOD, "Sure:\n```json\n{\"tea\": \"oolong\", \"cups\": \"2\"}\n```\n"] {
        let chat = Chat::new([Answer::text(text), Answer::text("Enjoy.")], |it| it);
        assert_eq!(chat.agent.ask_as::<Order>("Two oolong.").await.unwrap(), two_oolong());
        let request = chat.last_request();
        let schema = request.answer_schema.unwrap();
        assert_eq!(schema["properties"]["tea"]["description"], "The name on the menu.");
        assert!(request.system.contains(&schema.to_string()));

        chat.agent.ask("Thanks.").await.unwrap();
        assert_eq!(chat.last_request().answer_schema, None);
    }
}

#[tokio::test]
async fn a_type_that_is_no_object_is_asked_for_as_a_field() {
    #[derive(Debug, PartialEq, Deserialize, JsonSchema)]
    enum Tree {
        Leaf,
        Fork(Vec<Tree>),
    }

    let answers =
        [r#"{"value": [1, 2]}"#, r#"{"value": null}"#, r#"{"value": {"Fork": ["Leaf"]}}"#];
    let chat = Chat::new(answers.map(Answer::text), |it| it);
    assert_eq!(chat.agent.ask_as::<Vec<u8>>("?").await.unwrap(), [1, 2]);
    assert_eq!(chat.agent.ask_as::<Option<Order>>("?").await.unwrap(), None);
    assert_eq!(chat.agent.ask_as::<Tree>("?").await.unwrap(), Tree::Fork(vec![Tree::Leaf]));
}

#[tokio::test]
async fn an_answer_that_does_not_fit_is_asked_for_again_twice_at_most() {
    let bad = ["Two oolong, coming up!", r#"{"tea": "oolong", "cups": 300}"#];
    let menu = fixed(named("menu"), ToolResult::new("oolong"));
    let answers = [calls("menu")].into_iter().chain([bad[0], bad[1], GOOD].map(Answer::text));
    let chat = Chat::new(answers, |it| it.tool(menu));
    assert_eq!(chat.agent.ask_as::<Order>("Two oolong.").await.unwrap(), two_oolong());
    let told = format!("{:?}", chat.last_request().messages);
    assert!(told.contains("it is not JSON") && told.contains("`cups`: 300"), "{told}");

    let chat = Chat::new([bad[0], bad[0], bad[1], GOOD].map(Answer::text), |it| it);
    let error = chat.agent.ask_as::<Order>("Two oolong.").await.unwrap_err();
    assert!(matches!(&error, AskError::Unfit { text, .. } if text == bad[1]), "{error}");
}

#[tokio::test]
async fn an_approval_ends_in_the_typed_answer() {
    let pay = fixed(named("pay").risky(), ToolResult::new("paid"));
    let chat =
        Chat::new([calls("pay"), Answer::text(GOOD)], |it| it.tool(pay).approval(|_| Verdict::Ask));
    let Err(AskError::NeedsApproval(calls)) = chat.agent.ask_as::<Order>("Pay.").await else {
        panic!("it has not asked");
    };
    assert_eq!(chat.agent.approve_as::<Order>(&calls[0]).await.unwrap(), two_oolong());
}

#[tokio::test]
async fn a_summary_and_a_last_report_are_not_forced_into_the_type() {
    let chat = Chat::new([GOOD, GOOD, "They ordered tea.", GOOD].map(Answer::text), |it| {
        it.tool(fixed(named("a"), ToolResult::new("ok")))
            .settings(|it| (it.max_rounds, it.max_steps) = (2, 1))
    });
    let ask =
        async || chat.agent.ask_as::<Order>(Inbound::new(group(), bob(), "Two oolong.")).await;
    for _ in 0..3 {
        ask().await.unwrap();
    }
    chat.model.will_answer(calls("a")).will_answer(Answer::text("I got half way."));
    assert!(matches!(chat.agent.ask_as::<Order>("Go.").await, Err(AskError::Unfinished { .. })));
    let is_typed = |request: &Request| {
        request.answer_schema.is_some() || request.system.contains("JSON Schema")
    };
    assert_eq!(
        Vec::from_iter(chat.model.requests().iter().map(is_typed)),
        [true, true, false, true, true, false]
    );
}

#[tokio::test]
async fn the_model_is_asked_for_the_answer_though_a_tool_has_replied_and_ended_the_turn() {
    let order =
        fixed(named("order"), ToolResult::new("ok").with_reply("It is on its way.").ending_turn());
    let chat =
        Chat::new([calls("order"), Answer::text(""), Answer::text(GOOD)], |it| it.tool(order));
    assert_eq!(chat.agent.ask_as::<Order>("Two oolong.").await.unwrap(), two_oolong());
}

#[tokio::test]
async fn an_answer_without_its_wrapper_is_not_taken_for_none() {
    let chat = Chat::new([GOOD, "[1, 2]", "{}", GOOD].map(Answer::text), |it| it);
    assert_eq!(chat.agent.ask_as::<Option<Order>>("?").await.unwrap(), Some(two_oolong()));
    assert_eq!(chat.agent.ask_as::<Vec<u8>>("?").await.unwrap(), [1, 2]);
    assert_eq!(chat.agent.ask_as::<Option<Order>>("?").await.unwrap(), Some(two_oolong()));
}
