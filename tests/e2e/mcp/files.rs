//! `mcp.json` as other programs write it, and entries that cannot be used.

use super::giving;
use crate::prelude::*;

/// The servers in force, and the warnings.
async fn loaded(home: &Home) -> (Value, Vec<String>) {
    let shown = finish(home.command(&["config"]).env("KEY", "hunter2hunter2")).await;
    assert!(shown.code == 0 && !format!("{shown:?}").contains("hunter2"), "{shown:?}");
    let settings: Value = serde_json::from_str(&shown.out).unwrap();
    let warnings = shown.err.lines().map(|line| line.split_once("config/").unwrap().1.to_owned());
    (settings["mcpServers"].clone(), warnings.collect())
}

fn with_file(file: &str, text: &str) -> Home {
    let home = Home::new();
    home.save("config.json", "{}").save(file, text);
    home
}

#[tokio::test]
async fn each_programs_file_loads_with_no_warning() {
    let (stdio, http, sse) =
        (("type", json!("stdio")), ("type", json!("http")), ("type", json!("sse")));
    let files = [
        // VS Code's mcp.json, and its settings.json.
        (
            r#"{ // A comment.
            "inputs": [{ "type": "promptString", "id": "host", "default": "a.example" }],
            "servers": { "s": { "type": "http", "url": "https://${input:host}/mcp", "gallery": true,
                "version": "1.0.0", "dev": { "watch": "${file}" }, "headers": { "X-Key": "${env:KEY}" }, } } }"#,
            ("url", json!("https://a.example/mcp")),
        ),
        (
            r#"{ "editor.tabSize": 2, "mcp": { "servers": { "s": { "command": "npx", "env": { "A": 1, "B": null } } } } }"#,
            ("env", json!({ "A": "***" })),
        ),
        // Cursor's.
        (
            r#"{ "mcpServers": { "s": { "command": "bin${/}x${pathSeparator}y", "env": { "K": "${env:KEY}" } } } }"#,
            ("command", json!("bin/x/y")),
        ),
        // Claude Desktop's.
        (
            r#"{ "globalShortcut": "", "preferences": {}, "mcpServers": { "s": { "command": "npx",
            "args": ["mcp-remote", "--header", "Authorization:${AUTH}"], "env": { "AUTH": "Bearer hunter2" } } } }"#,
            stdio.clone(),
        ),
        // Claude Code's, and that of one of its plugins.
        (
            r#"{ "mcpServers": { "s": { "type": "streamable-http", "url": "${BASE:-${OTHER:-https://a.example}}/mcp" } } }"#,
            ("url", json!("https://a.example/mcp")),
        ),
        (
            r#"{ "mcpServers": { "s": { "command": "x", "timeout": 600000.0, "alwaysLoad": true } } }"#,
            ("timeoutMs", json!(600_000)),
        ),
        (r#"{ "s": { "type": "SSE", "url": "https://a.example/sse" } }"#, sse.clone()),
        // Those of Copilot, Cline, Cherry Studio and Windsurf.
        (
            r#"{ "mcpServers": { "s": { "type": "local", "command": "x", "tools": ["*"] } } }"#,
            stdio,
        ),
        (
            r#"{ "mcpServers": { "s": { "transportType": "sse", "url": "https://a.example", "autoApprove": ["a"] } } }"#,
            sse,
        ),
        (
            r#"{ "mcpServers": { "s": { "command": "x", "timeout": "60" } } }"#,
            ("timeoutMs", json!(60_000)),
        ),
        (
            r#"{ "mcpServers": { "s": { "type": "streamableHttp", "command": "", "baseUrl": "https://a.example", "isActive": true } } }"#,
            http.clone(),
        ),
        (r#"{ "mcpServers": { "s": { "serverUrl": "https://a.example/${KEY}" } } }"#, http),
    ];
    for (text, (key, value)) in files {
        let (servers, warnings) = loaded(&with_file("mcp.json", text)).await;
        let server = &servers["s"];
        assert_eq!((&server[key], &server["disabled"]), (&value, &json!(false)), "{text}");
        assert_eq!(warnings, [""; 0], "{text}");
    }
    for empty in [r#"{ "preferences": {} }"#, r#"{ "inputs": [], "servers": null }"#, ""] {
        assert_eq!(loaded(&with_file("mcp.json", empty)).await, (json!({}), Vec::new()));
    }
    for odd in [r#"{ "mcpservers": {} }"#, r#"{ "servers": [{ "command": "x" }] }"#] {
        let (servers, warnings) = loaded(&with_file("mcp.json", odd)).await;
        assert_eq!((servers, warnings.len()), (json!({}), 1), "{odd}");
    }
}

