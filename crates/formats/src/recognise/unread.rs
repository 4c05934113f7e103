//! Compares what a reader understood with what its input says, so that an unknown format is never gutted in silence.

use std::collections::HashSet;

use serde_json::Value;
use throughline_core::{Error, Format, Item, Message, Result, Transcript};

use crate::{
    input::Input,
    json::{self, Object},
    wire::{self, opaque::is_encoded, types::class},
};

/// Fields in which formats keep what was said.
const SPEECH: &[&str] = &[
    "content", "contents", "text", "message", "parts", "blocks", "items", "value", "body", "output", "result",
    "response",
];
/// Fields that say something about a message. Names are compared in lower case, without `_` and `-`, by their ends.
const METADATA: &[&str] = &[
    "role", "type", "kind", "id", "name", "model", "provider", "api", "status", "state", "phase", "reason", "time",
    "timestamp", "createdat", "date", "version", "signature", "error", "errormessage", "usage", "metadata",
    "cachecontrol", "encryptedcontent", "thinking", "thinkingblocks", "reasoning", "reasoningdetails",
];
/// Spellings of calls and results, compared in the same way.
const TOOL_WORDS: &[&str] = &[
    "toolcall", "toolcalls", "tooluse", "tooluses", "toolresult", "toolresults", "toolrequest", "toolresponse",
    "toolinvocations", "functioncall", "functioncalls", "functionresult", "functionresponse",
];
const SPEAKERS: &[&str] = &["user", "human", "assistant", "model", "ai", "agent", "tool"];
/// Records of known logs that have text, but are no turn of the conversation.
const BOOKKEEPING: &[&str] = &["system", "queue-operation", "summary", "custom_message", "progress", "attachment"];

fn normal(name: &str) -> String {
    name.chars().filter(|character| !matches!(character, '_' | '-')).flat_map(char::to_lowercase).collect()
}

fn is_metadata(key: &str) -> bool {
    let key = normal(key);
    METADATA.iter().any(|end| key.ends_with(end))
}

/// The texts that were understood in a message.
fn texts_of(message: &Message) -> impl Iterator<Item = &str> {
    message.items().iter().map(|item| match item {
        Item::Text(text) => text.text.trim(),
        Item::Call(call) => &call.arguments,
        Item::Result(result) => result.text.trim(),
        Item::Reasoning(reasoning) => reasoning.text.trim(),
        Item::Opaque(opaque) if opaque.kind != "block" => &opaque.text,
        _ => "",
    })
}

fn size_of_texts<'a>(messages: impl IntoIterator<Item = &'a Message>) -> usize {
    messages.into_iter().flat_map(texts_of).map(str::len).sum()
}

/// Whether anything in a message was understood.
pub(crate) fn says_something(message: &Message) -> bool {
    let is_wordless = |item: &Item| match item {
        Item::Image(_) | Item::Call(_) => true,
        Item::Result(result) => !result.images.is_empty(),
        Item::Opaque(opaque) => opaque.kind != "block",
        _ => false,
    };
    texts_of(message).any(|text| !text.is_empty()) || message.items().iter().any(is_wordless)
}

/// The strings in some JSON that are neither metadata nor encoded bytes.
fn strings_in(json: &str) -> Vec<String> {
    let mut found = Vec::new();
    let mut open = vec![serde_json::from_str(json).unwrap_or_default()];
    while let Some(value) = open.pop() {
        match value {
            Value::String(text) if !text.trim().is_empty() && !is_encoded(&text) => found.push(text.trim().to_owned()),
            Value::Array(values) => open.extend(values),
            Value::Object(fields) => {
                open.extend(fields.into_iter().filter(|(key, _)| !is_metadata(key)).map(|it| it.1))
            }
            _ => {}
        }
    }
    found
}

/// Each element of a list comes with the messages that were made of it.
pub(crate) fn check_list<'a>(input: Input<'_>, read: impl Iterator<Item = (&'a str, &'a [Message])>) -> Result<()> {
    let mut understood = 0;
    let mut unread = 0;
    let mut first_unread = None;
    for (raw, messages) in read {
        understood += size_of_texts(messages);
        if let Some(spelling) = messages.iter().find_map(unread_calls) {
            return Err(
                input.stranger(raw, &format!("a tool's call or result is spelled `{spelling}`, as in no known format"))
            );
        }
        if messages.iter().any(says_something) {
            continue;
        }
        if let Some(key) = speech_field(&Object::parse(raw).unwrap_or_default()) {
            return Err(input.stranger(raw, &format!("a message's text stands in `{key}`, as in no known format")));
        }
        let size: usize = strings_in(raw).iter().map(String::len).sum();
        unread += size;
        first_unread = first_unread.or((size > 0).then_some(raw));
    }
    first_unread.filter(|_| unread > understood).map_or(Ok(()), |raw| Err(mostly_unread(input, raw)))
}

