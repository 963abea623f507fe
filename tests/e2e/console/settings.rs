//! The settings, the personas and the program's state.

use std::os::unix::fs::PermissionsExt;

use crate::prelude::*;

const SETTINGS: &str = "/api/console/settings";

fn source_of<'a>(view: &'a Value, path: &str) -> &'a Value {
    let path = json!(Vec::from_iter(path.split('/')));
    let found = view["sources"].as_array().unwrap().iter().find(|it| it["path"] == path);
    found.map_or(&Value::Null, |it| &it["source"])
}

async fn on_starter() -> (World, Api) {
    let world = World::on_starter(with_server(json!({}))).await;
    let console = world.console().await;
    (world, console)
}

#[tokio::test]
async fn an_edit_changes_one_line_of_the_starter_and_is_in_force_when_it_is_confirmed() {
    let (world, console) = on_starter().await;
    let before = world.file("config.json");
    let view = console.saves(&[("language", json!("en"))]).await;
    assert_eq!(world.file("config.json"), before.replace(r#"e": "zh-CN""#, r#"e": "en""#));
    assert_eq!(console.get("/v1/info").await["language"], "en");
    assert_eq!(
        [source_of(&view, "language"), source_of(&view, "model")],
        ["config.json", "config.local.json"]
    );

    let view = console
        .saves(&[("maxContextLength", Value::Null), ("wake/words", json!(["hey vicky"]))])
        .await;
    assert!(source_of(&view, "maxContextLength").is_null());
    let after = world.file("config.json");
    for comment in before.lines().filter(|line| line.trim_start().starts_with("//")) {
        assert!(after.contains(comment), "{comment}\n{after}");
    }
    world.model.will([says("here")]);
    world.member().says("hey you").says("hey vicky, hello").hears("here").await;
    assert_eq!(world.model.saw("user"), ["hey vicky, hello"]);
}

#[tokio::test]
async fn a_secret_goes_to_the_local_file_and_never_comes_back() {
    let (mut world, console) = World::with_console(json!({}), &[]).await;
    let server = json!({ "command": "x", "disabled": true, "env": { "PASS": "secret-one" } });
    let view =
        console.saves(&[("mcpServers/a", server), ("github/token", json!("secret-two"))]).await;
    let faulty = console.cannot_save(&[("notifications/a/webhook", json!("secret-three"))]).await;
    let shown = format!("{view} {faulty} {}", console.get("/api/console/state").await);
    for secret in ["secret-", KEY, TOKEN, ACME] {
        assert!(!shown.contains(secret), "{secret}: {shown}");
    }
    assert!(!world.file("config.json").contains("secret-"));
    assert_eq!(
        world.home.path("config.local.json").metadata().unwrap().permissions().mode() & 0o007,
        0
    );

    let mut keys = view["values"]["server"]["keys"].clone();
    keys[0]["name"] = "shop".into();
    console.saves(&[("server/keys", keys.clone())]).await;
    let local: Value = serde_json::from_str(&world.file("config.local.json")).unwrap();
    assert_eq!(local["server"]["keys"][0]["key"], ACME);
    assert_eq!(local["mcpServers"], json!({ "a": { "env": { "PASS": "secret-one" } } }));
    keys[0]["name"] = keys[0]["key"].clone();
    assert!(console.cannot_save(&[("server/keys", keys)]).await.contains("no saved value"));

    world.restart(Signal::TERM).await;
    assert_eq!(
        world.console().await.get(SETTINGS).await["values"]["apiKey"],
        view["values"]["apiKey"]
    );
}

#[tokio::test]
async fn a_faulty_change_writes_nothing_and_names_its_cause() {
    let (world, console) = World::with_console(json!({}), &[]).await;
    world.model.offers_only(&["test", "large"]);
    let before = [world.file("config.json"), world.file("config.local.json")];
    for (path, value, cause) in [
        ("maxSteps", json!("many"), "maxSteps"),
        ("mode", json!("LOUD"), "no mode `LOUD`"),
        ("oneBot/adminList", json!(["*"]), "every stranger"),
        ("mcpServers/a", json!({ "url": "nowhere" }), "left out"),
        ("groups/300/model", json!("lrage"), "no model called lrage"),
        ("baseUrl", json!("http://127.0.0.1:1/v1"), "would go to another server"),
    ] {
        let (status, answer) = console.change(&[("debug", json!(true)), (path, value)]).await;
        assert!(status == 422 && answer.to_string().contains(cause), "{path}: {answer}");
    }
    assert_eq!([world.file("config.json"), world.file("config.local.json")], before);
    console.saves(&[("groups/300/model", json!("large"))]).await;
    world.member().tells("hello").await;
    assert_eq!(world.model.last_request()["model"], "large");
    console
        .saves(&[("models/big/model", json!("large")), ("groups/301/model", json!("big"))])
        .await;
    assert!(console.cannot_save(&[("models/big", Value::Null)]).await.contains("group 301 uses"));
}

#[tokio::test]
async fn what_people_write_by_hand_can_be_changed_and_keeps_its_comments() {
    let by_hand = r#"{ "temperature": 1.0, "mcpServers": { "a": { "command": "x", "disabled": true, "args": [
        "-y" // never ask
    ] }, "b": { "env": { "A": "${A}" } } },"#;
    let of_editor =
        ("mcp.json", r#"{ "mcpServers": { "b": { "command": "x", "disabled": true } } }"#);
    let (world, console) = World::with_console(json!({}), &[of_editor]).await;
    world.home.save("config.json", world.file("config.json").replacen('{', by_hand, 1));
    let change = json!({ "path": ["temperature"], "value": 0.5, "seen": 1 });
    console.post(SETTINGS, json!({ "changes": [change] })).await;

    console.saves(&[("mcpServers/a/args", json!(["-y", "/home"]))]).await;
    assert!(world.file("config.json").contains("// never ask"));
    let view = console.saves(&[("mcpServers/a/args", json!(["-y", "/home", "sk-1234"]))]).await;
    assert!(world.file("config.local.json").contains("// never ask"));
    assert!(!world.file("config.json").contains("args") && !view.to_string().contains("sk-1234"));
    assert!(console.cannot_save(&[("mcpServers/b", Value::Null)]).await.contains("mcp.json"));
}

