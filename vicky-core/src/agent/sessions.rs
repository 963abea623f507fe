//! Changes to a conversation's sessions, which wait in the queue as turns do.

use std::sync::Arc;

use super::exchange::Exchange;
use crate::{
    agent::{
        Agent,
        ending::{Turn, TurnError},
    },
    attachments::Excerpt,
    gate::hooks::{Decision, HookPoint},
    history::{Record, Room},
    identity::ConversationId,
    session::{SessionChange, SessionError, Sessions},
    store::EntryId,
    tool::ToolContext,
    turn::compaction::Summarised,
};

impl Agent {
    /// Reads the sessions of a conversation.
    pub fn sessions(&self, conversation: &ConversationId) -> Sessions {
        Sessions::new(Arc::clone(&self.turns().store), conversation.clone())
    }

    /// Makes a change after the turns that are already queued. Nothing that is stored is lost.
    pub fn change_session(&self, conversation: &ConversationId, change: SessionChange) -> Turn {
        if let SessionChange::New(_) = change {
            self.conversations().overheard.forget(conversation, |_| true);
        }
        let sessions = self.sessions(conversation);
        self.enqueue(conversation, None, async move { sessions.apply(change).await })
    }

    /// Starts a fresh session.
    pub fn clear(&self, conversation: &ConversationId) -> Turn {
        self.change_session(conversation, SessionChange::New(None))
    }

    /// Stops a conversation's turns, and deletes its messages and its [`Choice`](crate::Choice) for good.
    pub fn erase(&self, conversation: &ConversationId) -> Turn {
        self.stop(conversation, None);

        let (agent, chat) = (self.clone(), conversation.clone());
        self.enqueue(conversation, None, async move {
            agent.choose(&chat, |it| *it = Default::default()).await?;
            Ok(agent.turns().store.erase(&chat).await?)
        })
    }

    /// What a group has said that the model will be shown with its next turn.
    pub fn overheard(&self, conversation: &ConversationId) -> Vec<Excerpt> {
        self.conversations().overheard.peek(conversation)
    }

    /// Adds a notice of the program's to a conversation's context, after the turns that are already
    /// queued. The model trusts it, and everyone's turn sees it.
    pub fn tell_model(&self, conversation: &ConversationId, notice: &str) -> Turn {
        let (agent, chat) = (self.clone(), conversation.clone());
        let text = self.settings(conversation).language.texts().note(notice);
        let sessions = self.sessions(conversation);
        self.enqueue(conversation, None, async move {
            // Some providers want a person to speak first.
            if agent.turns().load_history(&chat).await?.rounds() > 0 {
                sessions.add(Record::Notice { text }).await?;
            }
            Ok(())
        })
    }
}

impl Exchange {
    /// `context` is what the hooks get.
    pub(crate) async fn change_session(
        &self,
        context: &ToolContext,
        change: SessionChange,
    ) -> Option<Turn> {
        let (agent, conversation) = (&self.agent, &self.inbound.conversation);
        let point = match change {
            SessionChange::New(_) => HookPoint::BeforeNewSession,
            SessionChange::Rename(_) | SessionChange::Drop(_) => {
                return Some(agent.change_session(conversation, change));
            }
            _ => HookPoint::BeforeFork,
        };
        for hooks in agent.gate().hooks.at(point) {
            let decision = match point {
                HookPoint::BeforeFork => hooks.before_fork(context, &change).await,
                _ => hooks.before_new_session(context).await,
            };
            if let Decision::Veto(_) = decision {
                return None;
            }
        }
        Some(agent.change_session(conversation, change))
    }

    pub(crate) async fn fork_into(
        &self,
        context: &ToolContext,
        other: &ConversationId,
        turn: Option<EntryId>,
    ) -> Result<(), TurnError> {
        let (agent, chat) = (self.agent.clone(), &self.inbound.conversation);
        for hooks in agent.gate().hooks.at(HookPoint::BeforeFork) {
            if let Decision::Veto(_) = hooks.before_fork(context, &SessionChange::Fork(turn)).await
            {
                return Err(SessionError::Vetoed.into());
            }
        }
        let messages =
            agent.turns().load_history(chat).await?.until(turn).ok_or(SessionError::NoSuchTurn)?;
        let (choice, copy) = (agent.choice(chat).await?, other.clone());
        let write = async move {
            agent.choose(&copy, |it| it.clone_from(&choice)).await?;
            Ok(agent.turns().load_history(&copy).await?.extend(&messages).await?)
        };
        self.agent.enqueue(other, None, write).await.map(drop)
    }

    pub(crate) fn compact(self: &Arc<Self>) -> Turn {
        let exchange = Arc::clone(self);
        self.agent.enqueue(&self.inbound.conversation, Some(&self.inbound), async move {
            exchange.agent.meter().rates.admit(&exchange.payers())?;
            let mut history =
                exchange.agent.turns().load_history(&exchange.inbound.conversation).await?;
            match exchange.summarise(&mut history, Room::NONE).await? {
                Summarised::Yes => Ok(()),
                Summarised::NothingOld => Err(SessionError::NothingOld.into()),
                Summarised::Vetoed => Err(SessionError::Vetoed.into()),
                Summarised::Failed(error) => Err(error),
            }
        })
    }
}
