//! Alerts, metrics and logs.

mod logs;
mod prometheus;

use vicky_core::{ToolContext, ToolError, ToolResult, tool_group};

use crate::{Workbench, foreign, workspace::unblocked};

const MAX_LOG_LINES: usize = 200;

pub(crate) struct Operations(pub(crate) Workbench);

#[tool_group(name = "operations", fold = "operations", role = "admin", egress = "none")]
impl Operations {
    /// List the alerts that are firing or pending in Prometheus.
    #[tool]
    async fn prometheus_alerts(&self) -> Result<ToolResult, ToolError> {
        prometheus::alerts(&self.0).await.map(foreign)
    }

    /// Evaluate PromQL now, or over the last minutes.
    #[tool]
    async fn prometheus_query(
        &self,
        context: &ToolContext,
        query: &str,
        minutes: Option<u32>,
    ) -> Result<ToolResult, ToolError> {
        prometheus::query(
            &self.0,
            query,
            minutes.filter(|it| *it > 0),
            *context.inbound().sent_at.offset(),
        )
        .await
        .map(foreign)
    }

    /// List the logs that can be searched.
    #[tool]
    async fn log_topics(&self) -> String {
        let lines = Vec::from_iter(
            self.0.settings().logs.iter().map(|(name, it)| format!("{name}: {}", it.description)),
        );
        if lines.is_empty() {
            "There are none. The operator can name some under `operations.logs`.".to_owned()
        } else {
            lines.join("\n")
        }
    }

    /// Give the newest lines of a log that match.
    #[tool]
    async fn log_search(
        &self,
        topic: &str,
        /// A regular expression, in any letter case. Default: every line.
        #[param(default)]
        pattern: String,
        #[param(default = 50)] limit: usize,
    ) -> Result<ToolResult, ToolError> {
        let Some(log) = self.0.settings().logs.get(topic).cloned() else {
            return Err(ToolError::new(format!(
                "there is no topic `{topic}`. {}",
                self.log_topics().await
            )));
        };
        let pattern = regex::RegexBuilder::new(&pattern)
            .case_insensitive(true)
            .build()
            .map_err(ToolError::new)?;
        unblocked(move || logs::search(&log.path, &pattern, limit.clamp(1, MAX_LOG_LINES)))
            .await
            .map(foreign)
    }
}
