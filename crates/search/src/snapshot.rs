//! Reading an archive's index: its passages in the order of the history, whichever segments hold them.

use std::io;

use tantivy::{
    DocAddress, Index, SegmentReader, TantivyDocument, TantivyError,
    index::SegmentComponent,
    schema::{Field, IndexRecordOption, Value},
    store::StoreReader,
};
use throughline_core::{Document, Reference};

use crate::{
    schema::{FIELDS, Shape},
    writer::scratch_index,
};

/// Rises with every change to the fields, the passages, the terms or what is redacted.
const VERSION: u32 = 7;
const SEGMENT_FILES: [SegmentComponent; 6] = [
    SegmentComponent::Terms,
    SegmentComponent::Postings,
    SegmentComponent::Positions,
    SegmentComponent::FieldNorms,
    SegmentComponent::FastFields,
    SegmentComponent::Store,
];
/// A passage is read with its neighbours, which may be in the next block.
const OPEN_BLOCKS: usize = 2;

/// What a commit says of itself. tantivy keeps no checksum of this, so the reference stands twice.
pub(crate) fn commit_label(newest: Reference) -> String {
    format!("v{VERSION} {newest} {newest}")
}

fn newest_in(label: &str) -> Option<Reference> {
    let newest = Reference(label.rsplit(' ').next()?.parse().ok()?);
    (commit_label(newest) == label).then_some(newest)
}

/// An index as one search sees it. It holds no file open.
#[derive(Default)]
pub(crate) struct Snapshot {
    /// The newest original that is indexed.
    pub newest: Reference,
    /// One for each passage, by its number.
    pub places: Vec<Place>,
    segments: Vec<Segment>,
}

#[derive(Clone, Copy)]
pub(crate) struct Place {
    pub reference: Reference,
    pub shape: Shape,
    address: DocAddress,
}

struct Segment {
    reader: SegmentReader,
    /// The number of each document's passage.
    numbers: Vec<u64>,
}

/// A passage that has a term, and how often it does.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Posting {
    pub passage: u32,
    pub count: u32,
}

impl Snapshot {
    /// Fails if the index is damaged or of another version. tantivy trusts what it reads, so all is checked first.
    pub fn of(index: &Index) -> tantivy::Result<Self> {
        let commit = index.load_metas()?;
        let newest = commit.payload.as_deref().and_then(newest_in).ok_or_else(unusable)?;
        if commit.schema != FIELDS.schema {
            return Err(unusable());
        }
        let segments: Vec<_> = commit.segments.into_iter().map(|meta| index.segment(meta)).collect();
        for segment in &segments {
            for file in SEGMENT_FILES {
                if !index.directory().validate_checksum(&segment.relative_path(file))? {
                    return Err(unusable());
                }
            }
        }
        let mut snapshot = Self { newest, ..Self::default() };
        snapshot.add_segments(&segments)?;
        Ok(snapshot)
    }

    /// Indexes the next documents for this snapshot alone.
    pub fn add(&mut self, documents: &[Document]) -> tantivy::Result<()> {
        self.add_segments(&scratch_index(documents, self.places.len())?.searchable_segments()?)?;
        self.newest = documents.last().map_or(self.newest, |document| document.reference);
        Ok(())
    }

    /// Together they must hold the next passages, each once.
    fn add_segments(&mut self, segments: &[tantivy::Segment]) -> tantivy::Result<()> {
        let vacant = Place { reference: Reference(0), shape: Shape::default(), address: DocAddress::new(u32::MAX, 0) };
        let added: usize = segments.iter().map(|segment| segment.meta().max_doc() as usize).sum();
        self.places.resize(self.places.len() + added, vacant);
        for segment in segments.iter().filter(|segment| segment.meta().max_doc() > 0) {
            let reader = SegmentReader::open(segment)?;
            let numbers = column(&reader, FIELDS.number)?;
            let references = column(&reader, FIELDS.reference)?;
            let shapes = column(&reader, FIELDS.shape)?;
            for (document, &number) in numbers.iter().enumerate() {
                let place = self.places.get_mut(number as usize).filter(|place| place.address == vacant.address);
                *place.ok_or_else(unusable)? = Place {
                    reference: Reference(references[document]),
                    shape: Shape(shapes[document] as u16),
                    address: DocAddress::new(self.segments.len() as u32, document as u32),
                };
            }
            self.segments.push(Segment { reader, numbers });
        }
        Ok(())
    }

    /// Visits each passage that has the term in that field, in no order.
    pub fn postings(&self, field: Field, term: &str, mut visit: impl FnMut(Posting)) -> tantivy::Result<()> {
        let term = tantivy::Term::from_field_text(field, term);
        let has_counts = field == FIELDS.body_terms;
        for Segment { reader, numbers } in &self.segments {
            let found = reader.inverted_index(field)?.read_block_postings(&term, IndexRecordOption::WithFreqs)?;
            let Some(mut block) = found else { continue };
            while !block.docs().is_empty() {
                for (at, &document) in block.docs().iter().enumerate() {
                    let count = if has_counts { block.freq(at) } else { 1 };
                    visit(Posting { passage: numbers[document as usize] as u32, count });
                }
                block.advance();
            }
        }
        Ok(())
    }

    /// The distinct terms of the passages' own texts that begin with `start`.
    pub fn terms_from(&self, start: &str) -> tantivy::Result<Vec<String>> {
        let mut terms = Vec::new();
        for segment in &self.segments {
            let body = segment.reader.inverted_index(FIELDS.body_terms)?;
            let mut stream = body.terms().range().ge(start).into_stream()?;
            while stream.advance() && stream.key().starts_with(start.as_bytes()) {
                terms.push(String::from_utf8_lossy(stream.key()).into_owned());
            }
        }
        terms.sort_unstable();
        terms.dedup();
        Ok(terms)
    }
}

fn column(reader: &SegmentReader, field: Field) -> tantivy::Result<Vec<u64>> {
    let column = reader.fast_fields().u64(FIELDS.schema.get_field_name(field))?.values;
    if column.num_vals() != reader.max_doc() {
        return Err(unusable());
    }
    let mut values = vec![0; column.num_vals() as usize];
    column.get_range(0, &mut values);
    Ok(values)
}

fn unusable() -> TantivyError {
    io::Error::new(io::ErrorKind::InvalidData, "the index is damaged or of another version").into()
}

/// What a hit shows of a passage.
pub(crate) struct Stored {
    pub text: String,
    pub call: String,
    pub time: Option<u64>,
}

/// Loads passages, fastest in the order of the history, since it keeps the last segment's blocks unpacked.
#[derive(Default)]
pub(crate) struct Texts<'a>(Option<(&'a SegmentReader, StoreReader)>);

impl<'a> Texts<'a> {
    pub fn get(&mut self, snapshot: &'a Snapshot, passage: usize) -> tantivy::Result<Stored> {
        let address = snapshot.places[passage].address;
        let reader = &snapshot.segments[address.segment_ord as usize].reader;
        let store = match &mut self.0 {
            Some((open, store)) if std::ptr::eq(*open, reader) => store,
            other => &other.insert((reader, reader.get_store_reader(OPEN_BLOCKS)?)).1,
        };
        let fields: TantivyDocument = store.get(address.doc_id)?;
        let text = |field| fields.get_first(field).and_then(|value| value.as_str()).unwrap_or_default().to_owned();
        let time = fields.get_first(FIELDS.time).and_then(|value| value.as_u64());
        Ok(Stored { text: text(FIELDS.text), call: text(FIELDS.call), time })
    }
}
