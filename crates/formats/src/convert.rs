//! From one format to another.
//!
//! Text, pictures, a user's inline PDFs, calls and results carry over, and keep their identity unless a call is renamed
//! or a picture moves. The rest does not:
//!
//! - Reasoning, cache markers and unknown fields are left out.
//! - Other documents, audio, server tools and unknown blocks become their readable text, or a notice.
//! - A custom tool's free text becomes `{"input": "…"}`.
//! - In Chat and Gemini, a result's pictures follow the round in a user message. In Chat its error flag is lost.
//! - A picture at a URL goes to Gemini only if its name ends in `.png`, `.jpg`, `.jpeg` or `.webp`.
//! - Tool definitions and a request's other fields are not converted: `--to` prints only instructions and messages.

use throughline_core::{Entry, Format, Repair, Result, Transcript};

use crate::{adapt, api, json, write};

/// A transcript as a provider accepts it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Converted {
    /// The JSON, laid out as [`Codec::write`](throughline_core::Codec::write) says.
    pub json: String,
    /// What it took. References count the messages from 1.
    pub repairs: Vec<Repair>,
}

/// Repairs a transcript and writes it in the format `to`, or without one in its own format and envelope.
///
/// A request whose history is held by the provider, or that resumes a reply, stays as it is, unless its format changes.
pub fn convert(source: &Transcript, to: Option<Format>) -> Result<Converted> {
    let format = to.unwrap_or(source.format);
    if (source.held_by_provider || source.resumes) && format == source.format {
        return Ok(Converted { json: write::write(source, &source.messages, to)?, repairs: Vec::new() });
    }
    let mut adapted = adapt::adapt(Entry::numbered(&source.messages), format, None);
    let envelope = source.envelope.as_deref().filter(|_| to.is_none()).and_then(json::Object::parse);
    if let Some(envelope) = envelope {
        adapted.repairs.extend(api::of(format).repairs_for(&envelope, &adapted.entries));
    }
    let messages: Vec<_> = adapted.entries.into_iter().map(|entry| entry.message).collect();
    Ok(Converted { json: write::write(source, &messages, to)?, repairs: adapted.repairs })
}
