//! What the console reads: the platforms' connections, their groups, and the chat log.

use std::{collections::HashMap, fmt, sync::Arc};

use chrono::{DateTime, Utc};
use futures_util::{StreamExt, stream};
use tokio::time::timeout;
use vicky_core::{ConversationId, StoreError, TraceRecord, TraceSummary};

use crate::{
    adapter::LinkProblem,
    components::Components,
    directory::LOOK_UP_TIMEOUT,
    log::{Entry, Source},
    message::{Address, Chat},
};

/// For the names of groups on a platform that does not list them.
const LOOK_UPS_AT_ONCE: usize = 8;

/// A platform that is switched on.
#[derive(Debug, Clone)]
pub struct PlatformState {
    /// Its name in ids.
    pub name: String,
    /// Its name for people.
    pub title: String,
    /// The accounts that are connected, each with whether it is logged in.
    pub accounts: Vec<(String, bool)>,
    /// Why connections are down.
    pub problems: Vec<LinkProblem>,
    /// Its admins, in its own ids.
    pub admins: Vec<String>,
}

/// A group that the bot is in, has heard, or has settings for.
#[derive(Debug, Clone)]
pub struct KnownGroup {
    /// Its conversation.
    pub chat: ConversationId,
    /// Its name, if its platform tells that.
    pub name: Option<String>,
    /// Whether its members are heard, unless a moderator has switched the bot off.
    pub is_admitted: bool,
    /// When it last had a message, heard or not, as far as is known.
    pub last_message: Option<DateTime<Utc>>,
}

/// A message of the chat log.
#[derive(Debug, Clone)]
pub struct LoggedMessage {
    /// The message, with the steps that the log has.
    pub record: TraceRecord,
    /// How it has fared.
    pub summary: TraceSummary,
    /// Whether the bot has sent it.
    pub is_own: bool,
    /// For a message of the bot's: the ids of those that it answers.
    pub answers: Vec<String>,
    /// Whether its steps have moved to the archive, so that `record` has only those that came later.
    pub is_archived: bool,
    /// Whether this process is handling it, or has yet to send an answer to it.
    pub is_under_way: bool,
}

/// A part of the stored chat log.
#[derive(Debug)]
pub struct LoggedPage {
    /// The newest first.
    pub messages: Vec<LoggedMessage>,
    /// If older messages may follow, the time in microseconds and the id that they come before.
    pub next: Option<(i64, String)>,
}

/// Reads the chat layer, and changes nothing. Clones read the same one.
#[derive(Clone)]
pub struct ChatBrowser(Arc<Components>);

/// Gives none for a message that has been erased.
fn logged(entry: &Entry) -> Option<LoggedMessage> {
    let (record, is_archived) = Some(entry).filter(|entry| !entry.is_erased())?.record();
    Some(LoggedMessage {
        record,
        summary: entry.summary(),
        is_own: entry.source() == Source::Own,
        answers: entry.addressees.iter().filter_map(|to| to.question.clone()).collect(),
        is_archived,
        is_under_way: entry.is_under_way(),
    })
}

impl ChatBrowser {
    pub(crate) fn new(components: Arc<Components>) -> Self {
        Self(components)
    }

    /// The real platforms that are switched on.
    pub fn platforms(&self) -> Vec<PlatformState> {
        let settings = self.0.settings.now();
        let states = self.0.platforms.real().filter_map(|platform| {
            let access = settings.access(&platform.ids)?;
            Some(PlatformState {
                name: platform.ids.platform.clone(),
                title: platform.adapter.title().to_owned(),
                accounts: platform.accounts(),
                problems: platform.adapter.problems(),
                admins: access.admins.clone(),
            })
        });
        states.collect()
    }

    /// Each chat that has had a message that was heard, with the time of the last in microseconds.
    pub async fn active_chats(&self) -> Result<HashMap<ConversationId, i64>, StoreError> {
        let mut chats = HashMap::from_iter(self.0.log.chats().await?);
        for entry in self.0.log.recent(None).iter().filter(|it| it.source() != Source::Unheard) {
            let newest: &mut i64 = chats.entry(entry.inbound.conversation.clone()).or_default();
            *newest = entry.inbound.sent_at.timestamp_micros().max(*newest);
        }
        Ok(chats)
    }

