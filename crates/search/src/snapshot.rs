//! Reading an archive's passages in the order of the history: those that segments hold, then those not yet indexed.

use memchr::memmem::Finder;
use tantivy::{
    Index, SegmentReader, TantivyDocument,
    index::SegmentComponent,
    schema::{Field, IndexRecordOption, Value},
    store::StoreReader,
};
use throughline_core::{Document, Reference};

use crate::{
    analysis::Analyzer,
    analyzed::Analyzed,
    checksums::damaged,
    schema::{FIELDS, Shape, Stored, TermsOf},
};

/// Rises with every change to the fields, the passages, the terms or what is redacted.
const VERSION: u32 = 9;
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

/// When a snapshot looks for damage.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Check {
    /// As it is read, so any later step may fail.
    AsRead,
    /// At once, in all its files.
    Whole,
}

/// An archive as one search sees it. It holds no file open.
#[derive(Default)]
pub(crate) struct Snapshot {
    /// The newest original that it has.
    pub newest: Reference,
    /// One for each passage, by its number.
    pub places: Vec<Place>,
    segments: Vec<Segment>,
    /// The last passages, which no segment holds. They are scanned, which for a few is quicker than indexing them.
    unindexed: Vec<Analyzed>,
}

/// It is kept small, since a search fills one for every passage.
#[derive(Clone, Copy, Default)]
pub(crate) struct Place {
    pub reference: Reference,
    pub shape: Shape,
    segment: u16,
    document: u32,
}

struct Segment {
    reader: SegmentReader,
    /// The number of each document's passage.
    numbers: Vec<u32>,
}

/// A passage that has a term, and how often it does.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Posting {
    pub passage: u32,
    pub count: u32,
}

impl Snapshot {
    /// Fails if the index is of another version, or is found to be damaged.
    pub fn of(index: &Index, check: Check) -> tantivy::Result<Self> {
        let commit = index.load_metas()?;
        let newest = commit.payload.as_deref().and_then(newest_in).ok_or_else(damaged)?;
        if commit.schema != FIELDS.schema {
            return Err(damaged().into());
        }
        let mut snapshot = Self { newest, ..Self::default() };
        for meta in commit.segments.into_iter().filter(|meta| meta.max_doc() > 0) {
            let segment = index.segment(meta);
            if check == Check::Whole {
                for file in SEGMENT_FILES {
                    segment.open_read(file)?.read_bytes()?;
                }
            }
            let reader = SegmentReader::open(&segment)?;
            let numbers = column(&reader, FIELDS.number)?.iter().map(|&number| number as u32).collect();
            snapshot.segments.push(Segment { reader, numbers });
        }
        snapshot.places = places_in(&snapshot.segments)?;
        Ok(snapshot)
    }

    /// Adds the next documents for this snapshot alone.
    pub fn add(&mut self, documents: &[Document], analyzer: &mut Analyzer) {
        for passage in Analyzed::all(documents, analyzer) {
            self.places.push(Place { reference: passage.reference, shape: passage.shape, ..Place::default() });
            self.unindexed.push(passage);
        }
        self.newest = documents.last().map_or(self.newest, |document| document.reference);
    }

    fn first_unindexed(&self) -> usize {
        self.places.len() - self.unindexed.len()
    }

    /// Visits each passage that has the term, in no order. Only a body's terms are counted.
    pub fn postings(&self, of: TermsOf, term: &str, mut visit: impl FnMut(Posting)) -> tantivy::Result<()> {
        let has_counts = of == TermsOf::Body;
        let field = FIELDS.terms(of);
        for Segment { reader, numbers } in &self.segments {
            let term = tantivy::Term::from_field_text(field, term);
            let found = reader.inverted_index(field)?.read_block_postings(&term, IndexRecordOption::WithFreqs)?;
            let Some(mut block) = found else { continue };
            while !block.docs().is_empty() {
                for (at, &document) in block.docs().iter().enumerate() {
                    let count = if has_counts { block.freq(at) } else { 1 };
                    visit(Posting { passage: numbers[document as usize], count });
                }
                block.advance();
            }
        }
        let start = Finder::new(term);
        for (passage, analyzed) in (self.first_unindexed() as u32..).zip(&self.unindexed) {
            let count = analyzed.terms_from(of, &start).filter(|found| *found == term).count() as u32;
            if count > 0 {
                visit(Posting { passage, count: if has_counts { count } else { 1 } });
            }
        }
        Ok(())
    }

