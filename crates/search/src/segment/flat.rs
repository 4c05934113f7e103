//! A few passages as a compressed list. A dictionary of their terms would be as large as they are, and slower to write
//! than they are to scan.

use std::io;

use memchr::memmem::Finder;
use serde::{Deserialize, Serialize};
use tantivy::DocId;
use throughline_core::Reference;

use super::entry::{Entries, Entry, Shape, Stored};

/// The most text in a list.
const MAX_BYTES: usize = 64 << 10;
const LEVEL: i32 = 6;

#[derive(Serialize, Deserialize)]
pub(super) struct Listed {
    pub reference: Reference,
    pub shape: Shape,
    /// The terms of all zones, each followed by a space.
    terms: String,
    pub stored: Stored,
}

pub(super) struct Flat {
    pub entries: Vec<Listed>,
}

impl Flat {
    pub fn can_hold(entries: &Entries) -> bool {
        entries.list.iter().map(|entry| entry.stored.text.len()).sum::<usize>() <= MAX_BYTES
    }

    pub fn of(Entries { list, vocabulary }: Entries) -> Self {
        let listed = |Entry { reference, shape, terms, stored }| {
            let terms = terms.into_iter().flat_map(|id| [vocabulary.term(id), " "]).collect();
            Listed { reference, shape, terms, stored }
        };
        Self { entries: list.into_iter().map(listed).collect() }
    }

    pub fn append_to(&self, entries: &mut Entries) {
        for Listed { reference, shape, terms, stored } in &self.entries {
            let terms = terms.split_ascii_whitespace().map(|term| entries.vocabulary.id(term)).collect();
            entries.list.push(Entry { reference: *reference, shape: *shape, terms, stored: stored.clone() });
        }
    }

    pub fn pack(&self) -> io::Result<Vec<u8>> {
        let mut compressor = zstd::bulk::Compressor::new(LEVEL)?;
        compressor.include_checksum(true)?;
        compressor.compress(&serde_json::to_vec(&self.entries)?)
    }

    /// Whether these bytes start as a packed list does.
    pub fn is_one(packed: &[u8]) -> bool {
        packed.starts_with(&zstd::zstd_safe::MAGICNUMBER.to_le_bytes())
    }

    pub fn open(packed: &[u8]) -> io::Result<Self> {
        Ok(Self { entries: serde_json::from_slice(&zstd::decode_all(packed)?)? })
    }

    pub fn postings(&self, term: &str, mut visit: impl FnMut(DocId, u32)) {
        let finder = Finder::new(term);
        for (passage, entry) in (0..).zip(&self.entries) {
            let count = starting_with(&entry.terms, &finder).filter(|found| *found == term).count();
            if count > 0 {
                visit(passage, count as u32);
            }
        }
    }

    pub fn terms_from(&self, start: &str) -> Vec<String> {
        let finder = Finder::new(start);
        let found = self.entries.iter().flat_map(|entry| starting_with(&entry.terms, &finder));
        let mut terms: Vec<_> = found.map(str::to_owned).collect();
        terms.sort_unstable();
        terms.dedup();
        terms
    }
}

/// The terms of a line that begin with what the finder looks for.
fn starting_with<'a>(line: &'a str, finder: &'a Finder<'_>) -> impl Iterator<Item = &'a str> {
    let starts = finder.find_iter(line.as_bytes()).filter(|&at| at == 0 || line[..at].ends_with(' '));
    starts.filter_map(|at| line[at..].split(' ').next())
}
