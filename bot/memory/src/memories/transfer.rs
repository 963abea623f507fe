//! Import and export.

use chrono::{DateTime, FixedOffset};
use serde::{Deserialize, Deserializer, Serialize, de::Error};
use serde_json::Value;
use vicky_core::{
    ConversationId, UserId,
    notes::{Note, NoteKind, NoteQuery, Scope},
};

use super::facts::Lesson;
use crate::{
    Memories, MemoryError,
    details::{self, Details, Source},
    pages::Pages,
};

/// A message or a fact, in the form of a line of an import or an export.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Saying {
    /// A string or a number. A message is imported once under each; that of a fact is not kept.
    #[serde(deserialize_with = "string_or_number")]
    pub id: Value,
    /// Who said it.
    #[serde(deserialize_with = "user")]
    pub user: UserId,
    /// What they are called, if that differs.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// The words.
    pub text: String,
    /// When, in RFC 3339.
    #[serde(deserialize_with = "time")]
    pub time: DateTime<FixedOffset>,
    /// `message`, `fact` or `preference`. None counts as a message.
    #[serde(default, skip_serializing_if = "Option::is_none", deserialize_with = "kind")]
    pub kind: Option<NoteKind>,
    /// Of a fact, from 0 to 1.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub confidence: Option<f32>,
    /// Of a fact, from 0 to 1.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub importance: Option<f32>,
    /// More words to find a fact by.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tags: Vec<String>,
    /// What a fact is about.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub entities: Vec<String>,
    /// The ids of the messages that a fact came from, as far as they are still kept.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub sources: Vec<Value>,
    /// Whether its owner has shared a fact.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub shared: bool,
}

fn string_or_number<'de, D: Deserializer<'de>>(input: D) -> Result<Value, D::Error> {
    match Value::deserialize(input)? {
        value if value.is_number() || value.as_str().is_some_and(|it| !it.trim().is_empty()) => {
            Ok(value)
        }
        _ => Err(D::Error::custom(
            "`id` and `user` must each be a number, or a string that is not empty",
        )),
    }
}

fn as_text(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

fn user<'de, D: Deserializer<'de>>(input: D) -> Result<UserId, D::Error> {
    string_or_number(input).map(|value| as_text(&value).as_str().into())
}

fn kind<'de, D: Deserializer<'de>>(input: D) -> Result<Option<NoteKind>, D::Error> {
    let given = Option::<Value>::deserialize(input)?.as_ref().map(as_text).unwrap_or_default();
    match given.trim().to_lowercase().as_str() {
        "" => Ok(None),
        "message" => Ok(Some(NoteKind::Message)),
        "fact" => Ok(Some(NoteKind::Fact)),
        "preference" => Ok(Some(NoteKind::Preference)),
        _ => Err(D::Error::custom("`kind` must be `message`, `fact` or `preference`")),
    }
}

fn time<'de, D: Deserializer<'de>>(input: D) -> Result<DateTime<FixedOffset>, D::Error> {
    let given = as_text(&Value::deserialize(input)?);
    let fault = |_| {
        D::Error::custom(
            "`time` must be in RFC 3339 with its zone, such as 2026-01-05T09:00:00+08:00",
        )
    };
    DateTime::parse_from_rfc3339(given.trim()).map_err(fault)
}

impl Saying {
    /// A message.
    pub fn new(
        id: &str,
        user: impl Into<UserId>,
        text: impl Into<String>,
        time: DateTime<FixedOffset>,
    ) -> Self {
        let (name, kind, confidence, importance, tags, entities, sources, shared) =
            Default::default();
        let (id, user, text) = (id.into(), user.into(), text.into());
        Self {
            id,
            user,
            name,
            text,
            time,
            kind,
            confidence,
            importance,
            tags,
            entities,
            sources,
            shared,
        }
    }

    /// A note, without its sources. The id of a message is the one that it was imported with.
    pub fn of(note: &Note) -> Self {
        let Details { name, has_numeric_key, confidence, importance, tags, entities, .. } =
            Details::of(note);
        let is_fact = note.kind != NoteKind::Message;
        Self {
            id: match note.key.parse() {
                _ if is_fact => note.id.into(),
                Ok(number) if has_numeric_key => Value::Number(number),
                _ => note.key.as_str().into(),
            },
            user: note.owner.clone().unwrap_or_else(|| "".into()),
            name: Some(name).filter(|it| !it.is_empty()),
            text: note.text.clone(),
            time: note.said_at,
            kind: Some(note.kind),
            confidence: is_fact.then_some(confidence),
            importance: is_fact.then_some(importance),
            tags,
            entities,
            sources: Vec::new(),
            shared: matches!(note.scope, Scope::Person { .. }),
        }
    }
}

/// What became of a [`Saying`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Imported {
    /// It is stored.
    Stored,
    /// It was there already.
    Known,
    /// Another message has its id, and stays.
    IdTaken,
    /// Its owner has as many facts or preferences as they may.
    NoRoom,
}

