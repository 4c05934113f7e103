//! What one row of Hermes' `messages` holds.

use std::hash::{DefaultHasher, Hash, Hasher};

use serde_json::{Value, json};

use crate::files::Row as Columns;

/// Marks content that is a list of parts.
const JSON_CONTENT: &str = "\0json:";
/// How a summary starts: Hermes' present one, its former one, and our checkpoint.
const SUMMARY_STARTS: [&str; 3] = ["[CONTEXT COMPACTION", "[CONTEXT SUMMARY]:", "<history-checkpoint>"];
const SUMMARY_END: &str = "--- END OF CONTEXT SUMMARY — respond to the message below, not the summary above ---";
/// Where roles would not alternate, the summary is put into the first kept message, whose own text these enclose.
const MERGED_START: &str = "[PRIOR CONTEXT — for reference only; not a new message]";
const MERGED_END: &str = "[END OF PRIOR CONTEXT — COMPACTION SUMMARY BELOW]";
/// What a compaction adds after the kept messages.
const NOTE_STARTS: [&str; 2] = [
    "[Your active task list was preserved across context compression]",
    "Continue from the compressed conversation context above. This marker exists",
];
const IMAGE_STAND_INS: [&str; 2] = ["[screenshot]", "[Attached image — stripped after compression]"];

pub(super) struct Row {
    /// The message as JSON. A summary has none.
    pub(super) message: Option<String>,
    /// The same for a message and for a compaction's copy of it, which may be shortened.
    pub(super) identity: u64,
    pub(super) time: f64,
    /// Whether a compaction in place has retired it.
    pub(super) is_compacted: bool,
}

impl Row {
    /// A summary, a message, both, or nothing.
    pub(super) fn read(columns: &Columns) -> Vec<Self> {
        let role = columns.get("role").cloned().unwrap_or_default();
        let is_active = number(columns, "active") != Some(0.0);
        let is_undone = !is_active && number(columns, "compacted") != Some(1.0);
        if is_undone || !["system", "developer", "user", "assistant", "tool"].contains(&&*role) {
            return Vec::new();
        }
        let content = content(columns.get("content").cloned());
        let (has_summary, content) = if role == "tool" { (false, Some(content)) } else { without_summary(content) };
        let time = number(columns, "timestamp").unwrap_or_default();
        let row = |message, identity| Self { message, identity, time, is_compacted: !is_active };
        let message = content.map(|content| message(&role, content, columns));
        let summary = has_summary.then(|| row(None, 0));
        summary.into_iter().chain(message.map(|message| row(Some(message.to_string()), identity(&message)))).collect()
    }
}

pub(super) fn number(columns: &Columns, name: &str) -> Option<f64> {
    columns.get(name)?.parse().ok()
}

fn content(text: Option<String>) -> Value {
    let Some(text) = text else { return Value::Null };
    let Some(encoded) = text.strip_prefix(JSON_CONTENT) else { return text.into() };
    match parse(encoded) {
        Some(parts @ Value::Array(_)) => parts,
        Some(mut envelope) if envelope["content"].is_array() => envelope["content"].take(),
        _ => encoded.into(),
    }
}

/// Python escapes half a character as readily as a whole one.
fn parse(json: &str) -> Option<Value> {
    throughline_core::json::parse(json).ok()
}

/// Whether the content holds a summary, and what is left without all that a compaction wrote.
fn without_summary(content: Value) -> (bool, Option<Value>) {
    match content {
        Value::String(text) => {
            let (has_summary, own) = split_summary(&text);
            (has_summary, own.map(Value::from))
        }
        Value::Array(mut parts) => {
            let first = parts.first().and_then(|part| part["text"].as_str()).unwrap_or_default();
            if first.trim() == MERGED_START && parts.len() > 1 {
                return (true, Some(parts[1..parts.len() - 1].into()));
            }
            if !split_summary(first).0 {
                return (false, Some(parts.into()));
            }
            parts.remove(0);
            (true, (!parts.is_empty()).then(|| parts.into()))
        }
        other => (false, Some(other)),
    }
}

fn split_summary(text: &str) -> (bool, Option<&str>) {
    let starts = |starts: &[&str]| starts.iter().any(|start| text.trim_start().starts_with(start));
    let after = |end| text.split_once(end).map(|(_, rest)| rest.trim()).filter(|rest| !rest.is_empty());
    if let Some((own, _)) = text.strip_prefix(MERGED_START).and_then(|rest| rest.rsplit_once(MERGED_END)) {
        // A message that was merged once can be merged again.
        (true, split_summary(own.trim()).1)
    } else if starts(&SUMMARY_STARTS) {
        (true, after(SUMMARY_END))
    } else if starts(&NOTE_STARTS) {
        (false, after("\n\n"))
    } else {
        (false, Some(text))
    }
}

fn message(role: &str, content: Value, columns: &Columns) -> Value {
    let mut message = json!({ "role": role, "content": content });
    if let Some(Value::Array(calls)) = columns.get("tool_calls").and_then(|json| parse(json))
        && !calls.is_empty()
    {
        message["tool_calls"] = calls.into_iter().map(wire_call).collect();
    }
    if let Some(id) = columns.get("tool_call_id") {
        message["tool_call_id"] = json!(id);
    }
    for field in ["reasoning", "reasoning_content"] {
        if let Some(reasoning) = columns.get(field) {
            message[field] = json!(reasoning);
        }
    }
    if let Some(details) = columns.get("reasoning_details").and_then(|json| parse(json)) {
        message["reasoning_details"] = details;
    }
    message
}

/// Some of Hermes' paths store only a call's name and arguments.
fn wire_call(call: Value) -> Value {
    if call.get("name").is_none() || call.get("function").is_some() {
        return call;
    }
    let function = json!({ "name": call["name"], "arguments": call["arguments"] });
    json!({ "id": call["id"].as_str().unwrap_or_default(), "type": "function", "function": function })
}

/// Leaves out what a compaction shortens: a result's content, a call's arguments, and pictures.
fn identity(message: &Value) -> u64 {
    let mut hasher = DefaultHasher::new();
    (message["role"].as_str(), message["tool_call_id"].as_str()).hash(&mut hasher);
    for call in message["tool_calls"].as_array().into_iter().flatten() {
        (call["id"].as_str(), call["function"]["name"].as_str()).hash(&mut hasher);
    }
    if message.get("tool_call_id").is_none() {
        let parts = message["content"].as_array().into_iter().flatten().map(|part| &part["text"]);
        let lines = parts.chain([&message["content"]]).filter_map(Value::as_str).flat_map(str::lines).map(str::trim);
        lines
            .filter(|line| !line.is_empty() && !IMAGE_STAND_INS.contains(line))
            .for_each(|line| line.hash(&mut hasher));
    }
    hasher.finish()
}
