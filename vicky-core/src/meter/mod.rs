//! Budgets, rates and counts.

pub(crate) mod counts;
pub(crate) mod ledger;
pub(crate) mod limits;
pub(crate) mod rates;
pub(crate) mod requests;

use std::sync::Arc;

use self::{counts::Tally, ledger::Ledger, rates::Rates};
use crate::inbound::Inbound;

/// What has been used, and by whom.
pub(crate) struct Meter {
    pub(crate) ledger: Arc<Ledger>,
    pub(crate) rates: Rates,
    pub(crate) tally: Tally,
}

impl Meter {
    pub(crate) fn new(ledger: Arc<Ledger>) -> Self {
        Self { ledger, rates: Rates::default(), tally: Tally::default() }
    }

    pub(crate) fn count_message(&self, inbound: &Inbound) {
        self.tally.count(|counts| counts.messages += 1);
        self.ledger.count_message(inbound);
    }
}
