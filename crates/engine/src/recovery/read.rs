//! Reading originals.
//!
//! `history_read` returns a message's pictures and PDFs as such, with its first page. That page's `attached` names
//! each, and says whether it follows or why not. Those of another session are never shown, since they cannot be
//! redacted.
//!
//! - The proxy: Blocks of the result; for Chat Completions and Gemini, a user's message after it. Files that the
//!   provider holds come too.
//! - MCP: Image blocks, and resources for PDFs.
//! - The plugins: The host's own pictures and files. pi and Hermes take no PDF in a result.
//! - `tool --attachments`, and the RPC: `attachments`: each has `reference`, `media_type`, `data` in base64 and perhaps
//!   `name`, or else a `url`.
//! - The library: `ToolReply::attachments`, once `ToolAccess::carries` is `Carries::Files`.

use std::sync::Arc;

use quick_cache::{
    OptionsBuilder, Weighter,
    sync::{Cache, DefaultLifecycle},
};
use serde::Serialize;
use throughline_core::{
    ArchiveId, Attachment, Document, Error, ErrorKind, Item, Message, Origin, Reference, Result, Role, redact,
};

use super::{Reach, branch::Branch};
use crate::{Address, Engine, runtime, session::lineage::Ancestor};

/// About 4,000 tokens of English or code.
pub(super) const PAGE_BYTES: usize = 16_000;
/// The most that is shown of each call that a result answers.
const CALL_BYTES: usize = 1_000;
/// A longer line counts as several, so that it can be paged too.
const LINE_BYTES: usize = 4_000;
/// The most text that is kept for the next page.
const OPEN_BYTES: u64 = 128 << 20;
const USUAL_OPEN_MESSAGES: usize = 64;

/// A page of one original.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Page {
    /// The original.
    pub reference: Reference,
    /// Whose message it is.
    pub origin: Origin,
    /// Whether it is off the session's current branch.
    pub rewound: bool,
    /// On the first page of a result: the start of the call that it answers.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub call: Option<String>,
    /// Whole lines of it. The pages, joined, are all its text.
    pub text: String,
    /// How many lines come before this page.
    pub offset: usize,
    /// The offset of the next page, if there is one.
    pub next_offset: Option<usize>,
    /// How many lines the original has.
    pub lines: usize,
}

/// What a page does with the secrets in its original.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Secrets {
    Shown,
    Redacted,
}

impl Engine {
    /// The page of an original that starts after `offset` lines, not redacted. An address that names a branch
    /// reaches no other.
    pub async fn read(&self, address: &Address, reference: Reference, offset: usize) -> Result<Page> {
        let reach = if address.branch.is_some() { Reach::Branch } else { Reach::Session };
        let reader = Reader::new(self, address, reach, Secrets::Shown).await?;
        let open = reader.open(reference).await?.ok_or_else(|| reader.missing(reference))?;
        reader.page(&open, offset, PAGE_BYTES)
    }
}

/// Opens the originals of one session that are within a reach.
pub(super) struct Reader<'a> {
    engine: &'a Engine,
    lineage: Vec<Ancestor>,
    branch: Branch,
    reach: Reach,
    secrets: Secrets,
    /// The newest original that is in reach.
    pub newest: Reference,
}

impl<'a> Reader<'a> {
    pub async fn new(engine: &'a Engine, address: &Address, reach: Reach, secrets: Secrets) -> Result<Self> {
        let session = engine.session(address).await?;
        let lineage = engine.lineage(&session).await?;
        let leaf = address.branch.unwrap_or(session.leaf);
        let branch = engine.branch_at(&lineage, leaf).await?;
        let newest = if reach == Reach::Branch { leaf } else { session.newest };
        Ok(Self { engine, lineage, branch, reach, secrets, newest })
    }

    pub fn missing(&self, reference: Reference) -> Error {
        let newest = self.newest;
        let message =
            format!("there is no message #{reference} here; the newest is #{newest}, and a search shows references");
        Error::new(ErrorKind::NotFound, message)
    }

    /// `None` if there is no such original within reach.
    pub async fn open(&self, reference: Reference) -> Result<Option<Arc<OpenMessage>>> {
        let in_reach = self.reach > Reach::Branch || self.branch.contains(reference);
        let holder = self.lineage.iter().find(|ancestor| in_reach && reference <= ancestor.newest);
        let Some(holder) = holder else { return Ok(None) };
        let key = (holder.archive, reference, self.secrets);
        if let Some(open) = self.engine.open_messages.0.get(&key) {
            return Ok(Some(open));
        }

        let Some(document) = self.engine.with_calls(&self.lineage, reference).await? else { return Ok(None) };
        let codec = self.engine.codec.clone();
        let secrets = self.secrets;
        let open = runtime::blocking(move || {
            Ok(Arc::new(OpenMessage::of(&document, codec.attachments(&document.message), secrets)))
        })
        .await?;
        if open.text.len() > PAGE_BYTES {
            self.engine.open_messages.0.insert(key, open.clone());
        }
        Ok(Some(open))
    }

    /// The lines after `offset` that fit into `bytes`, and at least one.
    pub fn page(&self, open: &OpenMessage, offset: usize, bytes: usize) -> Result<Page> {
        Ok(Page { rewound: !self.branch.contains(open.reference), ..open.page(offset, bytes)? })
    }
}

