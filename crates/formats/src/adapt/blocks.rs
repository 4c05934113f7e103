//! Mends the blocks of messages.

use throughline_core::RepairKind;

use super::{Adapter, Piece};
use crate::{
    json,
    wire::{self, Layout, edit},
};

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

    /// Takes the citations off these blocks of a reply's `content`. Their words stay.
    pub fn remove_citations(&mut self, piece: &mut Piece, blocks: &[usize]) {
        if blocks.is_empty() {
            return;
        }
        let uncited = edit::with_fields(piece.message(), |fields| {
            let mut content = fields.objects("content");
            blocks.iter().for_each(|&at| content[at].remove("citations"));
            let content = json::list_of(&content);
            fields.set("content", content);
        });
        self.repair(RepairKind::Citation, piece, "removed a citation whose source is gone or has moved");
        *piece = piece.rewritten(uncited);
    }
}
