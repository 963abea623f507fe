//! Handles what happens in chats without reaching the agent.

use std::sync::Arc;

use vicky_chat::{Notice, Observer};
use vicky_core::StateStore;
use vicky_script::Scripts;
use vicky_server::redeem_pairing_code;

pub(crate) struct ChatObserver {
    pub(crate) scripts: Scripts,
    pub(crate) state: Arc<dyn StateStore>,
}

impl Observer for ChatObserver {
    fn notice(&self, Notice { is_request, about, event }: Notice) {
        if is_request {
            self.scripts.request(about, event);
        } else {
            self.scripts.notice(about, event);
        }
    }

    /// Voids a pairing code that a group has read, even if `/pair` does not run there.
    fn command_shown(&self, name: &str, text: &str) {
        if !name.eq_ignore_ascii_case("pair") {
            return;
        }
        let (state, code) = (Arc::clone(&self.state), text.to_owned());
        tokio::spawn(async move {
            match redeem_pairing_code(&*state, &code).await {
                Ok(true) => tracing::warn!("a pairing code was posted in a group, and is void now"),
                Ok(false) => {}
                Err(error) => tracing::error!("a pairing code in a group was not voided: {error}"),
            }
        });
    }
}
