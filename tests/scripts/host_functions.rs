//! Typed functions of the embedding program.

use std::{collections::HashMap, sync::Arc};

use serde::{Deserialize, Serialize};
use vicky_core::{
    Agent, ConversationId, InMemoryStore, Inbound, Speaker, State, UserId,
    testing::{Recorder, ScriptedModel},
};
use vicky_script::{Scripts, Source, host_definitions, host_function};

use crate::rig::go;

#[derive(Deserialize, Serialize, schemars::JsonSchema)]
struct Cup {
    tea: String,
}

#[derive(Serialize)]
struct Bill {
    payer: UserId,
    cents: u32,
    note: Option<String>,
}

#[host_function]
fn bill(
    cups: Vec<Cup>,
    payer: UserId,
    price: State<u32>,
    #[param(default = 0)] tip: u32,
    note: Option<&str>,
) -> anyhow::Result<Bill> {
    assert!(cups.iter().all(|cup| cup.tea != "panic"));
    if cups.iter().any(|cup| cup.tea == "coffee") {
        return Err(anyhow::anyhow!("that is no tea").context("no bill"));
    }
    Ok(Bill { payer, cents: *price * cups.len() as u32 + tip, note: note.map(str::to_owned) })
}

async fn outcome(agent: &Agent, scripts: &Scripts, file: &str, body: &str) -> String {
    scripts.load(Source::new(file, &go(file, "", body)).unwrap()).await.unwrap();
    let (chat, message) = (
        Recorder::default(),
        Inbound::new(ConversationId::console("demo"), Speaker::member("7"), "/go"),
    );
    match agent.receive(message, chat.clone()).await {
        Ok(_) => chat.said().concat(),
        Err(error) => error.to_string(),
    }
}

#[tokio::test]
async fn a_script_gives_its_arguments_in_order_and_is_told_what_does_not_fit() {
    let agent = Agent::builder(ScriptedModel::default()).with_state(300u32).build().unwrap();
    let scripts = Scripts::builder(&agent).host_function(bill_function()).build();
    for (js, lua, expected) in [
        ("[{ tea: 'a' }]", "{ { tea = 'a' } }", "7 300 none"),
        ("[{ tea: 'a' }], 50, 'hot'", "{ { tea = 'a' } }, 50, 'hot'", "7 350 hot"),
        ("[], undefined, 'hot'", "{}, nil, 'hot'", "7 0 hot"),
        ("", "", "vicky.host.bill: \"cups\" is a required property"),
        ("[{ tea: 'a' }], -1", "{ { tea = 'a' } }, -1", "vicky.host.bill: `tip`: -1"),
        ("[], 1, 'a', 2", "{}, 1, 'a', 2", "too many arguments; it takes (cups, tip, note)"),
        ("[{ tea: 'coffee' }]", "{ { tea = 'coffee' } }", "no bill: that is no tea"),
        ("[{ tea: 'panic' }]", "{ { tea = 'panic' } }", "vicky.host.bill crashed"),
    ] {
        let js = format!(
            "const b = await vicky.host.bill({js}); return `${{b.payer}} ${{b.cents}} ${{b.note ?? 'none'}}`"
        );
        let lua = format!(
            "local b = vicky.host.bill({lua}); return `{{b.payer}} {{b.cents}} {{b.note or 'none'}}`"
        );
        for (file, body) in [("a.js", js), ("a.lua", lua)] {
            let outcome = outcome(&agent, &scripts, file, &body).await;
            assert!(outcome.contains(expected), "{body}: {outcome}");
        }
    }
}

#[tokio::test]
async fn a_wrong_name_is_told_the_right_ones() {
    let agent = Agent::builder(ScriptedModel::default()).build().unwrap();
    let scripts = Scripts::builder(&agent).host_function(bill_function()).build();
    for file in ["a.js", "a.lua"] {
        let outcome = outcome(&agent, &scripts, file, "return vicky.host.bil(1)").await;
        assert!(outcome.contains("has added no host function `bil`; it has bill"), "{outcome}");
    }
}

#[tokio::test]
async fn scripts_keep_their_data_in_the_agents_store_unless_they_are_given_another() {
    let store = Arc::new(InMemoryStore::default());
    for count in ["1", "2"] {
        let agent = Agent::builder(ScriptedModel::default()).store(store.clone()).build().unwrap();
        let scripts = Scripts::builder(&agent).build();
        let body = "return String(await vicky.kv.incr('starts'))";
        assert_eq!(outcome(&agent, &scripts, "a.js", body).await, count);
    }
}

#[derive(Serialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Shelf {
    Top,
}

type Fallible<T> = Result<T, String>;

/// Find a tea. A comment would end at */ if that were kept.
#[host_function(name = "new")]
async fn find(class: Option<u8>, tea: &str) -> Fallible<HashMap<String, Shelf>> {
    Ok([(format!("{tea} {class:?}"), Shelf::Top)].into())
}

#[test]
fn an_editor_is_given_the_types() {
    let text = host_definitions(&[bill_function(), find_function()]).text;
    let expected = r#"interface HostFunctions {
  bill: ($cups: Array<{ "tea": string }>, $tip?: number, $note?: string | null) => Promise<any>;
  /** Find a tea. A comment would end at * / if that were kept. */
  new: ($class: number | null | undefined, $tea: string) => Promise<Record<string, "top">>;
}
"#;
    assert!(text.ends_with(expected), "{text}");
}
