//! Hiding the secrets of a whole message.

use serde_json::Value;

use super::{MARK, is_secret_field, redact};
use crate::{Document, Item, Message, Text, json};

impl Document {
    /// The same without secrets: in its items, its raw JSON, and the messages around it.
    #[must_use]
    pub fn redacted(&self) -> Self {
        Self {
            reference: self.reference,
            message: redact_message(&self.message),
            calls: self.calls.iter().map(redact_message).collect(),
            request: self.request.as_ref().map(redact_message),
        }
    }
}

fn redact_message(message: &Message) -> Message {
    let items = message.items().iter().map(redact_item).collect();
    let mut provenance = message.provenance().clone();
    provenance.extra = provenance.extra.as_deref().map(redact_json);
    Message::new(message.format(), redact_json(message.raw()), message.role(), items).with_provenance(provenance)
}

fn redact_item(item: &Item) -> Item {
    let mut item = item.clone();
    match &mut item {
        Item::Text(text) => *text = redact_text(text),
        Item::Call(call) => call.arguments = redact_json(&call.arguments),
        Item::Result(result) => result.text = redact_json(&result.text),
        Item::Reasoning(reasoning) => reasoning.text = redact(&reasoning.text).into_owned(),
        Item::Opaque(opaque) => opaque.text = redact(&opaque.text).into_owned(),
        Item::Image(_) => {}
    }
    item
}

/// Each part is redacted apart, so that what the host injected is still known.
fn redact_text(text: &Text) -> Text {
    let mut redacted = Text::new("");
    let mut copied = 0;
    for range in &text.injected {
        let (Some(typed), Some(injected)) = (text.text.get(copied..range.start), text.text.get(range.clone())) else {
            break;
        };
        redacted.text.push_str(&redact(typed));
        let start = redacted.text.len();
        redacted.text.push_str(&redact(injected));
        redacted.injected.push(start..redacted.text.len());
        if text.is_fetched(range) {
            redacted.fetched.push(start..redacted.text.len());
        }
        copied = range.end;
    }
    redacted.text.push_str(&redact(&text.text[copied..]));
    redacted
}

/// Redacts a text that may be JSON. That is done value by value, since escapes could disguise a secret.
fn redact_json(text: &str) -> String {
    let is_structured = text.trim_start().starts_with(['{', '[']);
    let parsed = is_structured.then(|| json::parse::<Value>(text).ok()).flatten();
    let Some(original) = parsed else { return redact(text).into_owned() };
    let mut value = original.clone();
    redact_value("", &mut value);
    // Parsing keeps only the last value of a repeated key, so the text itself has its say.
    if value == original { redact(text).into_owned() } else { value.to_string() }
}

fn redact_value(name: &str, value: &mut Value) {
    match value {
        Value::String(text) if is_secret_field(name, text) => *text = MARK.to_owned(),
        Value::String(text) => *text = redact_json(text),
        Value::Number(number) if is_secret_field(name, &number.to_string()) => *value = MARK.into(),
        Value::Array(values) => values.iter_mut().for_each(|value| redact_value(name, value)),
        Value::Object(fields) => fields.iter_mut().for_each(|(name, value)| redact_value(name, value)),
        Value::Null | Value::Bool(_) | Value::Number(_) => {}
    }
}
