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

const PNG: &[u8] = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\0\x01\0\0\0\x01";

#[derive(Debug, thiserror::Error)]
enum Fault {
    #[error("the menu is unreadable")]
    Hides(#[source] std::io::Error),
    #[error("the menu is unreadable: {0}")]
    Quotes(#[source] std::io::Error),
}

fn disk_error() -> std::io::Error {
    std::io::Error::other("the disk is gone")
}

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Tree {
    branches: Vec<Tree>,
}

struct Cafe;

#[tool_group]
impl Cafe {
    /// Show a picture.
    #[tool]
    async fn photo(is_broken: bool) -> Result<Image, NotAnImage> {
        Image::from_bytes("cup", if is_broken { b"not a picture at all" } else { PNG })
    }

    /// Show a picture with a caption.
    #[tool]
    async fn sign() -> Result<ToolResult, NotAnImage> {
        Ok(ToolResult::new("Open.").with_image(Image::from_bytes("sign", PNG)?))
    }

    /// Show a page.
    #[tool]
    fn page() -> Content {
        vec![Segment::Text("Today: ".to_owned()), Segment::image(PNG)].into()
    }

    /// Show the pictures, if there are any.
    #[tool]
    async fn album() -> Option<Vec<Image>> {
        Some(vec![Image::from_bytes("a", PNG).ok()?, Image::from_bytes("b", PNG).ok()?])
    }

    /// Fail through anyhow.
    #[tool]
    async fn with_anyhow() -> anyhow::Result<()> {
        Err(anyhow::Error::new(disk_error()).context("the menu is unreadable"))
    }

    /// Fail with an error of its own.
    #[tool]
    fn with_source(quotes: bool) -> Result<(), Fault> {
        Err(if quotes { Fault::Quotes(disk_error()) } else { Fault::Hides(disk_error()) })
    }

    /// Fail with a box.
    #[tool]
    async fn with_box() -> Result<(), Box<dyn std::error::Error>> {
        Err(Fault::Hides(disk_error()).into())
    }

    /// Fail with a `ToolError` that was made of an anyhow error.
    #[tool]
    async fn with_tool_error() -> Result<(), ToolError> {
        Self::with_anyhow().await.map_err(ToolError::new)
    }

    /// Borrow arguments.
    #[tool]
    async fn borrow(name: Option<&str>, sizes: &[u8], tree: Option<Tree>) -> String {
        format!("{name:?} {sizes:?} {:?}", tree.map(|tree| tree.branches.len()))
    }
}

async fn outcomes(
    calls: &[(&str, Value)],
    set_up: impl FnOnce(AgentBuilder) -> AgentBuilder,
) -> Vec<Outcome> {
    let step = calls
        .iter()
        .fold(Answer::default(), |step, (name, given)| step.with_call(*name, given.clone()));
    let chat = Chat::new([step, Answer::text("ok")], set_up);
    chat.agent.ask("go").await.unwrap();
    let messages = chat.last_request().messages;
    let Message::Assistant(step) = &*messages[1] else { panic!("{messages:?}") };
    step.calls.iter().map(|call| call.outcome.clone()).collect()
}

#[tokio::test]
async fn a_returned_picture_reaches_the_model_as_a_picture() {
    let (whole, broken) = (json!({ "is_broken": false }), json!({ "is_broken": true }));
    let calls = [
        ("photo", whole),
        ("page", json!({})),
        ("album", json!({})),
        ("photo", broken),
        ("sign", json!({})),
    ];
    let outcomes = outcomes(&calls, |it| it.group(Cafe)).await;
    assert_eq!(
        Vec::from_iter(outcomes.iter().map(|it| (it.text.as_str(), it.images.len()))),
        [
            ("[image: cup]", 1),
            ("Today: [image: 1]", 1),
            ("[image: a][image: b]", 2),
            ("Error: the picture is not a PNG, JPEG, GIF or WebP file", 0),
            ("Open.", 1),
        ]
    );
    for image in outcomes.iter().flat_map(|it| &it.images) {
        assert_eq!(image.content(), Some(("image/png", "iVBORw0KGgoAAAANSUhEUgAAAAEAAAAB")));
    }
}

#[tokio::test]
async fn the_model_reads_each_cause_of_an_error_once() {
    let calls = [
        ("with_anyhow", json!({})),
        ("with_source", json!({ "quotes": false })),
        ("with_source", json!({ "quotes": true })),
        ("with_box", json!({})),
        ("with_tool_error", json!({})),
    ];
    let texts =
        Vec::from_iter(outcomes(&calls, |it| it.group(Cafe)).await.into_iter().map(|it| it.text));
    assert_eq!(texts, ["Error: the menu is unreadable: the disk is gone"; 5]);
    let for_the_chat = ToolError::public(Cafe::with_anyhow().await.unwrap_err());
    assert_eq!(for_the_chat.to_string(), "the menu is unreadable");
}

#[tokio::test]
async fn borrowed_optional_and_recursive_parameters_are_read() {
    let tree = json!({ "branches": [{ "branches": [] }] });
    let calls = [
        ("borrow", json!({ "sizes": [] })),
        ("borrow", json!({ "name": "a", "sizes": [1], "tree": tree })),
        ("borrow", json!({ "sizes": [], "tree": { "branches": [{ "branches": 5 }] } })),
    ];
    let outcomes = outcomes(&calls, |it| it.group(Cafe)).await;
    assert_eq!([&outcomes[0].text, &outcomes[1].text], ["None [] None", "Some(\"a\") [1] Some(1)"]);
    assert!(outcomes[2].text.starts_with("Error: invalid arguments"), "{outcomes:?}");
}

struct Till;

#[tool_group]
impl Till {
    /// Take money.
    #[tool]
    fn take(State(total): State<AtomicU64>, currency: &State<String>, cents: u64) -> String {
        format!("{} {}", total.fetch_add(cents, Ordering::Relaxed) + cents, **currency)
    }
}

#[tokio::test]
async fn state_is_found_by_its_type_and_the_model_never_sees_it() {
    let total = std::sync::Arc::new(AtomicU64::new(1));
    let outcomes = outcomes(&[("take", json!({ "cents": 2, "currency": "forged" }))], |it| {
        it.group(Till).with_state(total.clone()).with_state("EUR".to_owned())
    })
    .await;
    assert_eq!((outcomes[0].text.as_str(), total.load(Ordering::Relaxed)), ("3 EUR", 3));
    assert_eq!(Till::take(State::new(AtomicU64::new(5)), &State::new("¥".to_owned()), 1), "6 ¥");
    let schema = std::sync::Arc::new(Till).tools()[0].spec().parameters.clone();
    assert_eq!(Vec::from_iter(schema["properties"].as_object().unwrap().keys()), ["cents"]);
}

#[test]
fn a_tool_whose_state_is_missing_is_refused_also_while_the_agent_runs() {
    let agent = Chat::new([], |it| it.with_state(AtomicU64::new(0))).agent;
    let error = agent.registry().register_all(std::sync::Arc::new(Till).tools()).unwrap_err();
    assert!(
        error.to_string().starts_with("`take` needs a `State<alloc::string::String>`"),
        "{error}"
    );
}
