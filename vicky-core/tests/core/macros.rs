use std::{
    sync::atomic::{AtomicU64, Ordering},
    time::Duration,
};

use serde_json::{Value, json};
use vicky_core::*;

use crate::support::*;

#[derive(serde::Deserialize, serde::Serialize, schemars::JsonSchema)]
struct Point {
    x: i32,
    y: i32,
}

/// Move a point.
///
/// It moves right.
#[tool(group = "geometry")]
async fn shift(
    user: UserId,
    context: &ToolContext,
    /// Where it starts.
    point: Point,
    #[param(default = 2, name = "byHowMuch")] by: i32,
    label: Option<String>,
) -> ToolResult {
    ToolResult::new(format!("{} {label:?} {user} {}", point.x + by, context.conversation()))
}

/// Mirror a point.
#[tool(group = "geometry", name = "mirror", role = "admin", risky, alone, timeout_ms = 250)]
fn flip(point: Point) -> Point {
    Point { x: point.y, y: point.x }
}

/// Read a number.
#[tool]
fn parse(text: &str) -> Result<u8, std::num::ParseIntError> {
    text.parse()
}

/// Do nothing.
#[tool]
async fn idle() {}

/// Fall over.
#[tool]
fn stumble() -> String {
    panic!("on the blocking pool")
}

#[derive(Default)]
struct Tally(AtomicU64);

#[tool_group(name = "tally")]
impl Tally {
    /// Add to the total.
    #[tool]
    async fn add(&self, n: u64) -> u64 {
        self.0.fetch_add(n, Ordering::Relaxed) + n
    }

    /// Give the total.
    #[tool(alone)]
    fn total(&self, speaker: &Speaker) -> Result<ToolResult, String> {
        Ok(ToolResult::new(format!("{} for {}", self.0.load(Ordering::Relaxed), speaker.name)))
    }
}

async fn results(calls: &[(&str, Value)]) -> Vec<String> {
    let step = calls
        .iter()
        .fold(Answer::default(), |it, (name, given)| it.with_call(*name, given.clone()));
    let chat = Chat::new([step, Answer::text("ok")], |it| {
        it.tools(annotated_tools()).group(Tally::default())
    });
    chat.say(alice(), "go").await;
    chat.results()
}

#[test]
fn the_schema_comes_from_the_signature_without_the_context() {
    let tool = shift_tool();
    assert_eq!(tool.spec().description, "Move a point.\n\nIt moves right.");
    let point = json!({
        "description": "Where it starts.",
        "type": "object",
        "properties": { "x": { "type": "integer" }, "y": { "type": "integer" } },
        "required": ["x", "y"],
    });
    let schema = &tool.spec().parameters;
    assert_eq!(schema["required"], json!(["point"]));
    assert_eq!(
        schema["properties"],
        json!({
            "point": point,
            "byHowMuch": { "type": "integer", "default": 2 },
            "label": { "type": ["string", "null"] },
        })
    );
}

#[test]
fn options_reach_the_spec_and_tools_are_collected() {
    let spec = flip_tool().spec().clone();
    assert_eq!((spec.role, spec.risky, spec.alone), (Role::Admin, true, true));
    assert_eq!(spec.timeout, Some(Duration::from_millis(250)));
    let names: Vec<_> =
        annotated_group("geometry").iter().map(|it| it.spec().name.clone()).collect();
    assert_eq!(names, ["mirror", "shift"]);
    assert_eq!(annotated_tools().len(), 5);
}

#[tokio::test]
async fn arguments_and_return_values_convert() {
    let point = json!({ "x": "1", "y": 5 });
    let results = results(&[
        ("shift", json!({ "point": point, "user": "forged" })),
        ("mirror", json!({ "point": point })),
        ("parse", json!({ "text": "42" })),
        ("parse", json!({ "text": "x" })),
        ("idle", json!({})),
        ("stumble", json!({})),
    ])
    .await;
    assert_eq!(
        results,
        [
            "3 None 1 group:300",
            r#"{"x":5,"y":1}"#,
            "42",
            "Error: invalid digit found in string",
            "(done, with no output)",
            "Error: the tool crashed with an internal error",
        ]
    );
}

#[tokio::test]
async fn a_value_that_rust_cannot_hold_names_its_field() {
    let results =
        results(&[("shift", json!({ "point": { "x": 1, "y": 5_000_000_000u64 } }))]).await;
    assert!(results[0].contains("`point.y`"), "{results:?}");
}

#[tokio::test]
async fn the_methods_of_a_group_share_their_state() {
    let calls = [("add", json!({ "n": 2 })), ("add", json!({ "n": 3 })), ("total", json!({}))];
    assert_eq!(results(&calls).await, ["2", "5", "5 for Alice"]);
}

async fn by_path(spec: &ToolSpec, _: &ToolContext, given: &mut Value) -> Result<Risk, ToolError> {
    match given["path"].as_str() {
        Some("/") => Err(ToolError::new(format!("{} cannot take the root", spec.name))),
        Some("scratch") => {
            given["path"] = "/tmp/scratch".into();
            Ok(Risk::Safe)
        }
        _ => Ok(Risk::Confirm("It cannot be undone.".to_owned())),
    }
}

struct Disk;

#[tool_group(fold = "disk", risky, assess = by_path)]
impl Disk {
    /// Erase a file.
    #[tool]
    async fn erase(&self, path: String) -> String {
        format!("erased {path}")
    }

    /// Measure a file.
    #[tool(fold = "sizes", assess = Self::always_safe)]
    async fn measure(&self, path: String) -> String {
        format!("measured {path}")
    }

    async fn always_safe(_: &ToolSpec, _: &ToolContext, _: &mut Value) -> Result<Risk, ToolError> {
        Ok(Risk::Safe)
    }
}

#[test]
fn a_method_has_the_fold_of_its_group_unless_it_names_one() {
    let tools = std::sync::Arc::new(Disk).tools();
    let folds: Vec<_> = tools.iter().map(|tool| tool.spec().fold.as_deref()).collect();
    assert_eq!(folds, [Some("disk"), Some("sizes")]);
    assert_eq!(flip_tool().spec().fold, None);
}

#[tokio::test]
async fn an_assessment_completes_refuses_or_holds_a_call_and_a_method_may_have_its_own() {
    let step = [("erase", "scratch"), ("erase", "/"), ("measure", "/"), ("erase", "thesis")]
        .into_iter()
        .fold(Answer::default(), |step, (name, path)| {
            step.with_call(name, json!({ "path": path }))
        });
    let chat = Chat::new([step, Answer::text("ok")], |agent| agent.group(Disk));
    let heard = chat.say(alice(), "go").await.said.join("\n");
    let results = chat.results();
    assert_eq!(
        results[..3],
        ["erased /tmp/scratch", "Error: erase cannot take the root", "measured /"]
    );
    assert!(!results[3].contains("erased"), "{results:?}");
    assert!(heard.contains("It cannot be undone."), "{heard}");
}
