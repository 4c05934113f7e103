//! The hash table of tokens, as the build script writes it and the counter reads it.

/// Nearly two for each token.
pub const SLOTS: usize = 360_000;

/// A token. A free slot has no length.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Slot {
    /// Some bits of its hash, which spare most comparisons.
    pub tag: u16,
    pub rank: u32,
    /// Where its bytes are.
    pub offset: usize,
    pub length: usize,
}

impl Slot {
    #[allow(dead_code, reason = "only the build script writes slots")]
    pub fn encode(self) -> [u8; 8] {
        let bits = u64::from(self.tag) << 48 | u64::from(self.rank) << 30 | (self.offset as u64) << 8;
        (bits | self.length as u64).to_le_bytes()
    }

    pub fn decode(bytes: [u8; 8]) -> Self {
        let bits = u64::from_le_bytes(bytes);
        let field = |shift: u32, width: u32| (bits >> shift & ((1 << width) - 1)) as usize;
        Self { tag: field(48, 16) as u16, rank: field(30, 18) as u32, offset: field(8, 22), length: field(0, 8) }
    }
}

/// A token's tag, and the slots where it may be, in order. The hash is the same on every platform.
pub fn probe(token: &[u8]) -> (u16, impl Iterator<Item = usize>) {
    let hash = token
        .iter()
        .fold(1_u64, |hash, &byte| (hash.rotate_left(23) ^ u64::from(byte)).wrapping_mul(0x9e37_79b9_7f4a_7c15));
    let home = (((hash >> 32) * SLOTS as u64) >> 32) as usize;
    ((hash >> 16) as u16, (home..SLOTS).chain(0..home))
}
