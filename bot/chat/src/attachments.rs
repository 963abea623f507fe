//! Fetches what a message quotes, forwards, mentions or shows, and what was posted just before it.

use std::{
    path::Path,
    sync::{Arc, atomic::Ordering::Relaxed},
    time::Duration,
};

use chrono::{DateTime, TimeDelta};
use futures_util::{FutureExt, future::join_all};
use tokio::time::timeout;
use vicky_core::{Agent, Attachments, Excerpt, Image, Provenance, Relation};
use vicky_documents::{DocumentError, Format};

use crate::{
    adapter::DownloadError,
    components::Components,
    directory::look_up_member,
    log::{Entry, Source, may_be_forgotten},
    message::{Address, FileRef, Message, Part, words},
    pictures::MAX_IMAGE_BYTES,
    platform::Platform,
};

/// The time for each look-up. They run together, and the chat's queue waits meanwhile.
const FETCH_TIMEOUT: Duration = Duration::from_secs(10);
/// The time to download something, and then to scale, read or transcribe it.
const DOWNLOAD_TIMEOUT: Duration = Duration::from_secs(30);
const JUST_BEFORE: TimeDelta = TimeDelta::minutes(2);
const MESSAGES_BEFORE: usize = 20;
/// After this a picture's link may have expired, and the platform is asked for a new one.
const FRESH: TimeDelta = TimeDelta::minutes(10);
const MAX_IMAGES: usize = 4;
const MAX_OTHERS: usize = 4;
const MAX_FORWARDED: usize = 50;
const MAX_MENTIONED: usize = 8;
const MAX_FILE_BYTES: usize = 10 << 20;
/// How many pictures, files and voice messages of all chats are in memory as they were posted.
pub(crate) const MAX_DOWNLOADS: usize = 4;
/// The longest wait for one of those places.
const QUEUE_TIMEOUT: Duration = Duration::from_secs(60);
const MAX_CHARS: usize = 8000;

pub(crate) struct Fetcher {
    pub(crate) components: Arc<Components>,
    pub(crate) platform: Arc<Platform>,
    pub(crate) place: Address,
    pub(crate) agent: Agent,
    pub(crate) message: Arc<Entry>,
    pub(crate) has_vision: bool,
    /// Whether a hook screens messages. If so, the model gets none that the hook has not seen.
    pub(crate) has_hooks: bool,
}

fn shortened(text: &str, limit: usize) -> String {
    let mut characters = text.chars();
    let start: String = characters.by_ref().take(limit).collect();
    start + if characters.next().is_some() { "… [cut]" } else { "" }
}

/// The id that `text` starts with, such as `20002` or `lark:ou_7d`.
fn id_at_start(text: &str) -> &str {
    let is_inner_mark = |c: char| ":_-.".contains(c);
    // After a number, a mark belongs to the sentence.
    let is_number = !text.starts_with(|c: char| c.is_ascii_alphabetic());
    let ends_id = |c: char| !c.is_ascii_alphanumeric() && (is_number || !is_inner_mark(c));
    text.split(ends_id).next().unwrap_or_default().trim_end_matches(is_inner_mark)
}

/// Stands for a quoted message that the model does not get.
fn placeholder(text: &str) -> (Excerpt, Vec<Part>) {
    (Excerpt::new(Relation::Quoted, "", text), Vec::new())
}

fn withheld() -> (Excerpt, Vec<Part>) {
    placeholder("[a script has withheld this message]")
}

fn erased() -> (Excerpt, Vec<Part>) {
    let (mut excerpt, parts) = placeholder("[this message has been erased]");
    // These words come from no message, so they do not go with the one that they stand for.
    excerpt.provenance = Some(Provenance { sender: None, message_id: None });
    (excerpt, parts)
}

fn provenance_of(entry: &Entry) -> Provenance {
    let sender = (entry.source() != Source::Own).then(|| entry.inbound.speaker.id.clone());
    Provenance { sender, message_id: entry.inbound.id.clone() }
}

