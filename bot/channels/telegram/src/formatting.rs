//! Turns a message into text and entities. Telegram is never asked to parse markup, so nothing
//! needs escaping, and only the model's Markdown can format anything.

use std::num::NonZeroUsize;

use lru::LruCache;
use parking_lot::Mutex;
use vicky_core::{Content, Segment};

use crate::{
    markdown,
    wire::{Entity, Formatted, Message, User},
};

const MAX_TEXT_CHARS: usize = 4096;
/// Telegram drops any further entities, and with them the addresses of links.
const MAX_ENTITIES: usize = 100;
const REMEMBERED_NAMES: NonZeroUsize = NonZeroUsize::new(4096).unwrap();

/// The people who were seen lately. A mention names no id, and a mention to send needs a name.
pub(crate) struct Names {
    first_names: Mutex<LruCache<i64, String>>,
    ids_by_username: Mutex<LruCache<String, i64>>,
}

impl Default for Names {
    fn default() -> Self {
        Self {
            first_names: LruCache::sparse(REMEMBERED_NAMES).into(),
            ids_by_username: LruCache::sparse(REMEMBERED_NAMES).into(),
        }
    }
}

impl Names {
    pub(crate) fn learn(&self, message: &Message) {
        let mentioned = message.entities.iter().filter_map(|entity| entity.user.as_ref());
        for user in message.from.iter().chain(&message.new_chat_members).chain(mentioned) {
            self.first_names.lock().put(user.id, user.first_name.clone());
            if let Some(username) = &user.username {
                self.ids_by_username.lock().put(username.to_ascii_lowercase(), user.id);
            }
        }
    }

    pub(crate) fn id_of(&self, username: &str) -> Option<i64> {
        self.ids_by_username.lock().get(&username.to_ascii_lowercase()).copied()
    }

    fn user(&self, id: &str) -> Option<User> {
        let id = id.parse().ok().filter(|id| *id > 0)?;
        let first_name =
            self.first_names.lock().get(&id).cloned().unwrap_or_else(|| id.to_string());
        Some(User { id, is_bot: false, first_name, last_name: None, username: None })
    }
}

/// The words of `content`. If their formatting does not fit into a message, they go as written.
pub(crate) fn format(content: &Content, is_markdown: bool, names: &Names) -> Formatted {
    let mut output = Formatted::default();
    for segment in content.segments() {
        match segment {
            Segment::Text(text) if is_markdown => markdown::render(text, &mut output),
            Segment::Mention(id) if let Some(user) = names.user(id) => {
                let entity = Entity { user: Some(user.clone()), ..output.open("text_mention") };
                output.push_marked(&user.first_name, entity);
            }
            other => push_plain(other, &mut output),
        }
    }
    let fits = output.entities.len() <= MAX_ENTITIES
        && output.text.chars().count() <= MAX_TEXT_CHARS
        && !output.text.trim().is_empty();
    if fits { output } else { plain(content) }
}

/// The words of `content` as they were written, without any entity.
pub(crate) fn plain(content: &Content) -> Formatted {
    let mut output = Formatted::default();
    for segment in content.segments() {
        push_plain(segment, &mut output);
    }
    output
}

fn push_plain(segment: &Segment, output: &mut Formatted) {
    match segment {
        Segment::Text(text) => output.push(text),
        Segment::Mention(id) => output.push(&format!("@{id}")),
        _ => {}
    }
}