#[tokio::test]
async fn the_console_moves_only_to_an_address_that_is_free_and_says_so_first() {
    let (world, console) = World::with_console(json!({}), &[]).await;
    let taken = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let address = taken.local_addr().unwrap().to_string();
    assert!(
        console.cannot_save(&[("server/listen", json!(address))]).await.contains("cannot listen")
    );
    let address = format!("127.0.0.1:{}", free_port());
    console.saves(&[("server/listen", json!(address))]).await;
    world.log().has(&format!("the console are at http://{address}")).await;
}

#[tokio::test]
async fn a_newer_edit_on_disk_is_never_overwritten() {
    let (world, console) = World::with_console(json!({}), &[]).await;
    let newer = world.file("config.json").replacen('{', "{ // mine\n \"maxSteps\": 5,", 1);
    world.home.save("config.json", &newer);
    let stale = |key: &str| json!({ "changes": [{ "path": [key], "value": 9, "seen": null }] });
    console.refused("POST /api/console/settings", stale("maxSteps"), 409).await;
    assert_eq!(world.file("config.json"), newer);
    let view = console.post(SETTINGS, stale("maxMemoryRounds")).await;
    assert_eq!([&view["values"]["maxSteps"], &view["values"]["maxMemoryRounds"]], [5, 9]);

    world.home.save("config.json", "{ half written");
    console.comes_to("/api/console/state", |it| it["hasSettingsFault"] == true).await;
    assert!(console.get(SETTINGS).await["fault"].as_str().unwrap().contains("config.json:1"));
    console.refused("POST /api/console/settings", stale("maxSteps"), 422).await;
    assert_eq!(world.file("config.json"), "{ half written");
}

