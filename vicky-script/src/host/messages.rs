//! People's messages in the form that scripts get.

use std::{
    hash::{BuildHasher, RandomState},
    sync::Arc,
};

use serde_json::{Map, Value, json};
use vicky_core::{
    Agent, ConversationKind, Inbound,
    chats::{Chats, Posted, PostedPart},
};

use crate::Source;

/// Describes messages for one version of a script. Clones accept each other's references.
#[derive(Clone)]
pub(super) struct Describer {
    pub(super) chats: Option<Arc<dyn Chats>>,
    /// A reference to a file may name any address, so a script must not be able to make one.
    seal: RandomState,
    /// A quote may have to be fetched from the platform, which most scripts need not wait for.
    reads_quotes: bool,
}

impl Describer {
    pub(super) fn new(chats: Option<Arc<dyn Chats>>, source: &Source) -> Self {
        let reads_quotes =
            source.is_folder() || source.files().any(|(_, text)| text.contains("quote"));
        Self { chats, seal: RandomState::new(), reads_quotes }
    }

    /// The fields that a `ctx` and the answer to `ctx.ask` share. A prelude adds those that follow from these.
    pub(super) async fn describe(&self, agent: &Agent, message: &Inbound) -> Map<String, Value> {
        let Inbound { conversation, speaker, text, id, .. } = message;
        let chats = self.chats.as_deref();
        let platform = chats.and_then(|chats| chats.platform(conversation)).unwrap_or_else(|| {
            match conversation.kind() {
                ConversationKind::Console => "terminal",
                ConversationKind::Api => "api",
                _ => "other",
            }
            .to_owned()
        });
        let fields = [
            ("userId", speaker.id.as_str().into()),
            ("userName", speaker.name.as_str().into()),
            ("groupId", conversation.group_id().unwrap_or_default().into()),
            ("conversationId", conversation.to_string().into()),
            ("platform", platform.into()),
            ("role", json!(speaker.role)),
            ("isAdmin", speaker.is_admin().into()),
            ("message", text.as_str().into()),
            ("text", text.as_str().into()),
            ("messageId", id.as_deref().unwrap_or_default().into()),
        ];
        let mut fields = Map::from_iter(fields.map(|(name, value)| (name.to_owned(), value)));
        let Some((chats, parts)) = chats.and_then(|chats| Some((chats, chats.parts(message)?)))
        else {
            return fields;
        };
        fields.insert("segments".to_owned(), self.segments(&parts));
        if self.reads_quotes
            && let Some(quoted) = chats.quoted(agent, message).await
        {
            let mut quote = summary(&quoted);
            quote.insert("segments".to_owned(), self.segments(&quoted.parts));
            fields.insert("quote".to_owned(), quote.into());
        }
        fields
    }

    fn segments(&self, parts: &[PostedPart]) -> Value {
        let segment = |part: &PostedPart| match part {
            PostedPart::Text(text) => json!({ "type": "text", "data": { "text": text } }),
            PostedPart::Mention(user) => json!({ "type": "at", "data": { "qq": user } }),
            PostedPart::Card { title, text } => {
                json!({ "type": "card", "data": { "title": title, "text": text } })
            }
            PostedPart::Other { kind, text } => {
                json!({ "type": "other", "data": { "kind": kind, "text": text } })
            }
            PostedPart::Media(media) => {
                let (name, url) = (&media.name, media.url.as_deref().unwrap_or_default());
                let reference =
                    format!("{:x} {}", self.seal.hash_one(&media.reference), media.reference);
                let data = json!({ "name": name, "url": url, "ref": reference });
                json!({ "type": media.kind, "data": data, "name": name, "url": url })
            }
        };
        parts.iter().map(segment).collect()
    }

    /// The reference that the platform gave, if `sealed` has come from [`Self::describe`].
    pub(super) fn unseal<'a>(&self, sealed: &'a str) -> Result<&'a str, String> {
        let parts = sealed.split_once(' ');
        let genuine = parts
            .filter(|(seal, reference)| *seal == format!("{:x}", self.seal.hash_one(reference)));
        genuine.map(|(_, reference)| reference).ok_or_else(|| {
            "an attachment lasts only until the script is reloaded; to keep it, store its bytes"
                .to_owned()
        })
    }
}

/// A message without its parts.
pub(super) fn summary(posted: &Posted) -> Map<String, Value> {
    let fields = [
        ("messageId", posted.id.as_str().into()),
        ("userId", posted.user.as_ref().map_or("", |user| user.as_str()).into()),
        ("userName", posted.name.as_str().into()),
        ("text", posted.text.as_str().into()),
        ("timeMs", posted.time_ms.into()),
        ("isBot", posted.is_own.into()),
    ];
    fields.map(|(name, value)| (name.to_owned(), value)).into_iter().collect()
}
