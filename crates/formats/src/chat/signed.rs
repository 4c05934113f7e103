//! Claude's signed thinking, as gateways carry it in a Chat reply.

use throughline_core::Message;

use crate::{
    json::{self, Object},
    wire::edit,
};

/// The reply without that thinking. `None` if it has none. Other providers' signatures bind only their own call.
pub(super) fn without_claudes_thinking(reply: &Message) -> Option<Message> {
    if !["thinking", "reasoning_details"].iter().any(|name| reply.raw().contains(name)) {
        return None;
    }
    let mut changed = false;
    let unsigned = edit::with_fields(reply, |fields| changed = unsign(fields));
    changed.then_some(unsigned)
}

fn unsign(fields: &mut Object<'_>) -> bool {
    let mut changed = remove_from(fields, "thinking_blocks", is_signed_block);
    changed |= remove_from(fields, "content", is_signed_block);
    changed |= remove_from(fields, "reasoning_details", is_claudes_detail);

    // LiteLLM keeps a second copy here.
    let mut copy = fields.object("provider_specific_fields").into_owned();
    if remove_from(&mut copy, "thinking_blocks", is_signed_block) {
        fields.set("provider_specific_fields", copy.json());
        changed = true;
    }
    changed
}

fn is_signed_block(block: &Object<'_>) -> bool {
    block.kind() == "redacted_thinking" || (block.kind() == "thinking" && block.name("signature").is_some())
}

fn is_claudes_detail(detail: &Object<'_>) -> bool {
    match detail.name("format") {
        Some(format) => format.starts_with("anthropic"),
        None => detail.name("signature").is_some(),
    }
}

/// Takes elements out of the list under `key`, and says whether there were any.
fn remove_from(fields: &mut Object<'_>, key: &'static str, unwanted: fn(&Object<'_>) -> bool) -> bool {
    let (removed, kept): (Vec<_>, Vec<_>) = fields.objects(key).into_iter().partition(unwanted);
    if removed.is_empty() {
        return false;
    }
    match (kept.is_empty(), key) {
        (true, "content") => fields.set(key, "null"),
        (true, _) => fields.remove(key),
        (false, _) => fields.set(key, json::list_of(&kept)),
    }
    true
}
