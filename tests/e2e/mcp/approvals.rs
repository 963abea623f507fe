//! How often ordinary tasks on an MCP server ask for approval. docs/mcp.md has the figures.

use super::{giving, with_server};
use crate::prelude::*;

const READS: [&str; 6] = ["get_*", "list_*", "search_*", "read_*", "query", "fetch"];

/// What an admin asks in a fresh private chat, and the model's calls in each step. The tools have
/// the names and arguments of common servers for files, issues, notes, mail, SQL and the web.
fn tasks() -> Vec<(&'static str, Value)> {
    vec![
        (
            "What does the handbook say on leave?",
            json!([
                [["search_files", { "path": "/srv/docs", "pattern": "handbook" }]],
                [["read_file", { "path": "/srv/docs/handbook.md" }]],
            ]),
        ),
        (
            "Compare the two offers.",
            json!([
                [["list_directory", { "path": "offers" }]],
                [["read_file", { "path": "offers/a.txt" }], ["read_file", { "path": "offers/b.txt" }]],
            ]),
        ),
        (
            "Fix the typo in the README.",
            json!([
                [["read_file", { "path": "README.md" }]],
                [["edit_file", { "path": "README.md", "edits": [{ "oldText": "teh", "newText": "the" }] }]],
                [["read_file", { "path": "README.md" }]],
            ]),
        ),
        (
            "Move the old reports into an archive.",
            json!([
                [["list_directory", { "path": "reports" }]],
                [["create_directory", { "path": "archive" }]],
                [
                    ["move_file", { "source": "reports/1.pdf", "destination": "archive/1.pdf" }],
                    ["move_file", { "source": "reports/2.pdf", "destination": "archive/2.pdf" }],
                ],
            ]),
        ),
        (
            "Why did the last build of acme/shop fail?",
            json!([
                [["list_runs", { "owner": "acme", "repo": "shop" }]],
                [["get_job_logs", { "owner": "acme", "repo": "shop", "job": 81 }]],
                [["get_file_contents", { "owner": "acme", "repo": "shop", "path": "src/cart.py" }]],
            ]),
        ),
        (
            "Close the duplicates of issue 12.",
            json!([
                [["get_issue", { "number": 12 }]],
                [["search_issues", { "query": "cart is empty is:open" }]],
                [
                    ["add_comment", { "number": 15, "body": "A duplicate of #12." }],
                    ["update_issue", { "number": 15, "state": "closed" }],
                ],
            ]),
        ),
        (
            "What did we decide about prices?",
            json!([
                [["search_notes", { "query": "prices" }]],
                [["get_note", { "id": "n7" }], ["get_note", { "id": "n9" }]],
            ]),
        ),
        (
            "Answer the last mail from ann@example.com with a yes.",
            json!([
                [["search_mail", { "query": "from:ann@example.com" }]],
                [["get_mail", { "id": "m3" }]],
                [["send_mail", { "to": "ann@example.com", "body": "Yes." }]],
            ]),
        ),
        (
            "Find a free hour tomorrow, and book a review.",
            json!([
                [["list_calendars", {}]],
                [["list_events", { "calendar": "work", "day": "2027-01-05" }]],
                [["create_event", { "calendar": "work", "title": "Review", "start": "2027-01-05T10:00" }]],
            ]),
        ),
        (
            "How many orders did we have last week?",
            json!([
                [["list_tables", {}]],
                [["get_schema", { "table": "orders" }]],
                [["query", { "sql": "SELECT count(*) FROM orders WHERE day >= '2026-12-28'" }]],
            ]),
        ),
        (
            "Who are our best customers?",
            json!([
                [["get_schema", { "table": "orders" }], ["get_schema", { "table": "customers" }]],
                [["query", { "sql": "SELECT c.name FROM customers c JOIN orders o ON o.customer = c.id" }]],
            ]),
        ),
        (
            "What is new in the next release of the language?",
            json!([
                [["search_web", { "query": "release notes" }]],
                [["fetch", { "url": "https://blog.example.org/next" }], ["fetch", { "url": "https://docs.example.org/notes" }]],
            ]),
        ),
    ]
}

