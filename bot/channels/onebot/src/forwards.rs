//! Reads forwarded messages, with those that are forwarded within them.

use serde_json::{Value, json};
use vicky_chat::{Message, Part};

use crate::{
    event::{read_message, text},
    qq::Qq,
};

const MAX_DEPTH: usize = 3;
/// A forward may name any number of others, and each takes a request.
const MAX_REQUESTS: usize = 6;

/// The messages in order. Those of an inner forward follow the message that carries it, and their
/// names start with its name.
pub(crate) async fn read(qq: &Qq, id: &str) -> Option<Vec<Message>> {
    let outermost = fetch(qq, id).await?.into_iter().rev();
    let mut unread = Vec::from_iter(outermost.map(|node| (node, String::new(), 1)));
    let (mut messages, mut requests) = (Vec::new(), 1);
    while let Some((mut node, path, depth)) = unread.pop() {
        let mut inner = take_inner_messages(&mut node);
        let mut message = read_message(&mut node);
        message.name.insert_str(0, &path);
        let named = message
            .parts
            .iter()
            .find_map(|part| if let Part::Forward(id) = part { Some(id) } else { None });
        if let Some(id) =
            named.filter(|_| inner.is_empty() && depth < MAX_DEPTH && requests < MAX_REQUESTS)
        {
            requests += 1;
            inner = fetch(qq, id).await.unwrap_or_default();
        }
        if depth < MAX_DEPTH {
            let path = format!("{} › ", message.name);
            unread.extend(inner.into_iter().rev().map(|node| (node, path.clone(), depth + 1)));
        }
        messages.push(message);
    }
    Some(messages)
}

async fn fetch(qq: &Qq, id: &str) -> Option<Vec<Value>> {
    let mut data = qq.call("get_forward_msg", json!({ "id": id, "message_id": id })).await.ok()?;
    let key = if data.get("messages").is_some() { "messages" } else { "message" };
    data.get_mut(key)?.as_array_mut().map(std::mem::take)
}

/// NapCat puts an inner forward's messages into its segment, and often cannot fetch them by its id.
fn take_inner_messages(node: &mut Value) -> Vec<Value> {
    let paths = ["/message", "/content", "/data/message", "/data/content"];
    let path = paths.into_iter().find(|path| node.pointer(path).is_some_and(Value::is_array));
    let segments =
        path.and_then(|path| node.pointer_mut(path)?.as_array_mut()).into_iter().flatten();
    let forwards = segments.filter(|segment| text(segment, "type") == "forward");
    let contents = forwards.filter_map(|it| it.pointer_mut("/data/content")?.as_array_mut());
    contents.flat_map(std::mem::take).collect()
}
