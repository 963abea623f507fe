//! What is asked, and what is found.

use chrono::{NaiveDate, Utc};
use vicky_core::{ToolContext, UserId, notes::Note};

use crate::details::{Details, start_of};

const MAX_CHARS: usize = 1000;

/// A search.
#[derive(Debug, Clone)]
pub struct Query {
    pub(crate) text: String,
    pub(crate) top: usize,
    pub(crate) asker: Option<UserId>,
    pub(crate) today: NaiveDate,
    pub(crate) context: Option<ToolContext>,
    /// The position of the message that asks, in the first scope. It would lend its neighbours a match.
    pub(crate) except: Option<u32>,
}

impl Query {
    /// For the `top` best hits. Only the first 1,000 characters count, and none has a special meaning.
    pub fn new(text: &str, top: usize) -> Self {
        let text = start_of(text.trim(), MAX_CHARS);
        Self { text, top, asker: None, today: Utc::now().date_naive(), context: None, except: None }
    }

    pub(super) fn is_itself(&self, (scope, position): super::ranking::Place) -> bool {
        scope == 0 && self.except == Some(position)
    }

    /// Says who "I" is, and whose shared facts are searched too.
    #[must_use]
    pub fn by(self, asker: UserId) -> Self {
        Self { asker: Some(asker), ..self }
    }

    /// Gives the day of the question, and a chat model to [rerank](crate::Rerank::ChatModel) with.
    #[must_use]
    pub fn within(self, context: &ToolContext) -> Self {
        Self {
            today: context.inbound().sent_at.date_naive(),
            context: Some(context.clone()),
            ..self
        }
    }
}

/// A note that was found.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Hit {
    /// The note. The key of a passage is the path of its file.
    pub note: Note,
    /// It orders the hits of one search, and means nothing beyond that.
    pub score: f32,
}

impl Hit {
    /// Where in its file a passage lies, such as `Refunds > By post` or `page 3`.
    pub fn place(&self) -> String {
        let Details { headings, page, .. } = Details::of(&self.note);
        Vec::from_iter(page.map(|it| format!("page {it}")).into_iter().chain(headings)).join(" > ")
    }
}
