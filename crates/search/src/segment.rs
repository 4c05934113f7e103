//! An immutable tantivy index over the passages of a span of originals.

use std::sync::Arc;

use tantivy::{
    DocId, DocSet, Index, IndexSettings, InvertedIndexReader, SegmentReader, TERMINATED, TantivyDocument, TantivyError,
    Term,
    columnar::ColumnValues,
    directory::{OwnedBytes, RamDirectory},
    indexer::merge_indices,
    postings::Postings,
    schema::{FAST, Field, IndexRecordOption, STORED, Schema, TextFieldIndexing, TextOptions, Value},
    store::{Compressor, StoreReader, ZstdCompressor},
};
use throughline_core::{Document, Passage, Reference, internal::day_of};

use crate::{
    analysis::Analyzer,
    bundle::{Bundle, pack},
    source::Source,
};

// The fields, in the order of `schema`.
const TERMS: Field = Field::from_field_id(0);
const REFERENCE: Field = Field::from_field_id(1);
const SHAPE: Field = Field::from_field_id(2);
const TEXT: Field = Field::from_field_id(3);
const CALL: Field = Field::from_field_id(4);
const TIME: Field = Field::from_field_id(5);

/// Texts are compressed in blocks of this many bytes. With zstd they take half the room that they would with lz4.
const BLOCK_BYTES: usize = 32 << 10;
/// A passage is read with its neighbours, which may be in the next block.
const OPEN_BLOCKS: usize = 2;
/// Sizes the writer's table of terms, which grows as needed.
const WRITER_MEMORY: usize = 1 << 20;

fn schema() -> Schema {
    let terms = TextFieldIndexing::default().set_tokenizer("whitespace").set_fieldnorms(false);
    let terms = TextOptions::default().set_indexing_options(terms.set_index_option(IndexRecordOption::WithFreqs));
    let mut schema = Schema::builder();
    schema.add_text_field("terms", terms);
    schema.add_u64_field("reference", FAST);
    schema.add_u64_field("shape", FAST);
    schema.add_text_field("text", STORED);
    schema.add_text_field("call", STORED);
    schema.add_u64_field("time", STORED);
    schema.build()
}

fn settings() -> IndexSettings {
    IndexSettings {
        docstore_compression: Compressor::Zstd(ZstdCompressor { compression_level: Some(1) }),
        docstore_blocksize: BLOCK_BYTES,
        docstore_compress_dedicated_thread: false,
        ..Default::default()
    }
}

/// Where a term stands. Zones share one field, since each field costs a small segment milliseconds.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Zone {
    /// In the passage itself.
    Body,
    /// In the call that its text is in or answers. Only a text's first passage has these.
    Call,
    /// In the user's request behind its text, likewise.
    Request,
}

impl Zone {
    /// What its terms begin with. No word does.
    fn mark(self) -> &'static str {
        match self {
            Self::Body => "",
            Self::Call => "(",
            Self::Request => "?",
        }
    }

    fn line(self, text: &str, analyzer: &mut Analyzer) -> String {
        analyzer.line(text).split_inclusive(' ').flat_map(|term| [self.mark(), term]).collect()
    }
}

/// The originals after `after`, up to and with `upto`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Span {
    pub after: Reference,
    pub upto: Reference,
}

/// What ranking knows of a passage without loading it.
#[derive(Clone, Copy)]
pub(crate) struct Shape {
    pub source: Source,
    /// Whether it goes on from the passage before it.
    pub continues: bool,
    /// How many terms it has.
    pub length: u32,
    /// Whether the user asks something in it.
    pub asks: bool,
}

impl Shape {
    fn encode(self) -> u64 {
        u64::from(self.length) << 5 | u64::from(self.asks) << 4 | u64::from(self.continues) << 3 | self.source as u64
    }

    fn decode(bits: u64) -> Self {
        let source = Source::ALL[(bits & 7) as usize % Source::ALL.len()];
        Self { source, continues: bits & 8 != 0, asks: bits & 16 != 0, length: (bits >> 5) as u32 }
    }
}

pub(crate) struct Segment {
    pub span: Span,
    /// The whole of it, as it is kept.
    pub packed: OwnedBytes,
    reader: SegmentReader,
    terms: Arc<InvertedIndexReader>,
    references: Arc<dyn ColumnValues<u64>>,
    shapes: Arc<dyn ColumnValues<u64>>,
}

impl Segment {
    pub fn build(span: Span, documents: &[Document]) -> tantivy::Result<Self> {
        let directory = RamDirectory::create();
        let builder = Index::builder().schema(schema()).settings(settings());
        let mut writer = builder.single_segment_index_writer(directory.clone(), WRITER_MEMORY)?;
        let mut analyzer = Analyzer::default();
        for turn in documents.chunk_by(|one, next| one.request == next.request) {
            let request = Zone::Request.line(&turn[0].request_line().unwrap_or_default(), &mut analyzer);
            for document in turn {
                for passage in document.passages() {
                    writer.add_document(entry(document, &passage, &request, &mut analyzer))?;
                }
            }
        }
        Self::open(span, pack(&writer.finalize()?, &directory)?)
    }