#[tokio::test]
async fn a_reset_removes_a_groups_setting_from_the_file_and_from_the_chat() {
    let (world, console) =
        World::with_console(json!({ "groups": { "300": { "mode": "CHAT" } } }), &[]).await;
    world.admin().says("/group mode SILENT").hears_about("SILENT").await;
    assert_eq!(source_of(&console.get(SETTINGS).await, "groups/300/mode"), "chat");
    let view = console.saves(&[("groups/300/mode", Value::Null)]).await;
    assert!(view["values"]["groups"]["300"]["mode"].is_null());
    world.admin().says("/group").hears_about("general settings").await;
}

#[tokio::test]
async fn a_variable_is_named_as_the_source_and_cannot_be_overruled() {
    let (mut world, _) = World::serving(json!({}), &[]).await;
    world.bot.signal(Signal::TERM);
    world.bot.end().await;
    world.bot = Process::start(world.home.command(&["run"]).env("VICKY_MODEL", "other"));
    let console = world.console().await;
    assert_eq!(source_of(&console.get(SETTINGS).await, "model"), "$VICKY_MODEL");
    assert!(console.cannot_save(&[("model", json!("test"))]).await.contains("VICKY_MODEL"));
}

#[tokio::test]
async fn the_switches_show_what_the_model_is_offered_and_depend_on_no_tool() {
    let skill = ("skills/tea/SKILL.md", "# Brewing tea");
    let (world, console) =
        World::with_console(json!({ "memory": { "enabled": true } }), &[skill]).await;
    let is_on = async |kind: &str, name: &str| {
        let all = console.get("/api/console/switches").await[kind].take();
        all.as_array().unwrap().iter().find(|it| it["name"] == name).unwrap()["on"] == true
    };
    world.member().tells("hello").await;
    for name in ["set_reminder", "memory_search"] {
        assert!(
            world.model.last_request().to_string().contains(name) && is_on("tools", name).await,
            "{name}"
        );
    }
    let off = ["manage_skills", "manage_tools", "manage_scripts", "set_reminder"]
        .map(|it| format!("toolStates/{it}"));
    console.saves(&Vec::from_iter(off.iter().map(|path| (path.as_str(), json!(false))))).await;
    console.saves(&[("skillStates/tea", json!(false))]).await;
    assert!(!is_on("tools", "set_reminder").await && !is_on("skills", "tea").await);
    let request = world.member().tells("again").await;
    assert!(!request.contains("set_reminder") && !request.contains("Brewing tea"), "{request}");
    console
        .ok("PUT /api/scripts/a.js", json!({ "source": "export const execute = () => 1" }))
        .await;
}

#[tokio::test]
async fn a_persona_is_written_once_from_what_was_seen_and_no_other_file_is() {
    const SAVE: &str = "POST /api/console/personas";
    let (world, console) = World::with_console(json!({}), &[]).await;
    let general = console.get("/api/console/personas").await["personas"][0].take();
    let edit = json!({ "file": "AGENT.md", "text": "You are a pirate.", "seen": general["text"] });
    console.ok(SAVE, edit.clone()).await;
    assert!(world.member().tells("hello").await.contains("You are a pirate."));
    console.refused(SAVE, edit, 409).await;
    console.refused(SAVE, json!({ "file": "AGENT.md", "seen": "You are a pirate." }), 422).await;
    for file in ["config.json", "../a.md", "skills/a.md", ".md"] {
        console.refused(SAVE, json!({ "file": file, "text": "x" }), 400).await;
    }
}

