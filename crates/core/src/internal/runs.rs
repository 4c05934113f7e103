//! Finding the runs of some kind of byte. A loop over bytes loses most of its time at each word's end, which a processor
//! cannot foresee. Here 64 bytes are judged at once, as the bits of a number.

use std::ops::Range;

const BLOCK_BYTES: usize = 64;

/// The longest runs of bytes that belong. `belongs` is given each byte and the next, which is 0 at the end. It must refuse
/// a 0, and is fastest without branches: with `|` and `&`, and no table.
#[inline]
pub fn runs(text: &[u8], belongs: impl Fn(u8, u8) -> bool) -> impl Iterator<Item = Range<usize>> {
    let mut edges = Edges { text, belongs, next_block: 0, left: 0, is_in_run: false };
    std::iter::from_fn(move || Some(edges.next()?..edges.next()?))
}

/// The places where a run starts or ends.
struct Edges<'a, F> {
    text: &'a [u8],
    belongs: F,
    next_block: usize,
    /// The edges of the last block that were not given yet, a bit for each byte.
    left: u64,
    /// Whether that block ended within a run.
    is_in_run: bool,
}

impl<F: Fn(u8, u8) -> bool> Edges<'_, F> {
    #[inline(always)]
    fn next(&mut self) -> Option<usize> {
        while self.left == 0 {
            self.read_block()?;
        }
        let edge = self.next_block - BLOCK_BYTES + self.left.trailing_zeros() as usize;
        self.left &= self.left - 1;
        Some(edge)
    }

    fn read_block(&mut self) -> Option<()> {
        let rest = self.text.get(self.next_block..)?;
        let block: [u8; BLOCK_BYTES + 1] = rest.first_chunk().copied().unwrap_or_else(|| {
            let mut padded = [0; _];
            padded[..rest.len()].copy_from_slice(rest);
            padded
        });
        let members = as_bits(std::array::from_fn(|at| (self.belongs)(block[at], block[at + 1]).into()));
        self.left = members ^ (members << 1 | u64::from(self.is_in_run));
        self.is_in_run = members >> (BLOCK_BYTES - 1) == 1;
        self.next_block += BLOCK_BYTES;
        Some(())
    }
}

/// Of bytes that are 0 or 1, the first as the lowest.
#[inline]
fn as_bits(flags: [u8; BLOCK_BYTES]) -> u64 {
    /// Multiplying by this moves the lowest bit of each of eight bytes into the highest byte.
    const GATHER: u64 = 0x0102_0408_1020_4080;
    let groups = flags.as_chunks().0.iter().rev();
    groups.fold(0, |bits, group| bits << 8 | u64::from_le_bytes(*group).wrapping_mul(GATHER) >> 56)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_run_is_found_wherever_it_starts_and_ends() {
        for start in 0..2 * BLOCK_BYTES {
            for end in start + 1..=3 * BLOCK_BYTES {
                let text = " ".repeat(start) + &"a".repeat(end - start);
                assert!(runs(text.as_bytes(), |byte, _| byte == b'a').eq(Some(start..end)));
                assert!(runs(text.as_bytes(), |byte, next| byte == b'a' && next == 0).eq(Some(end - 1..end)));
            }
        }
    }
}
