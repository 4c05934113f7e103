//! Passages as a tantivy index of one segment.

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
use throughline_core::Reference;

use super::{
    bundle::{Bundle, pack},
    entry::{Entry, Shape, Stored},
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

pub(super) struct Inverted {
    reader: SegmentReader,
    terms: Arc<InvertedIndexReader>,
    references: Arc<dyn ColumnValues<u64>>,
    shapes: Arc<dyn ColumnValues<u64>>,
}

impl Inverted {
    pub fn pack(entries: &[Entry]) -> tantivy::Result<OwnedBytes> {
        let directory = RamDirectory::create();
        pack(&write(entries, &directory)?, &directory)
    }

    /// An index to merge with others. `None` without entries.
    pub fn index_of(entries: &[Entry]) -> tantivy::Result<Option<Index>> {
        (!entries.is_empty()).then(|| write(entries, &RamDirectory::create())).transpose()
    }

    pub fn merge(indices: &[Index]) -> tantivy::Result<OwnedBytes> {
        let directory = RamDirectory::create();
        pack(&merge_indices(indices, directory.clone())?, &directory)
    }

    pub fn open(packed: &OwnedBytes) -> tantivy::Result<Self> {
        let damaged = || TantivyError::InternalError("a segment is damaged".into());
        let bundle = Bundle::open(packed).ok_or_else(damaged)?;
        let index = Index::open(bundle)?;
        let reader = SegmentReader::open(index.searchable_segments()?.first().ok_or_else(damaged)?)?;
        let column = |name| reader.fast_fields().u64(name).map(|column| column.first_or_default_col(0));
        let references = column("reference")?;
        let shapes = column("shape")?;
        let terms = reader.inverted_index(TERMS)?;
        Ok(Self { reader, terms, references, shapes })
    }

    pub fn index(&self) -> &Index {
        self.reader.index()
    }

    pub fn len(&self) -> DocId {
        self.reader.max_doc()
    }

    pub fn reference(&self, passage: DocId) -> Reference {
        Reference(self.references.get_val(passage))
    }

    pub fn shapes(&self, mut visit: impl FnMut(Reference, Shape)) {
        let mut references = vec![0; self.len() as usize];
        let mut shapes = vec![0; self.len() as usize];
        self.references.get_range(0, &mut references);
        self.shapes.get_range(0, &mut shapes);
        for (reference, shape) in references.into_iter().zip(shapes) {
            visit(Reference(reference), shape.into());
        }
    }

    pub fn postings(&self, term: &str, mut visit: impl FnMut(DocId, u32)) -> tantivy::Result<()> {
        let term = Term::from_field_text(TERMS, term);
        if let Some(mut postings) = self.terms.read_postings(&term, IndexRecordOption::WithFreqs)? {
            while postings.doc() != TERMINATED {
                visit(postings.doc(), postings.term_freq());
                postings.advance();
            }
        }
        Ok(())
    }

    pub fn terms_from(&self, start: &str) -> tantivy::Result<Vec<String>> {
        let mut stream = self.terms.terms().range().ge(start).into_stream()?;
        let mut terms = Vec::new();
        while stream.advance() && stream.key().starts_with(start.as_bytes()) {
            terms.push(String::from_utf8_lossy(stream.key()).into_owned());
        }
        Ok(terms)
    }

    pub fn store(&self) -> tantivy::Result<StoreReader> {
        Ok(self.reader.get_store_reader(OPEN_BLOCKS)?)
    }
}

pub(super) fn stored(store: &StoreReader, passage: DocId) -> tantivy::Result<Stored> {
    let document: TantivyDocument = store.get(passage)?;
    let text_of = |field| document.get_first(field).and_then(|value| value.as_str()).unwrap_or_default().to_owned();
    let time = document.get_first(TIME).and_then(|value| value.as_u64());
    Ok(Stored { text: text_of(TEXT), call: text_of(CALL), time })
}

fn write(entries: &[Entry], directory: &RamDirectory) -> tantivy::Result<Index> {
    let builder = Index::builder().schema(schema()).settings(settings());
    let mut writer = builder.single_segment_index_writer(directory.clone(), WRITER_MEMORY)?;
    for entry in entries {
        writer.add_document(document(entry))?;
    }
    writer.finalize()
}

fn document(Entry { reference, shape, terms, stored }: &Entry) -> TantivyDocument {
    let mut document = TantivyDocument::with_capacity(4_096);
    document.add_text(TERMS, terms);
    document.add_u64(REFERENCE, reference.0);
    document.add_u64(SHAPE, (*shape).into());
    document.add_text(TEXT, &stored.text);
    if !stored.call.is_empty() {
        document.add_text(CALL, &stored.call);
    }
    if let Some(time) = stored.time {
        document.add_u64(TIME, time);
    }
    document
}