impl Fetcher {
    /// `delivered` is the quoted message, if the platform has delivered that with the reply.
    pub(crate) async fn fetch(self, delivered: Option<Message>) -> Attachments {
        let mut found = Attachments::default();
        // Each part with the message that it comes from, unless that is this one.
        let mut parts = Vec::from_iter(self.message.parts.iter().map(|part| (part.clone(), None)));
        self.message.is_shown.store(true, Relaxed);
        if let Some(id) = self.message.parts.iter().find_map(Part::quoted) {
            let quoted = timeout(FETCH_TIMEOUT, self.quoted(id, delivered)).await.ok().flatten();
            let (mut excerpt, its_parts) =
                quoted.unwrap_or_else(|| placeholder("[the message could not be fetched]"));
            (excerpt.id, excerpt.text) = (Some(id.to_owned()), shortened(&excerpt.text, MAX_CHARS));
            parts.extend(its_parts.into_iter().map(|part| (part, excerpt.provenance.clone())));
            found.excerpts.push(excerpt);
        } else {
            parts.extend(self.parts_just_before());
        }
        let images = parts.iter().filter_map(|(part, origin)| Some((part.picture()?, origin)));
        let images = images.enumerate();
        let images = join_all(images.map(|(index, (file, origin))| {
            self.image(file, index < MAX_IMAGES).map(|mut image| {
                image.provenance.clone_from(origin);
                image
            })
        }));
        let has_text = |part: &Part| {
            matches!(
                part,
                Part::Forward(_) | Part::File(_) | Part::Card { .. } | Part::Voice { .. }
            )
        };
        let others = parts.iter().filter(|(part, _)| has_text(part)).take(MAX_OTHERS);
        let others =
            join_all(others.map(|(part, provenance)| self.excerpts_from(part, provenance)));
        let (images, excerpts, mentioned) = tokio::join!(images, others, self.mentioned());
        found.images = images;
        found.excerpts.extend(excerpts.into_iter().flatten().chain(mentioned));
        found
    }

    /// The names of the people whose ids stand after an `@` in the message.
    async fn mentioned(&self) -> Vec<Excerpt> {
        let (ids, Components { log, directory, .. }) = (&self.platform.ids, &*self.components);
        let mut users = Vec::new();
        for after_at in self.message.inbound.text.split('@').skip(1) {
            let id = after_at.strip_prefix(&ids.prefix).map(id_at_start);
            users.extend(
                id.filter(|id| {
                    !id.is_empty() && !users.contains(id) && users.len() < MAX_MENTIONED
                }),
            );
        }
        let excerpts = users.into_iter().map(async |user| {
            let name = match log.name_of(&self.message.inbound.conversation, &ids.user(user)) {
                _ if user == self.place.account => {
                    directory.own_name(&self.platform, &self.place).await
                }
                Some(name) => name,
                None => look_up_member(&self.platform, &self.place, user).await?.name,
            };
            let mut excerpt = Excerpt::new(Relation::Mentioned, name, "");
            excerpt.user = Some(ids.user(user));
            Some(excerpt)
        });
        join_all(excerpts).await.into_iter().flatten().collect()
    }

    /// The parts of the speaker's own latest messages, and of anyone's very last. On a phone, a
    /// picture and an @ are two messages.
    fn parts_just_before(&self) -> Vec<(Part, Option<Provenance>)> {
        let asked = &self.message.inbound;
        let recent = self.components.log.last(&asked.conversation, MESSAGES_BEFORE);
        let before = Vec::from_iter(recent.iter().filter_map(|entry| {
            let age = asked.sent_at - entry.inbound.sent_at;
            let fits =
                entry.source() == Source::Heard && age > TimeDelta::zero() && age <= JUST_BEFORE;
            Some((entry, fits.then(|| entry.readable_parts(self.has_hooks))??))
        }));
        let mut parts = Vec::new();
        for (index, (entry, its_parts)) in before.iter().enumerate() {
            if (index + 1 == before.len() || entry.inbound.speaker.id == asked.speaker.id)
                && !entry.is_shown.swap(true, Relaxed)
            {
                let is_sticker = |part: &&Part| matches!(part, Part::Sticker(_));
                let shown = its_parts.iter().filter(|part| !is_sticker(part));
                parts.extend(shown.map(|part| (part.clone(), Some(provenance_of(entry)))));
            }
        }
        parts
    }

