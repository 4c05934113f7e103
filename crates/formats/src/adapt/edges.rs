//! Mends roles: who speaks first, and where a system message may stand.

use throughline_core::{Entry, EntryKind, Format, Item, Reference, RepairKind, Role};

use super::{Adapter, Piece};
use crate::{
    injected::OUR_NOTICE,
    json::Object,
    wire::{self, edit},
};

impl Adapter {
    /// `first` is the first entry that came in, which may be gone by now.
    pub(super) fn mend_edges(&mut self, mut pieces: Vec<Piece>, first: &Piece) -> Vec<Piece> {
        for at in 0..pieces.len() {
            if pieces[at].message().role() == Role::System && !self.allows_system(&pieces, at) {
                let piece = &mut pieces[at];
                self.repair(RepairKind::Role, piece, "gave a late system message the user's role");
                let message = edit::with_fields(piece.message(), |fields| fields.set("role", "\"user\""));
                let mut provenance = message.provenance().clone();
                provenance.injected = true;
                *piece = piece.rewritten(message.with_provenance(provenance));
            }
        }
        if !self.starts_well(&pieces) {
            self.repair(RepairKind::Role, first, "added a user message, since the list must start with one");
            let message = wire::user_text(self.format, &format!("{OUR_NOTICE}the conversation starts here]"));
            let entry = Entry::new(EntryKind::Repair, Reference(first.entry.first.0.saturating_sub(1)), message);
            pieces.insert(0, Piece { entry, ..*first });
        }
        pieces
    }

    fn allows_system(&self, pieces: &[Piece], at: usize) -> bool {
        let is_named =
            |role| Object::parse(pieces[at].message().raw()).is_some_and(|fields| fields.word("role") == role);
        match self.format {
            Format::Responses => true,
            Format::Anthropic => {
                let after_user = at > 0 && pieces[at - 1].message().role() == Role::User;
                after_user && pieces.get(at + 1).is_none_or(Piece::is_reply) && is_named("system")
            }
            _ => at > 0 && is_named("developer"),
        }
    }

    fn starts_well(&self, pieces: &[Piece]) -> bool {
        if self.format == Format::Responses {
            return !pieces.is_empty();
        }
        let Some(first) = pieces.iter().map(Piece::message).find(|message| message.role() != Role::System) else {
            return false;
        };
        let compacted = matches!(first.items().first(), Some(Item::Opaque(opaque)) if opaque.kind == "compaction");
        first.role() == Role::User || (self.format == Format::Anthropic && compacted)
    }
}