    /// The distinct terms of the passages' own texts that begin with `start`.
    pub fn terms_from(&self, start: &str) -> tantivy::Result<Vec<String>> {
        let mut terms = Vec::new();
        for segment in &self.segments {
            let body = segment.reader.inverted_index(FIELDS.terms(TermsOf::Body))?;
            let mut stream = body.terms().range().ge(start).into_stream()?;
            while stream.advance() && stream.key().starts_with(start.as_bytes()) {
                terms.push(String::from_utf8_lossy(stream.key()).into_owned());
            }
        }
        let start = Finder::new(start);
        for passage in &self.unindexed {
            terms.extend(passage.terms_from(TermsOf::Body, &start).map(String::from));
        }
        terms.sort_unstable();
        terms.dedup();
        Ok(terms)
    }
}

/// Together the segments must hold every passage, each once.
fn places_in(segments: &[Segment]) -> tantivy::Result<Vec<Place>> {
    let vacant = Place { segment: u16::MAX, ..Place::default() };
    let mut places = vec![vacant; segments.iter().map(|segment| segment.numbers.len()).sum()];
    for (segment, Segment { reader, numbers }) in (0..vacant.segment).zip(segments) {
        let references = column(reader, FIELDS.reference)?;
        let shapes = column(reader, FIELDS.shape)?;
        for (at, &number) in numbers.iter().enumerate() {
            let place = places.get_mut(number as usize).filter(|place| place.segment == vacant.segment);
            let shape = Shape(shapes[at] as u16);
            *place.ok_or_else(damaged)? =
                Place { reference: Reference(references[at]), shape, segment, document: at as u32 };
        }
    }
    Ok(places)
}

fn column(reader: &SegmentReader, field: Field) -> tantivy::Result<Vec<u64>> {
    let column = reader.fast_fields().u64(FIELDS.schema.get_field_name(field))?.values;
    if column.num_vals() != reader.max_doc() {
        return Err(damaged().into());
    }
    let mut values = vec![0; column.num_vals() as usize];
    column.get_range(0, &mut values);
    Ok(values)
}

/// Loads passages, fastest in the order of the history, since it keeps the last segment's blocks unpacked.
#[derive(Default)]
pub(crate) struct Texts<'a>(Option<(&'a SegmentReader, StoreReader)>);

impl<'a> Texts<'a> {
    pub fn get(&mut self, snapshot: &'a Snapshot, passage: usize) -> tantivy::Result<Stored> {
        if let Some(at) = passage.checked_sub(snapshot.first_unindexed()) {
            return Ok(snapshot.unindexed[at].stored.clone());
        }
        let place = snapshot.places[passage];
        let reader = &snapshot.segments[usize::from(place.segment)].reader;
        let store = match &mut self.0 {
            Some((open, store)) if std::ptr::eq(*open, reader) => store,
            other => &other.insert((reader, reader.get_store_reader(OPEN_BLOCKS)?)).1,
        };
        let fields: TantivyDocument = store.get(place.document)?;
        let text = |field| fields.get_first(field).and_then(|value| value.as_str()).unwrap_or_default().to_owned();
        let time = fields.get_first(FIELDS.time).and_then(|value| value.as_u64());
        Ok(Stored { text: text(FIELDS.text), call: text(FIELDS.call), time })
    }
}
