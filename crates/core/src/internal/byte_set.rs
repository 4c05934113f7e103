use std::ops::RangeInclusive;

/// A set of bytes as a table, for the loops that see every byte of a history.
#[derive(Clone, Copy, Debug)]
pub(super) struct ByteSet([bool; 256]);

impl ByteSet {
    /// The letters and digits of ASCII.
    pub const ALPHANUMERIC: Self =
        Self([false; 256]).and_range(b'0'..=b'9').and_range(b'A'..=b'Z').and_range(b'a'..=b'z');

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
    #[inline]
    pub fn run(&self, text: &[u8]) -> usize {
        text.iter().position(|&byte| !self.has(byte)).unwrap_or(text.len())
    }
}
