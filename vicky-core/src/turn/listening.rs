//! What people say enters the context: the message that opens a turn, and those that join it.

use futures_util::future::OptionFuture;

use super::running::Running;
use crate::{
    agent::exchange::Exchange,
    attachments::{Attachments, Excerpt, Image, Provenance},
    conversation::QueuedTurn,
    history::{Message, Record, UserMessage},
    identity::Role,
    inbound::Inbound,
    memory::Recollection,
    settings::Pace,
    store::StoreError,
};

const MAX_UNASKED_SKILLS: usize = 2;

impl Running<'_> {
    /// Stores a message, with what was overheard before it and the skills that it calls for.
    pub(crate) async fn hear(
        &mut self,
        inbound: &Inbound,
        text: String,
        joins_turn: bool,
    ) -> Result<(), StoreError> {
        let Exchange { agent, settings, .. } = &**self.exchange;
        let Attachments { excerpts: attached, mut images } =
            OptionFuture::from(inbound.attachments.clone()).await.unwrap_or_default();
        let is_delegated = self.exchange.delegation.is_some();
        let mut excerpts =
            if is_delegated { Vec::new() } else { agent.conversations().overheard.take(inbound) };
        self.overheard.extend(excerpts.iter().cloned());
        excerpts.retain(|it| it.id.is_none() || attached.iter().all(|quoted| quoted.id != it.id));
        excerpts.extend(attached);
        self.drop_erased(inbound, &mut excerpts, &mut images).await?;
        // What enters a shared history is there for everyone.
        let role = if inbound.conversation.group_id().is_some() && !is_delegated {
            Role::Member
        } else {
            inbound.speaker.role
        };
        let skills = settings.shelf.skills_for(role).filter(|skill| skill.is_called_for_by(&text));
        let skills: Vec<_> = skills.take(MAX_UNASKED_SKILLS).collect();
        let mut message = UserMessage {
            id: inbound.id.clone(),
            excerpts,
            images,
            joins_turn,
            language: settings.language,
            merged: if text == inbound.text { inbound.merged.clone() } else { Vec::new() },
            ..UserMessage::of(inbound, text)
        };
        self.history.standing.clear();
        if let Some(memory) = &settings.memory {
            let (context, before) = (self.exchange.hook_context(), self.history.seen_by(role));
            let Recollection { standing, recalled } =
                memory.recall(&context, &message, &before).await;
            (self.history.standing, message.recalled) = (standing, recalled);
        }
        self.history.add(message).await?;
        self.is_open = true;
        let texts = settings.language.texts();
        for skill in skills {
            let mut text = texts.note(texts.note_skill(skill.in_full()));
            crate::text::cut(&mut text, settings.max_tool_output);
            if !self.history.messages().any(|it| matches!(it, Message::Notice(old) if *old == text))
            {
                self.history.append(Record::Notice { text }).await?;
            }
        }
        Ok(())
    }

    /// Drops the excerpts and pictures whose messages have been erased while they waited for this turn.
    async fn drop_erased(
        &self,
        inbound: &Inbound,
        excerpts: &mut Vec<Excerpt>,
        images: &mut Vec<Image>,
    ) -> Result<(), StoreError> {
        if excerpts.is_empty() && images.is_empty() {
            return Ok(());
        }
        let (agent, conversation) = (&self.exchange.agent, &inbound.conversation);
        let forgotten = agent.forgotten(conversation).await?;
        let overheard = &agent.conversations().overheard;
        let is_taken_back = |id: &str| overheard.is_taken_back(conversation, id);
        excerpts.retain(|excerpt| {
            !excerpt.message_id().is_some_and(is_taken_back)
                && !forgotten.may_have_missed(excerpt, inbound)
        });
        let may_be_erased = |origin: &Provenance| {
            origin.message_id.as_deref().is_some_and(is_taken_back)
                || forgotten.has_erased_since(origin.sender.as_ref(), inbound)
        };
        images.retain(|image| !image.provenance.as_ref().is_some_and(may_be_erased));
        Ok(())
    }

    /// Lets in what the speaker has said since the turn began.
    pub(crate) async fn take_steering(&mut self) -> Result<(), StoreError> {
        match self.exchange.settings.steering {
            Some(Pace::AllAtOnce) => self.take_waiting(|it| it.steers, usize::MAX).await,
            Some(Pace::OneAtATime) => self.take_waiting(|it| it.steers, 1).await,
            None => Ok(()),
        }
    }

    /// Lets in the speaker's other messages that wait for a turn.
    pub(crate) async fn take_follow_ups(&mut self) -> Result<(), StoreError> {
        match self.exchange.settings.follow_up {
            Pace::AllAtOnce => self.take_waiting(|it| it.may_join, usize::MAX).await,
            Pace::OneAtATime => Ok(()),
        }
    }

    /// Only the same person with the same role can join, because a turn acts with their rights.
    async fn take_waiting(
        &mut self,
        is_due: fn(&QueuedTurn) -> bool,
        most: usize,
    ) -> Result<(), StoreError> {
        let Exchange { agent, inbound, .. } = &**self.exchange;
        let behind = agent.conversations().turns_behind(&inbound.conversation).into_iter();
        let theirs = behind.filter(|it| {
            is_due(it)
                && inbound.occasion.is_asked()
                && it.inbound().speaker.id == inbound.speaker.id
        });
        for waiting in theirs.filter(|it| !it.cancel.is_cancelled()).take(most) {
            let Some(next) = waiting.screen().await else { continue };
            if waiting.cancel.is_cancelled() {
                continue;
            }
            if next.inbound.speaker.role != inbound.speaker.role {
                break;
            }
            self.hear(&next.inbound, next.inbound.text.clone(), true).await?;
            waiting.note_joined();
        }
        Ok(())
    }
}
