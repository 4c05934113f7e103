use serde::{Deserialize, Serialize};

use crate::{ArchiveId, Reference};

/// Where a pin holds.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum PinScope {
    /// In one session and its descendants.
    Session(ArchiveId),
    /// In every session that works in this folder, or below it.
    Project(String),
    /// In all the caller's sessions.
    User,
}

impl PinScope {
    /// `session`, `project` or `user`.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Session(_) => "session",
            Self::Project(_) => "project",
            Self::User => "user",
        }
    }
}

/// Who made a pin.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Author {
    /// A person.
    User,
    /// The model, through `history_pin`.
    Agent,
}

impl Author {
    /// `user` or `agent`.
    pub fn name(self) -> &'static str {
        match self {
            Self::User => "user",
            Self::Agent => "agent",
        }
    }
}

/// A fact or standing rule that stands verbatim in every checkpoint.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Pin {
    /// Its number, from 1, never reused. The store gives it.
    pub id: u64,
    /// Where it holds.
    pub scope: PinScope,
    /// Who made it.
    pub author: Author,
    /// Its words.
    pub text: String,
    /// For a session's pin, the original after which it was made: other branches do not see it. 0 for every branch.
    pub after: Reference,
}

impl Pin {
    /// A pin that is not stored yet.
    pub fn new(scope: PinScope, author: Author, text: impl Into<String>) -> Self {
        Self { id: 0, scope, author, text: text.into(), after: Reference::default() }
    }

    /// How the command line, the RPC and `history_pin` list it.
    pub fn listing(&self) -> serde_json::Value {
        serde_json::json!({"id": self.id, "scope": self.scope.name(), "author": self.author, "text": self.text})
    }
}
