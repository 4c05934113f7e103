use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};

use crate::{Error, ViewId};

/// An original's arrival number, from 1, never reused. The default, 0, stands before every original.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
#[expect(clippy::exhaustive_structs, reason = "stores keep the bare value")]
pub struct Reference(pub u64);

impl fmt::Display for Reference {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(formatter)
    }
}

/// Takes `12`, and `#12` or `[#12]` as checkpoints and search results show it.
impl FromStr for Reference {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        text.trim()
            .trim_matches(['[', ']', '#'])
            .parse()
            .map(Self)
            .map_err(|_| Error::usage("a reference is a message's number, such as 12 or #12; a search shows them"))
    }
}

/// What names a session.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SessionKey {
    /// Whose it is. No caller can reach another's archive. Empty for the local user.
    pub caller: String,
    /// The namespace of `id`.
    pub host: String,
    /// The host's name for it.
    pub id: String,
}

impl SessionKey {
    /// A session of the local user.
    pub fn new(host: impl Into<String>, id: impl Into<String>) -> Self {
        Self { caller: String::new(), host: host.into(), id: id.into() }
    }

    /// The same name under another caller.
    #[must_use]
    pub fn of_caller(self, caller: impl Into<String>) -> Self {
        Self { caller: caller.into(), ..self }
    }
}

/// Names one life of a session: a session that is forgotten and made again gets another. It is random, and
/// prints as 32 hex digits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[expect(clippy::exhaustive_structs, reason = "stores keep the bare value")]
pub struct ArchiveId(pub [u8; 16]);

impl fmt::Display for ArchiveId {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{:032x}", u128::from_be_bytes(self.0))
    }
}

/// What a session inherits. Its own references and views are numbered on from its parent's, so that one number
/// means one message in the whole lineage, and nothing is stored twice.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Parent {
    /// The parent's name.
    pub key: SessionKey,
    /// The parent's archive.
    pub archive: ArchiveId,
    /// The parent's newest original when the child began.
    pub newest: Reference,
    /// The parent's newest view when the child began.
    pub newest_view: ViewId,
}

/// A session, without its messages.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Session {
    /// Its name.
    pub key: SessionKey,
    /// Whether its conversation came without an id, so that we chose one.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_unnamed: bool,
    /// Where its nodes, views and records are.
    pub archive: ArchiveId,
    /// Rises by one with every change. 0 until the first commit.
    pub revision: u64,
    /// Rises when something was taken away from it, which voids what was read before.
    pub generation: u64,
    /// What it inherits.
    pub parent: Option<Parent>,
    /// The folder that it works in.
    pub project: Option<String>,
    /// The git branch that its log last named.
    pub branch: Option<String>,
    /// How many originals it holds itself.
    pub messages: u64,
    /// Its newest original.
    pub newest: Reference,
    /// The end of its current branch.
    pub leaf: Reference,
    /// Its newest view.
    pub newest_view: ViewId,
    /// The view of its latest compaction.
    pub compaction: Option<ViewId>,
    /// The key of the record that holds its current instructions and tools.
    pub preamble: Option<String>,
    /// When it began, in seconds since 1970.
    pub created: u64,
    /// When it last changed, in seconds since 1970.
    pub updated: u64,
}

impl Session {
    /// A session that is not stored yet.
    pub fn new(key: SessionKey, archive: ArchiveId, now: u64) -> Self {
        Self {
            key,
            is_unnamed: false,
            archive,
            revision: 0,
            generation: 0,
            parent: None,
            project: None,
            branch: None,
            messages: 0,
            newest: Reference::default(),
            leaf: Reference::default(),
            newest_view: ViewId::default(),
            compaction: None,
            preamble: None,
            created: now,
            updated: now,
        }
    }

    /// How the command line and the RPC list it.
    pub fn listing(&self) -> serde_json::Value {
        serde_json::json!({
            "host": self.key.host,
            "session": self.key.id,
            "parent": self.parent.as_ref().map(|parent| &parent.key.id),
            "project": self.project,
            "messages": self.messages,
            "created": self.created,
            "updated": self.updated,
        })
    }

    /// The same new session, going on from where `parent` stands.
    #[must_use]
    pub fn child_of(self, parent: &Self) -> Self {
        let Self { archive, newest, leaf, newest_view, compaction, .. } = *parent;
        let link = Parent { key: parent.key.clone(), archive, newest, newest_view };
        Self { parent: Some(link), newest, leaf, newest_view, compaction, project: parent.project.clone(), ..self }
    }
}
