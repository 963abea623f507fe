//! One thing that a chat in the console shows.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use vicky_core::{Content, Segment};

use crate::run_records::Tokens;

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(rename = "ThreadItemKind")]
pub(crate) enum Kind {
    /// What a person has said.
    #[default]
    User,
    /// What the model has said, or in the test group, any message of the bot's.
    Assistant,
    /// What the model has written beside its tool calls.
    Aside,
    /// What a tool or a command has said.
    Tool,
    /// What the program itself has said.
    Program,
    /// A call of a tool, whose result is the text.
    Call,
    Approval,
    Error,
    /// The end of a run.
    End,
    /// A message for a real chat that the test group has caused, and that was not sent.
    Held,
}

/// It is stored. Released data must stay readable: add, never rename or remove.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[schemars(rename = "ThreadItem")]
pub(crate) struct Item {
    /// Its time in microseconds since 1970. No other item has the same.
    pub(crate) id: u64,
    pub(crate) kind: Kind,
    /// The run that it belongs to.
    pub(crate) run: Option<String>,
    /// The id of the person who has said it.
    pub(crate) user: Option<String>,
    /// That person's name, or the name of the tool that was called.
    pub(crate) name: String,
    pub(crate) text: String,
    pub(crate) is_markdown: bool,
    /// The id of the item that it quotes.
    pub(crate) quote: Option<String>,
    pub(crate) files: Vec<File>,
    /// The chat that it was for, if that is not the one that shows it.
    pub(crate) to: Option<String>,
    /// Those of a call.
    pub(crate) arguments: Value,
    /// Whether a call has failed, or a run was stopped.
    pub(crate) has_failed: bool,
    /// The code that allows what an approval asks for.
    pub(crate) code: Option<String>,
    /// What a run has used.
    pub(crate) usage: Option<Tokens>,
}

/// A picture or a file. Its bytes are stored apart.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[schemars(rename = "ThreadFile")]
pub(crate) struct File {
    pub(crate) name: String,
    pub(crate) is_picture: bool,
    /// For a picture that a platform would fetch itself.
    pub(crate) url: Option<String>,
    /// Its bytes in base64, until they are stored.
    #[serde(skip)]
    pub(crate) data: Option<String>,
}

impl File {
    fn of(segment: &Segment) -> Option<Self> {
        let named = |name: &str, data: &String| Self {
            name: name.to_owned(),
            data: Some(data.clone()),
            ..Self::default()
        };
        Some(match segment {
            Segment::ImageUrl(url) => {
                Self { is_picture: true, url: Some(url.clone()), ..Self::default() }
            }
            Segment::ImageData(data) => Self { is_picture: true, ..named("", data) },
            Segment::File { name, data, .. } => named(name, data),
            Segment::Audio(data) => named("audio", data),
            Segment::Video(data) => named("video", data),
            _ => return None,
        })
    }
}

impl Item {
    pub(crate) fn new(kind: Kind, text: impl Into<String>) -> Self {
        Self { kind, text: text.into(), ..Self::default() }
    }

    /// A message with its files and its quote. `name_of` gives what a mention shows for an id.
    pub(crate) fn of_content(
        kind: Kind,
        content: &Content,
        name_of: impl Fn(&str) -> String,
    ) -> Self {
        let mut item = Self::new(kind, "");
        for segment in content.segments() {
            match segment {
                Segment::Text(text) => item.text.push_str(text),
                Segment::Mention(user) => item.text.push_str(&format!("@{}", name_of(user))),
                Segment::Quote(id) => item.quote = Some(id.clone()),
                other if let Some(file) = File::of(other) => item.files.push(file),
                other => item.text.push_str(&Content::from(vec![other.clone()]).to_string()),
            }
        }
        item
    }

    pub(crate) fn time_ms(&self) -> i64 {
        i64::try_from(self.id / 1000).unwrap_or(i64::MAX)
    }
}
