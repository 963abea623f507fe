//! Input far past its limit, or with no end. The kernel kills a program that takes it all in.

use std::{convert::Infallible, fs::File, process::Stdio, time::Duration};

use axum::{Router, body::Body, body::Bytes};
use futures_util::{StreamExt, stream};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpStream},
    process::Command,
};

use crate::prelude::*;

/// With 400 MB of memory, and 20 seconds of a processor.
fn capped(home: &Home, arguments: &[&str]) -> Command {
    let (plain, mut command) = (home.command(arguments), Command::new("/bin/sh"));
    command.args(["-c", r#"ulimit -S -d 400000 && ulimit -S -t 20 && exec "$0" "$@""#]);
    command.arg(plain.as_std().get_program()).args(arguments);
    command.env_clear().current_dir(plain.as_std().get_current_dir().unwrap()).kill_on_drop(true);
    command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
    command
}

async fn output(home: &Home, arguments: &[&str]) -> String {
    let done = finish(&mut capped(home, arguments)).await;
    done.out + &done.err
}

async fn capped_world(settings: Value, files: &[(&str, &str)]) -> World {
    let mut world = World::start(settings, files).await;
    world.bot.signal(Signal::TERM);
    world.bot.end().await;
    world.bot = Process::start(&mut capped(&world.home, &["run"]));
    world.peer.connection(2).await;
    world
}

/// 8 GB, of which only the start takes room on the disk.
fn save_huge(home: &Home, file: &str) {
    let path = home.save(file, vec![b'a'; 2 << 20]).path(file);
    File::options().write(true).open(path).unwrap().set_len(8 << 30).unwrap();
}

/// A server whose every answer is `piece`, again and again. Gives its host.
async fn endless(kind: &'static str, piece: impl Into<Bytes>, pause: Duration) -> String {
    let (listener, piece) = (TcpListener::bind("127.0.0.1:0").await.unwrap(), piece.into());
    let host = listener.local_addr().unwrap().to_string();
    let answer = move || {
        let pieces = stream::repeat(piece.clone()).then(move |piece| async move {
            tokio::time::sleep(pause).await;
            Ok::<_, Infallible>(piece)
        });
        std::future::ready(([("content-type", kind)], Body::from_stream(pieces)))
    };
    tokio::spawn(axum::serve(listener, Router::new().fallback(answer)).into_future());
    host
}

async fn flood(kind: &'static str) -> String {
    endless(kind, vec![b'a'; 1 << 20], Duration::ZERO).await
}

/// Reports every miss at once.
fn assert_all_hold(outcomes: Vec<(String, &str)>) {
    let misses = Vec::from_iter(outcomes.iter().filter(|(text, cause)| !text.contains(cause)));
    assert!(misses.is_empty(), "{misses:#?}");
}

#[tokio::test]
async fn a_huge_file_is_named_and_not_read() {
    let mut outcomes = Vec::new();
    for (file, line, cause) in [
        ("config.json", "check", "1 MB"),
        ("AGENT.md", "check", "1 MB"),
        ("scripts/a.js", "check", "16384 KB"),
        ("scripts/a/index.lua", "check", "16384 KB"),
        ("scripts/a.test.txt", "test", "1 MB"),
        ("skills/a/SKILL.md", "check", "256 KB"),
        ("skills/a/group.md", "check", "256 KB"),
        ("prompts/a.md", "check", "256 KB"),
        ("../a.txt", "kb add a.txt", "20 MB"),
        ("../a.pdf", "kb add a.pdf", "100 MB"),
        ("../a.jsonl", "memory import a.jsonl --conversation group:300", "1 MB"),
        ("../old/config.json", "import old", "1 MB"),
        ("../old/skills/a/big.bin", "import old", "4 MB"),
        ("../old/data/sessions.json", "import old", "1 GB"),
    ] {
        let home = Home::new();
        home.save("config.json", "{}").save("../old/config.json", "{}");
        save_huge(&home, file);
        let text = output(&home, &Vec::from_iter(line.split(' '))).await;
        outcomes.push((format!("{file}: {text}"), cause));
    }
    assert_all_hold(outcomes);
}

#[tokio::test]
async fn tools_refuse_huge_files_and_endless_pages() {
    let host = flood("text/plain").await;
    let (desk, url) = (Desk::new(json!({ "webHosts": [host] })).await, format!("http://{host}/a"));
    for file in ["../a.txt", "../a.zip", "../a.docx", "resources/a.md"] {
        save_huge(&desk.home, file);
    }
    let steps = [
        ("file_read", json!({ "path": "a.txt" }), "100 MB"),
        ("file_patch", json!({ "path": "a.txt", "old": "a", "new": "b" }), "100 MB"),
        ("file_delete", json!({ "path": "a.txt" }), "100 MB"),
        ("file_grep", json!({ "pattern": "a" }), "too large"),
        ("file_extract", json!({ "archivePath": "a.zip" }), "100 MB"),
        ("read_document", json!({ "path": "a.docx" }), "100 MB"),
        ("read_resource", json!({ "name": "a.md" }), "4096 KB"),
        ("web_fetch", json!({ "url": url }), "larger than"),
        ("web_download_file", json!({ "url": url, "path": "b" }), "larger than"),
    ];
    let moves = steps.iter().map(|(tool, arguments, _)| calls(tool, arguments.clone()));
    desk.model.will(moves.chain([says("done")]));
    let said =
        output(&desk.home, &["--config", "config", "ask", "--workspace", ".", "--yes", "go"]).await;
    let results = desk.model.saw("tool");
    assert_eq!(results.len(), steps.len(), "{said}");
    assert_all_hold(results.into_iter().zip(steps.map(|(.., cause)| cause)).collect());
}

#[tokio::test]
async fn a_model_or_an_mcp_server_that_floods_is_cut_off() {
    let mut outcomes = Vec::new();
    for kind in ["application/json", "text/event-stream"] {
        let url = format!("http://{}/v1", flood(kind).await);
        let desk = Desk::new(json!({ "baseUrl": url })).await;
        outcomes.push((output(&desk.home, &["ask", "hi"]).await, "32 MB"));
        let desk = Desk::new(json!({ "mcpServers": { "a": { "url": url } } })).await;
        outcomes.push((output(&desk.home, &["check", "--connect"]).await, "FAULT  MCP server a"));
    }
    assert_all_hold(outcomes);
}

#[tokio::test]
async fn a_model_that_hangs_or_trickles_is_given_up_and_the_question_is_kept() {
    let word = "data: {\"choices\":[{\"delta\":{\"content\":\"a\"}}]}\n\n";
    for (piece, pause, cause) in [
        (word, Duration::MAX, "no answer for"),
        (": still here\n\n", Duration::from_millis(5), "no answer for"),
        (word, Duration::from_millis(5), "not done after"),
    ] {
        let url = format!("http://{}/v1", endless("text/event-stream", piece, pause).await);
        let world =
            World::start(json!({ "baseUrl": url, "llmTimeoutMs": 1000, "llmMaxRetries": 0 }), &[])
                .await;
        world.member().asks("first").hears_about("too long").await;
        world.log().has(cause).await;
        world.configure(json!({})).await;
        world.member().tells("second").await;
        assert_eq!(world.model.saw("user"), ["first", "second"]);
    }
}

#[tokio::test]
async fn the_bot_outlives_endless_attachments_fetches_and_frames() {
    let host = flood("image/png").await;
    let url = format!("http://{host}/a");
    let script = format!(
        "const permissions = {{ net: ['{host}'] }};
        vicky.command({{ name: 'get', execute: () => fetch('{url}').then((it) => it.text()).catch(String) }})"
    );
    let world = capped_world(json!({}), &[("scripts/get.js", &script)]).await;
    world.member().says("/get").hears_about("larger than").await;
    world.member().asks(&"长".repeat(3 << 20)).hears_about("100000").await;

    world.model.will([says("a"), says("b")]);
    world.member().posts(json!([at(BOT), image(&url)])).hears("a").await;
    assert!(world.model.saw("user")[0].ends_with("which you cannot see."));
    world.peer.state.lock().qq.files.push(("a.txt".to_owned(), url));
    let file =
        json!({ "type": "file", "data": { "file": "a.txt", "file_id": "0-0", "file_size": "1" } });
    world.member().posts(json!([at(BOT), file])).hears("b").await;
    assert!(!world.model.last_request().to_string().contains("aaaa"));

    world.peer.emit("[".repeat(1 << 20));
    world.peer.emit(" ".repeat(65 << 20));
    world.peer.connection(3).await;
    world.stays_silent().await;
}

#[tokio::test]
async fn the_api_refuses_a_request_with_no_end() {
    let world = capped_world(with_server(json!({})), &[]).await;
    let api = Api::of(world.log()).await;
    let upload = "content-type: multipart/form-data; boundary=b\r\ncontent-length: 9000000000\r\n\r\n\
        --b\r\ncontent-disposition: form-data; name=\"file\"; filename=\"a.txt\"\r\n\r\n";
    for (path, rest, status) in [
        ("/api/chat", "x-long: ", "431"),
        ("/api/chat", "content-length: 9000000000\r\n\r\n", "413"),
        ("/api/chat", "transfer-encoding: chunked\r\n\r\nffffffff\r\n", "413"),
        ("/api/documents", upload, "413"),
    ] {
        let mut socket = TcpStream::connect(api.url.trim_start_matches("http://")).await.unwrap();
        let head = format!(
            "POST {path} HTTP/1.1\r\nhost: localhost\r\nauthorization: Bearer {ACME_ADMIN}\r\n{rest}"
        );
        socket.write_all(head.as_bytes()).await.unwrap();
        let ((mut reader, mut writer), mut answer) = (socket.split(), [0; 12]);
        let write = async {
            tokio::io::copy(&mut tokio::io::repeat(b'a'), &mut writer).await.ok();
        };
        let (_, read) = tokio::join!(write, reader.read_exact(&mut answer));
        read.unwrap();
        assert_eq!(answer, format!("HTTP/1.1 {status}").as_bytes(), "{path} {rest}");
    }
    api.get("/v1/info").await;
}
