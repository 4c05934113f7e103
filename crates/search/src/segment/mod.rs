//! The passages of a span of originals, which never change.
//!
//! A segment is one file, made with tantivy's dictionary and compressed store. A whole tantivy index takes longer to write
//! and to open; docs/performance.md compares the two.

mod builder;
mod file;
mod pages;
mod postings;
mod rows;
mod terms;
mod texts;
mod vocabulary;

use std::{io, sync::Arc};

use tantivy::{
    DocId,
    directory::{FileSlice, OwnedBytes},
};
use throughline_core::{Document, Reference};

use self::{file::Parts, pages::Pages, rows::Rows, terms::Terms, texts::TextsWriter};
pub(crate) use self::{
    postings::Posting,
    rows::Shape,
    terms::Zone,
    texts::{Stored, Texts},
};

/// The originals after `after`, up to and with `upto`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Span {
    pub after: Reference,
    pub upto: Reference,
}

pub(crate) struct Segment {
    pub span: Span,
    /// The whole of it, as it is kept.
    pub packed: OwnedBytes,
    pages: Arc<Pages>,
    texts: FileSlice,
    rows: Rows,
    terms: Terms,
}

impl Segment {
    pub fn build(span: Span, documents: &[Document]) -> tantivy::Result<Self> {
        Ok(Self::open(span, file::pack(&builder::parts_of(documents)?)?)?)
    }

    /// One segment for several that follow each other, with their passages in the same order.
    pub fn merge(span: Span, segments: &[Self]) -> tantivy::Result<Self> {
        let mut texts = TextsWriter::new(segments.iter().map(|segment| segment.packed.len()).sum())?;
        for segment in segments {
            texts.append(segment.texts()?, segment.len())?;
        }
        let rows = segments.iter().flat_map(|segment| segment.rows.bytes()).copied().collect();
        let (dictionary, postings) = terms::merge(segments.iter().map(|segment| (&segment.terms, segment.len())))?;
        Ok(Self::open(span, file::pack(&Parts { texts: texts.finish()?, rows, dictionary, postings })?)?)
    }

    pub fn open(span: Span, packed: OwnedBytes) -> io::Result<Self> {
        let pages = Arc::new(Pages::open(&packed));
        let Parts { texts, rows, dictionary, postings } = file::unpack(pages.clone())?;
        Ok(Self { span, packed, pages, texts, rows: Rows::open(&rows)?, terms: Terms::open(dictionary, postings)? })
    }

    /// Checks all of it. Opening checks only what that reads.
    pub fn is_intact(&self) -> bool {
        self.pages.are_intact()
    }

    /// How many passages it has. They are numbered in the order of the history.
    pub fn len(&self) -> DocId {
        self.rows().len() as DocId
    }

    pub fn reference(&self, passage: DocId) -> Reference {
        self.rows.get(passage).0
    }

    /// The reference and the shape of each passage, in order.
    pub fn rows(&self) -> impl ExactSizeIterator<Item = (Reference, Shape)> {
        self.rows.iter()
    }

    /// Visits each passage that has the term in that zone, with how often it does.
    pub fn postings(&self, zone: Zone, term: &str, visit: impl FnMut(DocId, u32)) -> io::Result<()> {
        self.terms.postings(&zone.marked(term), visit)
    }

    /// The terms of its passages that begin with `start`.
    pub fn terms_from(&self, start: &str) -> io::Result<Vec<String>> {
        self.terms.starting_with(start)
    }

    pub fn texts(&self) -> io::Result<Texts> {
        Texts::open(self.texts.clone())
    }
}

fn damaged() -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, "a segment is damaged")
}
