//! Bytes with a checksum for each page. A search reads a small part of a long session's index, and checks only that.
//!
//! The bytes are followed by each page's CRC-32, little-endian.

use std::{
    io,
    ops::Range,
    sync::atomic::{AtomicBool, Ordering::Relaxed},
};

use tantivy::{
    HasLen,
    directory::{FileHandle, OwnedBytes},
};

const PAGE_BYTES: usize = 4 << 10;
const CHECKSUM_BYTES: usize = 4;

fn checksum(page: &[u8]) -> [u8; CHECKSUM_BYTES] {
    crc32fast::hash(page).to_le_bytes()
}

/// How long so many bytes become.
pub(super) fn with_checksums(bytes: usize) -> usize {
    bytes + bytes.div_ceil(PAGE_BYTES) * CHECKSUM_BYTES
}

pub(super) fn append_checksums(bytes: &mut Vec<u8>) {
    let checksums: Vec<_> = bytes.chunks(PAGE_BYTES).map(checksum).collect();
    bytes.extend_from_slice(checksums.as_flattened());
}

pub(super) struct Pages {
    bytes: OwnedBytes,
    checksums: OwnedBytes,
    is_checked: Vec<AtomicBool>,
}

impl Pages {
    pub fn open(packed: &OwnedBytes) -> Self {
        let pages = packed.len().div_ceil(PAGE_BYTES + CHECKSUM_BYTES);
        let (bytes, checksums) = packed.clone().split(packed.len().saturating_sub(pages * CHECKSUM_BYTES));
        Self { bytes, checksums, is_checked: (0..pages).map(|_| AtomicBool::new(false)).collect() }
    }

    pub fn are_intact(&self) -> bool {
        self.read_bytes(0..self.len()).is_ok()
    }

    fn check(&self, page: usize) -> bool {
        let is_intact = self.is_checked[page].load(Relaxed)
            || self.bytes.chunks(PAGE_BYTES).nth(page).map(checksum).as_ref() == self.checksums.as_chunks().0.get(page);
        self.is_checked[page].store(is_intact, Relaxed);
        is_intact
    }
}

impl HasLen for Pages {
    fn len(&self) -> usize {
        self.bytes.len()
    }
}

impl FileHandle for Pages {
    fn read_bytes(&self, range: Range<usize>) -> io::Result<OwnedBytes> {
        let mut pages = range.start / PAGE_BYTES..range.end.div_ceil(PAGE_BYTES);
        if range.end > self.len() || !pages.all(|page| self.check(page)) {
            return Err(super::damaged());
        }
        Ok(self.bytes.slice(range))
    }
}

/// Leaves out the bytes, which hold the history's text.
impl std::fmt::Debug for Pages {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_struct("Pages").finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn damage_fails_only_the_reads_of_its_page_and_a_cut_is_noticed() {
        for length in [2 * PAGE_BYTES, 2 * PAGE_BYTES + 1, 3 * PAGE_BYTES - 1] {
            let mut packed: Vec<_> = (0..length).map(|at| (at % 251) as u8).collect();
            append_checksums(&mut packed);
            let open = |packed: &[u8]| Pages::open(&OwnedBytes::new(packed.to_vec()));
            assert!(open(&packed).are_intact() && open(&packed).len() == length);
            assert!((1..9).all(|cut| !open(&packed[..packed.len() - cut]).are_intact()));

            packed[PAGE_BYTES] ^= 1;
            let reads = [0..PAGE_BYTES, 0..PAGE_BYTES + 1].map(|range| open(&packed).read_bytes(range).is_ok());
            assert_eq!(reads, [true, false]);
        }
    }
}
