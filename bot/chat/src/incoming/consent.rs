//! Reads a "yes" in reply to a request for approval as that request's `/approve CODE`.

use tokio::time::timeout;
use vicky_core::{Agent, StoreError};

use super::opener::LOOK_UP_TIMEOUT;
use crate::{
    components::Components,
    log::{Entry, Source},
    message::{Address, Message, Part, words},
    platform::Platform,
};

/// No request has this code, so the person is told to send the right one.
const APPROVES_NOTHING: &str = "/approve 0";

/// A message that [says yes](vicky_core::Inbound::says_yes).
pub(super) struct Yes<'a> {
    pub(super) entry: &'a Entry,
    pub(super) place: &'a Address,
    /// The message that it replies to, if the platform has delivered that with it.
    pub(super) quoted: Option<&'a Message>,
}

impl Yes<'_> {
    /// Gives none if it is to stay the message that it is.
    pub(super) async fn as_command(
        &self,
        agent: &Agent,
        components: &Components,
        platform: &Platform,
    ) -> Result<Option<String>, StoreError> {
        let Some(id) = self.entry.parts.iter().find_map(Part::quoted) else { return Ok(None) };
        let command = self.command_for(id, agent, components, platform).await?;
        // In reply to an imitation, a bare `/approve` must not approve the real request.
        let is_bare = self.entry.inbound.is_bare_approval();
        Ok(command.or_else(|| is_bare.then(|| APPROVES_NOTHING.to_owned())))
    }

    /// Gives none unless the message with that id is a request of the bot's.
    async fn command_for(
        &self,
        id: &str,
        agent: &Agent,
        components: &Components,
        platform: &Platform,
    ) -> Result<Option<String>, StoreError> {
        let (reply, max_chars) = (&self.entry.inbound, platform.adapter.capabilities().max_chars);
        let logged = components.log.find(&reply.conversation, &[id]).await.pop();
        if let Some(logged) = &logged {
            if logged.source() != Source::Own {
                return Ok(None);
            }
            if let Some(command) =
                agent.approval_by_reply(reply, &logged.inbound.text, max_chars).await?
            {
                return Ok(Some(command));
            }
        }
        // The log may not have the message yet, and it cuts a long one.
        let quoted = match self.quoted {
            None if logged.is_none() => {
                let fetch = platform.adapter.message(self.place, id);
                timeout(LOOK_UP_TIMEOUT, fetch).await.ok().flatten()
            }
            delivered => delivered.cloned(),
        };
        match quoted.filter(|quoted| quoted.sender == self.place.account) {
            Some(quoted) => {
                agent.approval_by_reply(reply, &words(&quoted.parts, ""), max_chars).await
            }
            None => Ok(None),
        }
    }
}
