//! Requests and bare lists of the three wire formats.

use throughline_core::{Format, Item, Message, Result, Role, Transcript};

use crate::{
    RequestReader, adapt,
    detect::detect,
    input::{self, Input},
    json::{self, Object},
    wire,
};

const UNLOADABLE_REASONING: &str = "with `store: false`, reasoning that lacks its `encrypted_content` cannot be sent and \
                                    is left out; ask for it with `include`";

/// What an envelope holds in place of an `input` that was a string, so that it can be written as one again.
pub(crate) const PLAIN_INPUT: &str = "\"\"";

pub(crate) fn list_key(format: Format) -> &'static str {
    if format == Format::Responses { "input" } else { "messages" }
}

/// The JSON of a request's top-level instructions, unless they say nothing.
pub(crate) fn field_instruction<'a>(format: Format, request: &'a Object<'_>) -> Option<&'a str> {
    let json = match format {
        Format::Anthropic => request.get("system"),
        Format::Responses => request.get("instructions").filter(|json| json.starts_with('"')),
        _ => None,
    };
    json.filter(|json| !matches!(*json, "\"\"" | "[]"))
}

/// Reads the body of a request in a known format. Each message keeps its JSON byte for byte.
pub fn read_request(format: Format, body: &[u8]) -> Result<Transcript> {
    read_remembering(format, body, None)
}

pub(crate) fn read_remembering(format: Format, body: &[u8], memory: Option<&RequestReader>) -> Result<Transcript> {
    input::check_size(body.len() as u64)?;
    let input = Input::new(input::utf8(body, 1)?);
    let json = input::skip_space(input.text);
    if let Some((request, elements)) = Object::parse_around(json, list_key(format)) {
        request.fields().try_for_each(|(_, field)| input.check_nesting(field, 1))?;
        let read = |(at, (raw, fields))| {
            let anew = || {
                input.check_nesting(raw, 2)?;
                element(input, at, raw, || wire::read(format, raw, fields))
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
    let format = format.or((!request.has("messages")).then_some(Format::Responses));
    let key = format.map_or("messages", list_key);
    let transcript = match (request.source(key), format) {
        (Some(text), Some(Format::Responses)) if text.starts_with('"') => {
            let message = Object::default().with_text("role", "user").with("content", text);
            Transcript::new(Format::Responses, vec![wire::build(Format::Responses, &message)])
        }
        (None, Some(Format::Responses)) if names_history(&request) || request.has("prompt") => {
            Transcript::new(Format::Responses, Vec::new())
        }
        (Some(json), _) if json.starts_with('[') => {
            let elements = json::elements(json).map_err(|error| input.syntax_error(json, &error))?;
            list(input, format.unwrap_or_else(|| detect(&elements, &request)), &elements)?
        }
        (json, _) => {
            return Err(input.error(json.unwrap_or(input.text), format_args!("the request needs a list under `{key}`")));
        }
    };
    enclose(input, transcript, request)
}

fn names_history(request: &Object<'_>) -> bool {
    request.has("previous_response_id") || request.has("conversation")
}

/// Adds what the request says around its list.
fn enclose(input: Input<'_>, mut transcript: Transcript, request: Object<'_>) -> Result<Transcript> {
    let format = transcript.format;
    if let Some(content) = field_instruction(format, &request) {
        let message = Object::default().with_text("role", "system").with("content", content).json();
        let message = wire::parse(format, &message)
            .map_err(|_| input.error(content, "`system` must be a string or a list of blocks"))?;
        transcript.preamble.instructions.insert(0, message);
    }
    transcript.preamble.tools = request.get("tools").filter(|tools| tools.starts_with('[')).map(String::from);
    transcript.model = request.name("model");
    transcript.held_by_provider |= names_history(&request) && format == Format::Responses;
    transcript.held_by_provider |= request.object("thread").kind() == "continue" && format == Format::Anthropic;
    if adapt::stores_nothing(format, &request) && transcript.messages.iter().any(adapt::needs_store) {
        transcript.notes.push(UNLOADABLE_REASONING.into());
    }
    let is_plain = request.get(list_key(format)).is_some_and(|json| json.starts_with('"'));
    transcript.envelope = Some(request.with(list_key(format), if is_plain { PLAIN_INPUT } else { "[]" }).json());
    Ok(transcript)
}

pub(crate) fn list(input: Input<'_>, format: Format, elements: &[&str]) -> Result<Transcript> {
    let parse = |(at, raw): (usize, &&str)| element(input, at, raw, || wire::parse(format, raw));
    Ok(with_instructions(format, elements.iter().enumerate().map(parse).collect::<Result<_>>()?))
}

/// Reads one element of a list within the limits, and says where it is if that fails.
pub(crate) fn element(
    input: Input<'_>,
    at: usize,
    raw: &str,
    read: impl FnOnce() -> Result<Message>,
) -> Result<Message> {
    input.check_record_size(raw)?;
    read().map_err(|error| input.error(raw, format_args!("message {}: {error}", at + 1)))
}

/// A transcript whose leading system messages, tools and settings are its preamble, as is a provider's own compaction that opens it:
/// nobody else can read that, so it must stay first and whole. So does the text that a conversion made of it.
pub(crate) fn with_instructions(format: Format, mut messages: Vec<Message>) -> Transcript {
    let mut fixed = messages.iter().take_while(|message| message.can_lead()).count();
    let is_compaction = |message: &Message| message.items().len() == 1 && wire::has_opaque(message, "compaction");
    let is_user = |message: &Message| message.role() == Role::User;
    // The preamble is never repaired, so nothing in it may need a partner.
    let has_no_tools = |message: &Message| message.calls().next().is_none() && message.results().next().is_none();
    let was_compaction =
        |message: &Message| is_user(message) && wire::describes(message, "compaction") && has_no_tools(message);
    let opens_with_compaction = |message: &Message| {
        matches!(message.items(), [Item::Opaque(first), ..] if first.kind == "compaction") && has_no_tools(message)
    };
    match (format, &messages[fixed..]) {
        (Format::Anthropic, [first, next, ..]) if opens_with_compaction(first) && is_user(next) => fixed += 1,
        (_, [first, next, ..]) if was_compaction(first) && is_user(next) => fixed += 1,
        (Format::Responses, rest) => {
            let opening = rest.iter().take_while(|message| message.role() == Role::User || message.can_lead()).count();
            fixed += rest[..opening].iter().rposition(is_compaction).map_or(0, |at| at + 1);
        }
        _ => {}
    }
    let instructions = messages.drain(..fixed).collect();
    let mut transcript = Transcript::new(format, messages);
    transcript.preamble.instructions = instructions;
    transcript.held_by_provider = transcript.messages.iter().any(|message| wire::has_opaque(message, "item_reference"));
    transcript
}