    async fn quoted(&self, id: &str, delivered: Option<Message>) -> Option<(Excerpt, Vec<Part>)> {
        let asked = &self.message.inbound;
        let from_platform = async || match delivered {
            Some(message) => Some(message),
            None => self.platform.adapter.message(&self.place, id).await,
        };
        let (log, chat) = (&self.components.log, &asked.conversation);
        if log.is_recalled(chat, id) {
            return Some(erased());
        }
        let forgotten = self.agent.forgotten(chat).await.ok()?;
        let logged = log.find_to_show(chat, &[id], &forgotten).await.pop();
        let Some(entry) = logged.filter(|entry| entry.source() != Source::Unheard) else {
            let message = from_platform().await?;
            let is_erased =
                may_be_forgotten(&message, &self.place.account, &self.platform.ids, &forgotten);
            return Some(if is_erased { erased() } else { self.unlogged(message) });
        };
        if entry.is_erased() {
            return Some(erased());
        }
        let Some(readable) = entry.readable(self.has_hooks) else { return Some(withheld()) };
        entry.is_shown.store(true, Relaxed);
        let said = &entry.inbound;
        let mut excerpt = Excerpt::new(Relation::Quoted, &said.speaker.name, readable.text);
        excerpt.user = (!readable.is_foreign).then(|| said.speaker.id.clone());
        (excerpt.sent_at, excerpt.provenance) = (Some(said.sent_at), Some(provenance_of(&entry)));
        let has_old_picture = readable.parts.iter().any(|part| part.picture().is_some())
            && asked.sent_at - said.sent_at >= FRESH;
        let renewed = if has_old_picture { from_platform().await } else { None };
        Some((excerpt, renewed.map_or_else(|| readable.parts.to_vec(), |message| message.parts)))
    }

    /// A quoted message that only the platform knows.
    fn unlogged(&self, message: Message) -> (Excerpt, Vec<Part>) {
        if self.has_hooks && message.sender != self.place.account {
            return placeholder(
                "[not shown, because the scripts that screen messages have not seen it]",
            );
        }
        let (ids, settings) = (&self.platform.ids, self.components.settings.now());
        let mut excerpt =
            Excerpt::new(Relation::Quoted, message.name, words(&message.parts, &ids.prefix));
        let is_own_words =
            !message.sender.is_empty() && !message.parts.iter().any(Part::is_foreign);
        excerpt.user = is_own_words.then(|| ids.user(&message.sender));
        let sender = (message.sender != self.place.account).then(|| ids.user(&message.sender));
        excerpt.provenance = Some(Provenance { sender, message_id: message.id });
        let time = message.time.and_then(|seconds| DateTime::from_timestamp(seconds, 0));
        excerpt.sent_at = time.map(|time| settings.timezone.at(time));
        (excerpt, message.parts)
    }

    /// Hands the bytes of `file` to `work`. Only a few files are at this stage at once, whatever comes in.
    async fn with_download<F: Future>(
        &self,
        file: &FileRef,
        max_bytes: usize,
        work: impl FnOnce(Vec<u8>) -> F,
    ) -> Result<F::Output, DownloadError> {
        if file.size.is_some_and(|size| size > max_bytes as u64) {
            return Err(DownloadError::TooLarge(max_bytes));
        }
        let failed = |reason: &str| DownloadError::Failed(reason.to_owned());
        let permit = timeout(QUEUE_TIMEOUT, self.components.downloads.acquire()).await;
        let _permit = permit.map_err(|_| failed("too many files are waiting"))?;
        let download = async {
            let bytes = self.platform.adapter.download(&self.place, file, max_bytes).await?;
            Ok(work(bytes).await)
        };
        timeout(DOWNLOAD_TIMEOUT, download).await.map_err(|_| failed("it took too long"))?
    }

    async fn image(&self, file: &FileRef, has_room: bool) -> Image {
        if !has_room || !self.has_vision {
            return Image::unseen(&file.name);
        }
        let prepare = |bytes| self.components.pictures.for_model(file.name.clone(), bytes);
        let prepared = self.with_download(file, MAX_IMAGE_BYTES, prepare).await;
        prepared.unwrap_or_else(|error| Err(error.into())).unwrap_or_else(|error| {
            let chat = &self.message.inbound.conversation;
            tracing::warn!("a picture in {chat} is not shown to the model: {error}");
            Image::unseen(&file.name)
        })
    }

    async fn excerpts_from(&self, part: &Part, provenance: &Option<Provenance>) -> Vec<Excerpt> {
        let origin =
            provenance.as_ref().map_or(&self.message.inbound.id, |origin| &origin.message_id);
        let mut excerpts = self.excerpts(part, origin.as_deref()).await;
        for excerpt in &mut excerpts {
            excerpt.provenance.clone_from(provenance);
        }
        excerpts
    }

