//! Checksums by the page, so that a search checks only what it reads.
//!
//! tantivy trusts the bytes that it is given, and its own checksums cover whole files.

use std::{io, ops::Range};

use tantivy::{
    HasLen,
    directory::{FileHandle, OwnedBytes},
};

const PAGE: usize = 4 << 10;
const CHECKSUM: usize = size_of::<u32>();
/// tantivy panics on a file that is shorter than the end of its footer.
const FOOTER_END: usize = 8;

/// The checksum of each page of a file.
pub(crate) fn of(file: &[u8]) -> impl Iterator<Item = u8> {
    file.chunks(PAGE).flat_map(|page| crc32fast::hash(page).to_le_bytes())
}

/// The most bytes that a file with these checksums has.
pub(crate) fn covered(checksums: &[u8]) -> usize {
    checksums.len() / CHECKSUM * PAGE
}

/// A file that fails to give damaged bytes.
#[derive(Debug)]
pub(crate) struct CheckedFile {
    bytes: OwnedBytes,
    checksums: Vec<u8>,
}

impl CheckedFile {
    pub fn new(bytes: OwnedBytes, checksums: Vec<u8>) -> io::Result<Self> {
        if bytes.len() < FOOTER_END || bytes.len().div_ceil(PAGE) * CHECKSUM != checksums.len() {
            return Err(damaged());
        }
        Ok(Self { bytes, checksums })
    }
}

impl HasLen for CheckedFile {
    fn len(&self) -> usize {
        self.bytes.len()
    }
}

impl FileHandle for CheckedFile {
    fn read_bytes(&self, range: Range<usize>) -> io::Result<OwnedBytes> {
        let first = range.start / PAGE;
        let end = range.end.div_ceil(PAGE);
        let pages = &self.bytes[first * PAGE..self.bytes.len().min(end * PAGE)];
        let expected = &self.checksums[first * CHECKSUM..end * CHECKSUM];
        if of(pages).eq(expected.iter().copied()) { Ok(self.bytes.slice(range)) } else { Err(damaged()) }
    }
}

pub(crate) fn damaged() -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, "the index is damaged or of another version")
}
