//! Turns `@20002`, `@Ann` and `@Ann(20002)` in an answer into real mentions.
//!
//! Only the id of a member who is present can become one, so no answer can call everyone.

use vicky_core::Segment;

use super::AnswerWriter;
use crate::{log::Source, markdown::Markdown, message::Member};

/// More would let a stranger have the bot call half of the group.
const MAX_MENTIONS: usize = 5;
/// An answer with more of these is code, or no answer.
const MAX_CANDIDATES: usize = 50;
/// `有事@我` does not mean the member who has taken that word as their name.
const PRONOUNS: [&str; 7] = ["我", "你", "他", "她", "它", "me", "you"];
const RECENT_MESSAGES: usize = 200;

impl AnswerWriter {
    /// An answer that is too long for one message stays as it is. It goes as a merged message, where a mention reaches nobody.
    pub(super) async fn with_mentions(
        &self,
        segments: Vec<Segment>,
        answer: &Markdown,
    ) -> Vec<Segment> {
        let max_chars = self.platform.adapter.capabilities().max_chars;
        let texts = || {
            segments.iter().filter_map(|segment| {
                if let Segment::Text(text) = segment { Some(text) } else { None }
            })
        };
        let candidates = texts().flat_map(|text| after_each_at(text)).count();
        if !self.place.chat.is_group()
            || !(1..=MAX_CANDIDATES).contains(&candidates)
            || texts().map(|text| text.chars().count()).sum::<usize>() > max_chars
        {
            return segments;
        }
        let listed = self.components.directory.members(&self.platform, &self.place).await;
        let recent = if listed.is_empty() { self.recent_speakers() } else { Vec::new() };
        let members =
            Vec::from_iter(listed.iter().chain(&recent).filter(|it| it.id != self.place.account));
        // Code has words such as `@property`, which anyone can take as a name.
        let mut finder = Finder {
            members,
            prefix: &self.platform.ids.prefix,
            goes_by_name: !answer.has_code(),
            room: MAX_MENTIONS,
        };
        let mut written = Vec::new();
        for segment in segments {
            match segment {
                Segment::Text(text) => written.extend(finder.split(&text)),
                other => written.push(other),
            }
        }
        written
    }

    /// Not every platform lists a group's members.
    fn recent_speakers(&self) -> Vec<Member> {
        let entries = self.components.log.last(&self.chat(), RECENT_MESSAGES);
        let speakers = entries
            .iter()
            .filter(|entry| entry.source() == Source::Heard)
            .map(|entry| &entry.inbound.speaker);
        let member = |speaker: &vicky_core::Speaker| Member {
            id: self.platform.ids.own(speaker.id.as_str()).to_owned(),
            name: speaker.name.clone(),
            is_moderator: false,
        };
        speakers.map(member).collect()
    }
}

/// The offset of each `@` that is no part of a mail address or a link, with the text after it.
fn after_each_at(text: &str) -> impl Iterator<Item = (usize, &str)> {
    text.match_indices('@').filter_map(|(offset, _)| {
        let (before, rest) = text.split_at_checked(offset)?;
        let is_in_a_word =
            before.ends_with(|c: char| c.is_ascii_alphanumeric() || "/._".contains(c));
        (!is_in_a_word).then_some((offset, rest.strip_prefix('@')?))
    })
}

/// What is left of `text` after `word`, unless that goes on as the same word.
fn after_word<'a>(text: &'a str, word: &str) -> Option<&'a str> {
    let is_letter = |c: char| c.is_ascii_alphanumeric();
    let rest = text.strip_prefix(word).filter(|_| !word.is_empty())?;
    (!word.ends_with(is_letter) || !rest.starts_with(is_letter)).then_some(rest)
}

/// Chinese has no spaces, so `@王者荣耀` could otherwise mean a member called `王`.
fn after_name<'a>(text: &'a str, name: &str) -> Option<&'a str> {
    after_word(text, name).filter(|rest| !rest.starts_with(char::is_alphanumeric))
}

/// Finds the mentions of one answer.
struct Finder<'a> {
    members: Vec<&'a Member>,
    /// What the platform's ids start with outside of it.
    prefix: &'a str,
    goes_by_name: bool,
    room: usize,
}

impl<'a> Finder<'a> {
    /// The member whom `text` starts with, and the rest of it. An id counts before a name, because anyone
    /// can take any name, and a name that two people have calls neither.
    fn find<'t>(&self, text: &'t str) -> Option<(&'a Member, &'t str)> {
        let Self { members, prefix, .. } = self;
        let by_id = |text: &'t str| {
            let text = text.strip_prefix(*prefix).unwrap_or(text);
            members.iter().find_map(|member| Some((*member, after_word(text, &member.id)?)))
        };
        let in_brackets = || {
            let (name, rest) = text.split_once(['(', '（'])?;
            let (member, rest) = by_id(rest)?;
            let is_theirs = members.iter().any(|it| it.id == member.id && it.name == name.trim());
            is_theirs.then_some((member, rest.strip_prefix([')', '）'])?))
        };
        let by_name = || {
            let named = || {
                members.iter().filter_map(|member| Some((*member, after_name(text, &member.name)?)))
            };
            let (member, rest) = named().min_by_key(|(_, rest)| rest.len())?;
            if !self.goes_by_name || PRONOUNS.contains(&member.name.as_str()) {
                return None;
            }
            named()
                .all(|(other, _)| other.id == member.id || other.name != member.name)
                .then_some((member, rest))
        };
        by_id(text).or_else(in_brackets).or_else(by_name)
    }

    fn split(&mut self, text: &str) -> Vec<Segment> {
        let (mut segments, mut done) = (Vec::new(), 0);
        let piece = |range| {
            text.get(range)
                .filter(|it: &&str| !it.is_empty())
                .map(|it| Segment::Text(it.to_owned()))
        };
        for (offset, after) in after_each_at(text) {
            if let Some((member, rest)) =
                self.find(after).filter(|_| offset >= done && self.room > 0)
            {
                segments.extend(piece(done..offset));
                segments.push(Segment::Mention(member.id.clone()));
                (done, self.room) = (text.len() - rest.len(), self.room - 1);
            }
        }
        segments.extend(piece(done..text.len()));
        segments
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_member_who_is_meant_is_mentioned() {
        let members = [
            ("1", "小明"),
            ("2", "小明明"),
            ("3", "Al"),
            ("4", "双双"),
            ("5", "双双"),
            ("6", "我"),
        ]
        .map(|(id, name)| Member { id: id.into(), name: name.into(), is_moderator: false });
        for (text, expected) in [
            ("@小明，@小明明 呢？@小明星", "<1>，<2> 呢？@小明星"),
            ("问@1 和 @双双(5)，还有 @Al（3）", "问<1> 和 <5>，还有 <3>"),
            (
                "@双双 有事@我 @Alice @12 @all @全体成员 a@1 x.com/@Al",
                "@双双 有事@我 @Alice @12 @all @全体成员 a@1 x.com/@Al",
            ),
            ("@1 @2 @3 @4 @5 @6", "<1> <2> <3> <4> <5> @6"),
        ] {
            let segments = Finder {
                members: Vec::from_iter(&members),
                prefix: "",
                goes_by_name: true,
                room: MAX_MENTIONS,
            }
            .split(text);
            let shown = segments.iter().map(|segment| match segment {
                Segment::Mention(id) => format!("<{id}>"),
                other => vicky_core::Content::from(vec![other.clone()]).to_string(),
            });
            assert_eq!(String::from_iter(shown), expected);
        }
    }
}
