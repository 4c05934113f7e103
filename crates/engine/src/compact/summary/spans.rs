//! Stored summaries, and how much of one a later compaction keeps.
//!
//! A summary is a chain of spans, oldest first. New text gets a span of its own, written from the originals. Older
//! spans are rewritten only when their room is needed, the newest first.
//!
//! A summary is stored by the messages that it covers, the model, the policy and the focus, so the same input gives the
//! same bytes without a request.

use serde::{Deserialize, Serialize};
use throughline_core::Original;

const VERSION: u32 = 1;
/// A span's title.
const TITLE_TOKENS: usize = 24;
/// New text shorter than this joins the span before it, since headings alone would be as long.
const MIN_SOURCE_TOKENS: usize = 500;
const MIN_SPAN_TOKENS: usize = 200;

/// A summary of the first messages of a region.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Chain {
    version: u32,
    /// The name of the messages that it covers.
    pub name: String,
    /// The room that it was written for.
    pub room: usize,
    pub spans: Vec<Span>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Span {
    /// How many messages of the region this span and those before it cover.
    pub end: usize,
    pub text: String,
    pub tokens: usize,
}

/// Names each start of a region by its references and contents. Entry `n` names the first `n + 1` messages.
pub(super) struct Names(Vec<blake3::Hash>);

impl Names {
    pub fn of(region: &[Original]) -> Self {
        let mut hasher = blake3::Hasher::new();
        let name = |original: &Original| {
            hasher.update(&original.reference.0.to_le_bytes());
            hasher.update(&throughline_core::Fingerprint::to_hash(original.message.fingerprints())).finalize()
        };
        Self(region.iter().map(name).collect())
    }

    pub fn of_first(&self, messages: usize) -> Option<String> {
        Some(self.0.get(messages.checked_sub(1)?)?.to_hex()[..32].to_owned())
    }
}

impl Chain {
    pub fn new(name: String, room: usize, spans: Vec<Span>) -> Self {
        Self { version: VERSION, name, room, spans }
    }

    /// A record of another version is not read, which costs one more model call.
    pub fn parse(json: &str) -> Option<Self> {
        let chain: Self = serde_json::from_str(json).ok()?;
        let ascends = chain.spans.iter().try_fold(0, |start, span| (span.end > start).then_some(span.end)).is_some();
        (chain.version == VERSION && ascends).then_some(chain)
    }

    pub fn end(&self) -> usize {
        self.spans.last().map_or(0, |span| span.end)
    }

    pub fn starts(&self, names: &Names) -> bool {
        names.of_first(self.end()).is_some_and(|name| name == self.name)
    }

    pub fn fits(&self, room: usize) -> bool {
        self.room <= room || tokens(&self.spans) <= room
    }

    /// How many spans stay as they are when the rest of `region` is added, and the room for the one that follows them.
    pub fn keep(&self, region: &[Original], room: usize) -> (usize, usize) {
        let size = |from: usize| region[from..].iter().map(|original| original.tokens).sum::<usize>();
        let total = size(0).max(1);
        let kept = (1..=self.spans.len()).rev().find_map(|kept| {
            let free = room.saturating_sub(tokens(&self.spans[..kept]) + TITLE_TOKENS);
            let source = size(self.spans[kept - 1].end);
            let half_share = (room as u128 * source as u128 / total as u128 / 2) as usize;
            (source >= MIN_SOURCE_TOKENS && free >= half_share.max(MIN_SPAN_TOKENS)).then_some((kept, free))
        });
        kept.unwrap_or((0, room))
    }
}

fn tokens(spans: &[Span]) -> usize {
    spans.iter().map(|span| span.tokens + TITLE_TOKENS).sum()
}

/// Spans as one text. Each says which messages it covers, unless one covers the whole region.
pub(super) fn text(spans: &[Span], region: &[Original]) -> String {
    if let [only] = spans
        && only.end == region.len()
    {
        return only.text.clone();
    }
    let mut start = 0;
    let titled = |span: &Span| {
        let first = region[start].reference;
        let last = region[span.end - 1].reference;
        let order = if std::mem::replace(&mut start, span.end) == 0 { "" } else { ", which override the above" };
        format!("# Messages #{first} to #{last}{order}\n{}", span.text)
    };
    spans.iter().map(titled).collect::<Vec<_>>().join("\n")
}
