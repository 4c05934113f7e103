//! What the readers of logs share. `throughline-formats` splits a file into records, and runs the reader that claims them.
//!
//! A log stands for its whole history in file order, including what its host has compacted. Each message is a plain
//! wire message; its time, usage, id and the record's other small fields are kept beside it.
//!
//! - A host's summary: Derived text, never an original.
//! - A rewind: a Claude Code prompt with a later sibling, a Codex rollback, a pi branch, a Gemini CLI rewind: An
//!   abandoned branch.
//! - An inline sidechain: An abandoned branch.
//! - A subagent's own file: The session `agent-ID`, whose parent is the main session.
//! - A prompt typed while Claude Code worked: A user message, where it was delivered.
//! - A repeated record, and the copies of kept messages that Claude Code writes after a compaction: Nothing.
//! - Gemini CLI's short form of an old result, and its copies of messages after a summary: Nothing; the first version
//!   stands.
//! - Codex's base instructions: Archived, but not printed.
//! - Codex's developer messages: Archived, and left out of a compaction, since Codex supplies them again.
//! - CLAUDE.md in an attachment record: The reminder that Claude Code sent for it.
//! - Progress, hook and other attachment records, Codex's events, empty reasoning items, pi's empty replies: Nothing.

mod hashes;
mod history;
mod provenance;

use std::collections::BTreeMap;

use serde::{
    Deserialize, Deserializer, Serialize, Serializer,
    de::{DeserializeOwned, Error as _},
};
use serde_json::value::RawValue;
use throughline_core::{Codec, Error, ErrorKind, Format, Message, Result, Transcript, Usage, raw_json::Object};

pub(crate) use self::{hashes::Hashes, history::update, provenance::provenance};
pub use self::{hashes::hash, history::History, provenance::leftovers};

pub(crate) const CHECKPOINT_START: &str = "<history-checkpoint>";
/// What scrubbers of published logs write over random-looking text, even inside base64.
pub const SCRUBBED: &str = "REDACTED";

/// The form of an agent's log. `claims` says whether a record, or a document, is this agent's.
#[derive(Debug)]
#[expect(missing_docs, reason = "the variants tell of their fields")]
pub enum Form {
    /// One record a line, so that it can be read on from where a read ended.
    Lines(Lines),
    /// One record a line after a header. A later record can change an earlier one, so it is read whole.
    Revised { is_header: Claim, claims: Claim, read: for<'a> fn(&[Record<'a>], &dyn Wire) -> Replayed<'a> },
    /// One JSON document.
    Document { claims: Claim, read: for<'a> fn(&'a Object<'a>, &dyn Wire) -> Result<Transcript, Refusal<'a>> },
    /// One JSON document around a list of Chat messages.
    Chat { claims: Claim },
}

/// A test of a record.
pub type Claim = fn(&Object<'_>) -> bool;

/// A log that can be read on.
#[derive(Debug)]
pub struct Lines {
    pub(crate) claims: Claim,
    /// The name of the reader's state in stored cursors.
    pub(crate) stored_as: &'static str,
    /// A reader with that state, or a new one.
    pub(crate) reader: fn(Option<&str>) -> Option<Box<dyn Reader>>,
    /// The field in which each record names its session, where a file can start with another session's records.
    pub session_field: Option<&'static str>,
}

/// What a reader needs of the wire formats, beside the codec.
pub trait Wire: Codec {
    /// The message of these fields, which spares parsing them again.
    fn message(&self, format: Format, fields: Object<'_>) -> Result<Message>;
    /// A request's body.
    fn request(&self, format: Format, body: &str) -> Result<Transcript>;
    /// What can be read in a `content` field of any shape.
    fn text_of(&self, content: Option<&str>) -> String;
    /// A reply's `usage` field.
    fn usage(&self, format: Format, usage: &str) -> Option<Usage>;
    /// A message in another format.
    fn translate(&self, message: &Message, to: Format) -> Vec<Message>;
}

/// One record of a log.
#[derive(Clone, Debug)]
pub struct Record<'a> {
    /// Its JSON.
    pub raw: &'a str,
    /// Its fields.
    pub fields: Object<'a>,
}

/// The JSON that could not be read, and why.
#[derive(Debug)]
pub struct Refusal<'a>(pub &'a str, pub String);

/// A log that was read whole.
#[derive(Debug)]
pub struct Replayed<'a> {
    /// What it holds.
    pub transcript: Transcript,
    /// The records that are damaged.
    pub refused: Vec<Refusal<'a>>,
    /// The records of a type that the reader does not know.
    pub unknown: Vec<Record<'a>>,
}

/// Why a record was not read.
#[derive(Debug)]
pub enum Stop {
    /// It holds no valid message.
    Invalid(Error),
    /// It reaches back before the cursor, so the log must be read from its start.
    NeedsAll,
}

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        Self::Invalid(error)
    }
}

/// What an agent's reader remembers between records.
pub trait Reader: std::fmt::Debug + Send + Sync {
    /// Adds what a record says.
    fn record(&mut self, record: &Object<'_>, history: &mut History, wire: &dyn Wire) -> Result<(), Stop>;
    /// The format of its messages.
    fn format(&self) -> Format;
    /// Its state as JSON, which holds no conversation text.
    fn state(&self) -> serde_json::Result<Box<RawValue>>;
}

pub(crate) fn reader<R: Reader + Default + DeserializeOwned + 'static>(state: Option<&str>) -> Option<Box<dyn Reader>> {
    match state {
        Some(state) => Some(Box::new(serde_json::from_str::<R>(state).ok()?)),
        None => Some(Box::new(R::default())),
    }
}

/// A reader at work.
#[derive(Debug)]
pub struct LineReader {
    /// The agent's name.
    pub host: &'static str,
    /// Its log.
    pub lines: &'static Lines,
    /// Its reader.
    pub reader: Box<dyn Reader>,
}

impl LineReader {
    /// A new reader of the agent that wrote this record.
    pub fn for_record(record: &Object<'_>) -> Option<Self> {
        Self::first(|lines| (lines.claims)(record), None)
    }

    fn first(fits: impl Fn(&Lines) -> bool, state: Option<&str>) -> Option<Self> {
        crate::ALL.iter().find_map(|host| match &host.log {
            Form::Lines(lines) if fits(lines) => Some(Self { host: host.name, lines, reader: (lines.reader)(state)? }),
            _ => None,
        })
    }
}

impl Serialize for LineReader {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map([(self.lines.stored_as, self.reader.state().map_err(serde::ser::Error::custom)?)])
    }
}

impl<'de> Deserialize<'de> for LineReader {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let stored = BTreeMap::<&str, &RawValue>::deserialize(deserializer)?.pop_first();
        let reader = stored.and_then(|(name, state)| Self::first(|lines| lines.stored_as == name, Some(state.get())));
        reader.ok_or_else(|| D::Error::custom("no known reader has this state"))
    }
}

/// Room for `bytes` of a log. Where memory is short it fails, while `Vec::with_capacity` would abort.
pub fn log_buffer(bytes: u64) -> Result<Vec<u8>> {
    let mut buffer = Vec::new();
    let too_large = |_| Error::new(ErrorKind::Input, "does not fit in memory; free some, or split the log");
    buffer.try_reserve_exact(usize::try_from(bytes).unwrap_or(usize::MAX)).map_err(too_large)?;
    Ok(buffer)
}

pub(crate) fn text_block(kind: &str, text: &str) -> Object<'static> {
    Object::of_kind(kind).with_text("text", text)
}
