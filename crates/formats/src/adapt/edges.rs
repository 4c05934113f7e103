//! Mends roles: who speaks first, and where a system message may stand.

use throughline_core::{Edit, Entry, EntryKind, HOSTS_WORDS, Item, Message, Origin, Reference, RepairKind, Role, Text};

use super::{Adapter, Piece};
use crate::{
    injected::OUR_NOTICE,
    wire::{self, edit},
};

/// A system message in the user's role, marked as not the user's words.
pub(crate) fn as_users(turn: &Message) -> Message {
    let message = edit::with_fields(turn, |fields| {
        fields.set("role", "\"user\"");
        fields.remove("clear_at");
    });
    let mut provenance = message.provenance().clone();
    provenance.injected = true;
    message.with_provenance(provenance)
}

/// A converted message has no log beside it, so it must say by itself that the user did not type it.
pub(crate) fn with_hosts_words_marked(message: &Message) -> Option<Message> {
    if message.role() != Role::User || !message.provenance().injected {
        return None;
    }
    let looks_typed =
        |text: &Text| text.origins().any(|(part, origin)| origin == Origin::User && !part.trim().is_empty());
    let mark = |(item, content): (usize, &Item)| match content {
        Item::Text(text) if looks_typed(text) => {
            Some(Edit::Replace { item, text: format!("{HOSTS_WORDS}\n{}", text.text) })
        }
        _ => None,
    };
    let edits: Vec<_> = message.items().iter().enumerate().filter_map(mark).collect();
    edit::edit(message, &edits)
}

impl Adapter {
    /// `first` is the first entry that came in, which may be gone by now.
    pub(super) fn mend_edges(&mut self, mut pieces: Vec<Piece>, first: &Piece) -> Vec<Piece> {
        if pieces.first().is_some_and(|first| self.rules.starts_with_user && wire::has_settings(first.message())) {
            self.open_with_notice(&mut pieces, first);
        }
        for at in 0..pieces.len() {
            if pieces[at].message().role() == Role::System && !self.allows_system(&pieces, at) {
                let piece = &mut pieces[at];
                self.repair(RepairKind::Role, piece, "gave a late system message the user's role");
                *piece = piece.rewritten(as_users(piece.message()));
            }
        }
        if !self.starts_well(&pieces) {
            self.open_with_notice(&mut pieces, first);
        }
        pieces
    }

    fn open_with_notice(&mut self, pieces: &mut Vec<Piece>, first: &Piece) {
        self.repair(RepairKind::Role, first, "added a user message, since the list must start with one");
        let message = wire::user_text(self.format, &format!("{OUR_NOTICE}the conversation starts here]"));
        let entry = Entry::new(EntryKind::Repair, Reference(first.entry.first.0.saturating_sub(1)), message);
        pieces.insert(0, Piece { entry, ..*first });
    }

    fn allows_system(&self, pieces: &[Piece], at: usize) -> bool {
        let is_turn = |piece: &&Piece| piece.message().role() == Role::System;
        let before = pieces[..at].iter().rfind(|piece| !is_turn(piece));
        let after = pieces[at..].iter().find(|piece| !is_turn(piece));
        self.api.allows_system_turn(pieces[at].message(), before.map(Piece::message), after.map(Piece::message))
    }

    fn starts_well(&self, pieces: &[Piece]) -> bool {
        if !self.rules.starts_with_user {
            return !pieces.is_empty();
        }
        let Some(first) = pieces.iter().map(Piece::message).find(|message| message.role() != Role::System) else {
            return false;
        };
        let compacted = matches!(first.items().first(), Some(Item::Opaque(opaque)) if opaque.kind == "compaction");
        first.role() == Role::User || (self.rules.may_start_with_compaction && compacted)
    }
}
