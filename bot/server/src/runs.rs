//! A run is one message, from its acceptance to its end.

use std::{sync::Arc, time::Duration};

use serde::{Deserialize, Serialize};
use tokio::time::{sleep, timeout};
use vicky_core::{
    CallError, ConversationId, Ending, Inbound, StoreError, Trace, TraceRecord, Turn, TurnError,
    coordination::Revival,
};

use crate::{
    ApiError,
    access::Caller,
    events::Event,
    feed::{Item, Listener, moment},
    narrator::{Gathered, Narrator},
    orders::Options,
    route::Reply,
    run_records::{Run, Status},
    server::Hub,
    sessions::{Chat, Session},
};

/// Every node that serves can take on the API's jobs.
pub(crate) const ROUTE: &str = "api";
/// A hook or a command may hold a message up for longer, and the caller must not wait for that.
const WAIT_FOR_JOB: Duration = Duration::from_secs(2);
/// A node may die between storing a run's end and telling of it.
const ASK_WHEN_QUIET: Duration = Duration::from_secs(2);
const RETRY: Duration = Duration::from_millis(500);

/// All that a job needs besides its message. It is stored: add, never rename or remove.
#[derive(Serialize, Deserialize)]
struct Order {
    caller: Caller,
    session: Session,
    options: Options,
    run: Run,
}

/// A run that has been accepted.
pub(crate) struct Started {
    pub(crate) run: Run,
    hub: Arc<Hub>,
    caller: Caller,
    listener: Listener,
    /// Outside a session nobody else could read the answer, so the turn ends with its reader.
    passing: Option<ConversationId>,
}

