//! Turns the model's Markdown into the messages that a chat gets.

mod mentions;
mod short_messages;

use std::{ops::Range, sync::Arc};

use futures_util::future::join_all;
use vicky_core::{ConversationId, Segment};

use crate::{
    components::Components, markdown::Markdown, message::Address, outbox::Payload,
    platform::Platform,
};

/// Writes the answers for one chat.
pub(crate) struct AnswerWriter {
    pub(crate) components: Arc<Components>,
    pub(crate) platform: Arc<Platform>,
    pub(crate) place: Address,
}

/// A section of an answer, after the attempt to draw it.
enum Drawn {
    Text(Range<usize>),
    /// A PNG file in base64.
    Picture(String),
    /// The links and mentions of the picture before it, in which nobody can tap them.
    Caption(String),
}

impl AnswerWriter {
    fn chat(&self) -> ConversationId {
        self.platform.ids.conversation(&self.place.chat)
    }

    /// It waits only if there is something to draw or someone to look up.
    pub(crate) async fn write(&self, answer: Markdown) -> Vec<Payload> {
        let style = self.components.settings.now().replies_in(&self.chat());
        let capabilities = self.platform.adapter.capabilities();
        let mut sections = if style.draws {
            self.draw(&answer, !capabilities.formats_markdown).await
        } else {
            Vec::new()
        };
        if sections.len() > capabilities.max_messages_per_answer {
            sections.clear();
        }
        let has_pictures = sections.iter().any(|section| matches!(section, Drawn::Picture(_)));
        if capabilities.formats_markdown && (has_pictures || answer.has_marks()) {
            // Formatted text cannot hold a mention, and reaching someone matters more than bold words.
            if !has_pictures && !answer.has_code() {
                let segments =
                    self.with_mentions(vec![Segment::Text(answer.text())], &answer).await;
                if segments.iter().any(|segment| matches!(segment, Segment::Mention(_))) {
                    return vec![Payload::of(segments)];
                }
            }
            let sections = if has_pictures { sections } else { vec![Drawn::Text(answer.whole())] };
            return sections.into_iter().map(|section| formatted(&answer, section)).collect();
        }
        if has_pictures {
            let segments = in_one_message(&answer, sections);
            return vec![Payload::of(self.with_mentions(segments, &answer).await)];
        }
        let text = answer.text();
        let may_split = style.splits && !answer.has_marks();
        let texts = if may_split { short_messages::split(&text) } else { vec![text.as_str()] };
        let mut messages = Vec::new();
        for (index, text) in texts.iter().enumerate() {
            let segments =
                self.with_mentions(vec![Segment::Text((*text).to_owned())], &answer).await;
            let pause_ms = texts.get(index + 1).map_or(0, |next| short_messages::typing_ms(next));
            messages.push(Payload { pause_ms, ..Payload::of(segments) });
        }
        messages
    }

    /// Gives nothing for an answer that has nothing to draw. What cannot be drawn joins the text around it.
    async fn draw(&self, answer: &Markdown, draws_code: bool) -> Vec<Drawn> {
        let sections = answer.sections(draws_code);
        if !sections.iter().any(|section| section.is_rich) {
            return Vec::new();
        }
        let settings = self.components.settings.now();
        let pictures = join_all(sections.iter().map(async |section| {
            let source = section.is_rich.then(|| answer.picture_source(section.range.clone()))?;
            self.components.renderer.draw(source, &settings.font_folder).await
        }))
        .await;
        let mut joined = Vec::new();
        for (section, picture) in sections.into_iter().zip(pictures) {
            match (picture, joined.last_mut()) {
                (Some(png), _) => {
                    let caption = answer.links_and_mentions(&section.range);
                    joined.push(Drawn::Picture(png));
                    joined.extend((!caption.is_empty()).then_some(Drawn::Caption(caption)));
                }
                (None, Some(Drawn::Text(earlier))) => earlier.end = section.range.end,
                (None, _) => joined.push(Drawn::Text(section.range)),
            }
        }
        joined
    }
}

fn in_one_message(answer: &Markdown, sections: Vec<Drawn>) -> Vec<Segment> {
    let mut segments = Vec::new();
    for section in sections {
        // A picture starts a new line by itself, and a caption does not.
        let gap = if matches!(segments.last(), Some(Segment::Text(_))) { "\n" } else { "" };
        segments.push(match section {
            Drawn::Text(range) => Segment::Text(gap.to_owned() + &answer.text_of(range)),
            Drawn::Picture(png) => Segment::ImageData(png),
            Drawn::Caption(text) => Segment::Text(text),
        });
    }
    segments
}

/// One message for a platform that formats Markdown. It shows a picture only above its text.
fn formatted(answer: &Markdown, section: Drawn) -> Payload {
    match section {
        Drawn::Text(range) => {
            let text = answer.written(range).trim_matches('\n').to_owned();
            Payload { is_markdown: true, ..Payload::of(text) }
        }
        Drawn::Picture(png) => Payload::of(vec![Segment::ImageData(png)]),
        Drawn::Caption(text) => Payload::of(text),
    }
}
