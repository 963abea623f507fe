//! How much each person, group and script may use the model.

use std::{fmt, ops::AddAssign};

use serde::{Deserialize, Serialize};

use crate::{
    identity::{ConversationKind, UserId},
    inbound::Inbound,
    provider::Usage,
};

/// What a cached or an embedded token counts as, unless prices say otherwise.
const USUAL_SHARE: f64 = 0.1;

/// What one account may use. Zero is no limit.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Allowance {
    /// Turns in any 60 seconds. For a script, its own requests to the model.
    pub turns_per_minute: u32,
    /// Tokens from midnight to midnight, as [`Spending::tokens`] counts them.
    pub tokens_per_day: u64,
}

impl Allowance {
    /// An allowance of this much.
    pub const fn new(turns_per_minute: u32, tokens_per_day: u64) -> Self {
        Self { turns_per_minute, tokens_per_day }
    }
}

/// The allowances that a message must fit. The default has no limits.
///
/// An admin who asks in person is held only to `overall`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Limits {
    /// For each person, over all their chats.
    pub user: Allowance,
    /// For each group.
    pub group: Allowance,
    /// For each script.
    pub script: Allowance,
    /// For everything together.
    pub overall: Allowance,
    /// How many commands each person may send to groups and private chats in any 60 seconds.
    /// Zero is no limit.
    pub commands_per_minute: u32,
}

/// An account, and what it may use.
pub(crate) type Payer = (Account, Allowance);

impl Limits {
    /// The smallest budget that a request in this conversation may have to fit, if there is any.
    pub(crate) fn smallest_budget(&self, inbound: &Inbound) -> Option<u64> {
        let budgets = if inbound.conversation.group_id().is_some() && inbound.script().is_none() {
            vec![self.user, self.group, self.overall]
        } else {
            self.payers(inbound).into_iter().map(|(_, allowance)| allowance).collect()
        };
        budgets.iter().map(|allowance| allowance.tokens_per_day).filter(|most| *most > 0).min()
    }

    pub(crate) fn payers(&self, inbound: &Inbound) -> Vec<Payer> {
        let Inbound { conversation, speaker, occasion, .. } = inbound;
        let is_free = speaker.is_admin() && occasion.is_asked();
        let held_to = |allowance| if is_free { Allowance::default() } else { allowance };
        let is_theirs = occasion.is_awaited() && conversation.kind() != ConversationKind::Console;
        let user = match inbound.script() {
            Some(script) => Some((Account::Script(script.to_owned()), self.script)),
            None => is_theirs.then(|| (Account::User(speaker.id.clone()), held_to(self.user))),
        };
        let group =
            conversation.group_id().map(|id| (Account::Group(id.to_owned()), held_to(self.group)));
        user.into_iter().chain(group).chain([(Account::Overall, self.overall)]).collect()
    }
}

/// Something whose use of the model is counted. It is written `user:ID`, `group:ID`,
/// `script:NAME` or `overall`.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Account {
    /// A person.
    User(UserId),
    /// A group, by its id.
    Group(String),
    /// A script, by its name.
    Script(String),
    /// Everything together.
    Overall,
}

impl fmt::Display for Account {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::User(id) => write!(f, "user:{id}"),
            Self::Group(id) => write!(f, "group:{id}"),
            Self::Script(name) => write!(f, "script:{name}"),
            Self::Overall => f.write_str("overall"),
        }
    }
}

impl Account {
    pub(super) fn read(text: &str) -> Option<Self> {
        match text.split_once(':') {
            Some(("user", id)) => Some(Self::User(id.into())),
            Some(("group", id)) => Some(Self::Group(id.to_owned())),
            Some(("script", name)) => Some(Self::Script(name.to_owned())),
            _ => (text == "overall").then_some(Self::Overall),
        }
    }
}

/// A limit that has been reached.
#[derive(Debug, Clone, PartialEq, Eq, Hash, thiserror::Error)]
#[non_exhaustive]
pub enum LimitError {
    /// The account has had this many turns in the last minute.
    #[error("{0} has had its {1} turns a minute")]
    Rate(Account, u32),
    /// The person has sent this many commands in the last minute.
    #[error("{0} has had its {1} commands a minute")]
    Commands(Account, u32),
    /// The request would not fit in this many tokens a day.
    #[error("{0} has too little left of its {1} tokens a day")]
    Tokens(Account, u64),
}

