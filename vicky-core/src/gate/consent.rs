//! The ways in which a person says yes: with a code, with a bare `/approve`, or in a reply.

use super::request_text::code_at_end;
use crate::{
    agent::{Agent, built_in::APPROVE},
    inbound::Inbound,
    store::StoreError,
    text::{narrow, read_number},
};

/// Words such as "ok" and "好" are left out, because people also say them to mean "I have read it".
const WORDS_OF_CONSENT: [&str; 8] =
    ["同意", "批准", "确认", "確認", "允许", "yes", "approve", "agree"];

/// Which request an `/approve` means.
pub(crate) enum Consent {
    Code(String),
    /// The only one that waits, if its owner can have seen it.
    Bare,
}

impl Consent {
    pub(crate) fn of(inbound: &Inbound) -> Option<Self> {
        let (name, code) = Inbound::parse_command(&inbound.text)?;
        if !name.eq_ignore_ascii_case(APPROVE) {
            return None;
        }
        if code.is_empty() {
            return Some(Self::Bare);
        }
        read_number::<u32>(code).map(|number| Self::Code(number.to_string()))
    }
}

impl Inbound {
    /// Whether it is `/approve` with no code.
    #[doc(hidden)]
    pub fn is_bare_approval(&self) -> bool {
        matches!(Consent::of(self), Some(Consent::Bare))
    }

    /// Whether it would approve a request if it were a reply to that.
    #[doc(hidden)]
    pub fn says_yes(&self) -> bool {
        let is_consent = || {
            let text = String::from_iter(self.text.chars().map(narrow)).to_lowercase();
            let marks = ['.', '。', '!', '~', '"', '“', '”'];
            WORDS_OF_CONSENT.contains(&text.trim().trim_matches(marks))
        };
        !self.foreign && (self.is_bare_approval() || is_consent())
    }
}

impl Agent {
    /// The `/approve CODE` that a [yes](Inbound::says_yes) stands for, if it replies to a request.
    /// `quoted` is the text of one of the agent's own messages.
    ///
    /// A model can learn a code and copy the last lines, so the whole text must fit. Only of a
    /// request that is longer than `max_chars`, and so has gone out in pieces, the end is enough.
    #[doc(hidden)]
    pub async fn approval_by_reply(
        &self,
        reply: &Inbound,
        quoted: &str,
        max_chars: usize,
    ) -> Result<Option<String>, StoreError> {
        let Some(code) = code_at_end(quoted) else { return Ok(None) };
        let unspaced = |text: &str| String::from_iter(text.split_whitespace());
        let request = self.gate().approvals.peek(reply, code).await?;
        // With no such request, the command tells the person that none waits.
        let is_genuine = request.is_none_or(|held| {
            let (whole, quoted) = (unspaced(&held.text), unspaced(quoted));
            whole == quoted || (held.text.chars().count() > max_chars && whole.ends_with(&quoted))
        });
        Ok(is_genuine.then(|| format!("/{APPROVE} {code}")))
    }
}
