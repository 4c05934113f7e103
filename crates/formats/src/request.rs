//! Requests and bare lists of any wire format.
//!
//! A request with Anthropic's `resumption.token` or `fallback_credit_token`, or with Gemini's `continuationToken`, must
//! match the request that it resumes. It is archived, but not compacted, capped or repaired, whatever the budget. If
//! the earlier request was compacted, this one gets the same messages, followed by what the client appended.

use throughline_core::{Format, Message, Result, Role, Transcript};

use crate::{
    RequestReader, api,
    input::{self, Input},
    json::{self, Object},
    recognise::{self, List},
    wire,
};

/// What an envelope holds in place of an `input` that was a string, so that it can be written as one again.
pub(crate) const PLAIN_INPUT: &str = "\"\"";

pub(crate) fn list_key(format: Format) -> &'static str {
    api::of(format).list_key()
}

/// The JSON of a request's top-level instructions, unless they say nothing.
pub(crate) fn field_instruction<'a>(format: Format, request: &'a Object<'_>) -> Option<&'a str> {
    let json = api::of(format).instructions(request);
    json.filter(|json| !matches!(*json, "\"\"" | "[]"))
}

/// Reads the body of a request in a known format. Each message keeps its JSON byte for byte.
pub fn read_request(format: Format, body: &[u8]) -> Result<Transcript> {
    read_remembering(format, body, None)
}

/// Reads a bare list of messages in a known format.
pub fn read_list(format: Format, list: &[u8]) -> Result<Transcript> {
    input::check_size(list.len() as u64)?;
    let input = Input::new(input::utf8(list, 1)?);
    let json = input::skip_space(input.text);
    input.check_nesting(json, 0)?;
    let elements = json::elements(json).map_err(|error| input.syntax_error(json, &error))?;
    self::list(input, format, &elements)
}

pub(crate) fn read_remembering(format: Format, body: &[u8], memory: Option<&RequestReader>) -> Result<Transcript> {
    input::check_size(body.len() as u64)?;
    let input = Input::new(input::utf8(body, 1)?);
    let json = input::skip_space(input.text);
    if let Some((request, elements)) = Object::parse_around(json, list_key(format)) {
        request.fields().try_for_each(|(_, field)| input.check_nesting(field, 1))?;
        let read = |(at, raw)| {
            let anew = || {
                input.check_nesting(raw, 2)?;
                element(input, at, raw, || wire::parse(format, raw))
            };
            match memory {
                Some(memory) => memory.message(format, raw, anew),
                None => anew(),
            }
        };
        let messages = elements.into_iter().enumerate().map(read).collect::<Result<_>>()?;
        return enclose(input, with_instructions(format, messages), request);
    }
    input.check_nesting(json, 0)?;
    let request = serde_json::from_str(json).map_err(|error| input.syntax_error(json, &error))?;
    whole(input, Some(format), request)
}

/// Reads a request, and without `format` tells it from the content.
pub(crate) fn whole(input: Input<'_>, format: Option<Format>, request: Object<'_>) -> Result<Transcript> {
    let has_list = |api: &&&dyn api::Api| request.has(api.list_key());
    let is_named = format.is_some();
    let key = match format {
        Some(format) => list_key(format),
        None => api::ALL.iter().rfind(has_list).map_or("input", |api| api.list_key()),
    };
    // Where APIs share the key, only the list tells them apart.
    let with_key: Vec<_> = api::ALL.iter().filter(|api| api.list_key() == key).collect();
    let format = format.or_else(|| (with_key.len() == 1).then(|| with_key[0].format()));
    let without_list = format.and_then(|format| Some(Transcript::new(format, api::of(format).without_list(&request)?)));
    let transcript = match (request.source(key), without_list) {
        (_, Some(transcript)) if is_named => transcript,
        (_, Some(transcript)) => {
            recognise::refuse_other_lists(input, &request)?;
            transcript
        }
        (Some(json), _) if json.starts_with('[') => {
            let elements = json::elements(json).map_err(|error| input.syntax_error(json, &error))?;
            match format.filter(|_| is_named) {
                Some(format) => list(input, format, &elements)?,
                None => match recognise::list(input, &elements, &request, format)? {
                    List::Wire(transcript) => transcript,
                    List::Converted(transcript) => return Ok(transcript),
                },
            }
        }
        (json, _) => {
            return Err(input.error(json.unwrap_or(input.text), format_args!("the request needs a list under `{key}`")));
        }
    };
    enclose(input, transcript, request)
}

/// Adds what the request says around its list.
fn enclose(input: Input<'_>, mut transcript: Transcript, request: Object<'_>) -> Result<Transcript> {
    let format = transcript.format;
    if let Some(content) = field_instruction(format, &request) {
        let message = api::of(format).instruction_message(content).json();
        let message = wire::parse(format, &message)
            .map_err(|_| input.error(content, "the instructions must be a string or a list of blocks"))?;
        transcript.preamble.instructions.insert(0, message);
    }
    transcript.preamble.tools = request.get("tools").and_then(as_list);
    transcript.model = request.name("model");
    transcript.held_by_provider |= api::of(format).is_held_by_provider(&request);
    transcript.resumes = api::of(format).resumes(&request);
    transcript.notes.extend(api::of(format).note(&request, &transcript.messages).map(str::to_owned));
    let is_plain = request.get(list_key(format)).is_some_and(|json| json.starts_with('"'));
    transcript.envelope = Some(request.with(list_key(format), if is_plain { PLAIN_INPUT } else { "[]" }).json());
    Ok(transcript)
}

/// Google takes a lone object for a list of one.
fn as_list(json: &str) -> Option<String> {
    match json.as_bytes().first()? {
        b'[' => Some(json.to_owned()),
        b'{' => Some(json::list([json])),
        _ => None,
    }
}

pub(crate) fn list(input: Input<'_>, format: Format, elements: &[&str]) -> Result<Transcript> {
    let parse = |(at, raw): (usize, &&str)| element(input, at, raw, || wire::parse(format, raw));
    Ok(with_instructions(format, elements.iter().enumerate().map(parse).collect::<Result<_>>()?))
}

/// Reads one element of a list within the limits, and says where it is if that fails.
pub(crate) fn element<T>(input: Input<'_>, at: usize, raw: &str, read: impl FnOnce() -> Result<T>) -> Result<T> {
    input.check_record_size(raw)?;
    read().map_err(|error| input.error(raw, format_args!("message {}: {error}", at + 1)))
}

/// Whether a message can stand in the preamble, which is never repaired, without needing a partner.
pub(crate) fn has_no_tools(message: &Message) -> bool {
    message.calls().next().is_none() && message.results().next().is_none()
}

/// A transcript whose leading system messages, tools and settings are its preamble. So is a provider's own compaction
/// that opens it, or the text that a conversion made of one: nobody else can read that, so it stays first and whole.
pub(crate) fn with_instructions(format: Format, mut messages: Vec<Message>) -> Transcript {
    let mut fixed = messages.iter().take_while(|message| message.can_lead()).count();
    let is_user = |message: &Message| message.role() == Role::User;
    let was_compaction =
        |message: &Message| is_user(message) && wire::describes(message, "compaction") && has_no_tools(message);
    fixed += match &messages[fixed..] {
        [first, next, ..] if was_compaction(first) && is_user(next) => 1,
        rest => api::of(format).opening_compaction(rest),
    };
    let instructions = messages.drain(..fixed).collect();
    let mut transcript = Transcript::new(format, messages);
    transcript.preamble.instructions = instructions;
    transcript.held_by_provider = transcript.messages.iter().any(|message| wire::has_opaque(message, "item_reference"));
    transcript
}
