//! Reads a "yes" or a "no" in reply to a request for approval.

use tokio::time::timeout;
use vicky_core::{Agent, StoreError};

use crate::{
    components::Components,
    directory::LOOK_UP_TIMEOUT,
    log::{Entry, Source},
    message::{Address, Message, Part, words},
    platform::Platform,
};

/// In the place of a code, this has the person told how to name the request.
const NO_CODE: &str = "?";

/// A message that may reply to a request.
pub(super) struct Reply<'a> {
    pub(super) entry: &'a Entry,
    pub(super) place: &'a Address,
    /// The message that it replies to, if the platform has delivered that with it.
    pub(super) quoted: Option<&'a Message>,
}

impl Reply<'_> {
    /// Gives the `/approve CODE` that a yes stands for. A no withdraws the request, and goes on as
    /// the message that it is.
    pub(super) async fn act(
        &self,
        agent: &Agent,
        components: &Components,
        platform: &Platform,
    ) -> Result<Option<String>, StoreError> {
        let Some(id) = self.entry.parts.iter().find_map(Part::quoted) else { return Ok(None) };
        let (reply, code) = (&self.entry.inbound, self.code_in(id, agent, components, platform));
        if reply.says_no() {
            if let Some(code) = code.await? {
                agent.decline(&reply.speaker.id, &code).await?;
            }
            return Ok(None);
        }
        // In reply to an imitation, a bare `/approve` must not approve the real request.
        let code = code.await?.or_else(|| reply.is_bare_approval().then(|| NO_CODE.to_owned()));
        Ok(code.map(|code| format!("/approve {code}")))
    }

    /// Gives none unless the message with that id is a request of the bot's.
    async fn code_in(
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
            if let Some(code) =
                agent.code_replied_to(reply, &logged.inbound.text, max_chars).await?
            {
                return Ok(Some(code));
            }
        }
        // The log may not have the message yet, and it cuts a long one.
        let quoted = match self.quoted.filter(|quoted| !quoted.sender.is_empty()) {
            None if logged.is_none() => {
                let fetch = platform.adapter.message(self.place, id);
                timeout(LOOK_UP_TIMEOUT, fetch).await.ok().flatten()
            }
            delivered => delivered.cloned(),
        };
        match quoted.filter(|quoted| quoted.sender == self.place.account) {
            Some(quoted) => {
                agent.code_replied_to(reply, &words(&quoted.parts, ""), max_chars).await
            }
            None => Ok(None),
        }
    }
}
