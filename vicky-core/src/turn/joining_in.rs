//! Lets a cheap model judge whether the agent should speak unasked, before a whole turn is paid for.

use crate::{
    agent::{ending::TurnError, exchange::Exchange},
    history::UserMessage,
    inbound::Occasion,
    provider::Request,
};

/// How many of the lines before the message the judge reads.
const MAX_LINES: usize = 12;

impl Exchange {
    /// Says whether the message is to get its turn. If not, it has become chatter.
    pub(super) async fn may_join_in(&self) -> Result<bool, TurnError> {
        if self.inbound.occasion != Occasion::Unasked
            || !self.settings.judges_joining_in
            || self.delegation.is_some()
        {
            return Ok(true);
        }
        let verdict = Box::pin(self.ask_judge()).await;
        if !matches!(verdict, Ok(true)) {
            self.agent.overhear(&self.inbound);
        }
        if let (Ok(false), Some(trace)) = (&verdict, self.inbound.trace()) {
            trace.note(self.settings.language.texts().why_judged_no());
        }
        verdict
    }

    async fn ask_judge(&self) -> Result<bool, TurnError> {
        let Self { agent, inbound, settings, .. } = self;
        let mut lines = agent.conversations().overheard.peek(&inbound.conversation);
        let forgotten = agent.forgotten(&inbound.conversation).await?;
        lines.retain(|line| {
            line.sent_at <= Some(inbound.sent_at) && !forgotten.may_have_missed(line, inbound)
        });
        let message = UserMessage {
            excerpts: lines.split_off(lines.len().saturating_sub(MAX_LINES)),
            occasion: Occasion::Asked,
            ..UserMessage::of(inbound, inbound.text.clone())
        };
        let persona = format!("{}\n{}", settings.persona.trim(), settings.chat_persona.trim());
        let instructions = settings.language.texts().prompt_judge(persona.trim());
        let answer =
            self.ask_in_background(Request::single(instructions, message.labelled())).await?;
        let first_word = answer.text.split(|c: char| !c.is_alphabetic()).find(|it| !it.is_empty());
        Ok(first_word.is_some_and(|word| word.eq_ignore_ascii_case("yes") || word == "是"))
    }
}