impl Memories {
    /// Adds to a chat's memory, and says what became of each. Their retention counts from now.
    pub async fn import(
        &self,
        chat: &ConversationId,
        sayings: &[Saying],
    ) -> Result<Vec<Imported>, MemoryError> {
        let kind = |it: &Saying| {
            it.kind.filter(|kind| matches!(kind, NoteKind::Fact | NoteKind::Preference))
        };
        let messages = sayings.iter().filter(|it| kind(it).is_none()).map(|saying| {
            let mut note = Note::new(Scope::Chat(chat.clone()), NoteKind::Message, &saying.text);
            (note.key, note.owner) = (as_text(&saying.id), Some(saying.user.clone()));
            (note.said_at, note.is_pending) = (saying.time, true);
            let name = saying.name.clone().unwrap_or_default();
            (note, Details { name, has_numeric_key: saying.id.is_number(), ..Details::default() })
        });
        let (mut ids, mut outcomes) =
            (self.keep_messages(chat, messages.collect()).await?.into_iter(), Vec::new());
        for saying in sayings {
            outcomes.push(match kind(saying) {
                Some(kind) => self.import_fact(chat, kind, saying).await?,
                None if ids.next().flatten().is_some() => Imported::Stored,
                None => match self.message(chat, as_text(&saying.id)).await? {
                    Some(old) if old.text != saying.text => Imported::IdTaken,
                    _ => Imported::Known,
                },
            });
        }
        Ok(outcomes)
    }

    /// Unlike a new fact, it pushes no other out.
    async fn import_fact(
        &self,
        chat: &ConversationId,
        kind: NoteKind,
        saying: &Saying,
    ) -> Result<Imported, MemoryError> {
        let (mut lesson, known) =
            (lesson(chat, kind, saying), self.facts(chat, Some(&saying.user)).await?);
        let new = &lesson.note;
        let peers =
            Vec::from_iter(known.iter().filter(|it| it.kind == kind && it.scope == new.scope));
        if known.iter().any(|it| it.key == new.key && it.text == new.text) {
            return Ok(Imported::Known);
        }
        if peers.iter().all(|it| it.key != new.key) && !self.surplus(kind, &peers).is_empty() {
            return Ok(Imported::NoRoom);
        }
        for id in &saying.sources {
            lesson
                .details
                .sources
                .extend(self.message(chat, as_text(id)).await?.as_ref().and_then(Source::of));
        }
        if let Some(fact) = self.learn(chat, lesson).await?.filter(|_| saying.shared) {
            self.share(chat, &saying.user, fact.id).await?;
        }
        Ok(Imported::Stored)
    }

    /// Hands `take` a chat's messages and then its facts, a page at a time. With `of`, only that person's.
    pub async fn export(
        &self,
        chat: &ConversationId,
        of: Option<&UserId>,
        mut take: impl AsyncFnMut(Vec<Saying>),
    ) -> Result<(), MemoryError> {
        let scope = Scope::Chat(chat.clone());
        let mut pages = Pages::new(self.store(), &scope, NoteKind::Message).of(of);
        while let Some(page) = pages.next().await? {
            take(page.iter().map(Saying::of).collect()).await;
        }
        let mut facts = Vec::new();
        for fact in self.facts(chat, of).await? {
            let ids = NoteQuery::Ids(Details::of(&fact).sources.iter().map(|it| it.id).collect());
            let sources =
                self.store().notes(&scope, ids).await?.iter().map(|it| Saying::of(it).id).collect();
            facts.push(Saying { sources, ..Saying::of(&fact) });
        }
        take(facts).await;
        Ok(())
    }
}

fn lesson(chat: &ConversationId, kind: NoteKind, saying: &Saying) -> Lesson {
    let mut lesson = Lesson::new(chat, kind, &saying.user, &saying.text);
    let Lesson { note, details, .. } = &mut lesson;
    note.said_at = saying.time;
    details.name = saying.name.clone().unwrap_or_default();
    details.confidence = saying.confidence.unwrap_or(details.confidence).clamp(0.0, 1.0);
    details.importance = saying.importance.unwrap_or(details.importance).clamp(0.0, 1.0);
    (details.tags, details.entities) =
        (details::labels(saying.tags.clone()), details::labels(saying.entities.clone()));
    // Nothing says who had a hand in it.
    details.is_foreign = true;
    lesson
}
