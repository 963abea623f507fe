//! The ways in which a person answers a request: with a code, with a bare `/approve`, or in a reply.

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

const WORDS_OF_REFUSAL: [&str; 9] =
    ["拒绝", "不同意", "不允许", "不行", "不要", "取消", "no", "deny", "cancel"];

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
    ///
    /// [Unstable](crate#stability).
    pub fn is_bare_approval(&self) -> bool {
        matches!(Consent::of(self), Some(Consent::Bare))
    }

    /// Whether it would approve a request if it were a reply to that.
    ///
    /// [Unstable](crate#stability).
    pub fn says_yes(&self) -> bool {
        !self.foreign && (self.is_bare_approval() || self.is_one_of(&WORDS_OF_CONSENT))
    }

    /// Whether it would withdraw a request if it were a reply to that.
    ///
    /// [Unstable](crate#stability).
    pub fn says_no(&self) -> bool {
        self.is_one_of(&WORDS_OF_REFUSAL)
    }

    fn is_one_of(&self, words: &[&str]) -> bool {
        let text = String::from_iter(self.text.chars().map(narrow)).to_lowercase();
        let marks = ['.', '。', '!', '~', '"', '“', '”'];
        words.contains(&text.trim().trim_matches(marks))
    }
}

impl Agent {
    /// The code of the request that a message replies to, if it replies to one.
    /// `quoted` is the text of one of the agent's own messages.
    ///
    /// A model can learn a code and copy the last lines, so the whole text must fit. Only of a
    /// request that is longer than `max_chars`, and so has gone out in pieces, the end is enough.
    ///
    /// [Unstable](crate#stability).
    pub async fn code_replied_to(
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
        Ok(is_genuine.then(|| code.to_owned()))
    }
}
