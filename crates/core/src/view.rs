use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{Format, Message, Reference};

/// A view's number within its session, from 1. The default, 0, stands before every view.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
#[expect(clippy::exhaustive_structs, reason = "stores keep the bare value")]
pub struct ViewId(pub u64);

impl fmt::Display for ViewId {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(formatter)
    }
}

/// What an entry is, ordered from the most faithful to wholly derived.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum EntryKind {
    /// Text that a repair added. It ranks first, so that an entry merged with it keeps its own kind.
    Repair,
    /// An original, untouched.
    Original,
    /// Originals in another shape: converted, merged, or without their reasoning.
    Edited,
    /// An original with recalled passages attached.
    Recall,
    /// An original with a part shortened or replaced by a reference.
    Stub,
    /// A round that the client never saw, such as a search that the proxy answered.
    Hidden,
    /// The message that stands for the compacted history.
    Checkpoint,
}

/// One message of what we send, and the originals that it stands for.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Entry {
    /// What it is.
    pub kind: EntryKind,
    /// The first original that it stands for. For derived text, the last original before it.
    pub first: Reference,
    /// The last original that it stands for. For derived text, the same as `first`.
    pub last: Reference,
    /// The message.
    pub message: Message,
}

impl Entry {
    /// An entry that stands for one original, or derived text that follows it.
    pub fn new(kind: EntryKind, reference: Reference, message: Message) -> Self {
        Self::spanning(kind, reference, reference, message)
    }

    /// An entry that stands for the originals from `first` to `last`.
    pub fn spanning(kind: EntryKind, first: Reference, last: Reference, message: Message) -> Self {
        Self { kind, first, last, message }
    }

    /// Each message as an original, numbered from 1, for work without an archive.
    pub fn numbered(messages: &[Message]) -> Vec<Self> {
        (1..)
            .zip(messages)
            .map(|(at, message)| Self::new(EntryKind::Original, Reference(at), message.clone()))
            .collect()
    }

    /// This entry, or a part of it, in another shape.
    #[must_use]
    pub fn rewritten(&self, message: Message) -> Self {
        let kind = if self.kind == EntryKind::Original { EntryKind::Edited } else { self.kind };
        Self { kind, message, ..*self }
    }

    /// One entry in place of this one and `other`.
    #[must_use]
    pub fn merged(&self, other: &Self, message: Message) -> Self {
        let first = self.first.min(other.first);
        let last = self.last.max(other.last);
        Self { kind: self.kind.max(other.kind), first, last, message: self.message.clone() }.rewritten(message)
    }
}

impl AsRef<Message> for Entry {
    fn as_ref(&self) -> &Message {
        &self.message
    }
}

/// An entry as the store keeps it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct StoredEntry {
    /// What it is.
    pub kind: EntryKind,
    /// See [`Entry::first`].
    pub first: Reference,
    /// See [`Entry::last`].
    pub last: Reference,
    /// Its exact JSON. An untouched original has none, since its node does.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub raw: Option<String>,
}

impl From<&Entry> for StoredEntry {
    fn from(entry: &Entry) -> Self {
        let raw = (entry.kind != EntryKind::Original).then(|| entry.message.raw().to_owned());
        Self { kind: entry.kind, first: entry.first, last: entry.last, raw }
    }
}

/// A record of what we sent: the first `inherited` entries of its parent, then its own.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct View {
    /// Its number.
    pub id: ViewId,
    /// The view that it extends or replaces.
    pub parent: Option<ViewId>,
    /// How many of the parent's entries it starts with. A compaction inherits none.
    pub inherited: usize,
    /// The newest original that it covers.
    pub leaf: Reference,
    /// The format of its entries.
    pub format: Format,
    /// Its new entries.
    pub entries: Vec<StoredEntry>,
    /// The engine's decision and figures, as JSON.
    pub decision: String,
}

impl View {
    /// A view with no parent and no entries yet.
    pub fn new(id: ViewId, leaf: Reference, format: Format) -> Self {
        Self { id, parent: None, inherited: 0, leaf, format, entries: Vec::new(), decision: String::new() }
    }
}
