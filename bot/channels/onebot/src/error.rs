//! What can go wrong on the way to QQ. No message here holds a token.

use std::time::Duration;

use vicky_chat::LinkProblemKind;

const QUOTED_CHARS: usize = 200;

/// Why there is no link.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum LinkError {
    /// The implementation answers, but QQ has logged it out.
    #[error("it answers, but its QQ account is logged out")]
    LoggedOut,
    /// The settings cannot work.
    #[error("{0}")]
    Settings(&'static str),
    /// The peer refused the token.
    #[error("the token was refused; set oneBot.token to the token of the WebSocket server")]
    Token,
    /// Nothing that speaks WebSocket answered.
    #[error("cannot connect ({0}); is a WebSocket server switched on there in NapCat?")]
    Unreachable(String),
    /// The socket is open, but nothing comes.
    #[error("the peer has stopped answering")]
    Silent,
    /// The connection ended.
    #[error("the connection ended: {0}")]
    Closed(String),
}

impl LinkError {
    /// For a listener that anyone on the network could pose as QQ to.
    pub const OPEN_WITHOUT_TOKEN: Self =
        Self::Settings("an address other than loopback needs oneBot.token");

    pub(crate) fn kind(&self) -> LinkProblemKind {
        match self {
            Self::Token => LinkProblemKind::Token,
            Self::Unreachable(_) => LinkProblemKind::Unreachable,
            Self::Silent | Self::Closed(_) => LinkProblemKind::Lost,
            Self::LoggedOut | Self::Settings(_) => LinkProblemKind::Other,
        }
    }
}

/// Why an action gave no data.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ActionError {
    /// It was not sent.
    #[error("QQ is not connected")]
    Offline,
    /// It was sent, and may have taken effect.
    #[error("no response within {0:?}; the outcome is unknown")]
    Timeout(Duration),
    /// It was sent, and may have taken effect.
    #[error("the connection ended before the response; the outcome is unknown")]
    Interrupted,
    /// The peer says that it failed.
    #[error("failed with retcode {retcode}: {message}")]
    #[non_exhaustive]
    Failed {
        /// The implementation's code.
        retcode: i64,
        /// Its explanation, if it gave one.
        message: String,
        /// Whether the action may have taken effect all the same.
        is_doubtful: bool,
    },
}

impl ActionError {
    /// The peer has failed `action`, and `reason` is all that it said.
    pub(crate) fn failed(action: &str, retcode: i64, reason: &str) -> Self {
        let message = reason.chars().take(QUOTED_CHARS).collect();
        Self::Failed { retcode, message, is_doubtful: may_hide_success(action, reason) }
    }

    /// Whether the peer has failed the action, and it surely had no effect.
    pub(crate) fn is_certain(&self) -> bool {
        matches!(self, Self::Failed { is_doubtful: false, .. })
    }
}

/// Implementations report their own timeouts as failures, also for a message that has arrived.
///
/// For a merged message NapCat swallows the error of the last step, the one that posts it. Then it
/// says `发送转发消息（res_id：… 失败`, or without its packet back end, that it cannot parse the
/// message. An error of an earlier step keeps its cause, and means that nothing was posted.
fn may_hide_success(action: &str, reason: &str) -> bool {
    let (reason, is_merged) = (reason.to_lowercase(), action.contains("_forward_msg"));
    let has_any = |marks: &[&str]| marks.iter().any(|mark| reason.contains(mark));
    if has_any(&["合并转发消息失败"]) {
        return false;
    }
    has_any(&["timeout", "timed out", "超时", "发送转发消息（res_id"])
        || (is_merged && has_any(&["消息体无法解析"]))
}
