//! Single messages of any wire format: reading, changing and converting them.
//!
//! A result counts as worked or failed where something beside its text says so, and otherwise as unknown:
//!
//! - Anthropic, Claude Code: `is_error`.
//! - Chat, LangChain: `"status": "success"` or `"error"` on the tool's message. Providers do not define this field, so
//!   send it only over the RPC or in a file.
//! - Responses: A `status` of `failed` or `incomplete`; a patch's `completed`; a shell's exit codes.
//! - Gemini: `error` in the response.
//! - Vercel AI SDK: The output's type, or the part's state. A denial is a failure.
//! - Codex, Gemini CLI, opencode, pi: The log's own status or exit code of the call.

pub(crate) mod attachments;
pub(crate) mod block;
pub(crate) mod edit;
mod image;
pub(crate) mod layout;
mod mend;
pub(crate) mod opaque;
mod pdf;
pub(crate) mod translate;
pub(crate) mod types;

use throughline_core::{Error, ErrorKind, Format, Item, Message, Result, Role};

pub(crate) use self::{
    image::Picture,
    layout::{Layout, Part},
    mend::mend,
    opaque::{describe, describes},
    pdf::Pdf,
};
use crate::{api, effects, injected, json::Object, untyped};

pub(crate) fn parse(format: Format, raw: &str) -> Result<Message> {
    let fields = Object::parse(raw).ok_or_else(|| Error::new(ErrorKind::Input, "a message must be a JSON object"))?;
    read(format, raw, fields)
}

/// Reads a message whose fields are already split out of `raw`.
pub(crate) fn read<'a>(format: Format, raw: &'a str, fields: Object<'a>) -> Result<Message> {
    let mut layout = Layout::open(format, fields).map_err(|cause| Error::new(ErrorKind::Input, cause))?;
    let mut items = layout.items();
    // What is in force must come from a host that we know, so it is read first.
    let effects = effects::of(&layout, &items);
    if layout.role == Role::User {
        injected::mark_command_prompts(&mut items);
        untyped::mark(&mut items);
    }
    let sound = mend(&mut layout, &items, false).is_empty();
    Ok(Message::new(format, raw, layout.role, items).with_effects(effects).with_sound(sound))
}

/// Reads a message that we put together from valid parts.
pub(crate) fn build(format: Format, fields: &Object<'_>) -> Message {
    parse(format, &fields.json()).expect("a message built from valid parts is valid")
}

/// `message` in the place of `old`, with what the log said about it.
pub(crate) fn succeed(old: &Message, message: Message) -> Message {
    message.with_provenance(old.provenance().clone())
}

/// A message of these content blocks.
pub(crate) fn message(format: Format, role: &str, blocks: &[Object<'_>]) -> Object<'static> {
    let parts: Vec<_> = blocks.iter().cloned().map(Part::Block).collect();
    api::of(format).message(role, &parts)
}

pub(crate) fn user_text(format: Format, text: &str) -> Message {
    build(format, &api::of(format).user_message(block::text(format, Role::User, text)))
}

pub(crate) fn is_only_reasoning(message: &Message) -> bool {
    !message.items().is_empty() && message.items().iter().all(|item| matches!(item, Item::Reasoning(_)))
}

/// The fields of a message.
pub(crate) fn fields(message: &Message) -> Object<'_> {
    Object::parse(message.raw()).unwrap_or_default()
}

pub(crate) fn is_blank(item: &Item) -> bool {
    matches!(item, Item::Text(text) if text.text.trim().is_empty())
}

/// Whether an item is a text that says too little for `format`.
pub(crate) fn is_refused_as_blank(format: Format, role: Role, item: &Item) -> bool {
    let is_white_space = role == Role::Assistant && matches!(item, Item::Text(text) if !text.text.is_empty());
    is_blank(item) && !(is_white_space && api::of(format).rules().takes_white_space)
}

/// Whether a message neither says nor sets anything.
pub(crate) fn is_empty(message: &Message) -> bool {
    message.items().iter().all(|item| is_refused_as_blank(message.format(), message.role(), item))
        && !has_settings(message)
}

/// Whether a message has settings in fields of its own.
pub(crate) fn has_settings(message: &Message) -> bool {
    message.effects().directives.iter().any(|directive| directive.item.is_none())
}

pub(crate) fn has_opaque(message: &Message, kind: &str) -> bool {
    message.items().iter().any(|item| matches!(item, Item::Opaque(opaque) if opaque.kind == kind))
}

/// The indexes of the blocks of a reply that have Anthropic's citations.
pub(crate) fn citing_blocks(message: &Message) -> Vec<usize> {
    if message.role() != Role::Assistant || !message.raw().contains("\"citations\"") {
        return Vec::new();
    }
    let fields = fields(message);
    let blocks = fields.objects("content");
    (0..blocks.len()).filter(|&at| !blocks[at].objects("citations").is_empty()).collect()
}
