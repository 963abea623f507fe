//! A program's own adapter, against a server for the protocol of `examples/own_adapter.rs`.

use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader},
    net::{TcpListener, TcpStream},
    time::timeout,
};

use crate::{prelude::*, support::PATIENCE};

struct Link(BufReader<TcpStream>);

impl Link {
    async fn accept(listener: &TcpListener) -> Self {
        Self(BufReader::new(timeout(PATIENCE, listener.accept()).await.unwrap().unwrap().0))
    }

    async fn post(&mut self, line: &str) {
        self.0.write_all(format!("{line}\n").as_bytes()).await.unwrap();
    }

    /// Passes over lines until one holds `fragment`, and gives them all.
    async fn hears_about(&mut self, fragment: &str) -> String {
        let mut heard = String::new();
        while !heard.contains(fragment) {
            let read = timeout(PATIENCE, self.0.read_line(&mut heard)).await;
            assert!(matches!(read, Ok(Ok(1..))), "{fragment:?} is not in {heard:?}");
        }
        heard
    }
}

async fn start(mut lines: Value) -> (World, TcpListener, Link) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    lines["settings"] = json!({ "server": listener.local_addr().unwrap().to_string() });
    let settings = json!({ "language": "en", "adapters": { "lines": lines } });
    let world = World::on_starter_in(Home::of(example("own_adapter")), settings).await;
    let link = Link::accept(&listener).await;
    (world, listener, link)
}

#[tokio::test]
async fn only_its_whitelist_is_heard_and_its_people_have_ids_of_their_own() {
    let (world, listener, mut link) =
        start(json!({ "groupWhitelist": ["lines:tea"], "adminList": [42] })).await;
    // A chat's answers keep their order, so one for Bob would come before the admin's.
    link.post("coffee bob /whoami").await;
    link.post("coffee 42 /whoami").await;
    let heard = link.hears_about("lines:coffee").await;
    assert!(heard.contains("lines:42") && !heard.contains("bob"), "{heard}");
    // This number is an admin's on QQ.
    link.post("tea 10001 /whoami").await;
    let heard = link.hears_about("lines:tea").await;
    assert!(heard.contains("lines:10001") && heard.contains("member"), "{heard}");

    drop(link);
    let mut link = Link::accept(&listener).await;
    world.model.will([says("Oolong.\ncoffee Or not.")]);
    link.post("tea ann @vicky which tea?").await;
    assert_eq!(link.hears_about("Or not").await, "tea Oolong.\ntea coffee Or not.\n");
    assert_eq!(world.model.saw("user"), ["which tea?"]);
}

#[tokio::test]
async fn its_admins_set_up_groups_whose_ids_are_no_numbers() {
    let (_world, _listener, mut link) =
        start(json!({ "adminList": ["root"], "groupWhitelist": ["tea"] })).await;
    // Read as `groups.lines:tea.tools.…`, this would have been a setting of the group `tea`.
    link.post("tea.tools root /group enabled on").await;
    link.hears_about("enabled").await;
    link.post("tea root /group lines:tea.tools moderators lines:ann").await;
    link.hears_about("lines:ann").await;
    link.post("tea.tools ann /whoami").await;
    link.hears_about("role: moderator").await;
}

#[tokio::test]
async fn an_edit_of_its_settings_reaches_it() {
    let (world, _old, _link) = start(json!({ "groupWhitelist": ["*"] })).await;
    let new = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let mut local: Value =
        serde_json::from_slice(&std::fs::read(world.home.path("config.local.json")).unwrap())
            .unwrap();
    local["adapters"]["lines"]["settings"]["server"] = new.local_addr().unwrap().to_string().into();
    world.configure(local).await;
    let mut link = Link::accept(&new).await;
    link.post("any ann /whoami").await;
    link.hears_about("lines:ann").await;
}

#[tokio::test]
async fn the_log_says_when_it_is_connected_and_when_it_stays_away() {
    let (world, listener, link) = start(json!({})).await;
    world.log().shows("the adapter `lines` is connected").await;
    drop((listener, link));
    world.log().shows("the server for lines: ").await;
    world.log().shows("the adapter `lines` is not connected").await;
}

#[tokio::test]
async fn check_names_what_is_wrong_with_its_settings_and_config_masks_them() {
    let home = Home::of(example("own_adapter"));
    for (adapters, finding) in [
        (json!({}), "the adapter `lines` is off"),
        (json!({ "line": {} }), "adapters.line: this program has no such adapter"),
        (json!({ "lines": {} }), "adapters.lines.settings: set `server` to HOST:PORT"),
        (json!({ "lines": { "adminList": ["lines:*"] } }), "every stranger an admin"),
        (
            json!({ "telegram": {} }),
            "the top-level keys `oneBot`, `qqBot`, `telegram` and `satori`",
        ),
    ] {
        home.save("config.json", json!({ "adapters": adapters }).to_string());
        let done = home.run(&["check"]).await;
        assert!(done.out.contains(finding) || done.err.contains(finding), "{done:?}");
    }
    let secret =
        json!({ "adapters": { "lines": { "settings": { "server": "hidden.example:1" } } } });
    home.save("config.json", "{}").save("config.local.json", secret.to_string());
    assert!(home.does("config").await.contains(r#""server": "***""#));
}

#[tokio::test]
async fn a_panic_in_it_costs_only_the_message_that_it_was_sending() {
    let home = Home::of(example("faulty_bot"));
    let adapters = json!({ "apiary": { "groupWhitelist": ["g"], "errorsToAdmins": false } });
    home.save("config.json", json!({ "language": "en", "adapters": adapters }).to_string());
    let bot = Process::start(home.command(&["run"]).env("MISTAKE", "panics"));
    bot.log.shows("the adapter `apiary` panicked, and starts again").await;
    bot.log.shows("posted: ").await;
    bot.log.shows("apiary:2").await;
}
