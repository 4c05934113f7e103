//! Agents that save one JSON document, most of them around a Chat list.

use throughline_core::{Format, HostSummary, Message, Origin, Provenance, Result, Role, Transcript};
use throughline_hosts::log::{Form, Refusal, leftovers};

use crate::{
    Formats, injected,
    input::Input,
    json::{self, Object},
    recognise::{self, foreign, unread},
    reply, request, wire,
};

const WIRE_FIELDS: &[&str] = &["role", "content", "name", "tool_calls", "tool_call_id", "reasoning_content", "refusal"];
const CALL_FIELDS: &[&str] = &["id", "type", "function", "custom", "extra_content"];
/// Fields that say again what the message says.
const REPEATS: &[&str] = &["extra", "thought", "action", "tool_call_ids", "provider_specific_fields"];

/// `None` if the document is no agent's.
pub(crate) fn read(input: Input<'_>, document: &Object<'_>) -> Option<Result<Transcript>> {
    if !document.has("messages") {
        return document.has("history").then(|| read_chat(input, "swe-agent", document));
    }
    if document.word("trajectory_format").starts_with("mini-swe") || document.object("info").has("mini_version") {
        return Some(read_chat(input, "mini-swe-agent", document));
    }
    throughline_hosts::ALL.iter().find_map(|host| match host.log {
        Form::Chat { claims } if claims(document) => Some(read_chat(input, host.name, document)),
        Form::Document { claims, read } if claims(document) => Some(match read(document, &Formats) {
            Ok(mut transcript) => {
                transcript.host = Some(host.name.into());
                Ok(transcript)
            }
            Err(Refusal(raw, cause)) => Err(input.error(raw, cause)),
        }),
        _ => None,
    })
}

fn read_chat(input: Input<'_>, host: &str, document: &Object<'_>) -> Result<Transcript> {
    let list = document.get("messages").or(document.get("history")).unwrap_or_default();
    let records = json::elements(list).map_err(|_| input.error(list, "the messages must be a list"))?;
    // Gemini CLI's `/chat save`, and applications, keep other lists under `history`.
    if !document.has("messages") && recognise::has_own_shape(&records) {
        return recognise::bare_list(input, &records);
    }
    let mut read = Vec::new();
    let mut messages = Vec::new();
    let mut summaries = Vec::new();
    let mut acting = false;
    for (at, raw) in records.into_iter().enumerate() {
        let record = Object::parse(raw).unwrap_or_default();
        // Once SWE-agent acts, what comes back in the user's role is its environment speaking.
        let observed = acting && record.word("message_type") == "observation";
        let message = request::element(input, at, raw, || message(&record, observed))?;
        read.push((raw, message.clone()));
        acting |= message.role() == Role::Assistant && !record.flag("is_demo");
        match record.text("content") {
            Some(text) if injected::is_summary(&text) && message.origin() == Origin::Injected => {
                summaries.push((messages.len(), text.into_owned()));
            }
            _ => messages.push(message),
        }
    }
    foreign::refuse_lookalikes(messages.iter())?;
    unread::check_list(input, read.iter().map(|(raw, message)| (*raw, std::slice::from_ref(message))))?;

    let mut transcript = request::with_instructions(Format::Chat, messages);
    let fixed = transcript.preamble.instructions.len();
    transcript.host_summaries =
        summaries.into_iter().map(|(at, text)| HostSummary::new(at.saturating_sub(fixed), text)).collect();
    if let Some(prompt) = document.name("system_prompt").filter(|_| fixed == 0) {
        let system = Object::default().with_text("role", "system").with_text("content", &prompt);
        transcript.preamble.instructions.push(wire::build(Format::Chat, &system));
    }
    transcript.host = Some(host.into());
    transcript.session = document.name("session_id");
    transcript.parent = document.name("parent_session_id");
    transcript.model =
        document.name("model").or_else(|| document.object("info").object("config").object("model").name("model_name"));
    transcript.window = document.number("context_length").or_else(|| document.word("context_length").parse().ok());
    Ok(transcript)
}

fn message(record: &Object<'_>, observed: bool) -> Result<Message> {
    let mut rest = record.clone();
    let mut fields = rest.take(|key| WIRE_FIELDS.contains(&key));
    rest.take(|key| REPEATS.contains(&key));
    let mut provenance = Provenance::default();
    provenance.injected = observed && record.word("role") == "user";
    if record.word("role") == "exit" {
        fields.set("role", "\"user\"");
        provenance.injected = true;
    }
    let ids = record.get("tool_call_ids").and_then(|ids| json::elements(ids).ok());
    if let Some(id) = ids.and_then(|ids| ids.first().copied()) {
        fields.set("tool_call_id", id);
    }
    match record.get("tool_calls").map(json::objects) {
        Some(Some(mut calls)) if !calls.is_empty() => {
            fields.set(
                "tool_calls",
                json::list(calls.iter_mut().map(|call| call.take(|key| CALL_FIELDS.contains(&key)).json())),
            );
        }
        Some(None) => {}
        _ => fields.remove("tool_calls"),
    }
    let extra = record.object("extra");
    provenance.usage = extra.object("response").get("usage").and_then(|usage| reply::usage_in(Format::Chat, usage));
    provenance.time = extra.get("timestamp").and_then(|time| time.parse::<f64>().ok()).map(|time| time as u64);
    provenance.extra = leftovers(&rest);
    Ok(wire::parse(Format::Chat, &json::compact(&fields.json()))?.with_provenance(provenance))
}
