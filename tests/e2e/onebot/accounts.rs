//! Reverse WebSocket, several accounts, and messages that come twice or late.

use crate::prelude::*;

const PING: (&str, &str) =
    ("scripts/ping.js", "vicky.command({ name: 'ping', execute: (ctx, text) => text })");
const SECOND: i64 = BOT + 1;

async fn listening() -> (World, String) {
    let settings = json!({ "oneBot": { "url": null, "listen": "127.0.0.1:0" } });
    let world = World::start_unconnected(Peer::start().await, settings, &[PING]).await;
    world.log().shows("listening for OneBot on ").await;
    world.log().shows("\n").await;
    let address =
        world.log().text().split("OneBot on ").nth(1).unwrap().lines().next().unwrap().to_owned();
    (world, format!("ws://{address}"))
}

#[tokio::test]
async fn an_implementation_can_dial_in_with_any_spelling_of_the_token() {
    let (world, url) = listening().await;
    let (account, bearer, token) =
        (BOT.to_string(), format!("Bearer {TOKEN}"), format!("Token {TOKEN}"));
    let me = ("X-Self-ID", account.as_str());
    for wrong in ["Bearer", "Bearer wrong", TOKEN] {
        assert_eq!(world.peer.dial(&url, &[me, ("Authorization", wrong)]).await, Err(403));
    }
    world.log().shows("a client's token was refused").await;
    assert_eq!(world.peer.dial(&url, &[("Authorization", &bearer)]).await, Err(400));

    for (path, authorization) in [
        ("/ws", bearer.as_str()),
        ("/onebot/v11/ws", &token),
        (&format!("/?access_token={TOKEN}"), "Bearer"),
    ] {
        world
            .peer
            .dial(&format!("{url}{path}"), &[me, ("Authorization", authorization)])
            .await
            .unwrap();
        world.member().says("/ping in").hears("in").await;
    }
    world.stays_silent().await;
}

#[tokio::test]
async fn events_and_actions_can_have_a_socket_each() {
    let ((world, url), events) = (listening().await, Peer::start().await);
    let (account, token) = (BOT.to_string(), format!("Token {TOKEN}"));
    for (peer, role) in [(&world.peer, "API"), (&events, "Event")] {
        peer.dial(
            &url,
            &[("X-Self-ID", &account), ("Authorization", &token), ("X-Client-Role", role)],
        )
        .await
        .unwrap();
    }
    events.post(GROUP, MEMBER, "/ping apart".into());
    world.member().hears("apart").await;
}

#[tokio::test]
async fn listening_beyond_loopback_needs_a_token_and_dials_nothing() {
    let home = Home::new();
    let open = home
        .save("config.json", r#"{"oneBot": {"listen": "0.0.0.0:6199"}}"#)
        .run(&["config"])
        .await;
    assert!(
        open.code == 1
            && open
                .err
                .contains("config.json:1: oneBot.listen: an address other than loopback needs"),
        "{open:?}"
    );
    let shown =
        home.save("config.json", r#"{"oneBot": {"listen": 6199}}"#).run(&["config"]).await.out;
    assert!(
        shown.contains(r#""listen": "127.0.0.1:6199""#) && shown.contains(r#""url": null"#),
        "{shown}"
    );
}

#[tokio::test]
async fn two_accounts_in_one_group_answer_once_and_not_each_other() {
    let second = Peer::start_as(SECOND, Dialect::NapCat).await;
    let world =
        World::start(json!({ "oneBot": { "accounts": [{ "url": second.url }] } }), &[PING]).await;
    world.log().has(&format!("as {SECOND}")).await;
    world.log().has(&format!("as {BOT}")).await;
    let second_says = async || second.next_sent().await.unwrap().text;

    world.member().says("/ping once").hears("once").await;
    second.post(GROUP, MEMBER, "/ping once".into());
    let for_second = json!([text("/ping yours"), at(SECOND)]);
    world.member().posts(for_second.clone());
    second.post(GROUP, MEMBER, for_second);
    assert_eq!(second_says().await, "yours");
    second.post(Chat::Private(MEMBER), MEMBER, "/ping private".into());
    assert_eq!(second_says().await, "private");
    world.person(SECOND, GROUP).asks("hello, twin");
    world.stays_silent().await;

    world.peer.state.lock().refuses_all = true;
    world.peer.hang_up();
    world.log().shows("the connection ended").await;
    second.post(GROUP, MEMBER, "/ping taken over".into());
    assert_eq!(second_says().await, "taken over");
}

#[tokio::test]
async fn a_repeated_or_stale_message_starts_nothing() {
    let world = World::start(json!({}), &[PING]).await;
    let event = world.peer.message_event(GROUP, MEMBER, "/ping first".into());
    world.peer.emit(&event);
    world.member().hears("first").await;
    for connection in 2..=4 {
        world.peer.hang_up();
        world.peer.connection(connection).await;
        world.peer.emit(&event);
    }

    let mut stale = world.peer.message_event(GROUP, MEMBER, json!([at(BOT), text("an hour ago")]));
    stale["time"] = (stale["time"].as_i64().unwrap() - 3600).into();
    world.peer.emit(stale);
    let mut same_id = event.clone();
    same_id["message"] = "/ping other words".into();
    world.peer.emit(same_id);
    world.member().hears("other words").await;
    world.stays_silent().await;
    world.log().shows("check both machines' clocks").await;
}

#[tokio::test]
async fn wss_works_with_a_trusted_certificate_only() {
    use tokio_rustls::{TlsAcceptor, rustls};

    let (peer, home) = (Peer::start().await, Home::new());
    let [own, other] =
        [(); 2].map(|()| rcgen::generate_simple_self_signed(["localhost".to_owned()]).unwrap());
    let key = rustls::pki_types::PrivatePkcs8KeyDer::from(own.signing_key.serialize_der());
    let tls = rustls::ServerConfig::builder_with_provider(
        rustls::crypto::aws_lc_rs::default_provider().into(),
    )
    .with_safe_default_protocol_versions()
    .unwrap()
    .with_no_client_auth()
    .with_single_cert(vec![own.cert.der().clone()], key.into());
    let (tls, listener) = (
        TlsAcceptor::from(std::sync::Arc::new(tls.unwrap())),
        tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap(),
    );
    let url = format!("wss://localhost:{}", listener.local_addr().unwrap().port());
    let behind = peer.url.replace("ws://", "");
    tokio::spawn(async move {
        while let Ok((socket, _)) = listener.accept().await {
            let Ok(mut outer) = tls.accept(socket).await else { continue };
            let mut inner = tokio::net::TcpStream::connect(&behind).await.unwrap();
            tokio::io::copy_bidirectional(&mut outer, &mut inner).await.ok();
        }
    });
    home.save(
        "config.json",
        json!({ "oneBot": { "url": url, "token": TOKEN, "groupWhitelist": 300 } }).to_string(),
    )
    .save(PING.0, PING.1);
    let run = |trusted: String| {
        Process::start(
            home.save("ca.pem", trusted)
                .command(&["run"])
                .env("SSL_CERT_FILE", home.path("ca.pem")),
        )
    };

    let mut distrustful = run(other.cert.pem());
    distrustful.log.shows("certificate").await;
    distrustful.signal(Signal::TERM);
    distrustful.end().await;
    let _trusting = run(own.cert.pem());
    peer.connection(1).await;
    peer.post(GROUP, MEMBER, "/ping secure".into());
    assert_eq!(peer.next_sent().await.unwrap().text, "secure");
}