impl Drop for Started {
    fn drop(&mut self) {
        if let Some(chat) = &self.passing {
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

    fn ended(self, outcome: Result<Ending, TurnError>, narrator: &Narrator) -> Self {
        let Gathered { mut said, usage, approvals, notice, truncated } = narrator.gather();
        let (status, error) = match outcome {
            Ok(Ending::Merged) => (Status::Merged, None),
            Ok(Ending::Aborted) => (Status::Aborted, None),
            Ok(_) | Err(TurnError::Command(CallError::AwaitingApproval)) => {
                (Status::Completed, None)
            }
            Err(error) => (Status::Failed, Some(ApiError::of_turn(&error, notice.clone()))),
        };
        if let Some(notice) = notice.filter(|_| error.is_none()) {
            narrator.say("program", notice.as_str().into());
            said.push(notice);
        }
        Self { answer: said.join("\n\n"), usage, approvals, truncated, ..self.over(status, error) }
    }
}

impl Started {
    pub(crate) fn new(hub: &Arc<Hub>, caller: &Caller, run: Run, listener: Listener) -> Self {
        Self { run, hub: Arc::clone(hub), caller: caller.clone(), listener, passing: None }
    }

    pub(crate) async fn next(&mut self) -> Item {
        let mut end: Option<Run> = None;
        loop {
            if let Ok(item) = timeout(ASK_WHEN_QUIET, self.listener.next_of(&self.run.run_id)).await
            {
                return item;
            }
            // Only now, so that events which were on their way come first.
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

impl Hub {
    /// It waits for the job of a message in a session. If this node dies before that is stored, the run fails.
    pub(crate) async fn start(
        self: &Arc<Self>,
        caller: &Caller,
        chat: &Chat,
        text: &str,
        options: Options,
    ) -> Reply<Started> {
        options.check(chat, text)?;
        if chat.is_passing() {
            return self.accept(caller, chat, text, options).await;
        }
        let (hub, caller, chat, text) =
            (Arc::clone(self), caller.clone(), chat.clone(), text.to_owned());
        // A caller who hangs up must not leave a stored run without its turn.
        let accepting = async move { hub.accept(&caller, &chat, &text, options).await };
        self.tasks
            .spawn(accepting)
            .await
            .map_err(|it| ApiError::unavailable("the message was not taken", it))?
    }

    async fn accept(
        self: &Arc<Self>,
        caller: &Caller,
        chat: &Chat,
        text: &str,
        options: Options,
    ) -> Reply<Started> {
        if self.agent.is_closing() {
            return Err(ApiError::stopping());
        }
        let inbound = self.inbound(caller, chat, text, &options);
        let order = Order {
            caller: caller.clone(),
            session: chat.session.clone(),
            options,
            run: Run::new(chat, text),
        };
        let (mut inbound, feed) =
            (self.prepared(inbound, &order).await?, self.feeds.of(&chat.conversation));
        let mut started =
            Started::new(self, caller, order.run.clone(), feed.listen(Some(u64::MAX)).await?);
        if chat.is_passing() {
            started.passing = Some(chat.conversation.clone()).filter(|_| !chat.is_borrowed);
        } else {
            self.store_start(chat, &order).await?;
            let details = serde_json::to_string(&order).map_err(StoreError::backend)?;
            inbound = inbound.resumable(ROUTE.to_owned(), details, None);
        }
        let narrator = Narrator::new(feed, Some(&order.run.run_id), inbound.speaker.is_admin());
        narrator.add(Event::AgentStart {
            message: text.to_owned(),
            name: inbound.speaker.name.clone(),
        });
        let turn = self.agent.receive(inbound.clone(), narrator.clone());
        self.tasks.spawn(Arc::clone(self).see_through(order, inbound, turn, narrator.clone()));
        if !chat.is_passing() && Inbound::parse_command(text).is_none() {
            // A slow database is waited for, or the caller's next message could be stored first.
            while timeout(WAIT_FOR_JOB, narrator.entrusted_or_over()).await.is_err()
                && self.agent.is_storing(&chat.conversation)
            {}
            narrator.take_refusal().map_or(Ok(()), Err)?;
        }
        Ok(started)
    }

    async fn prepared(&self, mut inbound: Inbound, order: &Order) -> Result<Inbound, StoreError> {
        inbound.id = Some(order.run.run_id.clone());
        if order.options.model.is_some() {
            let mut choice = self.agent.choice(&inbound.conversation).await?;
            choice.model.clone_from(&order.options.model);
            inbound = inbound.choosing(choice);
        }
        Ok(inbound.traced(Trace::default()))
    }

    /// Takes up a run from before a restart, or from another node.
    pub(crate) async fn revive(self: &Arc<Self>, mut revival: Revival) {
        let Ok(order) = serde_json::from_str::<Order>(&revival.details) else { return };
        let inbound = order.options.tailor(revival.inbound.clone(), &order.session);
        let found = tokio::try_join!(
            self.prepared(inbound, &order),
            self.find_run(&order.caller, &order.run.run_id)
        );
        let Ok((inbound, stored)) = found else { return revival.put_off() };
        let (feed, is_admins) = (self.feeds.of(&inbound.conversation), inbound.speaker.is_admin());
        let narrator = Narrator::new(feed, Some(&order.run.run_id), is_admins);
        match stored {
            Some(run) if run.status != Status::Running => {
                return narrator.add(Event::Done { run: Box::new(run) });
            }
            None if let Err(error) = self.chat(&order.caller, &order.session.session_id).await => {
                // Only a session that has been deleted ends its job.
                return if error.status != 404 {
                    revival.put_off()
                };
            }
            _ if revival.is_resumed() => narrator.add(Event::Resumed),
            _ => {}
        }
        revival.inbound = inbound.clone();
        let turn = revival.start(narrator.clone());
        self.tasks.spawn(Arc::clone(self).see_through(order, inbound, turn, narrator));
    }

    /// The job lasts until the run's end is stored.
    async fn see_through(
        self: Arc<Self>,
        Order { caller, run, .. }: Order,
        inbound: Inbound,
        turn: Turn,
        narrator: Narrator,
    ) {
        let outcome = turn.await;
        let duty = narrator.take_duty(outcome.as_ref().err());
        let starts_again = match outcome {
            Ok(Ending::HandedOver) => true,
            Ok(Ending::Aborted) => {
                self.agent.is_closing() && duty.as_ref().is_some_and(|it| it.outlasts_abort())
            }
            _ => duty.as_ref().is_some_and(|it| it.is_lost()),
        };
        if starts_again {
            return;
        }
        let feed = self.feeds.of(&inbound.conversation);
        let _ending = feed.ending.lock().await;
        let mut run = run.ended(outcome, &narrator);
        if let Err(error) = self.archive(&caller.namespace).save(&TraceRecord::of(&inbound)).await {
            tracing::warn!("a turn's trace was not stored: {error}");
        }
        if run.session_id.is_some() {
            run = self.store_end(&caller, run).await;
        }
        // So that whoever hears of the end finds the session idle.
        if let Some(duty) = duty {
            timeout(RETRY, self.tasks.spawn(async move { duty.conclude().await })).await.ok();
        }
        narrator.end(run);
    }

    /// A write that fails may stand all the same, and its run must not read `running` for good.
    async fn store_start(self: &Arc<Self>, chat: &Chat, order: &Order) -> Reply<()> {
        let stored = self.add_run(&order.caller, chat, order.run.clone()).await;
        stored.map_err(ApiError::from).inspect_err(|error| {
            let (hub, caller) = (Arc::clone(self), order.caller.clone());
            let failed = order.run.clone().over(Status::Failed, Some(error.clone()));
            self.tasks.spawn(async move { hub.store_end(&caller, failed).await });
        })
    }

    /// Gives the end that stands.
    async fn store_end(&self, caller: &Caller, run: Run) -> Run {
        loop {
            match self.end_run(caller, &run).await {
                Ok(first) => return first,
                // A full disk may last, and the caller is waiting.
                Err(error) if self.agent.cluster().is_none() => {
                    tracing::error!("the end of the run {} was not stored: {error}", run.run_id);
                    return run;
                }
                Err(_) => sleep(RETRY).await,
            }
        }
    }
}
