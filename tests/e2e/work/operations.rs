//! Operating: `/aiops` against a real Prometheus, long notifications, and the compose file.

use std::process::Stdio;

use crate::prelude::*;

const RULES: &str = "groups: [{name: test, interval: 1s, rules: [{alert: InstanceDown, expr: up == 0, labels: {severity: page}}]}]";

/// Gives its address.
pub(crate) async fn prometheus(home: &Home, scrape: &str) -> (Process, String) {
    let scrapes = format!("[{{job_name: shop, scrape_interval: 1s, {scrape}}}]");
    home.save("../rules.yml", RULES).save(
        "../prometheus.yml",
        format!("{{rule_files: [rules.yml], scrape_configs: {scrapes}}}"),
    );
    let address = format!("127.0.0.1:{}", free_port());
    let mut command = tokio::process::Command::new("prometheus");
    command.args([
        "--config.file=prometheus.yml",
        "--storage.tsdb.path=tsdb",
        &format!("--web.listen-address={address}"),
    ]);
    let server = Process::start(
        command.current_dir(home.path("..")).stderr(Stdio::piped()).kill_on_drop(true),
    );
    server.log.shows("Server is ready").await;
    (server, format!("http://{address}"))
}

/// Each agent passes on what its tools have given, so the report can hold only what was really found.
fn investigator(request: &Value) -> Move {
    let messages = request["messages"].as_array().unwrap();
    let results = Vec::from_iter(
        messages.iter().filter(|it| it["role"] == "tool").map(|it| it["content"].as_str().unwrap()),
    );
    let is = |words| messages[0]["content"].as_str().unwrap().contains(words);
    match results.len() {
        0 if is("You plan") => calls("prometheus_alerts", json!({}))
            .and_calls("file_search", json!({ "query": "InstanceDown remedies" })),
        0 if is("You carry out") => calls("prometheus_query", json!({ "query": "up == 0" }))
            .and_calls("log_search", json!({ "topic": "shop", "pattern": "out of memory" })),
        0 if is("You lead") => calls("delegate", json!({ "agent": "planner", "task": "plan" })),
        1 if is("You lead") => {
            calls("delegate", json!({ "agent": "executor", "task": results[0] }))
        }
        _ => says(&format!("# Report\n{}", results.join("\n"))),
    }
}

