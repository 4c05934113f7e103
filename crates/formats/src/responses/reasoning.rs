//! Reasoning is an item that the provider links, by ids, to the items that followed it.

use throughline_core::{EntryKind, Item, Message, RepairKind, Role, effects::Effects};

use crate::{
    adapt::{Adapter, DANGLING, Piece},
    json::Object,
    wire::{self, edit, is_only_reasoning},
};

fn has_field(message: &Message, key: &str) -> bool {
    wire::fields(message).has(key)
}

/// An item without the id by which the provider would ask for its reasoning.
fn unlinked(message: &Message) -> Option<Message> {
    let linked = message.role() == Role::Assistant && has_field(message, "type") && has_field(message, "id");
    // What is in force, and the parts of the provider's own exchanges, are invalid without their ids.
    let is_providers = matches!(message.items(), [Item::Opaque(_)]) && *message.effects() != Effects::default();
    let needs_id = is_providers || wire::has_opaque(message, "item_reference");
    (linked && !needs_id).then(|| edit::with_fields(message, |fields| fields.remove("id")))
}

/// Whether a request tells the provider to store nothing.
pub(super) fn stores_nothing(request: &Object<'_>) -> bool {
    request.get("store") == Some("false")
}

/// Whether it is reasoning that only a provider who stores replies could look up.
pub(super) fn needs_store(message: &Message) -> bool {
    let names_only = |fields: Object<'_>| fields.has("id") && !fields.has("encrypted_content");
    is_only_reasoning(message) && Object::parse(message.raw()).is_some_and(names_only)
}

/// A list without the reasoning that only a provider who stores replies could look up.
pub(super) fn without_stored(messages: &[Message]) -> Vec<Message> {
    let mut removed = false;
    let keep = |message: &Message| {
        if is_only_reasoning(message) {
            removed = needs_store(message);
            return (!removed).then(|| message.clone());
        }
        removed &= message.role() == Role::Assistant;
        removed.then(|| unlinked(message)).flatten().or_else(|| Some(message.clone()))
    };
    messages.iter().filter_map(keep).collect()
}

/// A reply whose start was cut out may have lost its reasoning, so its items lose their ids.
pub(super) fn unlink_cut_reasoning(adapter: &Adapter, pieces: &mut [Piece]) {
    let mut cut = false;
    for at in adapter.edited_from.max(1)..pieces.len() {
        let before = pieces[at - 1].entry.last.0;
        let is_hidden = pieces[at].entry.kind == EntryKind::Hidden;
        let first = pieces[at].entry.first.0;
        // What a compaction carries is older than the checkpoint before it.
        let follows_gap = first > before.saturating_add(1) || (first < before && !is_hidden);
        let piece = &mut pieces[at];
        cut = (cut || follows_gap) && piece.is_reply() && !piece.converted && !is_only_reasoning(piece.message());
        if let Some(message) = cut.then(|| unlinked(piece.message())).flatten() {
            *piece = piece.rewritten(message);
        }
    }
}

/// Removes the reasoning that the provider could not load, and unlinks the reply that followed it.
pub(super) fn remove_unloadable(adapter: &mut Adapter, pieces: Vec<Piece>) -> Vec<Piece> {
    let dangling = Adapter::dangling_reasoning(&pieces);
    let mut kept = Vec::with_capacity(pieces.len());
    let mut follows_removed = false;
    for (piece, is_dangling) in pieces.into_iter().zip(dangling) {
        let message = piece.message();
        if is_dangling {
            adapter.repair(RepairKind::Reasoning, &piece, DANGLING);
            continue;
        }
        let rewritten = if is_only_reasoning(message) {
            follows_removed = !["id", "encrypted_content", "content"].iter().any(|key| has_field(message, key));
            if follows_removed {
                adapter.repair(RepairKind::Reasoning, &piece, "removed reasoning of which only a summary is left");
                continue;
            }
            (!has_field(message, "summary")).then(|| {
                adapter.repair(RepairKind::Reasoning, &piece, "gave reasoning the empty summary that it needs");
                edit::with_fields(message, |fields| fields.set("summary", "[]"))
            })
        } else {
            follows_removed &= piece.is_reply();
            follows_removed.then(|| unlinked(message)).flatten()
        };
        kept.push(match rewritten {
            Some(message) => piece.rewritten(message),
            None => piece,
        });
    }
    kept
}
