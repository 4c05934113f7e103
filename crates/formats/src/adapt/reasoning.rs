//! Removes reasoning that can no longer be sent.

use throughline_core::{EntryKind, Format, Item, Message, RepairKind, Role, internal::Effects};

use super::{Adapter, Piece, signed::without_claudes_thinking};
use crate::{
    json::Object,
    wire::{self, edit},
};

fn is_reasoning(message: &Message) -> bool {
    !message.items().is_empty() && message.items().iter().all(|item| matches!(item, Item::Reasoning(_)))
}

fn is_bound(item: &Item) -> bool {
    matches!(item, Item::Reasoning(reasoning) if reasoning.bound)
}

fn has_field(message: &Message, key: &str) -> bool {
    Object::parse(message.raw()).is_some_and(|fields| fields.has(key))
}

/// A Responses item without the id by which the provider would ask for its reasoning.
fn unlinked(message: &Message) -> Option<Message> {
    let linked = message.role() == Role::Assistant && has_field(message, "type") && has_field(message, "id");
    // What is in force, and the parts of the provider's own exchanges, are invalid without their ids.
    let is_providers = matches!(message.items(), [Item::Opaque(_)]) && *message.effects() != Effects::default();
    let needs_id = is_providers || wire::has_opaque(message, "item_reference");
    (linked && !needs_id).then(|| edit::with_fields(message, |fields| fields.remove("id")))
}

/// Whether a request tells Responses to store nothing.
pub(crate) fn stores_nothing(format: Format, request: &Object<'_>) -> bool {
    format == Format::Responses && request.get("store") == Some("false")
}

/// Whether it is reasoning that only a provider who stores replies could look up.
pub(crate) fn needs_store(message: &Message) -> bool {
    let names_only = |fields: Object<'_>| fields.has("id") && !fields.has("encrypted_content");
    is_reasoning(message) && Object::parse(message.raw()).is_some_and(names_only)
}

/// A Responses list without the reasoning that only a provider who stores replies could look up.
pub(crate) fn without_stored(messages: &[Message]) -> Vec<Message> {
    let mut removed = false;
    let keep = |message: &Message| {
        if is_reasoning(message) {
            removed = needs_store(message);
            return (!removed).then(|| message.clone());
        }
        removed &= message.role() == Role::Assistant;
        removed.then(|| unlinked(message)).flatten().or_else(|| Some(message.clone()))
    };
    messages.iter().filter_map(keep).collect()
}

impl Adapter {
    /// A Responses reply whose start was cut out may have lost its reasoning, so its items lose their ids.
    pub(super) fn unlink_cut_reasoning(&self, mut pieces: Vec<Piece>) -> Vec<Piece> {
        let mut cut = false;
        for at in (self.edited_from.max(1)..pieces.len()).filter(|_| self.format == Format::Responses) {
            let before = pieces[at - 1].entry.last.0;
            let is_hidden = pieces[at].entry.kind == EntryKind::Hidden;
            let first = pieces[at].entry.first.0;
            // What a compaction carries is older than the checkpoint before it.
            let follows_gap = first > before.saturating_add(1) || (first < before && !is_hidden);
            let piece = &mut pieces[at];
            cut = (cut || follows_gap) && piece.is_reply() && !piece.converted && !is_reasoning(piece.message());
            if let Some(message) = cut.then(|| unlinked(piece.message())).flatten() {
                *piece = piece.rewritten(message);
            }
        }
        pieces
    }

    fn unsign_chat_reply(&mut self, piece: Piece) -> Option<Piece> {
        let is_stale = piece.is_reply() && piece.source >= self.edited_from;
        let Some(unsigned) = is_stale.then(|| without_claudes_thinking(piece.message())).flatten() else {
            return Some(piece);
        };
        self.repair(RepairKind::Reasoning, &piece, "removed reasoning that was signed for another history");
        (!wire::is_empty(&unsigned)).then(|| piece.rewritten(unsigned))
    }

    pub(super) fn remove_reasoning(&mut self, pieces: Vec<Piece>) -> Vec<Piece> {
        if self.format == Format::Chat {
            return pieces.into_iter().filter_map(|piece| self.unsign_chat_reply(piece)).collect();
        }
        // Whether each piece leads to something that the model said or did.
        let mut leads_on = vec![false; pieces.len() + 1];
        for (at, piece) in pieces.iter().enumerate().rev() {
            leads_on[at] = piece.is_reply() && (!is_reasoning(piece.message()) || leads_on[at + 1]);
        }
        let (mut out, mut removed) = (Vec::with_capacity(pieces.len()), false);
        for (piece, leads_on) in pieces.into_iter().zip(leads_on) {
            let message = piece.message();
            let alone = is_reasoning(message);
            let mut rest = None;
            if alone && !leads_on {
                self.repair(RepairKind::Reasoning, &piece, "removed reasoning that no reply follows");
                continue;
            } else if self.format == Format::Anthropic {
                if piece.source >= self.edited_from && message.items().iter().any(is_bound) {
                    self.repair(RepairKind::Reasoning, &piece, "removed reasoning that was signed for another history");
                    let Some(unsigned) = edit::without(message, |_, item| is_bound(item)) else { continue };
                    rest = Some(unsigned);
                }
            } else if alone {
                removed = !["id", "encrypted_content", "content"].iter().any(|key| has_field(message, key));
                if removed {
                    self.repair(RepairKind::Reasoning, &piece, "removed reasoning of which only a summary is left");
                    continue;
                } else if !has_field(message, "summary") {
                    self.repair(RepairKind::Reasoning, &piece, "gave reasoning the empty summary that it needs");
                    rest = Some(edit::with_fields(message, |fields| fields.set("summary", "[]")));
                }
            } else {
                removed &= piece.is_reply();
                rest = removed.then(|| unlinked(message)).flatten();
            }
            out.push(match rest {
                Some(message) => piece.rewritten(message),
                None => piece,
            });
        }
        out
    }
}
