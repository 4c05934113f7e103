//! Blocks that are carried along unread.

use serde_json::Value;
use throughline_core::{Item, Message, Opaque, Text, json::parse, tools};

use super::pdf::Pdf;
use crate::{injected::OUR_NOTICE, json::Object};

/// Fields that clients drop or move freely.
const VOLATILE: &[&str] = &["cache_control", "prompt_cache_breakpoint", "id", "status"];
const UNREADABLE: &[&str] = &["type", "id", "tool_use_id", "call_id", "media_type", "signature"];
/// A word longer than this is encoded bytes.
const LONGEST_WORD: usize = 512;
/// Rough allowances, since only the provider can open these: a PDF page is about 64K characters and 2K tokens.
const FILE_CHARS_PER_TOKEN: usize = 32;
const ENCRYPTED_CHARS_PER_TOKEN: usize = 8;

pub(crate) fn item(kind: &str, block: &Object<'_>) -> Opaque {
    let mut stable = block.clone();
    stable.take(|key| VOLATILE.contains(&key));
    let json = stable.json();
    let identity = parse(&json).unwrap_or(Value::String(json));
    let mut words = Vec::new();
    let mut extra_tokens = 0;
    // Tools that are declared as deferred take no room until a search loads them.
    let shown = (kind != "tool_search_output").then(|| without_deferred(&identity)).flatten();
    gather("", shown.as_ref().unwrap_or(&identity), &mut words, &mut extra_tokens);
    words.dedup();
    // A PDF is the same in every format's spelling.
    let pdf = Pdf::of(block).map(|pdf| Value::String(pdf.base64));
    let mut opaque = Opaque::new(kind, words.join("\n"), pdf.as_ref().unwrap_or(&identity));
    opaque.is_providers_tool = crate::reply::is_providers_tool(kind);
    opaque.extra_tokens = extra_tokens;
    opaque
}

/// An item with its list of tools as the model sees it. `None` if it has no such list.
fn without_deferred(item: &Value) -> Option<Value> {
    let tools = item.get("tools")?;
    let mut shown = item.clone();
    shown["tools"] = tools::without_deferred(tools, &|_| false);
    Some(shown)
}

fn gather<'a>(key: &str, value: &'a Value, words: &mut Vec<&'a str>, extra_tokens: &mut usize) {
    match value {
        Value::String(_) if UNREADABLE.contains(&key) => {}
        Value::String(text) if key.starts_with("encrypted") => *extra_tokens += text.len() / ENCRYPTED_CHARS_PER_TOKEN,
        Value::String(text) if is_encoded(text) => *extra_tokens += text.len() / FILE_CHARS_PER_TOKEN,
        Value::String(text) if !text.is_empty() => words.push(text),
        Value::Array(values) => values.iter().for_each(|value| gather(key, value, words, extra_tokens)),
        Value::Object(fields) => fields.iter().for_each(|(key, value)| gather(key, value, words, extra_tokens)),
        _ => {}
    }
}

pub(crate) fn is_encoded(text: &str) -> bool {
    text.len() > LONGEST_WORD && text.as_bytes()[..LONGEST_WORD].iter().all(u8::is_ascii_graphic) && !text.contains(' ')
}

/// The text that stands for a block where the block itself cannot.
pub(crate) fn describe(opaque: &Opaque) -> String {
    match opaque.text.trim() {
        "" => left_out(&opaque.kind),
        text => label(&opaque.kind) + text,
    }
}

/// Whether a message opens with what [`describe`] makes of a block of this kind.
pub(crate) fn describes(message: &Message, kind: &str) -> bool {
    let Some(Item::Text(Text { text, .. })) = message.items().first() else { return false };
    *text == left_out(kind) || text.starts_with(&label(kind))
}

fn left_out(kind: &str) -> String {
    format!("{OUR_NOTICE}{kind} left out]")
}

fn label(kind: &str) -> String {
    format!("[{kind}] ")
}
