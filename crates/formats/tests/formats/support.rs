use std::io::Cursor;

use serde_json::{Value, json};
use throughline_core::{Codec, Entry, Fingerprint, Format, Item, Message, RepairKind, Transcript};
use throughline_formats::{Formats, check, convert, read, read_log, read_request};

pub fn transcript(json: &Value) -> Transcript {
    read(json.to_string().as_bytes()).unwrap()
}

pub fn parse(format: Format, json: &Value) -> Message {
    Formats.parse(format, &json.to_string()).unwrap()
}

pub fn value(message: &Message) -> Value {
    serde_json::from_str(message.raw()).unwrap()
}

pub fn messages(entries: &[Entry]) -> Vec<Message> {
    entries.iter().map(|entry| entry.message.clone()).collect()
}

/// Reads what was written with `to`, without leaving the format to detection.
pub fn read_as(format: Format, json: &str) -> Transcript {
    let request = match format {
        Format::Anthropic | Format::Gemini => json.into(),
        Format::Responses => format!(r#"{{"input":{json}}}"#),
        _ => format!(r#"{{"messages":{json}}}"#),
    };
    read_request(format, request.as_bytes()).unwrap()
}

/// The list in `format`, which must be valid, and the kinds of the repairs.
pub fn converted(source: &Transcript, format: Format) -> (Value, Vec<RepairKind>) {
    let converted = convert(source, Some(format)).unwrap();
    assert_eq!(check(&read_as(format, &converted.json)), []);
    let json: Value = serde_json::from_str(&converted.json).unwrap();
    (
        json.get("messages").or(json.get("contents")).unwrap_or(&json).clone(),
        converted.repairs.iter().map(|repair| repair.kind).collect(),
    )
}

pub fn fingerprints(messages: &[Message]) -> Vec<Fingerprint> {
    messages.iter().flat_map(Message::fingerprints).copied().collect()
}

/// Each item in a word: its text, `call:ID`, `result:ID`, or its kind.
pub fn outline(messages: &[Message]) -> Vec<String> {
    let word = |item: &Item| match item {
        Item::Text(text) => text.text.clone(),
        Item::Call(call) => format!("call:{}", call.id),
        Item::Result(result) => format!("result:{}", result.call_id),
        Item::Reasoning(_) => "reasoning".into(),
        Item::Image(_) => "image".into(),
        _ => "opaque".into(),
    };
    messages.iter().flat_map(Message::items).map(word).collect()
}

pub fn user(text: &str) -> Value {
    json!({"role": "user", "content": text})
}

pub fn hosts_words(text: &str) -> Value {
    user(&format!("[throughline: the host wrote this]\n{text}"))
}

pub fn assistant(text: &str) -> Value {
    json!({"role": "assistant", "content": text})
}

pub fn chat_call(id: &str, arguments: &str) -> Value {
    let call = json!({"id": id, "type": "function", "function": {"name": "run", "arguments": arguments}});
    json!({"role": "assistant", "content": null, "tool_calls": [call]})
}

pub fn chat_result(id: &str, text: &str) -> Value {
    json!({"role": "tool", "tool_call_id": id, "content": text})
}

pub fn text(text: &str) -> Value {
    json!({"type": "text", "text": text})
}

pub fn thinking() -> Value {
    json!({"type": "thinking", "thinking": "hm", "signature": "c2ln"})
}

pub fn tool_use(id: &str) -> Value {
    json!({"type": "tool_use", "id": id, "name": "run", "input": {"n": 1}})
}

pub fn tool_result(id: &str) -> Value {
    json!({"type": "tool_result", "tool_use_id": id, "content": "ok"})
}

/// The start of a PNG of 750 by 200 pixels, in base64.
pub const PNG: &str = "iVBORw0KGgoAAAANSUhEUgAAAu4AAADICAIAAAAAAAAA";

pub fn picture(base64: &str) -> Value {
    json!({"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": base64}})
}

/// Reads the log as it grows to each length, and holds it against reading that much at once. Counts the resumed reads.
pub fn assert_growth(log: &[u8], lengths: impl IntoIterator<Item = usize>) -> usize {
    let mut cursor = None;
    let mut known = Vec::new();
    let mut resumed = 0;
    let mut abandoned = 0;
    for length in lengths {
        let part = read_log(&mut Cursor::new(&log[..length]), cursor.as_deref()).unwrap();
        let whole = read(&log[..length]).unwrap();
        let rewound = std::mem::replace(&mut abandoned, whole.abandoned.len()) < whole.abandoned.len();
        assert!(rewound || whole.messages.starts_with(&known), "a shorter log is no prefix at {length}");
        if !part.resumed {
            known.clear();
        }
        resumed += usize::from(part.resumed);
        known.extend(part.transcript.messages);
        assert!(known == whole.messages, "reading on differs at {length}");
        assert_eq!((part.transcript.host, part.transcript.session), (whole.host, whole.session));
        cursor = part.cursor;
    }
    resumed
}
