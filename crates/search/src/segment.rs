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
    store::StoreReader,
};
use throughline_core::{Document, Message, Reference};

use crate::{
    analysis::Analyzer,
    bundle::{Bundle, pack},
    passage::{self, Source},
};

// The fields, in the order of `schema`.
/// The terms of the passage itself.
pub(crate) const BODY: Field = Field::from_field_id(0);
/// The terms of the call that it is in or answers.
pub(crate) const CALL_TERMS: Field = Field::from_field_id(1);
/// The terms of the user's request behind it.
pub(crate) const REQUEST_TERMS: Field = Field::from_field_id(2);
const TEXT: Field = Field::from_field_id(3);
const CALL: Field = Field::from_field_id(4);
const TIME: Field = Field::from_field_id(5);
const REFERENCE: Field = Field::from_field_id(6);
const SHAPE: Field = Field::from_field_id(7);

/// Sizes the writer's table of terms, which grows as needed.
const WRITER_MEMORY: usize = 1 << 20;
const STORE_BLOCK: usize = 32 << 10;

fn schema() -> Schema {
    let terms = |record| {
        let indexing = TextFieldIndexing::default().set_tokenizer("whitespace").set_fieldnorms(false);
        TextOptions::default().set_indexing_options(indexing.set_index_option(record))
    };
    let mut schema = Schema::builder();
    schema.add_text_field("body", terms(IndexRecordOption::WithFreqs));
    schema.add_text_field("call_terms", terms(IndexRecordOption::Basic));
    schema.add_text_field("request_terms", terms(IndexRecordOption::Basic));
    schema.add_text_field("text", STORED);
    schema.add_text_field("call", STORED);
    schema.add_u64_field("time", STORED);
    schema.add_u64_field("reference", FAST);
    schema.add_u64_field("shape", FAST);
    schema.build()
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
}

impl Shape {
    fn encode(self) -> u64 {
        u64::from(self.length) << 4 | u64::from(self.continues) << 3 | self.source as u64
    }

    fn decode(bits: u64) -> Self {
        let source = Source::ALL[(bits & 7) as usize % Source::ALL.len()];
        Self { source, continues: bits & 8 != 0, length: (bits >> 4) as u32 }
    }
}

/// What is stored of a passage.
pub(crate) struct Stored {
    pub text: String,
    pub call: String,
    pub time: Option<u64>,
}

pub(crate) struct Segment {
    pub span: Span,
    /// The whole of it, as it is kept.
    pub packed: OwnedBytes,
    reader: SegmentReader,
    fields: [Arc<InvertedIndexReader>; 3],
    references: Arc<dyn ColumnValues<u64>>,
    shapes: Arc<dyn ColumnValues<u64>>,
}

impl Segment {
    pub fn build(span: Span, documents: &[Document]) -> tantivy::Result<Self> {
        let directory = RamDirectory::create();
        let settings = IndexSettings {
            docstore_compress_dedicated_thread: false,
            docstore_blocksize: STORE_BLOCK,
            ..Default::default()
        };
        let builder = Index::builder().schema(schema()).settings(settings);
        let mut writer = builder.single_segment_index_writer(directory.clone(), WRITER_MEMORY)?;
        let mut analyzer = Analyzer::default();
        let mut request: (Option<&Message>, String) = Default::default();
        for document in documents {
            if request.0 != document.request.as_ref() {
                let text = document.request.as_ref().map(passage::request).unwrap_or_default();
                request = (document.request.as_ref(), analyzer.line(&text));
            }
            for part in passage::parts(document) {
                let call_terms = analyzer.line(&part.call);
                for (at, text) in passage::passages(&part.text).enumerate() {
                    let body = analyzer.line(text);
                    let length = body.bytes().filter(|&byte| byte == b' ').count() as u32;
                    let mut entry = TantivyDocument::with_capacity(2_048);
                    entry.add_text(BODY, body);
                    entry.add_text(CALL_TERMS, &call_terms);
                    if part.source != Source::User {
                        entry.add_text(REQUEST_TERMS, &request.1);
                    }
                    entry.add_text(TEXT, text);
                    entry.add_text(CALL, &part.call);
                    if let Some(time) = document.message.provenance().time {
                        entry.add_u64(TIME, time);
                    }
                    entry.add_u64(REFERENCE, document.reference.0);
                    entry.add_u64(SHAPE, Shape { source: part.source, continues: at > 0, length }.encode());
                    writer.add_document(entry)?;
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
        let index = Index::open(Bundle::open(&packed).ok_or_else(damaged)?)?;
        let reader = SegmentReader::open(index.searchable_segments()?.first().ok_or_else(damaged)?)?;
        let column = |name| reader.fast_fields().u64(name).map(|column| column.first_or_default_col(0));
        let (references, shapes) = (column("reference")?, column("shape")?);
        let fields =
            [reader.inverted_index(BODY)?, reader.inverted_index(CALL_TERMS)?, reader.inverted_index(REQUEST_TERMS)?];
        Ok(Self { span, packed, reader, fields, references, shapes })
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

    /// Visits each passage that has the term in that field, with how often it does.
    pub fn postings(&self, field: Field, term: &str, mut visit: impl FnMut(DocId, u32)) -> tantivy::Result<()> {
        let terms = &self.fields[field.field_id() as usize];
        let term = Term::from_field_text(field, term);
        if let Some(mut postings) = terms.read_postings(&term, IndexRecordOption::WithFreqs)? {
            while postings.doc() != TERMINATED {
                visit(postings.doc(), postings.term_freq());
                postings.advance();
            }
        }
        Ok(())
    }

    /// The terms of its passages that begin with `start`.
    pub fn terms_from(&self, start: &str) -> tantivy::Result<Vec<String>> {
        let mut stream = self.fields[BODY.field_id() as usize].terms().range().ge(start).into_stream()?;
        let mut terms = Vec::new();
        while stream.advance() && stream.key().starts_with(start.as_bytes()) {
            terms.push(String::from_utf8_lossy(stream.key()).into_owned());
        }
        Ok(terms)
    }

    pub fn texts(&self) -> tantivy::Result<Texts> {
        Ok(Texts(self.reader.get_store_reader(2)?))
    }
}

/// Loads the passages of a segment, fastest in their order.
pub(crate) struct Texts(StoreReader);

impl Texts {
    pub fn get(&self, passage: DocId) -> tantivy::Result<Stored> {
        let entry: TantivyDocument = self.0.get(passage)?;
        let text = |field| entry.get_first(field).and_then(|value| value.as_str()).unwrap_or_default().to_owned();
        Ok(Stored { text: text(TEXT), call: text(CALL), time: entry.get_first(TIME).and_then(|value| value.as_u64()) })
    }
}
