//! The program's state, for the server.

use std::{collections::BTreeSet, sync::Arc};

use async_trait::async_trait;
use vicky_core::{ConversationId, Library, TraceRecord};
use vicky_memory::Selection;
use vicky_server::{
    ApiError,
    host::{Account, Group, Program, Status},
};

use super::recall::failure;
use crate::{app::App, config::TELEGRAM_PREFIX};

pub(super) struct AppProgram(pub(super) Arc<App>);

#[async_trait]
impl Program for AppProgram {
    fn status(&self) -> Status {
        let (app, now, scripts) = (&self.0, self.0.live.now(), self.0.scripts.list());
        Status {
            qq: now.config.has_qq(),
            accounts: app
                .channels
                .chats
                .accounts(vicky_chat::QQ)
                .into_iter()
                .map(|(id, online)| Account { id, online })
                .collect(),
            telegram: (now.config.telegram.as_ref())
                .map(|_| !app.channels.chats.accounts(vicky_telegram::PLATFORM).is_empty()),
            scripts_live: scripts.iter().filter(|it| it.is_live).count(),
            scripts_failed: scripts.iter().filter(|it| it.error.is_some()).count(),
            currency: now.config.currency().to_owned(),
            uptime_seconds: app.started.elapsed().as_secs(),
        }
    }

    fn library(&self) -> Arc<Library> {
        Arc::clone(&self.0.live.now().library)
    }

    async fn reload(&self) -> Vec<String> {
        self.0.librarian.reload().await;
        self.library().faults.clone()
    }

    fn groups(&self) -> Vec<Group> {
        let now = self.0.live.now();
        let on_qq = now.config.one_bot.iter().flat_map(|given| &given.group_whitelist);
        let on_telegram = now.config.telegram.iter().flat_map(|given| &given.group_whitelist);
        let listed: BTreeSet<String> = (on_qq.map(|id| id.as_ref().to_owned()))
            .chain(on_telegram.map(|id| format!("{TELEGRAM_PREFIX}{}", id.as_ref())))
            .chain(now.config.adapters.iter().flat_map(|(name, given)| {
                given.group_whitelist.iter().map(move |id| format!("{name}:{id}"))
            }))
            .collect();
        let configured = now.config.groups.keys().map(AsRef::as_ref);
        let mut ids: BTreeSet<&str> = configured.chain(listed.iter().map(String::as_str)).collect();
        ids.retain(|id| !id.ends_with('*'));
        let describe = |id: &str| {
            let group = now.config.groups.get(id).cloned().unwrap_or_default();
            let all = id.split_once(':').map_or("*".to_owned(), |(name, _)| format!("{name}:*"));
            let is_listed = listed.contains(id) || listed.contains(&all);
            let enabled = group.enabled.unwrap_or(is_listed);
            Group {
                id: id.to_owned(),
                enabled,
                settings: group.differences().into_iter().collect(),
            }
        };
        ids.into_iter().map(describe).collect()
    }

    fn recent_traces(&self) -> Vec<TraceRecord> {
        self.0.channels.chats.recent_traces()
    }

    async fn erase(&self, chat: &ConversationId) -> Result<(), ApiError> {
        let app = &self.0;
        app.live
            .recall
            .memories
            .forget_without_purge(&app.agent, chat, None, &Selection::All)
            .await
            .map_err(failure)?;
        app.workbench.drop_tasks(chat).await?;
        Ok(app.reminders.cancel_all(chat).await?)
    }
}
