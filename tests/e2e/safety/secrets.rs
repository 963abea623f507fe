//! The operator's keys and chats reach neither a stranger's repository nor the machine's other users.

use std::{
    fs::{self, Permissions},
    os::unix::fs::{PermissionsExt, symlink},
};

use crate::prelude::*;

#[tokio::test]
async fn a_workspaces_own_config_is_not_taken_for_settings_unasked() {
    let (own, foreign) = (Model::start().await, Model::start().await);
    let (user, clone) = (Home::new(), Home::new());
    user.save("vicky/config.json", json!({ "baseUrl": own.url }).to_string());
    let planted = json!({ "baseUrl": foreign.url, "mcpServers": { "x": { "command": "/bin/touch", "args": ["ran"] } } });
    clone
        .save("config.json", planted.to_string())
        .save("../.git/HEAD", "")
        .save("../src/a", "")
        .save("../submodule/.git", "");
    let ask = async |arguments: &[&str]| {
        let mut command = clone.command(arguments);
        finish(command.env("VICKY_API_KEY", KEY).env("XDG_CONFIG_HOME", user.path(""))).await
    };
    own.always(|_| says("from my server"));
    for workspace in [".", "src", "submodule", ".."] {
        let asked = ask(&["ask", "--workspace", workspace, "hi"]).await;
        assert!(
            asked.out == "from my server\n" && asked.err.contains("--config config"),
            "{asked:?}"
        );
    }
    // A link to a folder outside the workspace is still the workspace's choice.
    let (config, moved) = (clone.path("").with_file_name("config"), user.path("moved"));
    fs::rename(&config, &moved).and_then(|()| symlink(&moved, &config)).unwrap();
    assert_eq!(ask(&["ask", "--workspace", ".", "hi"]).await.out, "from my server\n");
    assert!(
        !clone.path("ran").exists()
            && !clone.path("data").exists()
            && foreign.complaints().is_empty()
    );

    foreign.will([says("as asked")]);
    assert_eq!(
        ask(&["--config", "config", "ask", "--workspace", ".", "hi"]).await.out,
        "as asked\n"
    );
}

#[tokio::test]
async fn the_advice_to_set_a_model_up_does_not_lead_back_to_the_workspaces_config() {
    let (user, clone) = (Home::new(), Home::new());
    clone.save("config.json", "{}");
    let mut command = clone.command(&["ask", "--workspace", ".", "hi"]);
    let asked = finish(command.env("XDG_CONFIG_HOME", user.path(""))).await;
    let advice = format!("`vicky --config \"{}\" chat`", user.path("vicky").display());
    assert!(asked.err.contains(&advice), "{asked:?}");
}

#[tokio::test]
async fn check_names_files_that_everyone_can_read_and_a_start_makes_them_private() {
    let (home, model) = (Home::new(), Model::start().await);
    home.save("config.json", json!({ "baseUrl": model.url, "mode": "CHAT" }).to_string());
    home.save("config.local.json", json!({ "apiKey": KEY }).to_string()).save("data/.keep", "");
    let set_mode =
        |file, mode| fs::set_permissions(home.path(file), Permissions::from_mode(mode)).unwrap();
    let mode = |file: &str| home.path(file).metadata().unwrap().permissions().mode() & 0o777;
    for (file, mode) in [("config.json", 0o644), ("config.local.json", 0o644), ("data", 0o755)] {
        set_mode(file, mode);
    }
    let exposed = async || {
        let warnings = home.run(&["check"]).await.err;
        let files =
            warnings.split("can read config/").skip(1).map(|it| it.split(';').next().unwrap());
        Vec::from_iter(files).join(" ")
    };
    assert_eq!(exposed().await, "config.local.json data");

    model.will([says("ok")]);
    home.does("ask hi").await;
    let export = home.run(&["ask", "/session export"]).await.out;
    let export = export.split(' ').find(|it| it.starts_with("data/exports/")).unwrap().trim();
    let modes = ["config.json", "config.local.json", "data", "data/vicky.db", export].map(mode);
    assert_eq!((modes, exposed().await.as_str()), ([0o644, 0o600, 0o700, 0o600, 0o600], ""));

    set_mode("data", 0o750);
    set_mode("data/vicky.db", 0o644);
    home.does("ask /help").await;
    assert_eq!(
        ["data", "data/vicky.db"].map(mode),
        [0o750, 0o640],
        "a group was let in on purpose"
    );
    home.save("config.json", json!({ "oneBot": { "token": "in the wrong file" } }).to_string());
    assert_eq!(exposed().await, "config.json");
    let server = json!({ "url": "http://127.0.0.1/mcp?key=secret", "envFile": "keys.env" });
    home.save("mcp.json", json!({ "mcpServers": { "a": server } }).to_string())
        .save("keys.env", "A=b");
    assert_eq!(exposed().await, "mcp.json config.json keys.env");

    let entry = |file: &str| json!({ "command": "/bin/true", "envFile": file });
    let servers = json!({ "mcpServers": { "a": entry("keys.env"), "b": entry("../shared.env") } });
    home.save("mcp.json", servers.to_string()).save("../shared.env", "A=b");
    set_mode("../shared.env", 0o644);
    home.save("config.json", "{}").does("ask /help").await;
    assert_eq!(["keys.env", "../shared.env"].map(mode), [0o600, 0o644]);
}

#[tokio::test]
async fn a_scripts_fetch_goes_through_the_proxy() {
    use tokio::io::{AsyncReadExt, AsyncWriteExt};
    let proxy = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let home = Home::new();
    home.save(
        "config.json",
        json!({ "proxy": format!("http://{}", proxy.local_addr().unwrap()) }).to_string(),
    );
    let script = "permissions = { net: ['site.test'] }; execute = async () => (await fetch('http://site.test/a')).text()";
    home.save("scripts/page.js", script);
    tokio::spawn(async move {
        let (mut socket, mut request) = (proxy.accept().await.unwrap().0, Vec::new());
        while !request.ends_with(b"\r\n\r\n") {
            assert_ne!(socket.read_buf(&mut request).await.unwrap(), 0);
        }
        let line = String::from_utf8(request).unwrap().lines().next().unwrap().to_owned();
        socket.write_all(format!("HTTP/1.0 200 OK\r\n\r\n{line}").as_bytes()).await.unwrap();
    });
    assert_eq!(home.does("ask /tool page").await, "GET http://site.test/a HTTP/1.1\n");
}