    /// `message` is the id of the message that has `part`.
    async fn excerpts(&self, part: &Part, message: Option<&str>) -> Vec<Excerpt> {
        let attached = |title: &str, text: &str| {
            vec![Excerpt::new(Relation::Attached, title, shortened(text, MAX_CHARS))]
        };
        match part {
            Part::Forward(id) => {
                let messages = timeout(FETCH_TIMEOUT, self.forwarded(id)).await.ok().flatten();
                messages.unwrap_or_else(|| {
                    attached("forwarded messages", "[they could not be fetched]")
                })
            }
            Part::File(file) => {
                let size = file.size.map(|size| format!(" of {size} bytes")).unwrap_or_default();
                let unread = |reason| format!("[a file{size}, which could not be read: {reason}]");
                attached(&file.name, &self.file_text(file).await.unwrap_or_else(unread))
            }
            Part::Voice { file, .. } => {
                let words =
                    self.speech(file, message).await.filter(|words| !words.trim().is_empty());
                attached(
                    "voice message",
                    words.as_deref().map_or("[it could not be transcribed]", str::trim),
                )
            }
            Part::Card { title, text } => attached(title, text),
            _ => Vec::new(),
        }
    }

    async fn forwarded(&self, id: &str) -> Option<Vec<Excerpt>> {
        let messages = self.platform.adapter.forwarded(&self.place, id).await?;
        let left_out = messages.len().saturating_sub(MAX_FORWARDED);
        let share = (MAX_CHARS / messages.len().clamp(1, MAX_FORWARDED)).max(400);
        let excerpts = messages.into_iter().take(MAX_FORWARDED).map(|message| {
            let text = shortened(&words(&message.parts, &self.platform.ids.prefix), share);
            Excerpt::new(Relation::Forwarded, message.name, text)
        });
        let more = (left_out > 0)
            .then(|| Excerpt::new(Relation::Forwarded, "", format!("[{left_out} more messages]")));
        Some(excerpts.chain(more).collect())
    }

    /// The error is for the model, which can tell the person what to do about it.
    async fn file_text(&self, file: &FileRef) -> Result<String, String> {
        let format = match Format::of(Path::new(&file.name)) {
            // Code, logs and tables of text have names of all kinds, and a model reads Markdown as it is.
            Ok(Format::Markdown) | Err(DocumentError::UnknownFormat) => Format::Text,
            known => known.map_err(|error| error.to_string())?,
        };
        let _turn = match format {
            Format::Text => None,
            _ => Some(
                timeout(QUEUE_TIMEOUT, self.components.document_turn.acquire())
                    .await
                    .map_err(|_| "too many files are waiting")?,
            ),
        };
        let read = |bytes| self.components.documents.parse(format, bytes);
        let sections = match self.with_download(file, MAX_FILE_BYTES, read).await {
            Ok(sections) => sections.map_err(|error| error.to_string())?,
            Err(error @ DownloadError::TooLarge(_)) => return Err(error.to_string()),
            Err(DownloadError::Failed(_)) => return Err("it could not be downloaded".to_owned()),
        };
        let texts =
            sections.into_iter().flat_map(|section| [section.headings.join(" > "), section.text]);
        Ok(Vec::from_iter(texts.filter(|text| !text.is_empty())).join("\n\n"))
    }

    async fn speech(&self, file: &FileRef, message: Option<&str>) -> Option<String> {
        if file.transcript.is_some() {
            return file.transcript.clone();
        }
        if let Some(id) = message
            && let Ok(Some(words)) =
                timeout(FETCH_TIMEOUT, self.platform.adapter.transcribe(&self.place, id)).await
            && !words.trim().is_empty()
        {
            return Some(words);
        }
        let settings = self.components.settings.now();
        let server = settings.transcription.as_ref()?;
        let transcribe = |sound| self.components.transcriber.transcribe(server, &file.name, sound);
        let error = match self.with_download(file, MAX_FILE_BYTES, transcribe).await {
            Ok(Ok(words)) => return Some(words),
            Ok(Err(error)) => error.to_string(),
            Err(error) => error.to_string(),
        };
        let chat = &self.message.inbound.conversation;
        tracing::warn!("a voice message in {chat} is not transcribed: {error}");
        None
    }
}
