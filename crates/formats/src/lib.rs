//! Reads, converts, repairs and checks LLM requests and agents' logs.
//!
//! ```
//! use throughline_core::Format;
//! use throughline_formats::{check, convert, read};
//!
//! let broken = read(br#"[{"role":"user","content":"Hi"},{"role":"tool","tool_call_id":"a","content":"42"}]"#)?;
//! assert_eq!(check(&broken).len(), 1);
//! let mended = convert(&broken, Some(Format::Anthropic))?;
//! assert_eq!(mended.json, r#"{"system":"","messages":[{"role":"user","content":"Hi"}]}"#);
//! # Ok::<(), throughline_core::Error>(())
//! ```

mod adapt;
mod cache;
mod check;
mod injected;
mod input;
mod json;
mod logs;
mod read;
mod recent;
pub mod reply;
mod request;
mod trajectory;
mod wire;
mod write;

use throughline_core::{Adapted, Codec, Edit, Entry, Format, Message, Repair, RepairKind, Result, Transcript};

pub use crate::{
    check::{Fault, FaultKind, check},
    logs::cursor::{LogRead, read_log},
    read::read,
    recent::RequestReader,
    request::read_request,
};

/// The largest file or request that is read: 2 GiB.
pub const MAX_LOG_BYTES: u64 = 2 << 30;
/// The largest record of a log or message of a list: 64 MiB.
pub const MAX_RECORD_BYTES: usize = 64 << 20;
/// The deepest nesting of JSON.
pub const MAX_NESTING: usize = 128;

/// What scrubbers of published logs write over random-looking text, even inside base64.
const SCRUBBED: &str = "REDACTED";

/// The [`Codec`] for Chat Completions, Anthropic Messages and Responses.
#[derive(Clone, Copy, Debug, Default)]
#[expect(clippy::exhaustive_structs, reason = "the formats have no settings")]
pub struct Formats;

impl Codec for Formats {
    fn parse(&self, format: Format, raw: &str) -> Result<Message> {
        wire::parse(format, raw)
    }

    fn user_text(&self, format: Format, text: &str) -> Message {
        wire::user_text(format, text)
    }

    fn edit(&self, message: &Message, edits: &[Edit]) -> Option<Message> {
        wire::edit::edit(message, edits)
    }

    fn adapt(&self, entries: Vec<Entry>, format: Format, edited_from: Option<usize>) -> Adapted {
        adapt::adapt(entries, format, edited_from)
    }

    fn write(&self, source: &Transcript, messages: &[Message], to: Option<Format>) -> Result<String> {
        write::write(source, messages, to)
    }
}

/// A file's text, whether it was saved as UTF-8, with or without a BOM, or as UTF-16.
pub fn decode(bytes: &[u8]) -> Result<std::borrow::Cow<'_, str>> {
    input::decode(bytes, 1, &mut Vec::new())
}

/// A transcript as a provider accepts it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Converted {
    /// The JSON, laid out as [`Codec::write`] says.
    pub json: String,
    /// What it took. References count the messages from 1.
    pub repairs: Vec<Repair>,
}

/// Repairs a transcript and writes it in the format `to`, or without one in its own format and envelope.
///
/// A request whose history is held by the provider stays as it is, unless its format changes.
pub fn convert(source: &Transcript, to: Option<Format>) -> Result<Converted> {
    let format = to.unwrap_or(source.format);
    if source.held_by_provider && format == source.format {
        return Ok(Converted { json: write::write(source, &source.messages, to)?, repairs: Vec::new() });
    }
    let mut adapted = adapt::adapt(Entry::numbered(&source.messages), format, None);
    let envelope = source.envelope.as_deref().filter(|_| to.is_none()).and_then(json::Object::parse);
    if envelope.is_some_and(|envelope| adapt::stores_nothing(format, &envelope)) {
        let repair =
            |entry: &Entry| Repair::new(RepairKind::Reasoning, entry.first, "removed reasoning that is not stored");
        adapted.repairs.extend(adapted.entries.iter().filter(|entry| adapt::needs_store(&entry.message)).map(repair));
    }
    let messages: Vec<_> = adapted.entries.into_iter().map(|entry| entry.message).collect();
    Ok(Converted { json: write::write(source, &messages, to)?, repairs: adapted.repairs })
}
