//! Tells what a list of messages is, where no caller has said so. It is read only as what it shows itself to be, and
//! only if that reading leaves none of the conversation behind.
//!
//! These tools' files are refused by name: Bedrock Converse, OpenHands, Cursor, Cline's `ui_messages.json`, tasks of
//! Cline, Roo Code and Kilo Code with calls written as XML, Qwen Code, Copilot CLI, Goose, Aider, pydantic-ai,
//! LlamaIndex, AutoGen, Google's ADK, ShareGPT, and the exports of ChatGPT and Claude.ai. The names go by a few fields,
//! and are not tested against those programs.
//!
//! Any other file is refused, with its line, if:
//!
//! - a message has its text only in a field that its format lacks, such as `text` or `message`
//! - a call or a result is spelled as in no known format, such as `toolCalls`
//! - most of its text stands in unknown fields, items or records
//!
//! A log with a few turns in records of an unknown type is read without them, with a note. Where the caller names the
//! format, as the proxy's path and the RPC's `format` do, none of these checks apply.

mod cline;
pub(crate) mod foreign;
pub(crate) mod unread;

use throughline_core::{Format, Result, Transcript};

use crate::{
    api::{self, Api},
    frameworks::Framework,
    input::Input,
    json::Object,
    request,
};

/// A list, read.
pub(crate) enum List {
    /// In a provider's format, so that what stands around it is a request.
    Wire(Transcript),
    /// From a framework's own messages.
    Converted(Transcript),
}

pub(crate) fn bare_list(input: Input<'_>, elements: &[&str]) -> Result<Transcript> {
    let (List::Wire(transcript) | List::Converted(transcript)) = list(input, elements, &Object::default(), None)?;
    Ok(transcript)
}

/// Whether a list is a framework's or Gemini's, whose messages Chat's reader would find empty.
pub(crate) fn has_own_shape(elements: &[&str]) -> bool {
    let messages: Vec<_> = elements.iter().filter_map(|raw| Object::parse(raw)).collect();
    Framework::of(&messages).is_some() || messages.iter().find_map(format_of) == Some(Format::Gemini)
}

/// `request` is what stands around the list. `implied` is the format, if only one has its list under that key.
pub(crate) fn list(input: Input<'_>, elements: &[&str], request: &Object<'_>, implied: Option<Format>) -> Result<List> {
    let messages: Vec<_> = elements.iter().filter_map(|raw| Object::parse(raw)).collect();
    if let Some(framework) = Framework::of(&messages) {
        return framework.read(input, elements, request).map(List::Converted);
    }
    let by_content = || messages.iter().find_map(format_of);
    let by_request = || first_to_claim(|api| api.claims_request(request, elements));
    let format = implied.or_else(by_content).or_else(by_request).unwrap_or(Format::Chat);
    let mut transcript = request::list(input, format, elements)?;
    cline::restore_results(&mut transcript);

    let read = || transcript.preamble.instructions.iter().chain(&transcript.messages);
    foreign::refuse_lookalikes(read())?;
    if implied.is_none() {
        unread::check_item_types(input, elements.iter().copied().zip(read()))?;
    }
    unread::check_list(input, elements.iter().copied().zip(read().map(std::slice::from_ref)))?;
    Ok(List::Wire(transcript))
}

/// Whether a record that is none of a known log can be a message, in a file of one a line.
pub(crate) fn may_be_message(record: &Object<'_>) -> bool {
    record.has("role")
        || Framework::of(std::slice::from_ref(record)).is_some()
        || format_of(record) == Some(Format::Gemini)
}

/// For a request without a list: an application's state can have an `input` too, beside its history.
pub(crate) fn refuse_other_lists(input: Input<'_>, request: &Object<'_>) -> Result<()> {
    let holds_messages = |key: &&str| request.objects(key).iter().any(may_be_message);
    match request.fields().map(|(key, _)| key).find(holds_messages).and_then(|key| request.source(key)) {
        Some(list) => Err(input.error(list, "these messages stand where no API has them; save the list by itself")),
        None => Ok(()),
    }
}

/// By the first thing in a message that only one format has.
fn format_of(message: &Object<'_>) -> Option<Format> {
    let by_blocks =
        || message.objects("content").iter().find_map(|block| first_to_claim(|api| api.claims_block(block)));
    first_to_claim(|api| api.claims_message(message)).or_else(by_blocks)
}

fn first_to_claim(claims: impl Fn(&dyn Api) -> bool) -> Option<Format> {
    api::ALL.iter().find(|api| claims(**api)).map(|api| api.format())
}