    /// All groups of the real platforms that are known in any way, with the `configured` ones.
    pub async fn groups(
        &self,
        configured: Vec<ConversationId>,
    ) -> Result<Vec<KnownGroup>, StoreError> {
        let mut names = self.listed_groups().await;
        let mut last_messages: HashMap<_, _> = (self.active_chats().await?.into_iter())
            .filter_map(|(chat, time)| Some((chat, DateTime::from_timestamp_micros(time)?)))
            .collect();
        let mut accounts = HashMap::new();
        for (chat, account, time) in self.0.directory.unheard() {
            let last = last_messages.entry(chat.clone()).or_default();
            *last = time.to_utc().max(*last);
            accounts.insert(chat, account);
        }
        for chat in configured.into_iter().chain(last_messages.keys().cloned()) {
            names.entry(chat).or_default();
        }
        names.retain(|chat, _| chat.group_id().is_some() && !crate::ids::is_test_chat(chat));
        let settings = self.0.settings.now();
        let (settings, accounts, last_messages) = (&*settings, &accounts, &last_messages);
        let describe = |(chat, name): (ConversationId, Option<String>)| async move {
            let name = match name {
                None => self.look_up_name(&chat, accounts.get(&chat)).await,
                listed => listed,
            };
            let platform = self.0.platforms.of(&chat);
            KnownGroup {
                name: name.filter(|name| !name.is_empty()),
                is_admitted: platform.is_some_and(|platform| settings.admits(&platform.ids, &chat)),
                last_message: last_messages.get(&chat).copied(),
                chat,
            }
        };
        Ok(stream::iter(names).map(describe).buffer_unordered(LOOK_UPS_AT_ONCE).collect().await)
    }

    /// The groups that the platforms list, with their names.
    async fn listed_groups(&self) -> HashMap<ConversationId, Option<String>> {
        let mut groups = HashMap::new();
        for platform in self.0.platforms.real() {
            for (account, _) in platform.accounts() {
                let listed = timeout(LOOK_UP_TIMEOUT, platform.adapter.groups(&account)).await;
                for group in listed.unwrap_or_default() {
                    groups.insert(
                        platform.ids.conversation(&Chat::group(group.id)),
                        Some(group.name),
                    );
                }
            }
        }
        groups
    }

    async fn look_up_name(
        &self,
        chat: &ConversationId,
        account: Option<&String>,
    ) -> Option<String> {
        let platform = self.0.platforms.of(chat)?;
        let account = account.cloned().or_else(|| platform.account_for(chat))?;
        self.0.directory.group_name(platform, &Address::new(platform.ids.chat(chat), account)).await
    }

    /// The latest messages of one chat, or of all, as this process has them in memory. Those that
    /// were not heard are among them, and are stored nowhere.
    pub fn recent(&self, chat: Option<&ConversationId>) -> Vec<LoggedMessage> {
        self.0.log.recent(chat).iter().filter_map(|entry| logged(entry)).collect()
    }

    /// A page of the stored log of one chat, or of all, from before a time and an id.
    pub async fn stored_before(
        &self,
        chat: Option<&ConversationId>,
        before: (i64, &str),
    ) -> Result<LoggedPage, StoreError> {
        let (entries, next) = self.0.log.page_before(chat, before).await?;
        Ok(LoggedPage { messages: entries.iter().filter_map(|it| logged(it)).collect(), next })
    }

    /// One message of a chat.
    pub async fn message(&self, chat: &ConversationId, id: &str) -> Option<LoggedMessage> {
        logged(&*self.0.log.find(chat, &[id]).await.pop()?)
    }

    /// Stores the messages that wait for the next batch.
    pub async fn flush(&self) -> Result<(), StoreError> {
        self.0.log.write().await
    }

    /// The whole traces that are kept of turns and of errors, the newest of each kind first.
    pub async fn archived(&self) -> Result<Vec<TraceRecord>, StoreError> {
        Ok([self.0.traces.all().await?, self.0.failures.all().await?].concat())
    }
}

impl fmt::Debug for ChatBrowser {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ChatBrowser").finish_non_exhaustive()
    }
}
