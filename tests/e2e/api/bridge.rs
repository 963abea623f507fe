//! The bridge, against a server that speaks its protocol.

use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use futures_util::{SinkExt, StreamExt};
use tokio::{
    net::{TcpListener, TcpStream},
    sync::Notify,
    time::timeout,
};
use tokio_tungstenite::{
    WebSocketStream, accept_hdr_async, tungstenite::handshake::server::Request,
};

use crate::{prelude::*, support::PATIENCE};

struct Remote(WebSocketStream<TcpStream>);

impl Remote {
    #[allow(clippy::result_large_err, reason = "the library asks for this type")]
    async fn accept(listener: &TcpListener) -> Self {
        let (socket, _) = timeout(PATIENCE, listener.accept()).await.unwrap().unwrap();
        let check = |request: &Request, response| {
            assert_eq!(
                request.uri(),
                "/v1/terminal/local?device_id=box&device_name=My+box&token=ak%26secret"
            );
            Ok(response)
        };
        let mut remote = Self(accept_hdr_async(socket, check).await.unwrap());
        let register = remote.next().await;
        assert_eq!(
            (&register["type"], &register["device_id"]),
            (&json!("register"), &json!("box"))
        );
        remote
    }

    async fn send(&mut self, frame: Value) {
        self.0.send(frame.to_string().into()).await.unwrap();
    }

    async fn next(&mut self) -> Value {
        loop {
            let message = timeout(PATIENCE, self.0.next()).await.unwrap().unwrap().unwrap();
            if let Ok(frame @ Value::Object(_)) = serde_json::from_slice(&message.into_data())
                && frame["type"] != "heartbeat"
            {
                return frame;
            }
        }
    }

    /// The deltas together, and the final output.
    async fn answer(&mut self, session: &str) -> (String, String) {
        let mut streamed = String::new();
        loop {
            let frame = self.next().await;
            assert_eq!(
                (&frame["session"], &frame["encoding"]),
                (&json!(session), &json!("base64"))
            );
            let text =
                String::from_utf8(BASE64_STANDARD.decode(frame["data"].as_str().unwrap()).unwrap())
                    .unwrap();
            match frame["type"].as_str().unwrap() {
                "output_delta" => streamed += &text,
                "output" => return (streamed, text),
                other => panic!("{other}"),
            }
        }
    }
}

#[tokio::test]
async fn it_registers_streams_and_after_a_break_brings_the_history_and_the_missed_answer() {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("ws://{}", listener.local_addr().unwrap());
    let bridge =
        json!({ "url": url, "token": "ak&secret", "deviceId": "box", "deviceName": "My box" });
    let world = World::start(json!({ "bridge": bridge }), &[]).await;
    let (mut remote, release) = (Remote::accept(&listener).await, Arc::new(Notify::new()));
    world.model.will([
        says("你好，这里是 Vicky"),
        calls("current_time", json!({})).held_until(&release),
        says("late"),
    ]);
    for noise in [json!({ "type": "heartbeat" }), json!("no frame")] {
        remote.send(noise).await;
    }
    remote.send(json!({ "type": "input", "session": "会话 1", "data": "hello\n" })).await;
    let (streamed, whole) = remote.answer("会话 1").await;
    assert_eq!((streamed.as_str(), whole.as_str()), ("你好，这里是 Vicky", "你好，这里是 Vicky"));
    assert!(!world.model.offered().contains(&"manage_scripts".to_owned()));
    remote
        .send(json!({ "type": "input", "session": "2", "data": "!", "encoding": "base64" }))
        .await;
    assert!(remote.answer("2").await.1.contains("base64"));

    remote.send(json!({ "type": "input", "session": "会话 1", "data": "c2xvdw==", "encoding": "base64" })).await;
    world.model.has_had(2).await;
    drop(remote);
    world.log().shows("the bridge is down").await;
    release.notify_one();
    let mut remote = Remote::accept(&listener).await;
    let history = remote.next().await;
    assert_eq!(
        column(&history["messages"], "content")[..3],
        ["hello", "你好，这里是 Vicky", "slow"]
    );
    assert_eq!(remote.answer("会话 1").await.1, "late");
    assert!(!world.log().text().contains("secret"));
}
