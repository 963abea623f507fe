//! Who speaks, and where.

use std::{fmt, str::FromStr, sync::Arc};

use serde::{Deserialize, Serialize};

/// The namespace of the questions that belong to no conversation.
const ONE_OFF_NAMESPACE: &str = "(question)";

/// What kind of place a conversation is.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ConversationKind {
    /// Several people, who share one history.
    Group,
    /// One person in a chat service.
    Private,
    /// The terminal.
    Console,
    /// A program.
    Api,
}

impl ConversationKind {
    const ALL: [Self; 4] = [Self::Group, Self::Private, Self::Console, Self::Api];

    fn prefix(self) -> &'static str {
        match self {
            Self::Group => "group",
            Self::Private => "private",
            Self::Console => "console",
            Self::Api => "api",
        }
    }
}

/// Names a conversation: `group:300`, `private:20002`, `console:NAME` or `api:NAMESPACE/ID`.
///
/// The kind is part of the id, so a group and a person with the same number share nothing.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct ConversationId {
    kind: ConversationKind,
    key: Arc<str>,
}

impl ConversationId {
    /// The conversation of a group.
    pub fn group(id: impl AsRef<str>) -> Self {
        Self { kind: ConversationKind::Group, key: id.as_ref().into() }
    }

    /// The private conversation with a person.
    pub fn private(user: impl AsRef<str>) -> Self {
        Self { kind: ConversationKind::Private, key: user.as_ref().into() }
    }

    /// A named conversation in the terminal.
    pub fn console(name: impl AsRef<str>) -> Self {
        Self { kind: ConversationKind::Console, key: name.as_ref().into() }
    }

    /// A program's conversation within its namespace, which must not contain `/`.
    pub fn api(namespace: &str, id: &str) -> Result<Self, ParseIdError> {
        let key = format!("{namespace}/{id}");
        if namespace.is_empty() || namespace.contains('/') || id.is_empty() {
            return Err(ParseIdError(format!("api:{key}")));
        }
        Ok(Self { kind: ConversationKind::Api, key: key.into() })
    }

    /// A new conversation for one question.
    pub(crate) fn one_off() -> Self {
        let key = format!("{ONE_OFF_NAMESPACE}/{:032x}", fastrand::u128(..));
        Self { kind: ConversationKind::Api, key: key.into() }
    }

    /// The part before the colon.
    pub fn kind(&self) -> ConversationKind {
        self.kind
    }

    /// The part after the colon.
    pub fn key(&self) -> &str {
        &self.key
    }

    /// The namespace, if this is a program's.
    pub fn namespace(&self) -> Option<&str> {
        Some(self.key.split_once('/')?.0).filter(|_| self.kind == ConversationKind::Api)
    }

    /// The group's id, if this is a group.
    pub fn group_id(&self) -> Option<&str> {
        (self.kind == ConversationKind::Group).then_some(self.key())
    }
}

impl fmt::Display for ConversationId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.kind.prefix(), self.key)
    }
}

/// A text that is no [`ConversationId`].
#[derive(Debug, thiserror::Error)]
#[error(
    "`{0}` is not a conversation; write group:ID, private:ID, console:NAME or api:NAMESPACE/ID"
)]
pub struct ParseIdError(String);

impl FromStr for ConversationId {
    type Err = ParseIdError;

    fn from_str(text: &str) -> Result<Self, ParseIdError> {
        let invalid = || ParseIdError(text.to_owned());
        let (prefix, key) = text.split_once(':').ok_or_else(invalid)?;
        match ConversationKind::ALL.into_iter().find(|kind| kind.prefix() == prefix) {
            Some(ConversationKind::Api) => {
                let (namespace, id) = key.split_once('/').ok_or_else(invalid)?;
                Self::api(namespace, id)
            }
            Some(kind) if !key.is_empty() => Ok(Self { kind, key: key.into() }),
            _ => Err(invalid()),
        }
    }
}

/// A person's id, as the channel gives it.
// It must never get a `JsonSchema`: that is what keeps a model from supplying one to a `#[tool]`.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct UserId(Arc<str>);

impl UserId {
    /// The id as text.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl From<&str> for UserId {
    fn from(id: &str) -> Self {
        Self(id.into())
    }
}

impl From<String> for UserId {
    fn from(id: String) -> Self {
        Self(id.into())
    }
}

impl fmt::Display for UserId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// What a person may do, and what a tool demands. A greater role includes the lesser.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Role {
    /// Anyone who can reach the agent.
    #[default]
    Member,
    /// A group's own owner or administrator, in that group only. The operator has not chosen them,
    /// so a model's turn for them has a member's tools.
    Moderator,
    /// Someone whom the operator trusts.
    Admin,
}

impl fmt::Display for Role {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Member => "member",
            Self::Moderator => "moderator",
            Self::Admin => "admin",
        })
    }
}

/// The person on whose behalf a turn acts. The channel vouches for `id` and `role`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Speaker {
    /// Who it is.
    pub id: UserId,
    /// What they call themselves; never trusted.
    pub name: String,
    /// What they may do.
    pub role: Role,
}

impl Speaker {
    /// A speaker with no display name.
    pub fn new(id: impl Into<UserId>, role: Role) -> Self {
        Self { id: id.into(), name: String::new(), role }
    }

    /// A speaker with the role of member.
    pub fn member(id: impl Into<UserId>) -> Self {
        Self::new(id, Role::Member)
    }

    /// A speaker with the role of admin.
    pub fn admin(id: impl Into<UserId>) -> Self {
        Self::new(id, Role::Admin)
    }

    /// Sets the display name.
    #[must_use]
    pub fn named(mut self, name: impl Into<String>) -> Self {
        self.name = name.into();
        self
    }

    /// Whether this is an admin.
    pub fn is_admin(&self) -> bool {
        self.role >= Role::Admin
    }

    /// Whether this is a moderator or an admin.
    pub fn moderates(&self) -> bool {
        self.role >= Role::Moderator
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ids_read_back_as_written() {
        for text in ["group:300", "private:20002", "console:a:b", "api:acme/x/1"] {
            assert_eq!(text.parse::<ConversationId>().unwrap().to_string(), text);
        }
    }

    #[test]
    fn an_id_needs_a_kind_and_a_key() {
        for text in ["300", "group:", "room:1", "api:acme", "api:/1", "api:acme/"] {
            assert!(text.parse::<ConversationId>().is_err(), "{text}");
        }
        assert!(ConversationId::api("acme/x", "1").is_err());
    }
}
