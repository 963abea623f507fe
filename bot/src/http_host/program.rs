//! The program's state, for the server.

use std::{
    collections::BTreeSet,
    sync::{Arc, atomic::Ordering},
};

use async_trait::async_trait;
use vicky_core::{ConversationId, Library, Role, ToolKind, ToolSpec, mcp};
use vicky_memory::{Knowledge, Memories, Selection};
use vicky_server::{
    ApiError,
    host::{Account, FailingModel, Group, Health, McpState, Program, Status, Switch, Switches},
};

use super::{recall::failure, settings::model_choice::code_of};
use crate::{app::App, config::Overrides};

pub(super) struct AppProgram(pub(super) Arc<App>);

#[async_trait]
impl Program for AppProgram {
    fn status(&self) -> Status {
        let (app, now, scripts) = (&self.0, self.0.live.now(), self.0.scripts.list());
        let is_online =
            |platform| app.channels.chats.accounts(platform).iter().any(|(_, is_in)| *is_in);
        Status {
            qq: now.config.has_qq(),
            accounts: app
                .channels
                .chats
                .accounts(vicky_chat::QQ)
                .into_iter()
                .map(|(id, online)| Account { id, online })
                .collect(),
            telegram: now.config.telegram.as_ref().map(|_| is_online(vicky_telegram::PLATFORM)),
            qq_bot: now.config.qq_bot.as_ref().map(|_| is_online(vicky_qqbot::PLATFORM)),
            satori: now.config.satori.as_ref().map(|_| is_online(vicky_satori::PLATFORM)),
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
        let mut listed = BTreeSet::new();
        for section in now.config.platform_sections() {
            let prefix = if section.platform == vicky_chat::QQ {
                String::new()
            } else {
                format!("{}:", section.platform)
            };
            listed.extend(section.groups.iter().map(|id| format!("{prefix}{id}")));
        }
        let configured = now.config.groups.keys().map(AsRef::as_ref);
        let mut ids: BTreeSet<&str> = configured.chain(listed.iter().map(String::as_str)).collect();
        ids.retain(|id| !id.ends_with('*'));
        let describe = |id: &str| {
            let group = now.config.groups.get(id).cloned().unwrap_or_default();
            let is_covered_by = |entry: &String| match entry.strip_suffix('*') {
                Some("") => !id.contains(':'),
                Some(start) => id.starts_with(start),
                None => entry == id,
            };
            let is_listed = listed.iter().any(is_covered_by);
            let enabled = group.enabled.unwrap_or(is_listed);
            Group {
                id: id.to_owned(),
                enabled,
                settings: group.differences().into_iter().collect(),
            }
        };
        ids.into_iter().map(describe).collect()
    }

    fn health(&self) -> Health {
        let (app, now) = (&self.0, self.0.live.now());
        let (files, config) = (&now.files, &now.config);
        let failing =
            app.live.providers.failures().into_iter().map(|(name, failure)| FailingModel {
                name,
                code: code_of(&failure.error),
                detail: failure.error.to_string(),
                time: failure.time,
            });
        let of_groups = config.groups.values().filter_map(|group| group.model.as_ref());
        let mut models = BTreeSet::from_iter(config.model_names().chain(of_groups));
        models.retain(|name| {
            files.usable_model(name).is_ok_and(|it| config.price_of(name, &it).is_none())
        });
        let mcp_servers = app.mcp.statuses().into_iter().map(|(name, status)| match status {
            mcp::Status::Connected { tools, .. } => {
                McpState { name, tools: Some(tools), problem: None }
            }
            mcp::Status::Failed(cause) => McpState { name, tools: None, problem: Some(cause) },
            _ => McpState { name, tools: None, problem: None },
        });
        Health {
            model: files.missing_model().is_none().then(|| config.model.clone()),
            failing_models: failing.collect(),
            models_without_price: models.into_iter().cloned().collect(),
            mcp_servers: mcp_servers.collect(),
            paired_admins: now.overrides.admins().map(str::to_owned).collect(),
            has_settings_fault: app.has_faulty_files.load(Ordering::Relaxed),
        }
    }

    fn switches(&self) -> Switches {
        let (live, now) = (&self.0.live, self.0.live.now());
        let needs = |tool: &ToolSpec| match tool.group.as_deref()? {
            vicky_chat::TOOL_GROUP if !now.config.has_chat_platform() => Some("chat"),
            vicky_onebot::TOOL_GROUP if !now.config.has_qq() => Some("qq"),
            Memories::TOOL_GROUP if !now.config.has_memory(None) => Some("memory"),
            Knowledge::TOOL_GROUP if live.recall.knowledge.collections().is_empty() => {
                Some("documents")
            }
            _ => None,
        };
        let tools = self.0.agent.registry().list(ToolKind::Tool).into_iter().map(|tool| Switch {
            name: tool.name.clone(),
            description: tool.description.clone(),
            group: tool.group.clone(),
            for_admins: tool.role == Role::Admin,
            risky: tool.risky,
            on: now.is_switched_on(&tool),
            needs: needs(&tool),
        });
        let skills = now.library.shelf.skills.iter().map(|skill| Switch {
            name: skill.name.clone(),
            description: skill.description.clone(),
            group: skill.group.as_ref().map(|group| group.name.clone()),
            for_admins: skill.role == Role::Admin,
            risky: false,
            on: now.config.has_skill(skill, None),
            needs: None,
        });
        Switches { tools: tools.collect(), skills: skills.collect() }
    }

    async fn unpair(&self, user: &str) -> Result<bool, ApiError> {
        let live = &self.0.live;
        live.refresh().await?;
        let was_paired = live.now().overrides.admins().any(|admin| admin == user);
        live.set(&Overrides::admin_key(user), None).await?;
        Ok(was_paired)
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
