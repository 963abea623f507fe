//! `fetch` with bytes, other encodings, large bodies, long waits and streams.

use std::{convert::Infallible, time::Duration};

use axum::{
    body::{Body, Bytes},
    routing::{get, post},
};
use futures_util::{StreamExt, stream};

use crate::rig::*;

const HELLO_IN_GBK: &[u8] = b"\xc4\xe3\xba\xc3";

async fn server() -> String {
    let endless = async || {
        let lines = stream::iter(0..).then(async |number| {
            tokio::time::sleep(Duration::from_millis(60)).await;
            Ok::<_, Infallible>(format!("data: {number}\n"))
        });
        Body::from_stream(lines)
    };
    let routes = axum::Router::new()
        .route("/echo", post(async |body: Bytes| format!("{:?}", &body[..])))
        .route("/gbk", get(async || ([("content-type", "text/html; charset=gbk")], HELLO_IN_GBK)))
        .route(
            "/meta",
            get(async || {
                ([("content-type", "text/html")], [b"<meta charset=gbk>", HELLO_IN_GBK].concat())
            }),
        )
        .route("/large", get(async || vec![7_u8; 19 << 20]))
        .route("/too-large", get(async || vec![7_u8; 21 << 20]))
        .route("/slow", get(async || tokio::time::sleep(Duration::from_millis(600)).await))
        .route("/endless", get(endless));
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap().to_string();
    tokio::spawn(axum::serve(listener, routes).into_future());
    address
}

async fn said(rig: &Rig, file: &str, body: &str) -> String {
    let host = server().await;
    let top = match file {
        "a.lua" => format!("permissions = {{ net = {{ '{host}' }} }} local url = 'http://{host}'"),
        _ => format!("const permissions = {{ net: ['{host}'] }}, url = 'http://{host}'"),
    };
    rig.load(file, &go(file, &top, body)).await.say("/go").await
}

#[tokio::test]
async fn bytes_and_text_cross_unchanged() {
    let rig = Rig::with(|settings| settings.isolate = true);
    for (file, body, expected) in [
        (
            "a.js",
            "return (await fetch(url + '/echo', { method: 'POST', body: new Uint8Array([137, 0]) })).text()",
            "[137, 0]",
        ),
        (
            "a.js",
            "return (await fetch(url + '/echo', { method: 'POST', body: new Uint8Array([137, 0]).buffer })).text()",
            "[137, 0]",
        ),
        (
            "a.js",
            "return (await fetch(url + '/echo', { method: 'POST', body: new Blob([new Uint8Array([137])]) })).text()",
            "[137]",
        ),
        (
            "a.lua",
            "return fetch(url .. '/echo', { method = 'POST', body = buffer.fromstring('\\137\\0') }).text()",
            "[137, 0]",
        ),
        ("a.js", "return (await fetch(url + '/gbk')).text()", "你好"),
        ("a.lua", "return fetch(url .. '/meta').text()", "<meta charset=gbk>你好"),
        ("a.js", "return (await (await fetch(url + '/large')).blob()).size >> 20", "19"),
        ("a.js", "return (await (await fetch(url + '/gbk')).arrayBuffer()).byteLength", "4"),
        ("a.lua", "return buffer.len(fetch(url .. '/large').bytes()) // 2^20", "19"),
    ] {
        assert_eq!(said(&rig, file, body).await, expected, "{body}");
    }
    let error = said(&rig, "a.js", "await (await fetch(url + '/too-large')).bytes()").await;
    assert!(error.contains("20 MB; `scripts.limits.a.fileMb` raises that"), "{error}");
}

#[tokio::test]
async fn a_request_may_declare_a_longer_time_up_to_a_limit() {
    let rig = Rig::with(|settings| {
        (settings.limits.fetch, settings.limits.max_fetch) =
            (Duration::from_millis(50), Duration::from_secs(25));
    });
    for (options, expected) in [
        ("{}", "`scripts.limits.a.fetchMs` raises that"),
        ("{ timeoutMs: 20000 }", "200"),
        ("{ signal: AbortSignal.timeout(20000) }", "200"),
        ("{ signal: AbortSignal.timeout(10) }", "TimeoutError"),
        ("{ signal: AbortSignal.abort() }", "AbortError"),
        ("{ timeoutMs: 30000 }", "`scripts.limits.a.maxFetchMs` raises that"),
    ] {
        let outcome =
            said(&rig, "a.js", &format!("return (await fetch(url + '/slow', {options})).status"))
                .await;
        assert!(outcome.contains(expected), "{options}: {outcome}");
    }
}

#[tokio::test]
async fn a_response_with_no_end_is_read_as_it_comes() {
    let rig = Rig::new();
    for (file, body) in [
        (
            "a.js",
            "let all = ''; for await (const text of (await fetch(url + '/endless')).body.pipeThrough(new TextDecoderStream())) if ((all += text).includes('5')) break; return all.split('\\n')[5]",
        ),
        (
            "a.js",
            "const reader = (await fetch(url + '/endless')).body.getReader(); let all = ''; while (!all.includes('5')) all += new TextDecoder().decode((await reader.read()).value); return all.split('\\n')[5]",
        ),
        (
            "a.lua",
            "local response = fetch(url .. '/endless') for _ = 0, 4 do response.readLine() end local line = response.readLine() response.close() return line",
        ),
    ] {
        assert_eq!(said(&rig, file, body).await, "data: 5", "{body}");
    }
}
