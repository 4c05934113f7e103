use std::borrow::Cow;

use crate::{Item, Message};

impl Message {
    /// All that can be read in it, as plain text. A message of one text or one result reads as exactly that, so that a
    /// stub's offset counts its lines.
    pub fn readable(&self) -> String {
        let labelled = self.items().len() > 1;
        let parts = self.items().iter().filter_map(|item| match item {
            Item::Text(text) => Some(Cow::from(&text.text)),
            Item::Result(result) => {
                let label = if labelled { format!("[result of {}]\n", result.call_id) } else { String::new() };
                Some(format!("{label}{}{}", result.text, "\n[image]".repeat(result.images.len())).into())
            }
            Item::Call(call) => {
                let argument = |(name, value): (String, serde_json::Value)| match value {
                    serde_json::Value::String(text) => format!("\n{name}: {text}"),
                    other => format!("\n{name}: {other}"),
                };
                let arguments: String = call.arguments_object().into_iter().map(argument).collect();
                Some(format!("[call {} of {}]{arguments}", call.id, call.name).into())
            }
            Item::Reasoning(reasoning) if !reasoning.text.is_empty() => {
                Some(format!("[reasoning]\n{}", reasoning.text).into())
            }
            Item::Image(_) => Some("[image]".into()),
            Item::Opaque(opaque) => Some(format!("[{}]\n{}", opaque.kind, opaque.text).into()),
            _ => None,
        });
        parts.collect::<Vec<_>>().join("\n")
    }
}
