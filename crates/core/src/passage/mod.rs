//! What of a message is searched, and how it is cut into passages.
//!
//! Messages, reasoning, calls and results are searched. Arguments, and results in JSON, are indexed without JSON's
//! escapes. The calls and results of `history_search` and `history_read` are left out, and so are `throughline search`
//! and `read` in a shell, so that a search never finds an earlier search. What the agent says through a tool with a
//! name such as `send_message` or `final_answer` counts as its own words. A call of any other name counts as its answer
//! where the turn ends with it. Of a run of base64 longer than 8 KiB only the start is indexed; the archive has all of
//! it.

mod base64;
mod escapes;

use std::borrow::Cow;

use serde_json::Value;

use self::base64::without_base64;
use crate::{
    Call, Document, Item, Message, Origin, Role, ToolResult, redact, replies,
    text::{head, push_words},
    tools,
};

/// The most bytes in a passage.
const PASSAGE: usize = 600;
/// How much of a call or request describes the passages that come of it.
const CONTEXT: usize = 200;

/// A part of a message that is small enough to be a hit.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Passage {
    /// At most 600 bytes, redacted.
    pub text: String,
    /// Whose words they are.
    pub origin: Origin,
    /// Whether they are the model's reasoning, which also holds the ideas that it gave up.
    pub is_reasoning: bool,
    /// Whether a host wrote them to instruct the model, rather than to pass on a document or a report.
    pub is_instruction: bool,
    /// Whether it goes on from the passage before it.
    pub continues: bool,
    /// The start of the call that it is in or answers, redacted and on one line.
    pub call: Option<String>,
}

impl Document {
    /// All that a search should find in it, in order. Secrets, long runs of base64 and the agent's own searches of its
    /// history are left out.
    ///
    /// ```
    /// use throughline_core::{Document, Format, Item, Message, Reference, Role, Text};
    ///
    /// let words = Item::Text(Text::new("Log in with password=hunter2x"));
    /// let document = Document::new(Reference(1), Message::new(Format::Chat, "{}", Role::User, vec![words]));
    /// assert_eq!(document.passages()[0].text, "Log in with password=[redacted]");
    /// ```
    pub fn passages(&self) -> Vec<Passage> {
        let mut passages = Vec::new();
        for Part { origin, is_reasoning, is_instruction, text, call } in parts(self) {
            if text.trim().is_empty() {
                continue;
            }
            for (at, text) in cut(&without_base64(text)).enumerate() {
                let continues = at > 0;
                let call = call.clone();
                passages.push(Passage { text: text.into(), origin, is_reasoning, is_instruction, continues, call });
            }
        }
        passages
    }

    /// The start of what the user asked for before it, redacted and on one line.
    pub fn request_line(&self) -> Option<String> {
        let typed = self.request.as_ref()?.typed().next()?;
        Some(opening(&redact(typed)))
    }
}

/// One text of a message, redacted.
struct Part<'a> {
    origin: Origin,
    is_reasoning: bool,
    is_instruction: bool,
    text: Cow<'a, str>,
    call: Option<String>,
}

impl<'a> Part<'a> {
    fn new(origin: Origin, text: Cow<'a, str>, call: Option<String>) -> Self {
        Self { origin, is_reasoning: false, is_instruction: false, text, call }
    }
}

/// Whether a host's text passes on what a command or another agent said. Any other counts as an instruction.
fn is_report(injected: &str) -> bool {
    const MARKS: &[&str] = &[
        "notification>", "[SYSTEM NOTIFICATION", "stdout>", "stderr>", "shell_command>", "<teammate", "tool reported",
    ];
    const OPENING: usize = 60;
    MARKS.iter().any(|mark| injected[..injected.floor_char_boundary(OPENING)].contains(mark))
}

fn parts<'a>(document: &'a Document) -> Vec<Part<'a>> {
    let message = &document.message;
    let plain = |origin, text| Part::new(origin, redact(text), None);
    let said = |(text, origin): (&'a str, Origin)| Part {
        is_instruction: origin == Origin::Injected && !is_report(text),
        ..plain(origin, text)
    };
    let mut parts: Vec<_> = message.texts().map(said).collect();
    if let Some(speaker) = message.speaker() {
        for part in parts.iter_mut().filter(|part| part.origin != Origin::Injected) {
            part.text = format!("{}: {}", redact(speaker), part.text).into();
        }
    }
    let mut unanswered: Vec<_> = document.calls.iter().flat_map(Message::calls).collect();
    for item in message.items() {
        parts.push(match item {
            Item::Reasoning(reasoning) => Part { is_reasoning: true, ..plain(Origin::Assistant, &reasoning.text) },
            // Declarations of tools, and settings.
            Item::Opaque(opaque) if message.role() == Role::System => said((&opaque.text, Origin::Injected)),
            Item::Opaque(opaque) if message.origin() == Origin::User => plain(Origin::Injected, &opaque.text),
            Item::Opaque(opaque) => plain(Origin::Tool, &opaque.text),
            Item::Call(call) if tools::is_lookup(call) => continue,
            Item::Call(call) => {
                let text = readable(call);
                let line = opening(&text);
                let origin = if tools::is_speech(&call.name) { Origin::Assistant } else { Origin::Call };
                Part::new(origin, text.into(), Some(line))
            }
            Item::Result(result) => {
                let any = document.calls.iter().flat_map(Message::calls).find(|call| result.answers(call));
                // Calls that have no ids are answered in order.
                let next = unanswered.iter().position(|call| result.answers(call)).map(|at| unanswered.remove(at));
                let call = next.or(any);
                // A search must find neither itself nor earlier searches' copies of the originals.
                if !call.is_some_and(tools::is_lookup) {
                    parts.extend(of_result(call, result));
                }
                continue;
            }
            Item::Text(_) | Item::Image(_) => continue,
        });
    }
    parts
}

/// What the user said in a result, or else what the tool did.
fn of_result<'a>(call: Option<&Call>, result: &'a ToolResult) -> Vec<Part<'a>> {
    let start = call.map(|call| opening(&readable(call)));
    let replies = call.map(|call| replies::of(call, result)).unwrap_or_default();
    if replies.is_empty() {
        let text = unescaped(redact(&result.text));
        return vec![Part::new(Origin::Tool, text, start)];
    }
    let of_reply = |reply: replies::Reply| {
        let asked = reply.question.map(|question| opening(&redact(&question))).or_else(|| start.clone());
        Part::new(Origin::User, redact(&reply.words).into_owned().into(), asked)
    };
    replies.into_iter().map(of_reply).collect()
}

/// A redacted text, with the escapes decoded where it ends in JSON. That can bring out more secrets.
fn unescaped(redacted: Cow<'_, str>) -> Cow<'_, str> {
    escapes::decoded(&redacted).map_or(redacted, |decoded| redact(&decoded).into_owned().into())
}

fn opening(text: &str) -> String {
    let mut line = String::with_capacity(text.len().min(CONTEXT));
    push_words(text[..text.floor_char_boundary(CONTEXT)].split_whitespace(), &mut line);
    line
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
    if value.as_str().is_some_and(|value| redact::is_secret_field(name, value)) {
        return text.push_str(redact::MARK);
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
fn cut(mut text: &str) -> impl Iterator<Item = &str> {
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
