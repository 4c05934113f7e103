//! Makes any history a list that a provider accepts, in passes that each mend one kind of fault.

mod blocks;
mod edges;
mod ids;
mod late;
mod names;
mod rounds;

use throughline_core::{Adapted, Entry, EntryKind, Format, Message, Repair, RepairKind, Role};

pub(crate) use self::edges::as_users;
use crate::{
    api::{self, Api, Rules},
    wire::{self, translate::translate},
};

/// What a repair says of reasoning that a provider has signed.
pub(crate) const SIGNED_ELSEWHERE: &str = "removed reasoning that was signed for another history";
pub(crate) const DANGLING: &str = "removed reasoning that no reply follows";

/// An entry on its way through the passes.
#[derive(Clone)]
pub(crate) struct Piece {
    pub entry: Entry,
    /// The index of the entry that it came from.
    pub source: usize,
    /// Whether it came in another format, so that it has no shape of its own to keep.
    pub converted: bool,
}

impl Piece {
    pub fn message(&self) -> &Message {
        &self.entry.message
    }

    pub fn is_reply(&self) -> bool {
        self.message().role() == Role::Assistant
    }

    fn has_calls(&self) -> bool {
        self.message().calls().next().is_some()
    }

    pub fn is_only_results(&self) -> bool {
        let items = self.message().items();
        !items.is_empty() && self.message().results().count() == items.len()
    }

    pub fn rewritten(&self, message: Message) -> Self {
        Self { entry: self.entry.rewritten(message), ..*self }
    }

    /// A message that a repair adds after this one.
    fn followed_by(&self, message: Message) -> Self {
        Self { entry: Entry::new(EntryKind::Repair, self.entry.last, message), ..*self }
    }
}

impl AsRef<Message> for Piece {
    fn as_ref(&self) -> &Message {
        self.message()
    }
}

pub(crate) struct Adapter {
    format: Format,
    api: &'static dyn Api,
    rules: &'static Rules,
    repairs: Vec<Repair>,
    /// The first entry whose prefix is no longer what the provider signed.
    pub edited_from: usize,
}

impl Adapter {
    /// Records a repair that changes what the model reads.
    pub fn repair(&mut self, kind: RepairKind, piece: &Piece, detail: &str) {
        self.edited_from = self.edited_from.min(piece.source);
        self.report(kind, piece, detail);
    }

    fn report(&mut self, kind: RepairKind, piece: &Piece, detail: &str) {
        self.repairs.push(Repair::new(kind, piece.entry.first, detail));
    }

    /// For each piece, whether it is reasoning that leads to nothing that the model said or did.
    pub fn dangling_reasoning(pieces: &[Piece]) -> Vec<bool> {
        let mut dangling = vec![false; pieces.len()];
        let mut reply_follows = false;
        for (at, piece) in pieces.iter().enumerate().rev() {
            let is_reasoning = wire::is_only_reasoning(piece.message());
            reply_follows = piece.is_reply() && (!is_reasoning || reply_follows);
            dangling[at] = is_reasoning && !reply_follows;
        }
        dangling
    }

    fn convert(&mut self, pieces: Vec<Piece>) -> Vec<Piece> {
        let mut out = Vec::with_capacity(pieces.len());
        for piece in pieces {
            if !piece.converted {
                out.push(piece);
                continue;
            }
            let translated = translate(piece.message(), self.format, false);
            if translated.lossy {
                self.repair(RepairKind::Block, &piece, "turned a block that this format lacks into text");
            }
            out.extend(translated.messages.into_iter().map(|message| piece.rewritten(message)));
        }
        out
    }
}

pub(crate) fn adapt(entries: Vec<Entry>, format: Format, edited_from: Option<usize>) -> Adapted {
    let api = api::of(format);
    let mut adapter = Adapter {
        format,
        api,
        rules: api.rules(),
        repairs: Vec::new(),
        edited_from: edited_from.unwrap_or(usize::MAX),
    };
    let piece = |(source, entry): (usize, Entry)| Piece { converted: entry.message.format() != format, source, entry };
    let mut pieces: Vec<_> = entries.into_iter().enumerate().map(piece).collect();
    let Some(first) = pieces.first().cloned() else { return Adapted::default() };

    api.repair_first(&adapter, &mut pieces);
    let pieces = adapter.retell_late_results(pieces);
    let pieces = adapter.settle_ids(pieces);
    let pieces = pieces.into_iter().filter_map(|piece| adapter.mend_blocks(piece)).collect();
    let pieces = adapter.convert(pieces);
    let mut pieces = adapter.arrange(pieces);
    // Removing reasoning can empty a message and so change what stands at an edge, which is a repair in its turn.
    loop {
        let before = adapter.repairs.len();
        pieces = api.repair_last(&mut adapter, pieces);
        pieces = adapter.mend_edges(pieces, &first);
        if adapter.repairs.len() == before {
            break;
        }
    }
    let mut adapted = Adapted::default();
    adapted.entries = adapter.join_replies(pieces).into_iter().map(|piece| piece.entry).collect();
    adapted.repairs = adapter.repairs;
    adapted.repairs.sort_by_key(|repair| repair.reference);
    adapted
}
