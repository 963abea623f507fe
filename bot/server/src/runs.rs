//! A run is one message, from its acceptance to its end.

use std::{sync::Arc, time::Duration};

use serde::{Deserialize, Serialize};
use tokio::time::timeout;
use vicky_core::{
    CallError, ConversationId, Ending, Inbound, StoreError, Trace, TraceRecord, TurnError,
    coordination::Submission, forgetting::recordable,
};

use crate::{
    access::Caller,
    error::ApiError,
    events::Event,
    feed::{Item, Listener, moment},
    orders::Options,
    route::Reply,
    run_records::{Run, Status, key_of, summary_of},
    server::Hub,
    sessions::{Chat, Session},
    sink::{Gathered, RunEventSink},
};

/// Every node that serves can handle the API's messages.
pub(crate) const ROUTE: &str = "api";
/// A node may die between storing a run's end and telling of it.
const ASK_WHEN_QUIET: Duration = Duration::from_secs(2);

/// All that a run needs besides its message. The inbox stores it: add, never rename or remove.
#[derive(Serialize, Deserialize)]
pub(crate) struct RunRequest {
    pub(crate) caller: Caller,
    pub(crate) session: Session,
    pub(crate) options: Options,
    pub(crate) run: Run,
}

/// A run that has been accepted.
pub(crate) struct Started {
    pub(crate) run: Run,
    hub: Arc<Hub>,
    caller: Caller,
    listener: Listener,
    /// Outside a session nobody else could read the answer, so the turn ends with its reader.
    sessionless: Option<ConversationId>,
}

impl Drop for Started {
    fn drop(&mut self) {
        if let Some(chat) = &self.sessionless {
            self.hub.agent.stop(chat, None);
            self.hub.feeds.remove(chat);
        }
    }
}

impl Run {
    pub(crate) fn into_last_item(self) -> Item {
        Item {
            id: moment(),
            run: Some(self.run_id.as_str().into()),
            is_admins: false,
            event: Event::Done { run: Box::new(self) },
        }
    }

    fn ended(self, outcome: &Result<Ending, TurnError>, sink: &RunEventSink) -> Self {
        let Gathered { mut said, usage, approvals, notice, truncated } = sink.gather();
        let (status, error) = match outcome {
            Ok(Ending::Merged) => (Status::Merged, None),
            Ok(Ending::Aborted) => (Status::Aborted, None),
            Ok(_) | Err(TurnError::Command(CallError::AwaitingApproval)) => {
                (Status::Completed, None)
            }
            Err(error) => (Status::Failed, Some(ApiError::of_turn(error, notice.clone()))),
        };
        if let Some(notice) = notice.filter(|_| error.is_none()) {
            sink.say("program", notice.as_str().into());
            said.push(notice);
        }
        Self { answer: said.join("\n\n"), usage, approvals, truncated, ..self.over(status, error) }
    }
}

impl Started {
    pub(crate) fn new(hub: &Arc<Hub>, caller: &Caller, run: Run, listener: Listener) -> Self {
        Self { run, hub: Arc::clone(hub), caller: caller.clone(), listener, sessionless: None }
    }

    pub(crate) async fn next(&mut self) -> Item {
        let mut end: Option<Run> = None;
        loop {
            if let Ok(item) = timeout(ASK_WHEN_QUIET, self.listener.next_of(&self.run.run_id)).await
            {
                return item;
            }
            // A stored end is given only after one more quiet wait, so that late events come before it.
            if let Some(run) = end {
                return run.into_last_item();
            }
            if self.run.session_id.is_some()
                && let Ok(stored) = self.hub.find_run(&self.caller, &self.run.run_id).await
            {
                let run = stored.unwrap_or_else(|| self.run.clone().over(Status::Aborted, None));
                end = (run.status != Status::Running).then_some(run);
            }
        }
    }

    /// A failed run is an error.
    pub(crate) async fn finished(mut self) -> Reply<Run> {
        loop {
            if let Event::Done { run } = self.next().await.event {
                return run.error.clone().map_or(Ok(*run), Err);
            }
        }
    }
}

impl Event {
    pub(crate) fn start_of(inbound: &Inbound) -> Self {
        Self::AgentStart {
            message: recordable(&inbound.text).to_owned(),
            name: inbound.speaker.name.clone(),
        }
    }
}

impl Hub {
    /// Accepts a message. In a session, it returns once the inbox has the message.
    pub(crate) async fn start(
        self: &Arc<Self>,
        caller: &Caller,
        chat: &Chat,
        text: &str,
        options: Options,
    ) -> Reply<Started> {
        options.check(chat, text)?;
        if self.agent.is_closing() {
            return Err(ApiError::stopping());
        }
        let (mut inbound, run) = (self.inbound(caller, chat, text, &options), Run::new(chat, text));
        inbound.id = Some(run.run_id.clone());
        let listener = self.feeds.of(&chat.conversation).listen(Some(u64::MAX)).await?;
        let mut started = Started::new(self, caller, run.clone(), listener);
        let request =
            RunRequest { caller: caller.clone(), session: chat.session.clone(), options, run };
        if chat.is_sessionless() {
            started.sessionless = Some(chat.conversation.clone()).filter(|_| !chat.is_borrowed);
            self.start_unstored(request, inbound).await?;
            return Ok(started);
        }
        let mut submission =
            Submission::new(inbound, key_of(caller, &request.run.run_id), ROUTE.to_owned());
        submission.details = serde_json::to_string(&request).map_err(StoreError::backend)?;
        submission.summary = Some(summary_of(caller, &request.run));
        self.agent.submit(submission).await?;
        self.tidy_runs_now_and_then(caller);
        Ok(started)
    }

    /// A message outside any session ends with its request, so nothing of it is stored but its trace.
    async fn start_unstored(
        self: &Arc<Self>,
        request: RunRequest,
        inbound: Inbound,
    ) -> Result<(), StoreError> {
        let inbound = self.prepared(inbound, &request.options).await?;
        let feed = self.feeds.of(&inbound.conversation);
        let sink = RunEventSink::new(feed, Some(&request.run.run_id), inbound.speaker.is_admin());
        sink.add(Event::start_of(&inbound));
        let (hub, turn) = (Arc::clone(self), self.agent.receive(inbound.clone(), sink.clone()));
        self.tasks.spawn(async move {
            sink.end(hub.conclude(&request, &inbound, &turn.await, &sink).await);
        });
        Ok(())
    }

    /// Gives a message its model and its trace.
    pub(crate) async fn prepared(
        &self,
        mut inbound: Inbound,
        options: &Options,
    ) -> Result<Inbound, StoreError> {
        if options.model.is_some() {
            let mut choice = self.agent.choice(&inbound.conversation).await?;
            choice.model.clone_from(&options.model);
            inbound = inbound.choosing(choice);
        }
        Ok(inbound.traced(Trace::default()))
    }

    /// Stores the message's trace, and gives the run as it has ended.
    pub(crate) async fn conclude(
        &self,
        request: &RunRequest,
        inbound: &Inbound,
        outcome: &Result<Ending, TurnError>,
        sink: &RunEventSink,
    ) -> Run {
        let run = request.run.clone().ended(outcome, sink);
        if let Err(error) =
            self.archive(&request.caller.namespace).save(&TraceRecord::of(inbound)).await
        {
            tracing::warn!("a turn's trace was not stored: {error}");
        }
        run
    }
}