#[tokio::test]
#[ignore = "needs Prometheus"]
async fn firing_alerts_runbooks_metrics_and_logs_become_a_report() {
    let desk = Desk::new(json!({})).await;
    // It answers every scrape with an error.
    let scrape = format!("static_configs: [{{targets: ['{}']}}]", Web::start().await.host);
    let (_server, url) = prometheus(&desk.home, &scrape).await;
    let operations =
        json!({ "prometheus": { "url": url }, "logs": { "shop": { "path": "logs/shop*.log" } } });
    desk.home.save("config.local.json", json!({ "operations": operations }).to_string());
    desk.save("logs/shop.log", "started\r\nFATAL: Out Of Memory in cart\r\n");
    desk.home.run(&["kb", "add", repository().join("runbooks").to_str().unwrap()]).await;
    let ask = async |text: &str| desk.home.run(&["ask", text]).await.out;
    let fires = async { while !ask("/tool prometheus_alerts").await.contains("\"firing\"") {} };
    tokio::time::timeout(crate::support::PATIENCE * 2, fires).await.unwrap();

    desk.model.always(investigator);
    let report = ask("/aiops").await;
    for finding in [
        "# Report",
        "\"alertname\":\"InstanceDown\"",
        "instance-down.md > InstanceDown > Remedies",
        "\"job\":\"shop\"} ",
        "Out Of Memory in cart",
    ] {
        assert!(report.contains(finding), "{finding} is not in {report}");
    }
    assert!(
        ask(r#"/tool prometheus_query {"query": "vector(7)", "minutes": 10}"#)
            .await
            .matches("=7")
            .count()
            >= 30
    );
    assert!(ask("/tool prometheus_query sum(").await.contains("parse error"));
    assert_eq!(desk.model.complaints(), [""; 0]);
}

#[tokio::test]
async fn a_log_gives_its_newest_matches_and_what_is_not_set_up_says_so() {
    let desk = Desk::new(json!({ "operations": { "logs": { "app": { "path": "app.log", "description": "The shop" } } } })).await;
    desk.save("app.log", b"error 1\nfine\nERROR \xff2\nerror 3\n");
    let search = |topic| ("log_search", json!({ "topic": topic, "pattern": "error", "limit": 2 }));
    let results =
        desk.turn(&[search("app"), search("../config"), ("prometheus_alerts", json!({}))]).await;
    assert_eq!(results[0], "ERROR \u{fffd}2\nerror 3");
    assert!(
        results[1].ends_with("app: The shop") && results[2].contains("operations.prometheus.url"),
        "{results:?}"
    );
}

#[tokio::test]
async fn a_long_notification_is_split_by_the_bytes_that_its_service_takes() {
    let web = Web::start().await;
    let hook = |format: &str| {
        (format.to_owned(), json!({ "webhook": web.robot(format), "format": format }))
    };
    let channels = Value::from_iter(["wecom", "dingtalk", "feishu", "slack"].map(hook));
    let world = World::start(json!({ "notifications": channels }), &[]).await;
    let sends = async |channel: &str, text: &str| {
        let answer = world
            .owner()
            .uses("send_notification", json!({ "channel": channel, "text": text }))
            .await;
        (answer, std::mem::take(&mut *web.notified.lock()))
    };
    let report = "磁盘已满，请尽快处理。\n".repeat(300) + "完";
    // An escape takes six bytes in JSON, and a disarmed mention four in the text.
    let (escapes, mentions) = ("\u{1b}".repeat(4000), "<@".repeat(1000));
    for (channel, text, parts) in [
        ("wecom", &("好".repeat(682) + "ok"), 1),
        ("wecom", &"好".repeat(683), 2),
        ("wecom", &"🙂".repeat(4000), 8),
        ("wecom", &mentions, 2),
        ("wecom", &report, 5),
        ("dingtalk", &report, 1),
        ("dingtalk", &escapes, 2),
        ("feishu", &report, 1),
        ("feishu", &escapes, 2),
        ("slack", &report, 1),
    ] {
        let (answer, pieces) = sends(channel, text).await;
        assert!(
            answer.starts_with("Sent") && pieces.len() == parts,
            "{channel}: {answer} {}",
            pieces.len()
        );
        let joined = pieces.join(if *text == report { "\n" } else { "" });
        assert_eq!(joined.replace('＜', "<"), *text, "{channel}");
    }

    let (answer, pieces) = sends("wecom", &report.replacen("完", REFUSED_WORD, 1)).await;
    assert!(answer.contains("4 of its 5 parts were sent") && pieces.len() == 4, "{answer}");
}

#[tokio::test]
async fn the_compose_file_keeps_napcat_logged_in_and_publishes_the_console_on_loopback() {
    let read = |file: &str| std::fs::read_to_string(repository().join(file)).unwrap();
    let compose: Value = serde_saphyr::from_str(&read("deploy/compose.yaml")).unwrap();
    let (vicky, napcat) = (&compose["services"]["vicky"], &compose["services"]["napcat"]);
    assert!(napcat["environment"]["ACCOUNT"].as_str().unwrap().starts_with("${ACCOUNT:?"));
    assert!(
        napcat["volumes"].to_string().contains(":/app/.config/QQ")
            && napcat["mac_address"].is_string()
    );
    assert_eq!(napcat["ports"], json!(["127.0.0.1:6099:6099"]));

    let (guide, home) = (read("docs/napcat.md"), Home::new());
    let section = guide.split("## Both in Docker Compose").nth(1).unwrap();
    let settings = section.split("```").nth(1).unwrap().trim_start_matches("jsonc");
    // The guide's own words are no key, so nobody runs with one that is public.
    assert_eq!(home.save("config.json", settings).run(&["console"]).await.code, 1);
    home.save("config.json", settings.replace("a long random text", "0123456789abcdef0123"));
    let listen = serde_json::from_str::<Value>(settings).unwrap()["server"]["listen"].take();
    let port = listen.as_str().unwrap().strip_prefix("0.0.0.0:").unwrap();
    // The command only prints the link, and opens no socket.
    let link = home.does("console").await;
    let host = link.strip_prefix("http://").unwrap().split('/').next().unwrap();
    assert!(host.starts_with("127.0.0.1:"), "{link}");
    assert_eq!(vicky["ports"], json!([format!("{host}:{port}")]));
}
