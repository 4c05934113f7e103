//! Byte-pair encoding of one piece: the neighbours of lowest rank are joined for as long as any make a token.

use std::{cmp::Reverse, collections::BinaryHeap};

use super::rank;

/// A longer run of letters, signs or spaces is counted in parts, which bounds memory. Each cut can add a token.
const MAX_PIECE_BYTES: usize = 1 << 16;
const JOINED: u32 = u32::MAX;

/// Two neighbours that make a token.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Pair {
    rank: u32,
    start: u32,
    end: u32,
}

/// Counts pieces. It keeps its buffers from one to the next.
#[derive(Default)]
pub(super) struct Merger {
    /// For each byte, the end of the token that starts there, or `JOINED`.
    ends: Vec<u32>,
    pairs: BinaryHeap<Reverse<Pair>>,
}

impl Merger {
    pub fn count(&mut self, piece: &[u8]) -> usize {
        piece.chunks(MAX_PIECE_BYTES).map(|part| self.count_part(part)).sum()
    }

    fn count_part(&mut self, piece: &[u8]) -> usize {
        let length = piece.len() as u32;
        self.ends.clear();
        self.ends.extend(1..=length);
        for second in 1..length {
            self.offer(piece, second - 1, second + 1);
        }

        let mut tokens = piece.len();
        while let Some(Reverse(Pair { start, end, .. })) = self.pairs.pop() {
            // A pair is stale once either of its tokens was joined to another.
            let second = self.ends[start as usize] as usize;
            if self.ends.get(second) != Some(&end) {
                continue;
            }
            self.ends[start as usize] = end;
            self.ends[second] = JOINED;
            tokens -= 1;

            if let Some(previous) = self.ends[..start as usize].iter().rposition(|&end| end != JOINED) {
                self.offer(piece, previous as u32, end);
            }
            if let Some(&next_end) = self.ends.get(end as usize) {
                self.offer(piece, start, next_end);
            }
        }
        tokens
    }

    fn offer(&mut self, piece: &[u8], start: u32, end: u32) {
        if let Some(rank) = rank(&piece[start as usize..end as usize]) {
            self.pairs.push(Reverse(Pair { rank, start, end }));
        }
    }
}
