//! Other people's programs against the server.

use std::{process::Stdio, time::Duration};

use crate::prelude::*;

const ADD: (&str, &str) = ("scripts/add.js", "export const execute = (ctx, { a, b }) => a + b;");

async fn python(world: &World, arguments: &[&str]) {
    let mut command = tokio::process::Command::new(std::env::var("TEST_PYTHON").unwrap());
    command.args(arguments).current_dir(world.home.path("..")).env("NO_PROXY", "127.0.0.1");
    let run = command.stdin(Stdio::null()).kill_on_drop(true).output();
    let output = tokio::time::timeout(Duration::from_secs(600), run).await.unwrap().unwrap();
    let [out, err] =
        [output.stdout, output.stderr].map(|it| String::from_utf8_lossy(&it).into_owned());
    assert!(output.status.success(), "{out}\n{err}");
}

fn script(name: &str) -> String {
    repository().join("tests/python").join(name).display().to_string()
}

/// It answers with what the tool has given, so the number cannot come from elsewhere.
fn adder(request: &Value) -> Move {
    let last = request["messages"].as_array().unwrap().last().unwrap();
    match last["role"] == "tool" {
        true => says(&format!(
            "The sum is **{}**. <img src=x onerror=alert(1)>",
            last["content"].as_str().unwrap()
        )),
        false => calls("add", json!({ "a": 40, "b": 2 })),
    }
}

#[tokio::test]
#[ignore = "needs a Python with tests/python/requirements.txt, named in TEST_PYTHON"]
async fn openais_client_streams_an_answer_that_used_a_script_tool() {
    let (world, api) = World::serving(json!({}), &[ADD]).await;
    world.model.will([calls("add", json!({ "a": 1, "b": 1 })), says("2")]);
    world.model.always(adder);
    python(&world, &[&script("openai_client.py"), &api.url, ACME]).await;
    assert_eq!(world.model.saw("user"), ["My name is Ann.", "1 + 1?"]);
    assert_eq!(world.model.saw("assistant")[0], "Hello, Ann.");
    assert!(world.model.saw("system")[0].starts_with("Be exact."));
}

#[tokio::test]
#[ignore = "needs a Python with tests/python/requirements.txt, named in TEST_PYTHON"]
async fn schemathesis_finds_no_server_error_and_no_answer_outside_the_document() {
    let settings = json!({ "limits": { "enabled": false }, "memory": { "enabled": true }, "approval": "auto" });
    let (world, api) = World::serving(settings, &[ADD]).await;
    world.model.always(|_| says("ok"));
    let session = api.with(ACME_ADMIN).session(json!({})).await;
    // Without a real id it would get little but 404s.
    let ids = format!(
        "[[operations]]\ninclude-path-regex = '^/api/(sessions|memory)/.id./'\nparameters = {{ id = '{session}' }}\n"
    );
    world.home.save("../schemathesis.toml", ids);
    let (document, key) =
        (format!("{}/openapi.json", api.url), format!("Authorization: Bearer {ACME_ADMIN}"));
    let checks = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance";
    // That stream has no end.
    let left_out = ["--exclude-path", "/api/sessions/{id}/events", "--phases", "coverage,fuzzing"];
    let run = [
        "-m",
        "schemathesis.cli",
        "run",
        &document,
        "-H",
        &key,
        "--checks",
        checks,
        "--max-examples",
        "25",
        "--seed",
        "1",
    ];
    python(&world, &[&run[..], &left_out].concat()).await;
}

#[tokio::test]
#[ignore = "needs Prometheus"]
async fn prometheus_scrapes_the_metrics_with_an_admin_key() {
    let (world, api) = World::serving(json!({}), &[]).await;
    world.member().tells("hello").await;
    let target = api.url.trim_start_matches("http://");
    let scrape = format!(
        "authorization: {{credentials: {ACME_ADMIN}}}, static_configs: [{{targets: ['{target}']}}]"
    );
    let (_server, url) = crate::work::operations::prometheus(&world.home, &scrape).await;
    let query = reqwest::Client::builder()
        .no_proxy()
        .build()
        .unwrap()
        .get(format!("{url}/api/v1/query?query=vicky_turns_total"));
    let scraped = async {
        while read(query.try_clone().unwrap()).await.1["data"]["result"][0]["value"][1] != "1" {
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
    };
    tokio::time::timeout(crate::support::PATIENCE, scraped).await.unwrap();
}
