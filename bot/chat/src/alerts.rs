//! Tells the admins in private what a chat was not told, or got only an id for.

use std::{collections::VecDeque, sync::Arc, time::Duration};

use parking_lot::Mutex;
use tokio::time::Instant;

use crate::{
    log::ChatLog,
    message::Chat,
    outbox::{Draft, Outbox},
    platform::Platforms,
    settings::LiveSettings,
};

const WINDOW: Duration = Duration::from_secs(600);
const MAX_PER_WINDOW: usize = 3;
const MAX_CAUSE_CHARS: usize = 500;

/// Lets a few different errors through in each window.
#[derive(Default)]
struct ErrorRate {
    told: VecDeque<(Instant, String)>,
    held_back: usize,
}

impl ErrorRate {
    /// Gives the number held back before this cause, if this one is to be told.
    fn admit(&mut self, cause: &str) -> Option<usize> {
        while self.told.pop_front_if(|(then, _)| then.elapsed() >= WINDOW).is_some() {}
        if self.told.len() >= MAX_PER_WINDOW || self.told.iter().any(|(_, old)| old == cause) {
            self.held_back += 1;
            return None;
        }
        self.told.push_back((Instant::now(), cause.to_owned()));
        Some(std::mem::take(&mut self.held_back))
    }
}

pub(crate) struct Alerts {
    settings: LiveSettings,
    platforms: Platforms,
    outbox: Arc<Outbox>,
    log: Arc<ChatLog>,
    errors: Mutex<ErrorRate>,
}

impl Alerts {
    pub(crate) fn new(
        settings: LiveSettings,
        platforms: Platforms,
        outbox: Arc<Outbox>,
        log: Arc<ChatLog>,
    ) -> Self {
        Self { settings, platforms, outbox, log, errors: Mutex::default() }
    }

    /// For a notice that is given only once, and so must not be held back. An error with the same
    /// words is not told after it.
    pub(crate) fn notify(&self, headline: &str, notice: &str) {
        let notice = first_line(notice);
        self.tell_of_error(&format!("{headline}\n{notice}"));
        let mut errors = self.errors.lock();
        while errors.told.pop_front_if(|(then, _)| then.elapsed() >= WINDOW).is_some() {}
        errors.told.push_back((Instant::now(), notice));
    }

    /// For an error that may come again and again.
    pub(crate) fn alert(&self, headline: &str, cause: &str) {
        let cause = first_line(cause);
        let Some(held_back) = self.errors.lock().admit(&cause) else { return };
        let more = self.settings.now().language.texts().alert_held_back(held_back);
        let more = if held_back > 0 { more.as_str() } else { "" };
        self.tell_of_error(&format!("{headline}\n{cause}{more}"));
    }

    /// Tells the admins who have not switched errors off.
    pub(crate) fn tell_of_error(&self, text: &str) {
        self.tell(text, true);
    }

    /// Tells all admins.
    pub(crate) fn tell_all(&self, text: &str) {
        self.tell(text, false);
    }

    fn tell(&self, text: &str, is_error: bool) {
        let settings = self.settings.now();
        for platform in self.platforms.real() {
            let access = settings.access(&platform.ids);
            let access = access.filter(|access| access.errors_to_admins || !is_error);
            for admin in access.iter().flat_map(|access| &access.admins) {
                let chat = platform.ids.conversation(&Chat::private(admin));
                let mut draft = Draft::new(text.into());
                draft.payload.is_alert = true;
                draft.follow_latest(&self.log, platform, &chat, &platform.ids.user(admin));
                if let Err(error) = self.outbox.add_unasked(platform, &chat, draft) {
                    tracing::warn!("an admin was not told: {error}");
                }
            }
        }
    }
}

/// Further lines quote a script's source, which may hold keys.
pub(crate) fn first_line(cause: &str) -> String {
    cause.lines().next().unwrap_or_default().chars().take(MAX_CAUSE_CHARS).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn three_causes_get_through_in_ten_minutes() {
        let mut rate = ErrorRate::default();
        let told = ["a", "a", "b", "c", "d"].map(|cause| rate.admit(cause));
        assert_eq!(told, [Some(0), None, Some(1), Some(0), None]);
        tokio::time::advance(WINDOW).await;
        assert_eq!(rate.admit("a"), Some(1));
    }
}
