//! The actions that only read.

use std::collections::BTreeSet;

use chrono::DateTime;
use vicky_core::{ToolError, ToolResult};

use super::{Desk, editor::gallery_summary, history, refusal};
use crate::{Source, host::made_secret, install};

impl Desk<'_> {
    pub(super) fn list(&self) -> ToolResult {
        let running = self.host.board.list();
        let names: BTreeSet<_> =
            self.found.keys().chain(running.iter().map(|script| &script.name)).collect();
        let line = |name: &String| {
            let (source, script) = (
                self.found.get(name).and_then(|it| it.as_ref().ok()),
                running.iter().find(|it| it.name == *name),
            );
            let mut line = format!("{}: ", source.map_or(name.as_str(), Source::entry));
            line += &if script.is_some_and(|it| it.is_live) {
                self.offers(name)
            } else {
                self.texts().script_not_loaded().to_owned()
            };
            line.extend(source.and_then(|source| {
                let granted = source.granted()?;
                Some(match source.installation() {
                    Some(it) => self.texts().script_installed_from(&it.from, granted),
                    None => self.texts().script_from_chat(granted),
                })
            }));
            line.extend(
                script
                    .and_then(|it| it.error.as_ref().or(it.last_failure.as_ref()))
                    .map(|error| self.texts().script_last_error(error)),
            );
            line
        };
        let lines: Vec<_> = names.into_iter().map(line).collect();
        let mut result = ToolResult::new(if lines.is_empty() {
            self.texts().script_none().to_owned()
        } else {
            lines.join("\n")
        });
        // An error can quote what a stranger typed.
        result.foreign =
            running.iter().any(|script| script.error.is_some() || script.last_failure.is_some());
        result
    }

    pub(super) fn gallery(&self) -> ToolResult {
        let line = |(name, text): (&str, &str)| {
            format!("{name}: {}", gallery_summary(text, self.context.language()))
        };
        let lines = Vec::from_iter(install::gallery(&self.host).map(line));
        ToolResult::new(format!("{}\n{}", self.texts().script_gallery(), lines.join("\n")))
    }

    /// The address of each webhook, with the secret that Vicky has made for it.
    pub(super) async fn routes(&self) -> Result<ToolResult, ToolError> {
        if self.context.is_from_model() || self.context.conversation().group_id().is_some() {
            return Err(refusal(self.texts().script_routes_in_private()));
        }
        let mut lines = Vec::new();
        for script in self.host.board.list() {
            if self.given.name.is_some() && self.name()? != script.name {
                continue;
            }
            for route in script.offers.iter().filter_map(|offer| offer.strip_prefix("route:")) {
                let secret = match self.host.board.route(&script.name, route) {
                    Some((_, Some(_))) => self.texts().script_own_secret().to_owned(),
                    _ => made_secret(&*self.host.services.store, &script.name, route)
                        .await
                        .map_err(refusal)?,
                };
                lines.push(self.texts().script_route(route, &script.name, secret));
            }
        }
        Ok(ToolResult::new(if lines.is_empty() {
            self.texts().script_no_routes().to_owned()
        } else {
            lines.join("\n")
        }))
    }

    pub(super) async fn view(&self) -> Result<ToolResult, ToolError> {
        let source = match self.given.version {
            Some(_) => self.earlier_version().await?.1,
            None => self.source()?.clone(),
        };
        let state = if self.host.board.is_running(&source) {
            self.texts().script_loaded()
        } else {
            self.texts().script_not_loaded()
        };
        let files: Vec<_> =
            source.files().map(|(path, text)| format!("{path} ({state}):\n{text}")).collect();
        Ok(ToolResult::new(files.join("\n")).foreign())
    }

    pub(super) async fn revisions(&self) -> Result<Vec<history::Revision>, ToolError> {
        history::read(&*self.host.services.store, self.name()?).await.map_err(refusal)
    }

    pub(super) async fn history(&self) -> Result<ToolResult, ToolError> {
        let (zone, current) = (self.host.settings(self.name()?).zone, self.source().ok());
        let storage = self.storage().await?;
        let line = |revision: &history::Revision| {
            let time = zone
                .at(DateTime::from_timestamp_millis(revision.saved_ms).unwrap_or_default())
                .format("%Y-%m-%d %H:%M");
            let (history::Revision { number, file, by, .. }, bytes) =
                (revision, revision.text.len());
            let is_current = revision.is(current, &storage);
            self.texts().script_version(by, bytes, file, number, time)
                + if is_current { self.texts().script_same_as_now() } else { "" }
        };
        let lines: Vec<_> = self.revisions().await?.iter().map(line).collect();
        Ok(ToolResult::new(if lines.is_empty() {
            self.texts().script_no_history().to_owned()
        } else {
            lines.join("\n")
        }))
    }

    /// The one that `version` names, or else the newest that differs from the file.
    pub(super) async fn earlier_version(&self) -> Result<(history::Revision, Source), ToolError> {
        let (current, storage) = (self.source().ok(), self.storage().await?);
        let is_wanted = |revision: &history::Revision| match self.given.version {
            Some(number) => revision.number == number,
            None => !revision.is(current, &storage),
        };
        let mut wanted = self.revisions().await?.into_iter().rev().filter(is_wanted);
        let found = wanted.find_map(|revision| revision.source().map(|source| (revision, source)));
        found.ok_or_else(|| refusal(self.texts().script_no_such_version()))
    }
}
