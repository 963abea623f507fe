//! `/metrics`

use std::time::Duration;

use axum::http::StatusCode;
use prometheus_client::{
    encoding::text::encode,
    metrics::{
        counter::{ConstCounter, Counter},
        family::Family,
        gauge::ConstGauge,
    },
    registry::Registry,
};

use crate::route::{Call, Route};

type Labels = Vec<(&'static str, String)>;

#[derive(Default)]
pub(crate) struct Metrics {
    requests: Family<Labels, Counter>,
    seconds: Family<Labels, Counter<f64>>,
}

impl Metrics {
    pub(crate) fn note_request(&self, route: &Route, status: StatusCode, took: Duration) {
        let mut labels =
            vec![("method", route.method.to_string()), ("route", route.path.to_owned())];
        self.seconds.get_or_create(&labels).inc_by(took.as_secs_f64());
        labels.push(("status", status.as_str().to_owned()));
        self.requests.get_or_create(&labels).inc();
    }

    pub(crate) fn text(&self, call: &Call) -> String {
        let (mut registry, counts) = (Registry::with_prefix("vicky"), call.agent().counts());
        for (name, help, count) in [
            ("messages", "Messages received, addressed or not", counts.messages),
            ("turns", "Turns begun", counts.turns),
            ("failures", "Turns and commands that ended with an error", counts.failures),
            ("tool_calls", "Calls that models have made", counts.tool_calls),
            ("model_answers", "Answers of models", counts.answers),
            ("input_tokens", "Tokens of prompts", counts.input_tokens),
            ("cached_tokens", "Tokens of prompts that came from a cache", counts.cached_tokens),
            ("output_tokens", "Tokens of answers", counts.output_tokens),
        ] {
            registry.register(name, help, ConstCounter::new(count));
        }
        let status = call.host.program.status();
        for (name, help, level) in [
            ("turns_in_line", "Turns that run or wait", counts.in_line as usize),
            (
                "qq_accounts_online",
                "QQ accounts that are logged in",
                status.accounts.iter().filter(|it| it.online).count(),
            ),
            (
                "telegram_connected",
                "1 while Telegram is connected",
                (status.telegram == Some(true)).into(),
            ),
            (
                "qqbot_connected",
                "1 while QQ's official API is connected",
                (status.qq_bot == Some(true)).into(),
            ),
            (
                "satori_connected",
                "1 while a login of Satori is online",
                (status.satori == Some(true)).into(),
            ),
            ("scripts_live", "Scripts that run", status.scripts_live),
            ("scripts_failed", "Scripts whose newest version does not run", status.scripts_failed),
        ] {
            registry.register(name, help, ConstGauge::new(level as i64));
        }
        registry.register("http_requests", "HTTP requests", self.requests.clone());
        registry.register("http_wait_seconds", "Time until answers began", self.seconds.clone());
        let mut text = String::new();
        encode(&mut text, &registry).ok();
        text
    }
}