    /// One segment for several that follow each other, with their passages in the same order.
    pub fn merge(span: Span, segments: &[Self]) -> tantivy::Result<Self> {
        let filled = segments.iter().filter(|segment| segment.len() > 0);
        let indices: Vec<_> = filled.map(|segment| segment.reader.index().clone()).collect();
        if indices.is_empty() {
            return Self::build(span, &[]);
        }
        let directory = RamDirectory::create();
        Self::open(span, pack(&merge_indices(&indices, directory.clone())?, &directory)?)
    }

    pub fn open(span: Span, packed: OwnedBytes) -> tantivy::Result<Self> {
        let damaged = || TantivyError::InternalError("a segment is damaged".into());
        let bundle = Bundle::open(&packed).ok_or_else(damaged)?;
        let index = Index::open(bundle)?;
        let reader = SegmentReader::open(index.searchable_segments()?.first().ok_or_else(damaged)?)?;
        let column = |name| reader.fast_fields().u64(name).map(|column| column.first_or_default_col(0));
        let references = column("reference")?;
        let shapes = column("shape")?;
        let terms = reader.inverted_index(TERMS)?;
        Ok(Self { span, packed, reader, terms, references, shapes })
    }

    /// How many passages it has. They are numbered in the order of the history.
    pub fn len(&self) -> DocId {
        self.reader.max_doc()
    }

    pub fn reference(&self, passage: DocId) -> Reference {
        Reference(self.references.get_val(passage))
    }

    pub fn shape(&self, passage: DocId) -> Shape {
        Shape::decode(self.shapes.get_val(passage))
    }

    /// Visits each passage that has the term in that zone, with how often it does.
    pub fn postings(&self, zone: Zone, term: &str, mut visit: impl FnMut(DocId, u32)) -> tantivy::Result<()> {
        let term = Term::from_field_text(TERMS, &[zone.mark(), term].concat());
        if let Some(mut postings) = self.terms.read_postings(&term, IndexRecordOption::WithFreqs)? {
            while postings.doc() != TERMINATED {
                visit(postings.doc(), postings.term_freq());
                postings.advance();
            }
        }
        Ok(())
    }

    /// The terms of its passages that begin with `start`.
    pub fn terms_from(&self, start: &str) -> tantivy::Result<Vec<String>> {
        let mut stream = self.terms.terms().range().ge(start).into_stream()?;
        let mut terms = Vec::new();
        while stream.advance() && stream.key().starts_with(start.as_bytes()) {
            terms.push(String::from_utf8_lossy(stream.key()).into_owned());
        }
        Ok(terms)
    }

    pub fn texts(&self) -> tantivy::Result<Texts> {
        Ok(Texts(self.reader.get_store_reader(OPEN_BLOCKS)?))
    }
}

/// What is stored of a passage.
pub(crate) struct Stored {
    pub text: String,
    pub call: String,
    pub time: Option<u64>,
}

/// Reads a segment's passages, fastest in their order.
pub(crate) struct Texts(StoreReader);

impl Texts {
    pub fn get(&self, passage: DocId) -> tantivy::Result<Stored> {
        let entry: TantivyDocument = self.0.get(passage)?;
        let text_of = |field| entry.get_first(field).and_then(|value| value.as_str()).unwrap_or_default().to_owned();
        let time = entry.get_first(TIME).and_then(|value| value.as_u64());
        Ok(Stored { text: text_of(TEXT), call: text_of(CALL), time })
    }
}

/// A passage as the index takes it. `request` holds the terms of the user's request behind it.
fn entry(document: &Document, passage: &Passage, request: &str, analyzer: &mut Analyzer) -> TantivyDocument {
    let source = Source::of(passage);
    let body = analyzer.line(&passage.text);
    let length = body.bytes().filter(|&byte| byte == b' ').count() as u32;

    let mut entry = TantivyDocument::with_capacity(4_096);
    entry.add_text(TERMS, body);
    if !passage.continues {
        entry.add_text(TERMS, Zone::Call.line(passage.call.as_deref().unwrap_or_default(), analyzer));
    }
    if !passage.continues && source != Source::User {
        entry.add_text(TERMS, request);
    }
    let time = document.message.provenance().time;
    if let Some(day) = time.and_then(day_of) {
        // Whole, since its parts would match every number like them.
        entry.add_text(TERMS, analyzer.terms(&day).split_whitespace().next().unwrap_or_default());
    }
    let asks = source == Source::User && passage.text.contains(['?', '？', '؟']);
    entry.add_u64(REFERENCE, document.reference.0);
    entry.add_u64(SHAPE, Shape { source, continues: passage.continues, length, asks }.encode());
    entry.add_text(TEXT, &passage.text);
    if let Some(call) = &passage.call {
        entry.add_text(CALL, call);
    }
    if let Some(time) = time {
        entry.add_u64(TIME, time);
    }
    entry
}
