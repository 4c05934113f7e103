//! The passages of a span of originals, which never change: a tantivy index, or a plain list where they are few.

mod bundle;
mod entry;
mod flat;
mod inverted;
mod pages;
mod postings;
mod vocabulary;

use tantivy::{DocId, directory::OwnedBytes, store::StoreReader};
use throughline_core::{Document, Reference};

pub(crate) use self::entry::{Shape, Stored, Zone};
use self::{
    entry::Entries,
    flat::{Flat, Listed},
    inverted::Inverted,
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
    form: Form,
}

enum Form {
    Flat(Flat),
    Inverted(Box<Inverted>),
}

impl Segment {
    pub fn build(span: Span, documents: &[Document]) -> tantivy::Result<Self> {
        Self::of_entries(span, Entries::of(documents))
    }

    fn of_entries(span: Span, entries: Entries) -> tantivy::Result<Self> {
        if Flat::can_hold(&entries) {
            let flat = Flat::of(entries);
            return Ok(Self { span, packed: OwnedBytes::new(flat.pack()?), form: Form::Flat(flat) });
        }
        Self::open(span, Inverted::pack(&entries)?)
    }

    /// One segment for several that follow each other, with their passages in the same order.
    pub fn merge(span: Span, segments: &[Self]) -> tantivy::Result<Self> {
        let mut indices = Vec::new();
        let mut listed = Entries::default();
        for segment in segments {
            match &segment.form {
                Form::Flat(flat) => flat.append_to(&mut listed),
                Form::Inverted(inverted) => {
                    indices.extend(Inverted::index_of(&std::mem::take(&mut listed))?);
                    indices.push(inverted.index().clone());
                }
            }
        }
        if indices.is_empty() {
            return Self::of_entries(span, listed);
        }
        indices.extend(Inverted::index_of(&listed)?);
        Self::open(span, Inverted::merge(&indices)?)
    }

    pub fn open(span: Span, packed: OwnedBytes) -> tantivy::Result<Self> {
        let form = if Flat::is_one(&packed) {
            Form::Flat(Flat::open(&packed)?)
        } else {
            Form::Inverted(Box::new(Inverted::open(&packed)?))
        };
        Ok(Self { span, packed, form })
    }

    /// Checks all of it. Opening a large one checks only what that reads.
    pub fn is_intact(&self) -> bool {
        match &self.form {
            Form::Flat(_) => true,
            Form::Inverted(inverted) => inverted.is_intact(),
        }
    }

    /// How many passages it has. They are numbered in the order of the history.
    pub fn len(&self) -> DocId {
        match &self.form {
            Form::Flat(flat) => flat.entries.len() as DocId,
            Form::Inverted(inverted) => inverted.len(),
        }
    }

    pub fn reference(&self, passage: DocId) -> Reference {
        match &self.form {
            Form::Flat(flat) => flat.entries[passage as usize].reference,
            Form::Inverted(inverted) => inverted.reference(passage),
        }
    }

    /// Visits the reference and the shape of each passage, in order.
    pub fn shapes(&self, mut visit: impl FnMut(Reference, Shape)) {
        match &self.form {
            Form::Flat(flat) => flat.entries.iter().for_each(|entry| visit(entry.reference, entry.shape)),
            Form::Inverted(inverted) => inverted.shapes(visit),
        }
    }

    /// Visits each passage that has the term in that zone, with how often it does.
    pub fn postings(&self, zone: Zone, term: &str, visit: impl FnMut(DocId, u32)) -> tantivy::Result<()> {
        let term = [zone.mark(), term].concat();
        match &self.form {
            Form::Flat(flat) => flat.postings(&term, visit),
            Form::Inverted(inverted) => inverted.postings(&term, visit)?,
        }
        Ok(())
    }

    /// The terms of its passages that begin with `start`.
    pub fn terms_from(&self, start: &str) -> tantivy::Result<Vec<String>> {
        match &self.form {
            Form::Flat(flat) => Ok(flat.terms_from(start)),
            Form::Inverted(inverted) => inverted.terms_from(start),
        }
    }

    pub fn texts(&self) -> tantivy::Result<Texts<'_>> {
        match &self.form {
            Form::Flat(flat) => Ok(Texts(TextSource::Listed(&flat.entries))),
            Form::Inverted(inverted) => Ok(Texts(TextSource::Packed(inverted.store()?))),
        }
    }
}

/// Reads a segment's passages, fastest in their order.
pub(crate) struct Texts<'a>(TextSource<'a>);

enum TextSource<'a> {
    Listed(&'a [Listed]),
    Packed(StoreReader),
}

impl Texts<'_> {
    pub fn get(&self, passage: DocId) -> tantivy::Result<Stored> {
        match &self.0 {
            TextSource::Listed(entries) => Ok(entries[passage as usize].stored.clone()),
            TextSource::Packed(store) => inverted::stored(store, passage),
        }
    }
}
