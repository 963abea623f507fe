//! Calls that a person makes through a program, with typed arguments and a result to read.

use std::sync::Arc;

use serde_json::Value;
use tokio::sync::oneshot;

use super::exchange::Exchange;
use crate::{
    agent::{Agent, ending::TurnError},
    event::Sink,
    gate::call::{CallSite, Origin},
    inbound::Inbound,
    tool::{ToolKind, ToolResult},
    turn::output::Recipient,
};

impl Agent {
    /// Runs a tool or a command through the gate as the speaker's own wish, after the turns that are
    /// queued. It must not be one that waits for those. Gives none if it was stopped.
    pub async fn call(
        &self,
        inbound: Inbound,
        kind: ToolKind,
        name: &str,
        arguments: Value,
        sink: impl Sink,
    ) -> Result<Option<ToolResult>, TurnError> {
        let exchange = Arc::new(Exchange::new(self, inbound, Recipient::sink(sink)));
        let site = CallSite::new(&exchange, "call", Origin::Person, false);
        let (tool, (done, result)) = (site.find(kind, name)?, oneshot::channel());
        let call = async move {
            let call = async { Ok(site.call(&tool, arguments).await) };
            done.send(site.exchange.guard(call).await?).ok();
            Ok(())
        };

        self.enqueue(&exchange.inbound.conversation, Some(&exchange.inbound), call).await?;
        Ok(result.await.ok().transpose()?)
    }
}
