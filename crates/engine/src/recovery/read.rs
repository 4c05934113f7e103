use std::sync::Arc;

use quick_cache::{
    OptionsBuilder, Weighter,
    sync::{Cache, DefaultLifecycle},
};
use serde::Serialize;
use throughline_core::{ArchiveId, Error, ErrorKind, Message, Origin, Reference, Result, redact};

use super::Reach;
use crate::{Address, Engine, runtime, session::ledger::parse_node};

/// About 4,000 tokens of English or code.
const PAGE_BYTES: usize = 16_000;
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
        self.read_within(reach, Secrets::Shown, address, reference, offset).await
    }

    pub(super) async fn read_within(
        &self,
        reach: Reach,
        secrets: Secrets,
        address: &Address,
        reference: Reference,
        offset: usize,
    ) -> Result<Page> {
        let session = self.session(address).await?;
        let lineage = self.lineage(&session).await?;
        let leaf = address.branch.unwrap_or(session.leaf);
        let rewound = !self.branch_at(&lineage, leaf).await?.contains(reference);
        let in_reach = !rewound || reach > Reach::Branch;
        let newest = if reach == Reach::Branch { leaf } else { session.newest };
        let missing = || {
            let message = format!(
                "there is no message #{reference} here; the newest is #{newest}, and a search shows references"
            );
            Error::new(ErrorKind::NotFound, message)
        };
        let holder = lineage.iter().find(|ancestor| in_reach && reference <= ancestor.newest).ok_or_else(missing)?;
        let key = (holder.archive, reference, secrets);
        if let Some(open) = self.open_messages.0.get(&key) {
            return Ok(Page { rewound, ..open.page(reference, offset)? });
        }

        let node = self.store.nodes(holder.archive, reference..=reference).await?.pop().ok_or_else(missing)?;
        let codec = self.codec.clone();
        let open =
            runtime::blocking(move || Ok(Arc::new(OpenMessage::of(&parse_node(&*codec, node)?, secrets)))).await?;
        if open.text.len() > PAGE_BYTES {
            self.open_messages.0.insert(key, open.clone());
        }
        Ok(Page { rewound, ..open.page(reference, offset)? })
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
        (message.text.len() + size_of_val(message.line_starts.as_slice())) as u64
    }
}

/// A message as text.
struct OpenMessage {
    origin: Origin,
    text: String,
    /// Where each line starts, and then where the text ends.
    line_starts: Vec<usize>,
}

impl OpenMessage {
    fn of(message: &Message, secrets: Secrets) -> Self {
        let text = match secrets {
            Secrets::Shown => message.readable(),
            Secrets::Redacted => redact(&message.readable()).into_owned(),
        };
        let mut line_starts = vec![0];
        let mut end = 0;
        for line in text.split_inclusive('\n').flat_map(wrapped) {
            end += line.len();
            line_starts.push(end);
        }
        Self { origin: message.origin(), text, line_starts }
    }

    fn page(&self, reference: Reference, offset: usize) -> Result<Page> {
        let lines = self.line_starts.len() - 1;
        if offset > 0 && offset >= lines {
            return Err(Error::usage(format!("message #{reference} has {lines} lines; give an offset below that")));
        }
        let start = self.line_starts[offset];
        let next_line = self.line_starts.partition_point(|&end| end <= start + PAGE_BYTES) - 1;
        let text = self.text[start..self.line_starts[next_line]].to_owned();
        let next_offset = (next_line < lines).then_some(next_line);
        Ok(Page { reference, origin: self.origin, rewound: false, text, offset, next_offset, lines })
    }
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
    use throughline_core::{Format, Item, Role, ToolResult};

    use super::*;

    fn pages_of(text: &str) -> Vec<Page> {
        let message = Message::new(Format::Chat, "{}", Role::Tool, vec![Item::Result(ToolResult::new("a", text))]);
        let at = |offset| OpenMessage::of(&message, Secrets::Shown).page(Reference(1), offset).unwrap();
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