fn calls_in(step: &Value) -> impl Iterator<Item = (&str, &Value)> {
    step.as_array().unwrap().iter().map(|call| (call[0].as_str().unwrap(), &call[1]))
}

/// Does each task, approves whatever is asked, and gives the number of requests for each.
async fn requests_for_each_task(entry: Value, has_annotations: bool) -> Vec<usize> {
    let tasks = tasks();
    let steps = || tasks.iter().flat_map(|(_, steps)| steps.as_array().unwrap());
    let tools = steps().flat_map(calls_in).map(|(name, _)| {
        let is_read = READS.iter().any(|read| name.starts_with(read.trim_end_matches('*')));
        let mut tool = mcp_tool(name);
        if has_annotations {
            tool["annotations"] = json!({ "readOnlyHint": is_read });
        }
        tool
    });
    let server = McpServer::start(tools).await;
    let world = with_server(&server, entry).await;
    world.configure(json!({ "limits": { "enabled": false } })).await;
    let (admin, mut counts) = (world.owner(), Vec::new());
    for (words, steps) in &tasks {
        admin.says("/new").answer().await;
        let mut count = 0;
        for (index, step) in steps.as_array().unwrap().iter().enumerate() {
            let step = calls_in(step).fold(Move::default(), |step, (name, arguments)| {
                let mut arguments = arguments.clone();
                arguments["result"] = giving("some text")["result"].clone();
                step.and_calls(&format!("my_web__{name}"), arguments)
            });
            world.model.will([step, says("over")]);
            admin.says(if index == 0 { words } else { "go on" });
            let mut requests = Vec::new();
            while let said = admin.answer().await
                && said != "over"
            {
                requests.push(said);
            }
            for request in &requests {
                world.model.will([says("over")]);
                admin.approves(request).hears("over").await;
            }
            count += requests.len();
        }
        counts.push(count);
    }
    assert_eq!(server.state.lock().calls.len(), steps().flat_map(calls_in).count());
    counts
}

#[tokio::test]
async fn with_its_reads_marked_a_task_asks_less_than_once_on_average() {
    let (annotated, named, unmarked) = tokio::join!(
        requests_for_each_task(json!({}), true),
        requests_for_each_task(json!({ "readOnlyTools": READS }), false),
        requests_for_each_task(json!({}), false),
    );
    let all = format!("{annotated:?} {named:?} {unmarked:?}");
    assert_eq!(annotated, [0, 0, 1, 2, 0, 1, 0, 1, 1, 0, 1, 1], "{all}");
    assert_eq!(named, annotated);
    assert_eq!(unmarked, [1, 1, 2, 2, 2, 2, 1, 2, 2, 2, 1, 1]);
}

#[tokio::test]
async fn a_read_only_tool_that_the_server_lacks_is_reported() {
    let server = McpServer::start(["search", "get_page", "write"].map(mcp_tool)).await;
    let entry = json!({ "risky": true, "readOnlyTools": ["my_web__search", "get_*", "serach"] });
    let world = with_server(&server, entry).await;
    let warning = "readOnlyTools names `serach`, but the MCP server my.web has no such tool. It has: search, get_page, write";
    let listed = world.home.run(&["tools", "--connect"]).await;
    for line in ["__search() [admin, from", "__get_page() [admin, from", "__write() [admin, risky"]
    {
        assert!(listed.out.contains(line), "{}", listed.out);
    }
    world.model.always(|_| says("ok"));
    for log in [world.log().text(), world.home.run(&["check", "--connect"]).await.err] {
        assert!(log.contains(warning) && log.matches("readOnlyTools").count() == 1, "{log}");
    }
}
