//! Posts one message, and says what is known of the outcome.

use std::time::Duration;

use serde_json::{Map, Value, json};
use vicky_chat::{Address, Outgoing, SendError};
use vicky_core::Segment;

use crate::{
    client::Client, error::ActionError, event::id, qq::number, segment, upload::upload_time,
};

/// The key in [`Outgoing::details`] for segments to send as they are. The content only describes them.
pub(crate) const SEGMENTS: &str = "segments";
/// The key for the group through which a temporary chat is to be opened.
pub(crate) const VIA_GROUP: &str = "viaGroup";

/// The verb and the object of the action, and the parameters that hold the message.
fn body(message: &Outgoing, account: &str) -> (&'static str, &'static str, Map<String, Value>) {
    let field = |key: &str, value| Map::from_iter([(key.to_owned(), value)]);
    if let Some(segments) = message.details.get(SEGMENTS) {
        ("send", "msg", field("message", segments.clone()))
    } else if let [Segment::File { name, data, .. }] = message.content.segments() {
        let mut fields = field("name", json!(name));
        fields.insert("file".to_owned(), format!("base64://{data}").into());
        ("upload", "file", fields)
    } else if message.pieces.is_empty() {
        ("send", "msg", field("message", segment::write(&message.content)))
    } else {
        ("send", "forward_msg", field("messages", segment::write_nodes(&message.pieces, account)))
    }
}

/// How much longer than a text the message takes to post.
pub(crate) fn upload_time_of(message: &Outgoing) -> Duration {
    upload_time(&body(message, "").2.into())
}

pub(crate) async fn send(
    client: &Client,
    to: &Address,
    message: &Outgoing,
) -> Result<Option<String>, SendError> {
    let qq = client.qq(Some(&to.account)).map_err(|_| SendError::Offline)?;
    // A heartbeat may be out of date, so the implementation has the last word.
    if !client.accounts.is_logged_in(&to.account) && qq.is_logged_out().await {
        return Err(SendError::Offline);
    }
    let (place, id_key) =
        if to.chat.is_group() { ("group", "group_id") } else { ("private", "user_id") };
    let (verb, object, mut params) = body(message, &to.account);
    params.insert(id_key.to_owned(), number(&to.chat.id));
    if let Some(group) = message.details.get(VIA_GROUP).and_then(Value::as_str) {
        params.insert("group_id".to_owned(), number(group));
    }
    match qq.send(&format!("{verb}_{place}_{object}"), &params.into()).await {
        Ok(data) => Ok(data.get("message_id").and_then(id)),
        Err(ActionError::Offline) => Err(SendError::Offline),
        Err(error) if !error.is_certain() => Err(SendError::Unknown(error.to_string())),
        Err(_) if qq.is_logged_out().await => Err(SendError::Offline),
        Err(error) => Err(SendError::Rejected(error.to_string())),
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use futures_util::{SinkExt, StreamExt};
    use tokio_tungstenite::{
        WebSocketStream,
        tungstenite::{Message, protocol::Role},
    };
    use vicky_chat::Chat;

    use super::*;
    use crate::{config::OneBotConfig, link::Link};

    /// Sends a file of 3 MiB, for which NapCat waits 22 s. The peer responds after `delay` seconds.
    async fn upload(delay: u64) -> Result<Option<String>, SendError> {
        let client = Client::default();
        let config = OneBotConfig { action_timeout: Duration::from_secs(10), ..Default::default() };
        client.config.send_replace(Arc::new(config));
        let ((ours, theirs), (link, unsent)) = (tokio::io::duplex(1 << 20), Link::new());
        let link = Arc::new(link);
        let _online = client.accounts.add("1".to_owned(), &link);
        let ours = WebSocketStream::from_raw_socket(ours, Role::Client, None).await;
        let mut theirs = WebSocketStream::from_raw_socket(theirs, Role::Server, None).await;
        tokio::spawn(async move { link.carry(ours, unsent, None, drop).await });
        tokio::spawn(async move {
            while let Some(Ok(frame)) = theirs.next().await {
                let request: Value = serde_json::from_slice(&frame.into_data()).unwrap();
                if request["action"] == "upload_group_file" {
                    tokio::time::sleep(Duration::from_secs(delay)).await;
                }
                let data = json!({ "file_path": "/a" });
                let response = json!({ "status": "ok", "data": data, "echo": request["echo"] });
                theirs.send(Message::text(response.to_string())).await.unwrap();
            }
        });
        let content = vec![Segment::file("a.zip", "AAAA".repeat(1 << 20))].into();
        let to = Address::new(Chat::group("300"), "1");
        send(&client, &to, &Outgoing { content, ..Outgoing::default() }).await
    }

    #[tokio::test(start_paused = true)]
    async fn an_upload_gets_time_by_its_size() {
        assert_eq!(upload(21).await, Ok(None));
        let timeout = ActionError::Timeout(Duration::from_secs(22));
        assert_eq!(upload(23).await, Err(SendError::Unknown(timeout.to_string())));
    }
}
