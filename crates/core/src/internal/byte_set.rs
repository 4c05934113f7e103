use std::ops::RangeInclusive;

/// A set of bytes as a table, for the loops that see every byte of a history.
#[derive(Clone, Copy, Debug)]
pub struct ByteSet([bool; 256]);

impl ByteSet {
    /// No byte.
    pub const EMPTY: Self = Self([false; 256]);
    /// The letters and digits of ASCII.
    pub const ALPHANUMERIC: Self = Self::EMPTY.and_range(b'0'..=b'9').and_range(b'A'..=b'Z').and_range(b'a'..=b'z');

    /// The set with these bytes too.
    #[must_use]
    pub const fn and(mut self, mut bytes: &[u8]) -> Self {
        while let [byte, rest @ ..] = bytes {
            self.0[*byte as usize] = true;
            bytes = rest;
        }
        self
    }

    /// The set with this range too.
    #[must_use]
    pub const fn and_range(mut self, range: RangeInclusive<u8>) -> Self {
        let mut byte = *range.start() as usize;
        while byte <= *range.end() as usize {
            self.0[byte] = true;
            byte += 1;
        }
        self
    }

    /// Whether the byte is in it.
    #[inline]
    pub fn has(&self, byte: u8) -> bool {
        self.0[usize::from(byte)]
    }

    /// How many bytes at the start of a text are in it.
    #[inline(always)]
    pub fn run(&self, text: &[u8]) -> usize {
        self.first(text, false).unwrap_or(text.len())
    }

    /// Where the first byte of a text is that is in it.
    #[inline(always)]
    pub fn find(&self, text: &[u8]) -> Option<usize> {
        self.first(text, true)
    }

    /// Eight bytes are judged at once, since a processor cannot foresee where a word ends.
    #[inline(always)]
    fn first(&self, text: &[u8], is_in: bool) -> Option<usize> {
        let (groups, rest) = text.as_chunks::<8>();
        for (number, group) in groups.iter().enumerate() {
            let members = group.iter().rev().fold(0_u8, |bits, &byte| bits * 2 + u8::from(self.has(byte)));
            let wanted = if is_in { members } else { !members };
            if wanted != 0 {
                return Some(8 * number + wanted.trailing_zeros() as usize);
            }
        }
        rest.iter().position(|&byte| self.has(byte) == is_in).map(|at| 8 * groups.len() + at)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_run_of_any_length_is_measured() {
        for length in 0..20 {
            for after in ["", " ", " and a longer rest"] {
                assert_eq!(ByteSet::ALPHANUMERIC.run(("a".repeat(length) + after).as_bytes()), length);
                let found = ByteSet::EMPTY.and(b" ").find(("a".repeat(length) + after).as_bytes());
                assert_eq!(found, (!after.is_empty()).then_some(length));
            }
        }
    }
}
