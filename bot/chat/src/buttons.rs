//! The button under a request for approval, on the platforms that have buttons.

use crate::{
    adapter::Outgoing,
    events::Incoming,
    message::{Address, Message, Part},
};

/// The data of the button is this, and then the code.
const DATA_PREFIX: &str = "approve:";
const ID_PREFIX: &str = "button-";

/// Whether a message's id is that of a press. The chat shows no such message, so it cannot be quoted.
pub(crate) fn is_press(id: &str) -> bool {
    id.starts_with(ID_PREFIX)
}

impl Outgoing {
    /// The data for a button that approves this message's request, if it has one.
    pub fn approval_button(&self) -> Option<String> {
        self.approval_code.as_ref().map(|code| format!("{DATA_PREFIX}{code}"))
    }
}

impl Incoming {
    /// The message `/approve CODE` that a press stands for. `press_id` is the platform's id for the
    /// press. A client can send any `data`, so this gives none unless that is an
    /// [approval button's](Outgoing::approval_button).
    pub fn of_press(place: Address, press_id: &str, sender: String, data: &str) -> Option<Self> {
        let is_code =
            |code: &&str| !code.is_empty() && code.chars().all(|c| c.is_ascii_alphanumeric());
        let code = data.strip_prefix(DATA_PREFIX).filter(is_code)?;
        let message = Message {
            id: Some(format!("{ID_PREFIX}{press_id}")),
            sender,
            parts: vec![Part::Text(format!("/approve {code}"))],
            ..Message::default()
        };
        Some(Self { place, message, quoted: None, is_from_moderator: Some(false) })
    }
}
