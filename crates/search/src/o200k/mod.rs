//! Exact o200k counts from tables in the program's own image.

mod layout;
mod pieces;

use layout::{Slot, probe};
use throughline_core::{O200k, TokenCounter};

static SLOTS: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/o200k.slots"));
static BYTES: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/o200k.bytes"));

/// Merging is quadratic, so a longer run of letters, signs or spaces goes to [`O200k`], which is linear.
const MAX_PIECE: usize = 1_024;
const NO_TOKEN: u32 = u32::MAX;

/// The same counts as [`O200k`], with no vocabulary to load: a short process can count what it prints.
#[derive(Clone, Copy, Debug, Default)]
pub struct QuickO200k;

impl TokenCounter for QuickO200k {
    fn name(&self) -> &str {
        O200k.name()
    }

    fn count(&self, text: &str) -> usize {
        let mut parts = Vec::new();
        let count = |piece: &str| match piece.len() {
            1 => 1,
            ..=MAX_PIECE if rank(piece.as_bytes()) != NO_TOKEN => 1,
            ..=MAX_PIECE => merge(piece.as_bytes(), &mut parts),
            _ => O200k.count(piece),
        };
        pieces::pieces(text).map(count).sum()
    }
}

fn rank(token: &[u8]) -> u32 {
    let (tag, places) = probe(token);
    let mut slots = places.map(|at| Slot::decode(SLOTS.as_chunks().0[at])).take_while(|slot| slot.length > 0);
    let found = slots.find(|slot| slot.tag == tag && BYTES[slot.offset..][..slot.length] == *token);
    found.map_or(NO_TOKEN, |slot| slot.rank)
}

/// How many tokens are left when the pair of lowest rank has been joined for as long as there is one. Each of `parts`
/// is where a token starts, and its rank when joined with the next.
fn merge(piece: &[u8], parts: &mut Vec<(usize, u32)>) -> usize {
    parts.clear();
    parts.extend((0..=piece.len()).map(|at| (at, piece.get(at..at + 2).map_or(NO_TOKEN, rank))));
    while let Some(best) = (0..parts.len()).min_by_key(|&at| parts[at].1).filter(|&at| parts[at].1 != NO_TOKEN) {
        parts.remove(best + 1);
        for at in best.saturating_sub(1)..=best {
            parts[at].1 = parts.get(at + 2).map_or(NO_TOKEN, |&(end, _)| rank(&piece[parts[at].0..end]));
        }
    }
    parts.len() - 1
}