#[tokio::test]
async fn a_bad_entry_alone_is_left_out_with_its_file_line_and_cause() {
    let cases = [
        (r#""url": "<your address>""#, ".url", "starts with http://"),
        (r#""serverUrl": "unix:///run/a.sock""#, ".url", "starts with http://"),
        (r#""url": "wss://a.example", "type": "ws""#, ".type", "no WebSocket"),
        (r#""command": "x", "args": [{}]"#, ".args.0", "expected a string"),
        (r#""command": "x", "env": "K=hunter2""#, ".env", "expected an object"),
        (r#""command": "x", "role": "everyone""#, ".role", "`admin` or `member`"),
        (r#""command": "x", "timeoutMs": -1"#, ".timeoutMs", "a whole number from 1"),
        (r#""command": "x", "command": "y""#, ".command", "set twice"),
        (r#""command": "x", "envFile": "no.env""#, ".envFile", "there is no file"),
        (r#""command": "x", "envFile": "bad.env""#, ".envFile", "bad.env:2: expected NAME=value"),
        (r#""command": "x", "enabled": "${ON}""#, ".enabled", "expected true or false"),
        (r#""command": "x", "sandboxEnabled": true"#, ".sandboxEnabled", "no sandbox"),
        (r#""command": "x", "env": { "K": "${UNSET}" }"#, ".env.K", "UNSET is not set"),
        (r#""command": "x", "args": ["${input:api-key}"]"#, ".args.0", "write `${API_KEY}`"),
        (r#""command": "${config:python.path}""#, ".command", "no value for"),
        (r#""url": "https://a.example?key=${env:UNSET}""#, ".url", "UNSET is not set"),
        (
            r#""url": "https://a.example", "headers": { "K": "${{ hunter2 }}" }"#,
            ".headers.K",
            "no variable",
        ),
        (
            r#""url": "https://a.example", "headers": { "K:": "hunter2" }"#,
            ".headers.K:",
            "no header",
        ),
        (
            r#""url": "https://a.example", "headers": { "K": "a\nhunter2" }"#,
            ".headers.K",
            "one line",
        ),
        (r#""url": "https://a.example", "command": "x""#, "", "either `command` or `url`"),
        ("", "", "either `command` or `url`"),
    ];
    for (file, section) in
        [("mcp.json", "servers"), ("mcp.json", "mcpServers"), ("config.json", "mcpServers")]
    {
        let numbered = || cases.iter().zip(0..);
        let entries: String = numbered()
            .map(|((keys, ..), index)| format!("\"s{index}\": {{\n{keys} }},\n"))
            .collect();
        let text =
            format!("{{ \"{section}\": {{\n{entries}\"good\": {{ \"command\": \"x\" }} }} }}");
        let home = with_file(file, &text);
        let (servers, warnings) = loaded(home.save("bad.env", "A=1\nhunter2\n")).await;
        assert_eq!(warnings.len(), cases.len(), "{warnings:#?}");
        for (((_, key, cause), index), warning) in numbered().zip(warnings) {
            let line = 2 * index + if key.is_empty() { 2 } else { 3 };
            let start =
                format!("{file}:{line}: mcpServers.s{index}{key}: the server is left out: ");
            assert!(warning.starts_with(&start) && warning.contains(cause), "{start}\n{warning}");
            assert_eq!(servers[format!("s{index}")]["disabled"], true);
        }
        assert_eq!(servers["good"]["disabled"], false);
    }
}

#[tokio::test]
async fn a_file_that_is_not_one_json_object_is_an_error_that_names_the_cause() {
    for (text, cause) in [
        ("```json\n{}\n```", "mcp.json:1:1: Unexpected token; remove the lines of ```"),
        ("{ \"servers\": {},\n\"servers\": {} }", "mcp.json:2: `servers` is already set on line 1"),
    ] {
        let shown = with_file("mcp.json", text).run(&["config"]).await;
        assert!(shown.code == 1 && shown.err.contains(cause), "{shown:?}");
    }
}

#[tokio::test]
async fn a_disabled_entry_is_not_checked() {
    let broken =
        r#""url": "<your address>", "args": 1, "args": {}, "env": { "K": "${UNSET}" }, "odd": 1"#;
    let text = format!(
        r#"{{ "servers": {{ "a": {{ "disabled": true, {broken} }}, "b": {{ "enabled": false, {broken} }},
            "c": {{ "isActive": 0, {broken} }}, "d": {{ "disabled": "${{OFF:-true}}", {broken} }}, "e": {{ {broken} }} }} }}"#
    );
    let home = with_file("mcp.json", &text);
    home.save("config.local.json", r#"{ "mcpServers": { "e": { "disabled": true } } }"#);
    let (servers, warnings) = loaded(&home).await;
    assert_eq!(warnings, [""; 0]);
    assert!(["a", "b", "c", "d", "e"].iter().all(|name| servers[name]["disabled"] == true));
}

#[tokio::test]
async fn a_header_has_its_variables_value_or_is_not_sent() {
    let (with_key, without) = (McpServer::start([mcp_tool("t")]).await, McpServer::start([]).await);
    let entry = |server: &McpServer, key: &str| json!({ "url": server.url, "envFile": "keys.env", "headers": { "Authorization": format!("Bearer {key}") } });
    let servers = json!({ "servers": {
        "set": entry(&with_key, "${env:MCP_KEY}"),
        "optional": entry(&with_key, "${UNSET:-}"),
        "unset": entry(&without, "${env:UNSET}"),
        "empty": entry(&without, "${EMPTY}"),
        "asked": entry(&without, "${input:key}"),
    } });
    let keys = format!("MCP_KEY={MCP_SECRET}\nEMPTY=\n");
    let world =
        World::start(json!({}), &[("mcp.json", &servers.to_string()), ("keys.env", &keys)]).await;
    world.log().has("the MCP server set offers tools").await;
    assert_eq!(world.owner().uses("set__t", giving("in")).await, "in");
    // The server quotes the header that it got.
    world
        .log()
        .has("optional is away, and will be tried again: HTTP 403 Forbidden: unknown key\n")
        .await;
    assert_eq!(without.state.lock().messages, 0);
}

#[tokio::test]
async fn a_program_gets_its_variables_exactly() {
    let script = r#"printf '%s|' "$@" "$A" "$B" "$C" "$D" "$E" "$F" "${G%x}" > seen"#;
    let args = [
        "-c",
        script,
        "sh",
        "${workspaceFolder}/a",
        "${workspaceFolderBasename}",
        "${userHome}",
        "${env:KEY}",
        "${E}",
        "${env:E}",
        "$${KEY}",
    ];
    let entry = json!({ "command": "/bin/sh", "args": args, "envFile": "${workspaceFolder}/.env", "env": { "E": "own", "F": 1 } });
    let home = with_file("mcp.json", &json!({ "servers": { "s": entry } }).to_string());
    let variables = "\u{feff}# Keys\r\nexport A = pa$word#1 # old\r\nB=C:\\My Files\\new\r\n\r\nC=\"one\r\ntwo\\n\\\"\"\r\nD='${KEY} #\\n'\r\nE=file\r\nF=file\r\nG=gx";
    home.save("../.env", variables);
    let mut command = home.command(&["tools", "--connect"]);
    finish(command.env("KEY", "${HOME}").env("HOME", "/home/me")).await;
    let workspace = home.path("..").canonicalize().unwrap();
    let (path, name) = (workspace.display(), workspace.file_name().unwrap().display());
    assert_eq!(
        std::fs::read_to_string(home.path("seen")).unwrap(),
        format!(
            "{path}/a|{name}|/home/me|${{HOME}}|${{E}}|own|${{KEY}}|pa$word#1|C:\\My Files\\new|one\ntwo\n\"|${{KEY}} #\\n|own|1|g|"
        )
    );
}

#[tokio::test]
async fn the_other_settings_take_the_same_forms_of_a_variable() {
    let home = with_file("config.json", r#"{ "model": "${env:NAME}-${UNSET:-mini}" }"#);
    let shown = finish(home.command(&["config"]).env("NAME", "big")).await;
    assert!(shown.out.contains(r#""model": "big-mini""#) && shown.err.is_empty(), "{shown:?}");
}

#[tokio::test]
async fn a_tool_that_another_programs_file_switches_off_is_not_offered() {
    let server = McpServer::start(["get_a", "get_b", "delete", "write"].map(mcp_tool)).await;
    for (lists, offered) in [
        (json!({ "disabledTools": ["delete"], "excludeTools": ["write"] }), "get_a get_b"),
        (json!({ "tools": ["get_a", "write"] }), "get_a write"),
        (json!({ "includeTools": ["get_*"], "excludeTools": ["get_b"] }), "get_a"),
        (json!({ "tools": ["*"], "disabledTools": [] }), "delete get_a get_b write"),
    ] {
        let listed = super::with_server(&server, lists).await.home.does("tools --connect").await;
        let names =
            listed.lines().filter_map(|line| line.strip_prefix("my_web__")?.split('(').next());
        assert_eq!(Vec::from_iter(names).join(" "), offered);
    }
}
