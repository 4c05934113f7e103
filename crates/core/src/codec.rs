use serde::{Deserialize, Serialize};

use crate::{Attachment, CacheTerms, Entry, Format, Message, Reference, Result, Transcript};

/// A change to one message. Indexes are those of [`Message::items`] before any change.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Edit {
    /// Puts text in place of a text, a picture or an opaque block, or of all the content of a result.
    /// Calls and reasoning are never rewritten.
    Replace {
        /// The item.
        item: usize,
        /// Its new text.
        text: String,
    },
    /// Takes an item out.
    Remove {
        /// The item.
        item: usize,
    },
    /// Adds a block of text at the end.
    Append(String),
}

/// A kind of change that made a list valid.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum RepairKind {
    /// A result that answers no call was left out.
    OrphanResult,
    /// A call that was never answered got a stub.
    DeadCall,
    /// A message inside a round moved after the round's results.
    Moved,
    /// A call's id was repeated or malformed, and was renamed.
    CallId,
    /// Arguments that were not a JSON object were wrapped in one.
    Arguments,
    /// A blank block or empty message was left out.
    Blank,
    /// Reasoning that can no longer be sent was removed.
    Reasoning,
    /// A message took another role, or one was added so that the list starts or ends validly.
    Role,
    /// A block that cannot stand here was removed or turned into text.
    Block,
    /// A citation whose source is gone or has moved was removed.
    Citation,
}

/// One change that made a list valid.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Repair {
    /// Its kind.
    pub kind: RepairKind,
    /// The message concerned.
    pub reference: Reference,
    /// What was done, in words. It holds no conversation text.
    pub detail: String,
}

impl Repair {
    /// A repair of the message `reference`.
    pub fn new(kind: RepairKind, reference: Reference, detail: impl Into<String>) -> Self {
        Self { kind, reference, detail: detail.into() }
    }
}

/// A list that a provider accepts, and what it took.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Adapted {
    /// One entry for each element of the list on the wire.
    pub entries: Vec<Entry>,
    /// The repairs. A plain change of format is none.
    pub repairs: Vec<Repair>,
}

/// Reads and writes the providers' formats.
pub trait Codec: Send + Sync {
    /// Reads one element of a list. It accepts the [`raw`](Message::raw) of every message that this codec made.
    fn parse(&self, format: Format, raw: &str) -> Result<Message>;

    /// A user-role message of plain text.
    fn user_text(&self, format: Format, text: &str) -> Message;

    /// Its pictures and documents, those in its results included, in order.
    fn attachments(&self, message: &Message) -> Vec<Attachment>;

    /// The message with these changes and all else kept, its provenance too. `None` if nothing is left of it.
    fn edit(&self, message: &Message, edits: &[Edit]) -> Option<Message>;

    /// One user message with the items of `first`, then those of `second`, for templates that refuse two in a row.
    /// `None` where they cannot be joined.
    fn join(&self, first: &Message, second: &Message) -> Option<Message> {
        let _ = (first, second);
        None
    }

    /// Converts entries of any formats into a valid list in `format`, to follow the leading instructions.
    ///
    /// Reasoning that is bound to its prefix is removed from `entries[edited_from..]`, and after the first repair.
    ///
    /// - An entry that needs no change comes back as it is. So adapting twice changes nothing, and an adapted list
    ///   that ends on a whole round is still the start of the result when more is appended.
    /// - A changed, merged or split entry is [`Entry::rewritten`] or [`Entry::merged`] from its sources. An added one
    ///   is of the kind [`Repair`](crate::EntryKind::Repair).
    /// - Calls of the last round may stay open.
    fn adapt(&self, entries: Vec<Entry>, format: Format, edited_from: Option<usize>) -> Adapted;

    /// The JSON to send: `source`'s printed instructions, then the adapted `messages`.
    ///
    /// Without `to` it has `source`'s format and envelope. With it, it is a bare list, or for Anthropic and Gemini an
    /// object with the instructions and the list. Cache markers are kept within the provider's limit, and in force where
    /// `source` had any.
    fn write(&self, source: &Transcript, messages: &[Message], to: Option<Format>) -> Result<String>;

    /// The most tokens that the model could answer to a question that is added to this request. `None` where such a
    /// question could have an effect, or could not be answered in plain words; and by default, since that is unknown.
    fn room_for_aside(&self, source: &Transcript) -> Option<usize> {
        let _ = source;
        None
    }

    /// The cache that a request asks for, or that a log's usage shows. By default an unknown one.
    fn cache_terms(&self, source: &Transcript) -> CacheTerms {
        let _ = source;
        CacheTerms::default()
    }
}
