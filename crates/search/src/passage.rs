//! What of a message is searched, and how it is cut into passages.

use std::borrow::Cow;

use serde_json::Value;
use throughline_core::{
    Call, Document, Item, Message, Origin,
    internal::{text::head, tools},
    redact,
};

use crate::encoded::without_base64;

/// The most bytes in a passage.
const PASSAGE: usize = 600;
/// How much of a call or request describes the passages that come of it.
const CONTEXT: usize = 200;

/// What kind of text a passage is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Source {
    User,
    Injected,
    Assistant,
    Call,
    Tool,
    Reasoning,
}

impl Source {
    /// Every source, in the order of its number.
    pub const ALL: [Self; 6] = [Self::User, Self::Injected, Self::Assistant, Self::Call, Self::Tool, Self::Reasoning];

    fn of(origin: Origin) -> Self {
        Self::ALL.into_iter().find(|source| source.origin() == origin).unwrap_or(Self::Injected)
    }

    pub fn origin(self) -> Origin {
        match self {
            Self::User => Origin::User,
            Self::Injected => Origin::Injected,
            Self::Assistant | Self::Reasoning => Origin::Assistant,
            Self::Call => Origin::Call,
            Self::Tool => Origin::Tool,
        }
    }
}

/// One text of a message, redacted.
pub(crate) struct Part<'a> {
    pub source: Source,
    pub text: Cow<'a, str>,
    /// The start of the call that it is in or answers, on one line.
    pub call: String,
}

/// The texts of a message.
pub(crate) fn parts(document: &Document) -> Vec<Part<'_>> {
    let message = &document.message;
    let plain = |source, text| Part { source, text: redact(text), call: String::new() };
    let mut parts: Vec<_> = message.texts().map(|(text, origin)| plain(Source::of(origin), text)).collect();
    for item in message.items() {
        parts.push(match item {
            Item::Reasoning(reasoning) => plain(Source::Reasoning, &reasoning.text),
            Item::Opaque(opaque) if message.origin() == Origin::User => plain(Source::Injected, &opaque.text),
            Item::Opaque(opaque) => plain(Source::Tool, &opaque.text),
            Item::Call(call) if is_recovery(call) => continue,
            Item::Call(call) => {
                let text = readable(call);
                Part { source: Source::Call, call: opening(&text), text: text.into() }
            }
            Item::Result(result) => {
                let call = document.calls.iter().flat_map(Message::calls).find(|call| call.id == result.call_id);
                if call.is_some_and(is_recovery) {
                    continue;
                }
                let call = call.map(|call| opening(&readable(call))).unwrap_or_default();
                Part { call, ..plain(Source::Tool, &result.text) }
            }
            _ => continue,
        });
    }
    parts.retain(|part| !part.text.trim().is_empty());
    parts.into_iter().map(|part| Part { text: without_base64(part.text), ..part }).collect()
}

/// A search must find neither itself nor earlier searches' copies of the originals.
fn is_recovery(call: &Call) -> bool {
    matches!(tools::named(&call.name), Some(tools::SEARCH | tools::READ))
}

/// The start of what the user typed in a message, redacted.
pub(crate) fn request(message: &Message) -> String {
    message.typed().next().map(|typed| opening(&redact(typed))).unwrap_or_default()
}

fn opening(text: &str) -> String {
    text[..text.floor_char_boundary(CONTEXT)].split_whitespace().collect::<Vec<_>>().join(" ")
}

/// A call without JSON's quotes and escapes, redacted. Short arguments come first, since they say what it is about.
fn readable(call: &Call) -> String {
    let arguments = call.arguments_object();
    let mut arguments: Vec<_> = arguments.iter().collect();
    arguments.sort_by_key(|(_, value)| value.as_str().is_none_or(|text| text.len() > CONTEXT));
    let mut text = call.name.clone();
    for (at, (name, value)) in arguments.into_iter().enumerate() {
        text.push(if at == 0 { ' ' } else { '\n' });
        write_field(name, value, &mut text);
    }
    redact(&text).into_owned()
}

fn write_field(name: &str, value: &Value, text: &mut String) {
    text.extend([name, ": "]);
    // Without its quotes, a value that only its name gives away could pass for prose.
    let short = value.as_str().filter(|value| value.len() <= CONTEXT && !value.contains('\n'));
    if short
        .is_some_and(|short| redact(&format!("{name}: \"{}\"", short.replace('"', "'"))).ends_with(": \"[redacted]\""))
    {
        return text.push_str("[redacted]");
    }
    write_value(value, text);
}

fn write_value(value: &Value, text: &mut String) {
    match value {
        Value::String(string) => text.push_str(string),
        Value::Array(values) => {
            for (at, value) in values.iter().enumerate() {
                text.extend((at > 0).then_some(if value.is_object() { '\n' } else { ' ' }));
                write_value(value, text);
            }
        }
        Value::Object(fields) => {
            for (at, (name, value)) in fields.iter().enumerate() {
                text.extend((at > 0).then_some('\n'));
                write_field(name, value, text);
            }
        }
        other => text.push_str(&other.to_string()),
    }
}

/// Cuts a text into passages that add up to it: between lines where it can, else between words.
pub(crate) fn passages(mut text: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        // The last two passages share what is left, so that neither is a scrap.
        let mut passage = head(text, if text.len() > PASSAGE { PASSAGE.min(text.len() * 2 / 3) } else { PASSAGE });
        if passage.len() < text.len() && !passage.ends_with('\n') {
            let after = |breaks: fn(char) -> bool| {
                let (at, found) = passage.char_indices().rev().find(|&(_, letter)| breaks(letter))?;
                (at >= passage.len() / 2).then(|| at + found.len_utf8())
            };
            let end = after(char::is_whitespace).or_else(|| after(|letter| !letter.is_alphanumeric()));
            passage = &passage[..end.unwrap_or(passage.len())];
        }
        text = &text[passage.len()..];
        (!passage.is_empty()).then_some(passage)
    })
}
