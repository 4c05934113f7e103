//! Exact o200k counts from tables in the program's own image.

mod layout;
mod pieces;

use std::{cmp::Reverse, collections::BinaryHeap};

use layout::{Slot, probe};
use rustc_hash::FxHashMap;

use crate::TokenCounter;

static SLOTS: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/o200k.slots"));
static BYTES: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/o200k.bytes"));

/// A longer run of letters, signs or spaces goes to `bpe_openai`, which is faster there and needs less memory.
const MAX_PIECE: usize = 4_096;

/// OpenAI's `o200k_base`. It counts exactly as `bpe_openai` does, but has no vocabulary to load, which would take
/// longer than a whole search.
#[derive(Clone, Copy, Debug, Default)]
#[expect(clippy::exhaustive_structs, reason = "a vocabulary has no settings")]
pub struct O200k;

impl TokenCounter for O200k {
    fn name(&self) -> &str {
        "o200k"
    }

    fn count(&self, text: &str) -> usize {
        let (mut scratch, mut merged) = (Scratch::default(), FxHashMap::<&str, usize>::default());
        let count = |piece| match str::len(piece) {
            1 => 1,
            ..=MAX_PIECE if rank(piece.as_bytes()).is_some() => 1,
            ..=MAX_PIECE => *merged.entry(piece).or_insert_with(|| merge(piece.as_bytes(), &mut scratch)),
            _ => bpe_openai::o200k_base().count(piece),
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

/// How many tokens are left when the pair of lowest rank has been joined for as long as there is one.
fn merge(piece: &[u8], Scratch { ends, pairs }: &mut Scratch) -> usize {
    let pair = |start: usize, end: Option<usize>| {
        end.and_then(|end| rank(&piece[start..end])).map(|rank| Reverse((rank, start, end)))
    };
    ends.clear();
    ends.extend((1..=piece.len()).map(Some));
    pairs.extend((1..piece.len()).filter_map(|second| pair(second - 1, Some(second + 1))));
    let mut tokens = piece.len();
    while let Some(Reverse((_, start, end))) = pairs.pop() {
        // A pair is stale once either of its tokens was joined to another.
        let Some(second) = ends[start].filter(|&second| ends.get(second) == Some(&end)) else { continue };
        (ends[start], ends[second], tokens) = (end, None, tokens - 1);
        let previous = ends[..start].iter().rposition(Option::is_some);
        pairs.extend(previous.and_then(|previous| pair(previous, end)));
        pairs.extend(pair(start, end.and_then(|end| *ends.get(end)?)));
    }
    tokens
}

#[derive(Default)]
struct Scratch {
    /// For each byte that starts a token, where that token ends.
    ends: Vec<Option<usize>>,
    /// Neighbours that make a token: its rank, start and end.
    pairs: BinaryHeap<Reverse<(u32, usize, Option<usize>)>>,
}
