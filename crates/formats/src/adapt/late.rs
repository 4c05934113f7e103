//! Results that follow no open call, in a format that has no place for them.

use throughline_core::{Item, Message, Pairing, Place, RepairKind, ToolResult};

use super::{Adapter, Piece};
use crate::{
    injected::LATE_RESULT,
    wire::{self, edit},
};

impl Adapter {
    /// A conversion turns the further results of a running call, and those that need no call, into text.
    pub(super) fn retell_late_results(&mut self, pieces: Vec<Piece>) -> Vec<Piece> {
        let is_unusual = |result: &ToolResult| result.is_running || result.stands_alone;
        if !pieces.iter().any(|piece| piece.converted && piece.message().results().any(is_unusual)) {
            return pieces;
        }
        let late: Vec<Place> = Pairing::of(&pieces).late.iter().filter_map(|exchange| exchange.result).collect();
        let mut out = Vec::with_capacity(pieces.len());
        for (message, piece) in pieces.into_iter().enumerate() {
            let is_late = |item: usize, content: &Item| matches!(content, Item::Result(result) if result.stands_alone || late.contains(&Place { message, item }));
            let items = piece.message().items().iter().enumerate();
            let picked = items.filter(|(item, content)| piece.converted && is_late(*item, content));
            let retold: Vec<Message> = picked.filter_map(|(_, content)| as_text(piece.message(), content)).collect();
            if retold.is_empty() {
                out.push(piece);
                continue;
            }
            self.repair(RepairKind::Block, &piece, "turned a result that this format has no place for into text");
            let rest = edit::without(piece.message(), is_late);
            out.extend(rest.into_iter().chain(retold).map(|message| piece.rewritten(message)));
        }
        out
    }
}

fn as_text(source: &Message, item: &Item) -> Option<Message> {
    let Item::Result(result) = item else { return None };
    let message = wire::user_text(source.format(), &format!("{LATE_RESULT}\n{}", result.text));
    let mut provenance = source.provenance().clone();
    provenance.injected = true;
    Some(message.with_provenance(provenance))
}
