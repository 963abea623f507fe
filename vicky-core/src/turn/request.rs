//! Gets an answer for the context, and sees to it that a refused one cannot jam the chat.

use super::running::Running;
use crate::{
    ProviderErrorKind as Kind,
    agent::{ending::TurnError, exchange::Exchange},
    event::Event,
    history::{History, Record, Room},
    meter::requests::Errand,
    provider::{Answer, OnDelta, ProviderError},
    store::{EntryId, StoreError},
    text::estimate_tokens,
};

fn refusal<T>(outcome: &Result<T, TurnError>) -> Option<&ProviderError> {
    if let Err(TurnError::Provider(error)) = outcome { Some(error) } else { None }
}

fn kind<T>(outcome: &Result<T, TurnError>) -> Option<Kind> {
    refusal(outcome).map(ProviderError::kind)
}

/// Whether the same request would fail again.
pub(crate) fn is_for_good(error: &TurnError) -> bool {
    match error {
        TurnError::Provider(error) => {
            matches!(error.kind(), Kind::ContextOverflow | Kind::Moderated | Kind::Rejected)
        }
        other => matches!(other, TurnError::EmptyAnswer),
    }
}

impl Running<'_> {
    pub(crate) async fn request(&mut self, with_tools: bool) -> Result<Answer, TurnError> {
        let (exchange, room) =
            (self.exchange, Room::of(&self.exchange.settings, &self.exchange.inbound));
        self.catch_up_on_erasing().await?;
        if exchange.inbound.conversation.group_id().is_some()
            && let Some(abridge) = self.history.abridging()
        {
            self.history.append(abridge).await?;
            self.has_cut = true;
        }
        if !self.history.fits(room) {
            self.has_cut |= exchange.make_room(&mut self.history, room).await?;
            // That may have taken a request of its own.
            self.catch_up_on_erasing().await?;
        }
        let mut outcome = self.send(&self.history, with_tools).await;
        if let Some(error) = refusal(&outcome).filter(|it| it.may_be_about_content())
            && self.history.hide_images_before(EntryId::MAX)
        {
            tracing::warn!(
                "trying without images; for a model that has no vision, switch `vision` off: {error}"
            );
            outcome = self.send(&self.history, with_tools).await;
        }
        if kind(&outcome) == Some(Kind::ContextOverflow) {
            let size = self.history.size();
            self.history.summary_due_at = 0;
            if exchange
                .make_room(
                    &mut self.history,
                    Room { tokens: size.tokens.saturating_sub(1), ..size },
                )
                .await?
            {
                self.has_cut = true;
                outcome = self.send(&self.history, with_tools).await;
            }
        }
        if kind(&outcome) == Some(Kind::Moderated)
            && let Some(drop) = self.history.dropping_new_background()
        {
            outcome = self.without_background(drop, with_tools).await;
        }
        match kind(&outcome) {
            Some(Kind::ContextOverflow) if self.history.awaits_summary => outcome,
            Some(kind @ (Kind::ContextOverflow | Kind::Moderated | Kind::Rejected))
                if self.history.was_refused =>
            {
                self.without_suspects(kind, with_tools).await?.map_or(outcome, Ok)
            }
            _ => outcome,
        }
    }

    /// Erases what has been taken back since the last request, and renews the summary if that is due.
    async fn catch_up_on_erasing(&mut self) -> Result<(), StoreError> {
        let Exchange { agent, inbound, delegation, .. } = &**self.exchange;
        if delegation.is_some() || inbound.has_own_context() {
            return Ok(());
        }
        loop {
            if agent.erase_recalls(&inbound.conversation, Some(self.history.newest_turn())).await? {
                self.history.reload().await?;
            }
            if !Box::pin(agent.renew_summary(&inbound.conversation, &mut self.history)).await? {
                return Ok(());
            }
        }
    }

    /// A filter may object to a bystander's words, and the person who has asked is not to pay for that.
    async fn without_background(
        &mut self,
        drop: Record,
        with_tools: bool,
    ) -> Result<Answer, TurnError> {
        let Exchange { inbound, settings, .. } = &**self.exchange;
        let messages = Vec::from_iter(self.history.last_turn().into_iter().cloned());
        self.history.append(drop).await?;
        if let Some(trace) = inbound.trace() {
            trace.note(settings.language.texts().why_without_chatter());
        }
        let outcome = self.send(&self.history, with_tools).await;
        // After any other failure, it is not known whose words were refused.
        let was_judged = outcome.is_ok() || kind(&outcome) == Some(Kind::Moderated);
        if let Some(memory) = settings.memory.as_ref().filter(|_| was_judged) {
            for message in &messages {
                memory.overheard_refused(&inbound.conversation, message).await;
            }
        }
        outcome
    }

    /// Two refusals in a row point at what both requests held. Only a request that then succeeds
    /// proves it, so a wrong key or model name costs no chat its context.
    async fn without_suspects(
        &mut self,
        kind: Kind,
        with_tools: bool,
    ) -> Result<Option<Answer>, StoreError> {
        for drop in self.history.suspects(kind == Kind::ContextOverflow) {
            let outcome = self.send(&self.history.supposing(drop.clone()), with_tools).await;
            if outcome.as_ref().is_err_and(|error| !is_for_good(error)) {
                break;
            }
            if let Ok(answer) = outcome {
                let chat = &self.exchange.inbound.conversation;
                tracing::warn!(
                    "turns that the provider kept refusing have left the context of {chat}"
                );
                self.history.append(drop).await?;
                return Ok(Some(answer));
            }
        }
        Ok(None)
    }

    /// The request is made afresh for each step, so that a tool made in this turn can be used in it.
    async fn send(&self, history: &History, with_tools: bool) -> Result<Answer, TurnError> {
        let Exchange { agent, output, settings, .. } = &**self.exchange;
        let mut request =
            self.exchange.prompt(history, self.exchange.role_in_prompt(history)).await;
        request.tools.retain(|_| with_tools);
        if let Some(format) = self.answer_format {
            format.demand_in(&mut request, settings.language.texts());
        }
        let show = |text: &str| output.emit(Event::Delta { text: text.to_owned() });
        let on_delta = if output.wants_deltas() { OnDelta::new(&show) } else { OnDelta::default() };
        let (memo, tools) = (&agent.turns().tool_tokens, &request.tools);
        let offer = memo.get(tools).unwrap_or_else(|| memo.keep(tools, request.estimate_tools()));
        let size = estimate_tokens(&request.system) + offer + history.tokens();
        self.exchange.complete(Errand::Turn, &self.exchange.payers(), request, size, on_delta).await
    }

    /// Leaves the context fit for the next turn.
    pub(crate) async fn after_failure(mut self, error: &TurnError) -> Result<(), StoreError> {
        let Exchange { agent, inbound, settings, .. } = &**self.exchange;
        let keeps_cuts = match error {
            // A message that is too long by itself must not cost the chat its older turns.
            TurnError::Provider(error) if error.kind() == Kind::ContextOverflow => false,
            TurnError::Provider(error) if error.kind() == Kind::Moderated => {
                if let Some(memory) = &settings.memory {
                    for message in self.history.last_turn() {
                        memory.refused(&inbound.conversation, message).await;
                    }
                }
                self.has_cut
            }
            // More often than not the settings are at fault, so the message stays for now.
            TurnError::Provider(error) if error.kind() == Kind::Rejected => {
                return self.history.append(Record::Refused).await;
            }
            // Otherwise the model would answer tomorrow all that was refused today.
            TurnError::Limit(_) if self.history.is_unanswered() => {
                agent.conversations().overheard.give_back(&inbound.conversation, self.overheard);
                self.has_cut
            }
            _ => return Ok(()),
        };
        self.history.retract_turn(keeps_cuts).await
    }
}