/// What a million tokens cost, in any one currency.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
#[non_exhaustive]
pub struct Price {
    /// Of the prompt.
    pub input: f64,
    /// Of the prompt, where they come from the provider's cache.
    pub cached_input: f64,
    /// Of the answer.
    pub output: f64,
    /// Whether `cached_input` only stands in for a price that is not known.
    is_cached_input_assumed: bool,
}

impl Price {
    /// A price list.
    pub fn new(input: f64, cached_input: f64, output: f64) -> Self {
        Self { input, cached_input, output, is_cached_input_assumed: false }
    }

    /// A price list that does not say what cached tokens cost. They are priced as any other input,
    /// and budgets count them at a tenth.
    pub fn without_cache(input: f64, output: f64) -> Self {
        Self { is_cached_input_assumed: true, ..Self::new(input, input, output) }
    }

    /// The part of `tokens` that budgets leave out, if a million of them cost `price`.
    fn discount(&self, tokens: u64, price: Option<f64>) -> u64 {
        let share = price.filter(|_| self.input > 0.0).map_or(USUAL_SHARE, |it| it / self.input);
        (tokens as f64 * (1.0 - share.clamp(0.0, 1.0))).round() as u64
    }
}

/// What an account has used.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Spending {
    /// Messages that were received, addressed or not. Only groups and `overall` count them.
    pub messages: u64,
    /// Requests to the model.
    pub requests: u64,
    /// Tokens of prompts.
    pub input: u64,
    /// The part of `input` that came from the provider's cache.
    pub cached: u64,
    /// Tokens of answers.
    pub output: u64,
    /// The cost of those requests whose [`Price`] was known.
    pub cost: f64,
    /// Tokens that were given to an embedding model.
    pub embedded: u64,
    /// The part of `cached` and `embedded` that budgets leave out, because those tokens cost less.
    pub discount: u64,
    /// The tokens whose price was not known, and which `cost` therefore lacks.
    unpriced: u64,
}

impl Spending {
    pub(crate) fn of(Usage { input, cached, output, .. }: Usage, price: Price) -> Self {
        let cached = cached.min(input);
        let cost = (input - cached) as f64 * price.input
            + cached as f64 * price.cached_input
            + output as f64 * price.output;
        let cached_price = (!price.is_cached_input_assumed).then_some(price.cached_input);
        Self {
            requests: 1,
            input,
            cached,
            output,
            cost: cost / 1e6,
            discount: price.discount(cached, cached_price).min(cached),
            unpriced: if price == Price::default() { input.saturating_add(output) } else { 0 },
            ..Self::default()
        }
    }

    /// `price` is that of a million embedded tokens, and `chat_price` that of the chat's model.
    pub(crate) fn of_embedding(tokens: u64, price: Option<f64>, chat_price: Price) -> Self {
        Self {
            embedded: tokens,
            cost: tokens as f64 * price.unwrap_or(0.0) / 1e6,
            discount: chat_price.discount(tokens, price).min(tokens),
            unpriced: if price.is_none() { tokens } else { 0 },
            ..Self::default()
        }
    }

    fn all_tokens(&self) -> u64 {
        self.input.saturating_add(self.output).saturating_add(self.embedded)
    }

    /// What counts against a budget. A cached or an embedded token counts at its price over that of
    /// other input, or without prices at a tenth.
    pub fn tokens(&self) -> u64 {
        self.all_tokens().saturating_sub(self.discount)
    }

    /// The tokens whose price was not known, and which [`Spending::cost`] therefore lacks.
    pub fn unpriced_tokens(&self) -> u64 {
        // Version 0.1.0 did not count them, but a day without any cost has had no price.
        if self.cost == 0.0 { self.all_tokens() } else { self.unpriced }
    }
}

impl AddAssign for Spending {
    fn add_assign(&mut self, more: Self) {
        self.unpriced = self.unpriced_tokens().saturating_add(more.unpriced_tokens());
        self.messages = self.messages.saturating_add(more.messages);
        self.requests = self.requests.saturating_add(more.requests);
        self.input = self.input.saturating_add(more.input);
        self.cached = self.cached.saturating_add(more.cached);
        self.output = self.output.saturating_add(more.output);
        self.embedded = self.embedded.saturating_add(more.embedded);
        self.discount = self.discount.saturating_add(more.discount);
        self.cost += more.cost;
    }
}