/// The field of an element that holds words, if it is one that formats keep them in.
fn speech_field(element: &Object<'_>) -> Option<&'static str> {
    SPEECH.iter().copied().find(|key| element.get(key).is_some_and(|json| !strings_in(json).is_empty()))
}

/// The name of a block or a field that looks like a call or a result, and was not read as one.
fn unread_calls(message: &Message) -> Option<String> {
    let is_about_tools = |name: &str| TOOL_WORDS.contains(&&*normal(name));
    // Half of an Anthropic pair in the wrong place is a fault to repair.
    let is_known =
        |kind: &str| [message.format(), Format::Anthropic].iter().any(|&format| class(format, kind).is_some());
    let in_block = message.items().iter().find_map(|item| match item {
        Item::Opaque(block) if is_about_tools(&block.kind) && !is_known(&block.kind) => Some(block.kind.clone()),
        _ => None,
    });
    // An application may note a message's calls beside it, for its own use.
    let has_tools = message.calls().next().is_some() || message.results().next().is_some();
    let in_field = || {
        let fields = wire::fields(message);
        let is_filled = |json: &str| json::objects(json).is_some_and(|list| !list.is_empty());
        fields.fields().find(|(key, json)| is_about_tools(key) && is_filled(json)).map(|(key, _)| key.to_owned())
    };
    in_block.or_else(|| (!has_tools).then(in_field).flatten())
}

/// Responses takes items of any `type`, so a list is none of its own for having those.
pub(crate) fn check_item_types<'a>(input: Input<'_>, read: impl Iterator<Item = (&'a str, &'a Message)>) -> Result<()> {
    let is_unknown = |(raw, message): &(&str, &Message)| match message.items() {
        [Item::Opaque(item)] if class(message.format(), &item.kind).is_none() => {
            Object::parse(raw).is_some_and(|fields| !fields.has("role"))
        }
        _ => false,
    };
    let (unknown, known): (Vec<_>, Vec<_>) = read.partition(is_unknown);
    let size = |read: &[(&str, &Message)]| size_of_texts(read.iter().map(|(_, message)| *message));
    match unknown.first() {
        Some((raw, _)) if known.is_empty() || size(&unknown) > size(&known) => Err(mostly_unread(input, raw)),
        _ => Ok(()),
    }
}

/// A record's JSON, and its fields.
pub(crate) type Record<'a> = (&'a str, &'a Object<'a>);

/// For records of types that a log's reader does not know: a note, if they look like turns of the conversation.
pub(crate) fn note_on<'a>(
    input: Input<'_>,
    unknown: impl IntoIterator<Item = Record<'a>>,
    are_messages: bool,
) -> Option<String> {
    let speaks = |&(raw, record): &Record<'_>| {
        speech_of(raw, record, are_messages).is_some_and(|json| !strings_in(json).is_empty())
    };
    let (first, _) = unknown.into_iter().find(speaks)?;
    let line = input.line(input.offset(first));
    Some(format!("line {line}: a record of an unknown type holds text and was left out, as is any later one"))
}

/// `silent` are the records of a whole log in which its reader understood nothing.
pub(crate) fn check_log(input: Input<'_>, log: &Transcript, silent: &[Record<'_>]) -> Result<()> {
    let abandoned = log.abandoned.iter().flat_map(|branch| &branch.messages);
    let summaries = log.host_summaries.iter().map(|summary| summary.text.trim());
    let understood: Vec<&str> = log.messages.iter().chain(abandoned).flat_map(texts_of).chain(summaries).collect();
    let size: usize = understood.iter().map(|text| text.len()).sum();

    let spoken = silent.iter().filter_map(|&(raw, record)| Some((raw, speech_of(raw, record, size == 0)?)));
    let spoken: Vec<_> = spoken.collect();
    if spoken.iter().map(|(_, json)| json.len()).sum::<usize>() <= size {
        return Ok(());
    }
    // Logs repeat records.
    let understood: HashSet<&str> = understood.into_iter().collect();
    let mut unread: HashSet<String> = spoken.iter().flat_map(|(_, json)| strings_in(json)).collect();
    unread.retain(|text| !understood.contains(text.as_str()));
    if unread.iter().map(String::len).sum::<usize>() <= size {
        return Ok(());
    }
    let first = spoken.iter().find(|(_, json)| strings_in(json).iter().any(|text| unread.contains(text)));
    Err(mostly_unread(input, first.map_or(input.text, |(raw, _)| raw)))
}

/// The JSON of what a record says, if it looks like a turn of the conversation. With `any_text`, any text does.
fn speech_of<'a>(raw: &'a str, record: &'a Object<'_>, any_text: bool) -> Option<&'a str> {
    let kind = record.kind();
    if BOOKKEEPING.contains(&&*kind) {
        return None;
    }
    let is_speaker = |name: &str| name.split(['.', '_', '-']).any(|word| SPEAKERS.contains(&word));
    let wrapped = ["message", "payload", "data"].into_iter().find(|key| is_speaker(&record.object(key).word("role")));
    if let Some(key) = wrapped {
        return record.get(key);
    }
    if is_speaker(&record.word("role")) {
        return Some(raw);
    }
    let is_turn = any_text || is_speaker(&kind);
    SPEECH.iter().chain(&["data"]).find_map(|key| record.get(key)).filter(|_| is_turn)
}

fn mostly_unread(input: Input<'_>, first: &str) -> Error {
    input.stranger(first, "from here on, most of the text stands where no known format has it")
}
