//! Keeps the explicit breakpoints of OpenAI's two APIs in force.

use std::sync::LazyLock;

use memchr::memmem::Finder;
use throughline_core::{Message, Role};

use crate::{
    api,
    json::{self, Object},
    wire::block,
};

const BREAKPOINT: &str = "prompt_cache_breakpoint";

/// Sets the client's newest breakpoint again where it went with what was folded or shortened. In explicit mode a
/// request without one caches nothing.
pub(crate) fn keep_breakpoint(source: &[Message], messages: &mut [Message]) {
    let newest = source.iter().rev().enumerate().find_map(|(back, message)| Some((back, breakpoint(message)?)));
    let Some((back, marker)) = newest else { return };
    if messages.iter().rev().take(back + 1).any(|message| breakpoint(message).is_some()) {
        return;
    }
    let marked =
        messages.iter().enumerate().rev().find_map(|(at, message)| Some((at, with_breakpoint(message, &marker)?)));
    if let Some((at, message)) = marked {
        messages[at] = message;
    }
}

fn breakpoint(message: &Message) -> Option<String> {
    static FINDER: LazyLock<Finder<'_>> = LazyLock::new(|| Finder::new(BREAKPOINT));
    FINDER.find(message.raw().as_bytes())?;
    let fields = Object::parse(message.raw())?;
    let blocks = [fields.objects("content"), fields.objects("output")].concat();
    blocks.iter().rev().find_map(|block| block.get(BREAKPOINT).map(String::from))
}

/// `None` for a message that has no block of input to put it on.
fn with_breakpoint(message: &Message, marker: &str) -> Option<Message> {
    let fields = Object::parse(message.raw()).filter(|_| message.role() != Role::Assistant)?;
    let api = api::of(message.format());
    let key = match &*fields.kind() {
        "" | "message" => "content",
        _ if message.role() == Role::Tool && api.holds_text(&fields) => api.output_key(),
        _ => return None,
    };
    let mut blocks = match fields.text(key) {
        Some(text) => vec![block::text(message.format(), Role::User, &text)],
        None => fields.objects(key),
    };
    blocks.last_mut()?.set(BREAKPOINT, marker);
    Some(crate::wire::edit::with_fields(message, |fields| fields.set(key, json::list_of(&blocks))))
}
