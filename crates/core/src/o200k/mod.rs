//! Exact o200k counts from tables in the program's own image.

mod layout;
mod merge;
mod pieces;

use layout::{Slot, probe};
use merge::Merger;
use rustc_hash::FxHashMap;

use crate::TokenCounter;

static SLOTS: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/o200k.slots"));
static BYTES: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/o200k.bytes"));

const MAX_TOKEN_BYTES: usize = 128;

/// OpenAI's `o200k_base`. It counts exactly as OpenAI's tokenizer does, but has no vocabulary to load, which would take
/// longer than a whole search.
#[derive(Clone, Copy, Debug, Default)]
#[expect(clippy::exhaustive_structs, reason = "a vocabulary has no settings")]
pub struct O200k;

impl TokenCounter for O200k {
    fn name(&self) -> &str {
        "o200k"
    }

    fn count(&self, text: &str) -> usize {
        let mut merger = Merger::default();
        let mut merged = FxHashMap::<&str, usize>::default();
        let count = |piece| match str::as_bytes(piece) {
            [_] => 1,
            bytes if bytes.len() <= MAX_TOKEN_BYTES && rank(bytes).is_some() => 1,
            bytes => *merged.entry(piece).or_insert_with(|| merger.count(bytes)),
        };
        pieces::pieces(text).map(count).sum()
    }
}

fn rank(token: &[u8]) -> Option<u32> {
    let (tag, places) = probe(token);
    let mut slots = places.map(|at| Slot::decode(SLOTS.as_chunks().0[at])).take_while(|slot| slot.length > 0);
    let found = slots.find(|slot| slot.tag == tag && BYTES[slot.offset..][..slot.length] == *token);
    found.map(|slot| slot.rank)
}
