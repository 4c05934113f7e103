//! Which passages have each term: a dictionary that gives each term's place among the postings.
//!
//! A posting is a varint: the gap to the last passage, and in its two low bits how often the term occurs. Where those are
//! 0, a second varint says how often.

use std::{collections::BTreeMap, io, ops::Range};

use tantivy::{DocId, directory::FileSlice};
use tantivy_common::{read_u32_vint, write_u32_vint};
use tantivy_sstable::{Dictionary, RangeSSTable};

use super::postings::Posting;

/// A look-up reads through one block of the dictionary.
const BLOCK_BYTES: usize = 1 << 10;
const COUNT_BITS: u32 = 2;
const COUNT_MASK: u32 = (1 << COUNT_BITS) - 1;

/// Where a term stands.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Zone {
    /// In the passage itself.
    Body,
    /// In the call that its text is in or answers. Only a text's first passage has these.
    Call,
    /// In the user's request behind its text, likewise.
    Request,
}

impl Zone {
    /// Zones share one dictionary. No word begins with their marks.
    pub(super) fn marked(self, term: &str) -> String {
        let mark = match self {
            Self::Body => "",
            Self::Call => "(",
            Self::Request => "?",
        };
        [mark, term].concat()
    }
}

pub(super) struct Terms {
    dictionary: Dictionary<RangeSSTable>,
    postings: FileSlice,
}

impl Terms {
    pub fn open(dictionary: FileSlice, postings: FileSlice) -> io::Result<Self> {
        Ok(Self { dictionary: Dictionary::open(dictionary)?, postings })
    }

    pub fn postings(&self, term: &str, visit: impl FnMut(DocId, u32)) -> io::Result<()> {
        self.dictionary.get(term)?.map_or(Ok(()), |place| self.postings_at(&place, visit))
    }

    pub fn starting_with(&self, start: &str) -> io::Result<Vec<String>> {
        let mut stream = self.dictionary.prefix_range(start).into_stream()?;
        let mut terms = Vec::new();
        while let Some((term, _)) = stream.next() {
            terms.push(String::from_utf8_lossy(term).into_owned());
        }
        Ok(terms)
    }

    fn postings_at(&self, place: &Range<u64>, mut visit: impl FnMut(DocId, u32)) -> io::Result<()> {
        let bytes = self.postings.read_bytes_slice(place.start as usize..place.end as usize)?;
        let mut rest = bytes.as_slice();
        let mut passage = 0;
        while !rest.is_empty() {
            let number = read_varint(&mut rest);
            passage += number >> COUNT_BITS;
            let count = if number & COUNT_MASK == 0 { read_varint(&mut rest) } else { number & COUNT_MASK };
            visit(passage, count);
        }
        Ok(())
    }
}

/// Nearly all of a common term's are one byte, which tantivy marks as the last by its high bit.
#[inline]
fn read_varint(bytes: &mut &[u8]) -> u32 {
    match **bytes {
        [only @ 0x80..=0xff, ref rest @ ..] => {
            *bytes = rest;
            u32::from(only & 0x7f)
        }
        _ => read_u32_vint(bytes),
    }
}

/// The dictionary and the postings for these terms, which ascend.
pub(super) fn write<'a>(terms: impl Iterator<Item = (&'a [u8], &'a [Posting])>) -> io::Result<(Vec<u8>, Vec<u8>)> {
    let mut dictionary = Dictionary::<RangeSSTable>::builder(Vec::new())?;
    dictionary.set_block_len(BLOCK_BYTES);
    let mut bytes = Vec::new();
    for (term, postings) in terms {
        let start = bytes.len() as u64;
        let mut last = 0;
        for &Posting { passage, count } in postings {
            let gap = (passage - last) << COUNT_BITS;
            if count <= COUNT_MASK {
                write_u32_vint(gap | count, &mut bytes)?;
            } else {
                write_u32_vint(gap, &mut bytes)?;
                write_u32_vint(count, &mut bytes)?;
            }
            last = passage;
        }
        dictionary.insert(term, &(start..bytes.len() as u64))?;
    }
    Ok((dictionary.finish()?, bytes))
}

/// The same for the terms of segments that follow each other, each given with how many passages it has.
pub(super) fn merge<'a>(segments: impl Iterator<Item = (&'a Terms, DocId)>) -> io::Result<(Vec<u8>, Vec<u8>)> {
    let mut merged = BTreeMap::<Vec<u8>, Vec<Posting>>::new();
    let mut first = 0;
    for (terms, passages) in segments {
        let mut stream = terms.dictionary.stream()?;
        while let Some((term, place)) = stream.next() {
            let postings = merged.entry(term.to_vec()).or_default();
            terms.postings_at(place, |passage, count| postings.push(Posting { passage: first + passage, count }))?;
        }
        first += passages;
    }
    write(merged.iter().map(|(term, postings)| (term.as_slice(), postings.as_slice())))
}
