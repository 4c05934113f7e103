//! Mends the blocks of messages.

use throughline_core::RepairKind;

use super::{Adapter, Piece};
use crate::wire::{self, Layout};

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
}