#[tokio::test]
async fn a_group_has_its_name_and_one_that_has_tried_to_talk_can_be_admitted() {
    const GROUPS: &str = "/api/console/groups";
    let (world, console) =
        World::with_console(json!({ "oneBot": { "groupWhitelist": [300] } }), &[]).await;
    let stranger = world.person(STRANGER, Chat::Group(777));
    stranger.asks("anyone?");
    let find = |all: &Value, id: &str| {
        all["groups"].as_array().unwrap().iter().find(|it| it["id"] == id).cloned()
    };
    let all = console.comes_to(GROUPS, |it| find(it, "777").is_some()).await;
    let admitted = ["300", "301", "777"].map(|id| find(&all, id).unwrap()["admitted"].take());
    assert_eq!(admitted, [true, false, false]);
    assert_eq!(find(&all, "301").unwrap()["name"], "The group");
    console.saves(&[("oneBot/groupWhitelist", json!(["*"]))]).await;
    assert_eq!(find(&console.get(GROUPS).await, "777").unwrap()["admitted"], true);
    stranger.tells("hello").await;
}

#[tokio::test]
async fn the_state_tells_of_a_failing_model_a_missing_price_and_a_lost_account() {
    const STATE: &str = "/api/console/state";
    let second = Peer::start_as(BOT + 1, Dialect::NapCat).await;
    let settings = json!({ "oneBot": { "accounts": [{ "url": second.url }] } });
    let (world, console) = World::with_console(settings, &[]).await;
    let state = console.comes_to(STATE, |it| it["platforms"][0]["accounts"][1].is_object()).await;
    assert_eq!(
        (&state["modelsWithoutPrice"], &state["failingModels"]),
        (&json!(["test"]), &json!([]))
    );

    second.state.lock().refuses_all = true;
    second.hang_up();
    let lost = (BOT + 1).to_string();
    console.comes_to(STATE, |it| it["platforms"][0]["problems"][0]["account"] == lost).await;
    world.model.will([fails(402, "Insufficient Balance")]);
    world.member().asks("hello").hears_about("(error").await;
    assert_eq!(console.get(STATE).await["failingModels"][0]["code"], "no_credit");
    world.member().tells("again").await;
    assert_eq!(console.get(STATE).await["failingModels"], json!([]));
}

#[tokio::test]
async fn a_saved_key_is_tried_only_on_its_own_server() {
    let (world, console) = World::with_console(json!({}), &[]).await;
    let other = Model::start().await;
    world.model.offers_only(&["test"]);
    other.offers_only(&["large"]);
    assert_eq!(console.post("/api/console/model/list", json!({})).await["models"], json!(["test"]));
    let (_, refusal) =
        console.call("POST /api/console/model/list", json!({ "baseUrl": other.url })).await;
    assert_eq!(refusal["error"]["code"], "key_refused");
    let mut chosen =
        json!({ "baseUrl": other.url, "model": "large", "seen": { "model": "older" } });
    console.refused("POST /api/console/model", chosen.clone(), 409).await;
    chosen["seen"] = console.get(SETTINGS).await["values"].take();
    console.post("/api/console/model", chosen).await;
    assert!(
        !world.file("config.json").contains(KEY) && !world.file("config.local.json").contains(KEY)
    );
}

#[tokio::test]
#[ignore = "needs PostgreSQL with pgvector"]
async fn a_node_keeps_a_groups_settings_in_the_database_that_all_nodes_share() {
    let database = Database::start().await;
    let (world, console) = World::with_console(json!({ "database": database.url }), &[]).await;
    let view =
        console.saves(&[("groups/300", json!({ "mode": "CHAT" })), ("maxSteps", json!(5))]).await;
    assert_eq!(
        [source_of(&view, "groups/300/mode"), source_of(&view, "maxSteps")],
        ["chat", "config.json"]
    );
    assert!(!view.to_string().contains("postgres://"));
    world.member().tells("hello").await;
    assert_eq!(world.model.offered(), [""; 0]);
    console
        .comes_to("/api/console/people", |it| it["items"][0]["chats"]["group:300"]["logged"] == 1)
        .await;
    assert_eq!(console.get("/api/console/chats").await["items"][0]["id"], "group:300");
}
