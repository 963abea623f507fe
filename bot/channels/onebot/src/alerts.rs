//! Tells the admins in private what the chat got only an id for.

use std::{collections::VecDeque, sync::Arc, time::Duration};

use parking_lot::Mutex;
use tokio::time::Instant;
use vicky_core::ConversationId;

use crate::{hub::Hub, outbox::Letter};

const WINDOW: Duration = Duration::from_secs(600);
const MAX_PER_WINDOW: usize = 3;
const MAX_CAUSE_CHARS: usize = 500;

/// The causes that were told lately, and how many have been held back since the last.
#[derive(Default)]
pub(crate) struct Alerts(Mutex<(VecDeque<(Instant, String)>, usize)>);

impl Alerts {
    /// Gives the number held back before it, if this one is to be told.
    fn admit(&self, cause: &str) -> Option<usize> {
        let (told, held_back) = &mut *self.0.lock();
        while told.pop_front_if(|(then, _)| then.elapsed() >= WINDOW).is_some() {}
        if told.len() >= MAX_PER_WINDOW || told.iter().any(|(_, old)| old == cause) {
            *held_back += 1;
            return None;
        }
        told.push_back((Instant::now(), cause.to_owned()));
        Some(std::mem::take(held_back))
    }
}

impl Hub {
    /// For a notice that is given only once, and so must not be held back. An error with the same
    /// words is not told after it.
    pub(crate) fn notify_admins(self: &Arc<Self>, headline: &str, notice: &str) {
        if self.config().errors_to_admins {
            let notice = first_line(notice);
            self.post_to_admins(&format!("{headline}\n{notice}"));
            self.alerts.0.lock().0.push_back((Instant::now(), notice));
        }
    }

    pub(crate) fn alert(self: &Arc<Self>, headline: &str, cause: &str) {
        let config = self.config();
        let cause = first_line(cause);
        let Some(held_back) = config.errors_to_admins.then(|| self.alerts.admit(&cause)).flatten()
        else {
            return;
        };
        let more = config.language.pick(
            format!("\n(Before it, {held_back} more went only to the log.)"),
            format!("\n（此前另有 {held_back} 条只写入了日志。）"),
        );
        let text = format!("{headline}\n{cause}{}", if held_back > 0 { &more } else { "" });
        self.post_to_admins(&text);
    }

    fn post_to_admins(self: &Arc<Self>, text: &str) {
        for admin in &self.config().admins {
            self.post(&ConversationId::private(admin), Letter::new(text.into())).ok();
        }
    }
}

/// Further lines quote a script's source, which may hold keys.
fn first_line(cause: &str) -> String {
    cause.lines().next().unwrap_or_default().chars().take(MAX_CAUSE_CHARS).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn three_causes_get_through_in_ten_minutes() {
        let alerts = Alerts::default();
        let told = ["a", "a", "b", "c", "d"].map(|cause| alerts.admit(cause));
        assert_eq!(told, [Some(0), None, Some(1), Some(0), None]);
        tokio::time::advance(WINDOW).await;
        assert_eq!(alerts.admit("a"), Some(1));
    }
}