/// The long messages that were read last, so that paging through one parses it once.
pub(crate) struct OpenMessages(Cache<(ArchiveId, Reference, Secrets), Arc<OpenMessage>, ByLength>);

impl OpenMessages {
    pub fn clear(&self) {
        self.0.clear();
    }
}

impl Default for OpenMessages {
    fn default() -> Self {
        // With one shard, one message may take all the room.
        let mut options = OptionsBuilder::new();
        options.shards(1).weight_capacity(OPEN_BYTES).estimated_items_capacity(USUAL_OPEN_MESSAGES);
        let options = options.build().expect("both capacities are set");
        Self(Cache::with_options(options, ByLength, Default::default(), DefaultLifecycle::default()))
    }
}

#[derive(Clone)]
struct ByLength;

impl<K> Weighter<K, Arc<OpenMessage>> for ByLength {
    fn weight(&self, _: &K, message: &Arc<OpenMessage>) -> u64 {
        let attached: usize = message.attachments.iter().map(|attachment| 2 * attachment.block.len()).sum();
        (message.text.len() + size_of_val(message.line_starts.as_slice()) + attached) as u64
    }
}

/// A message as text, and its attachments.
pub(super) struct OpenMessage {
    reference: Reference,
    origin: Origin,
    call: Option<String>,
    text: String,
    /// Where each line starts, and then where the text ends.
    line_starts: Vec<usize>,
    pub attachments: Vec<Attachment>,
}

impl OpenMessage {
    fn of(document: &Document, mut attachments: Vec<Attachment>, secrets: Secrets) -> Self {
        let (text, call) = match secrets {
            Secrets::Shown => (document.message.readable(), calls_of(document)),
            Secrets::Redacted => {
                let document = document.redacted();
                (redact(&document.message.readable()).into_owned(), calls_of(&document))
            }
        };
        let mut line_starts = vec![0];
        let mut end = 0;
        for line in text.split_inclusive('\n').flat_map(wrapped) {
            end += line.len();
            line_starts.push(end);
        }
        let reference = document.reference;
        attachments.iter_mut().for_each(|attachment| attachment.reference = reference);
        Self { reference, origin: document.message.origin(), call, text, line_starts, attachments }
    }

    /// The size of its text and its call.
    pub fn bytes(&self) -> usize {
        self.text.len() + self.call.as_ref().map_or(0, String::len)
    }

    fn page(&self, offset: usize, bytes: usize) -> Result<Page> {
        let Self { reference, origin, .. } = *self;
        let lines = self.line_starts.len() - 1;
        if offset > 0 && offset >= lines {
            return Err(Error::usage(format!("message #{reference} has {lines} lines; give an offset below that")));
        }
        let start = self.line_starts[offset];
        let fitting = self.line_starts.partition_point(|&end| end <= start + bytes) - 1;
        let next_line = fitting.max(offset + 1).min(lines);
        let text = self.text[start..self.line_starts[next_line]].to_owned();
        let next_offset = (next_line < lines).then_some(next_line);
        let call = if offset == 0 { self.call.clone() } else { None };
        Ok(Page { reference, origin, rewound: false, call, text, offset, next_offset, lines })
    }
}

/// The start of each call that a document's results answer.
fn calls_of(document: &Document) -> Option<String> {
    let mut starts = Vec::new();
    for call in document.calls.iter().flat_map(Message::calls) {
        if document.message.results().any(|result| result.answers(call)) {
            let alone = Message::new(document.message.format(), "", Role::Assistant, vec![Item::Call(call.clone())]);
            let text = alone.readable();
            let start = &text[..text.floor_char_boundary(CALL_BYTES)];
            starts.push(start.to_owned() + if start.len() < text.len() { "…" } else { "" });
        }
    }
    (!starts.is_empty()).then(|| starts.join("\n"))
}

fn wrapped(mut line: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let (piece, rest) = line.split_at(line.floor_char_boundary(LINE_BYTES));
        line = rest;
        (!piece.is_empty()).then_some(piece)
    })
}

#[cfg(test)]
mod tests {
    use throughline_core::{Format, ToolResult};

    use super::*;

    fn pages_of(text: &str) -> Vec<Page> {
        let message = Message::new(Format::Chat, "{}", Role::Tool, vec![Item::Result(ToolResult::new("a", text))]);
        let open = OpenMessage::of(&Document::new(Reference(1), message), Vec::new(), Secrets::Shown);
        let at = |offset| open.page(offset, PAGE_BYTES).unwrap();
        std::iter::successors(Some(at(0)), |last| last.next_offset.map(at)).collect()
    }

    #[test]
    fn pages_end_on_lines_and_join_to_the_original() {
        let log: String = (0..3_000).map(|line| format!("step {line} done\n")).collect();
        let pages = pages_of(&log);
        assert!(pages.len() > 1 && pages.iter().all(|page| page.text.ends_with('\n')));
        assert_eq!(pages.iter().map(|page| page.text.as_str()).collect::<String>(), log);
    }

    #[test]
    fn one_long_line_is_paged_between_characters() {
        let line = "日本語".repeat(9_000);
        assert_eq!(pages_of(&line).iter().map(|page| page.text.as_str()).collect::<String>(), line);
    }
}
