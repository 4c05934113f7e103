//! Makes any history a list that a provider accepts, in passes that each mend one kind of fault.
//!
//! `check` reports these faults; `convert`, `compact` and `export` mend them and report each repair. Calls of the last
//! round may stay open, and a list may end on the assistant's text. These are valid too, and stay as they are: the late
//! result of an asynchronous call, a Responses output without a call id, and a system turn that holds tools or settings
//! but no text.
//!
//! - A result that answers no call: Left out.
//! - A call that was never answered: Gets a stub result.
//! - A message between a call and its result: Moves after the round's results.
//! - An Anthropic or Gemini call or its results spread over several messages: Joined.
//! - A missing id, except for Gemini, or one repeated among calls that wait together; for Anthropic, any repeated or
//!   malformed id: Renamed to `ID_2`, `ID_3`, ….
//! - Arguments that are not a JSON object: Wrapped as `{"input": "…"}`.
//! - A call that names no tool: Named `unnamed`.
//! - A blank block or an empty message: Left out.
//! - A late system message in a list that is converted to Chat, one that Anthropic does not allow there, or any in
//!   Gemini: Takes the user's role.
//! - The assistant speaks first, in Chat, Anthropic or Gemini: A user message is added.
//! - A block of another format, a damaged picture, half of a server tool's pair: Respelled, or turned into text.
//! - A citation whose document or search result is gone or has moved: Removed; the text stays.
//! - Reasoning that no reply follows, or that Responses could not load: Removed; the reply's items lose their ids.
//! - Signed thinking after an edit or a repair, in Chat too: Removed, except for models that demand it back, such as
//!   DeepSeek and Kimi.
//!
//! `check` also reports two faults of a whole request, which `convert` leaves: over 128 tools in Chat or Responses, and
//! over 100 pictures and PDF pages in Anthropic.
//!
//! `compact` reports reasoning that `store: false` makes unloadable as a note, since it goes only as the request is
//! written.
//!
//! Text that a repair adds starts with `[throughline: `. A valid list comes back unchanged, unknown fields and blocks
//! included.
//!
//! A Responses request with `previous_response_id`, `conversation` or an `item_reference`, an Anthropic one that
//! continues a `thread`, and a Gemini one with `cachedContent` have history that only the provider holds, and are not
//! repaired. A provider's own compaction that opens a list is kept with the leading instructions: in Responses together
//! with the user messages before it, in Anthropic with the rest of its reply, unless that calls a tool. So is the text
//! that a conversion made of it. A signed compaction block that would not stand first becomes text.

mod blocks;
mod edges;
mod ids;
mod late;
mod names;
mod rounds;

use throughline_core::{Adapted, Entry, EntryKind, Format, Message, Repair, RepairKind, Role};

pub(crate) use self::edges::{as_users, with_hosts_words_marked};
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
    for piece in pieces.iter_mut().filter(|piece| piece.converted) {
        if let Some(marked) = with_hosts_words_marked(piece.message()) {
            *piece = piece.rewritten(marked);
        }
    }
    let mut adapted = Adapted::default();
    adapted.entries = adapter.join_replies(pieces).into_iter().map(|piece| piece.entry).collect();
    adapted.repairs = adapter.repairs;
    adapted.repairs.sort_by_key(|repair| repair.reference);
    adapted
}
