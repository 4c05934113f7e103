//! Mends the blocks of messages, and those of the provider's own that depend on others.

use std::collections::{HashMap, HashSet};

use throughline_core::{Edit, Format, Item, RepairKind, Role};

use super::{Adapter, Piece};
use crate::wire::{self, Layout, edit};

impl Adapter {
    pub(super) fn mend_blocks(&mut self, piece: Piece) -> Option<Piece> {
        let message = piece.message();
        if wire::is_empty(message) {
            self.repair(RepairKind::Blank, &piece, "left out an empty message");
            return None;
        }
        let Some(mut layout) = (!message.is_sound()).then(|| Layout::of(message)).flatten() else { return Some(piece) };
        let mends = wire::mend(&mut layout, message.items(), piece.converted);
        if mends.is_empty() {
            return Some(piece);
        }
        mends.into_iter().for_each(|(kind, detail)| self.repair(kind, &piece, detail));
        layout.close(message).map(|mended| piece.rewritten(mended))
    }

    /// Turns into text a server tool's call or result that lacks the other, and a signed compaction that is not first.
    pub(super) fn mend_provider_blocks(&mut self, mut pieces: Vec<Piece>) -> Vec<Piece> {
        if self.format != Format::Anthropic {
            return pieces;
        }
        let (mut waiting, mut stray) = (HashMap::new(), HashSet::new());
        for (at, piece) in pieces.iter().enumerate() {
            // Only a turn that is paused, or waits for the client's tools, may leave a server's call open.
            if piece.message().role() == Role::User && !piece.is_only_results() && !waiting.is_empty() {
                stray.extend(std::mem::take(&mut waiting).into_values());
            }
            let has_opaque = piece.message().items().iter().any(|item| matches!(item, Item::Opaque(_)));
            let Some(layout) = has_opaque.then(|| Layout::of(piece.message())).flatten() else { continue };
            for (item, block) in layout.blocks().enumerate() {
                let kind = block.kind();
                if kind.ends_with("_tool_use") {
                    stray.extend(waiting.insert(block.word("id").into_owned(), (at, item)));
                } else if (kind.ends_with("_tool_result") && waiting.remove(&*block.word("tool_use_id")).is_none())
                    || (kind == "compaction" && block.has("signature") && (at, item) != (0, 0))
                {
                    stray.insert((at, item));
                }
            }
        }
        for (at, piece) in pieces.iter_mut().enumerate().filter(|_| !stray.is_empty()) {
            let as_text = |(item, content): (usize, &Item)| match content {
                Item::Opaque(opaque) if stray.contains(&(at, item)) => {
                    Some(Edit::Replace { item, text: wire::describe(opaque) })
                }
                _ => None,
            };
            let edits: Vec<_> = piece.message().items().iter().enumerate().filter_map(as_text).collect();
            if let Some(mended) = edit::edit(piece.message(), &edits).filter(|_| !edits.is_empty()) {
                self.repair(RepairKind::Block, piece, "turned a provider's block that cannot stand here into text");
                *piece = piece.rewritten(mended);
            }
        }
        pieces
    }
}
