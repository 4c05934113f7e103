//! Passages as a tantivy index of one segment.

use std::sync::Arc;

use tantivy::{
    Directory, DocId, Index, IndexSettings, InvertedIndexReader, SegmentReader, TantivyDocument, TantivyError, Term,
    columnar::ColumnValues,
    directory::{OwnedBytes, RamDirectory},
    index::SegmentComponent,
    indexer::merge_indices,
    schema::{FAST, Field, IndexRecordOption, STORED, Schema, TextFieldIndexing, TextOptions, Value},
    store::{Compressor, StoreReader, ZstdCompressor},
};
use throughline_core::Reference;

use super::{
    bundle::{Bundle, pack},
    entry::{Entries, Entry, Shape, Stored},
    pages::Pages,
    postings,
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
/// Sizes the writer's table of terms, which stays empty.
const WRITER_MEMORY: usize = 1 << 20;
const TERM_FILES: [SegmentComponent; 3] =
    [SegmentComponent::Terms, SegmentComponent::Postings, SegmentComponent::Positions];
/// Shapes are decoded this many at once.
const SHAPES_AT_ONCE: usize = 1_024;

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
    pages: Arc<Pages>,
    reader: SegmentReader,
    terms: Arc<InvertedIndexReader>,
    references: Arc<dyn ColumnValues<u64>>,
    shapes: Arc<dyn ColumnValues<u64>>,
}

impl Inverted {
    pub fn pack(entries: &Entries) -> tantivy::Result<OwnedBytes> {
        let directory = RamDirectory::create();
        pack(&write(entries, &directory)?, &directory)
    }

    /// An index to merge with others. `None` without entries.
    pub fn index_of(entries: &Entries) -> tantivy::Result<Option<Index>> {
        (!entries.list.is_empty()).then(|| write(entries, &RamDirectory::create())).transpose()
    }

    pub fn merge(indices: &[Index]) -> tantivy::Result<OwnedBytes> {
        let directory = RamDirectory::create();
        pack(&merge_indices(indices, directory.clone())?, &directory)
    }

    pub fn open(packed: &OwnedBytes) -> tantivy::Result<Self> {
        let pages = Arc::new(Pages::open(packed));
        let bundle = Bundle::open(pages.clone()).ok_or_else(damaged)?;
        let index = Index::open(bundle)?;
        let reader = SegmentReader::open(index.searchable_segments()?.first().ok_or_else(damaged)?)?;
        // Every passage has one value in each.
        let column = |name| reader.fast_fields().u64(name).map(|column| column.values);
        let references = column("reference")?;
        let shapes = column("shape")?;
        let terms = reader.inverted_index(TERMS)?;
        Ok(Self { pages, reader, terms, references, shapes })
    }

    pub fn is_intact(&self) -> bool {
        self.pages.are_intact()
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
        let mut decoded = [0; SHAPES_AT_ONCE];
        let mut reference = Reference::default();
        for first in (0..self.len()).step_by(SHAPES_AT_ONCE) {
            let decoded = &mut decoded[..SHAPES_AT_ONCE.min((self.len() - first) as usize)];
            self.shapes.get_range(first.into(), decoded);
            for (passage, shape) in (first..).zip(decoded.iter().copied().map(Shape::from)) {
                if !shape.continues {
                    reference = self.reference(passage);
                }
                visit(reference, shape);
            }
        }
    }

    pub fn postings(&self, term: &str, mut visit: impl FnMut(DocId, u32)) -> tantivy::Result<()> {
        let term = Term::from_field_text(TERMS, term);
        if let Some(mut block) = self.terms.read_block_postings(&term, IndexRecordOption::WithFreqs)? {
            while !block.docs().is_empty() {
                block.docs().iter().zip(block.freqs()).for_each(|(&passage, &count)| visit(passage, count));
                block.advance();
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

fn write(entries: &Entries, directory: &RamDirectory) -> tantivy::Result<Index> {
    let builder = Index::builder().schema(schema()).settings(settings());
    let mut writer = builder.single_segment_index_writer(directory.clone(), WRITER_MEMORY)?;
    for entry in &entries.list {
        writer.add_document(without_terms(entry))?;
    }
    let index = writer.finalize()?;

    let segment = index.searchable_segments()?.pop().ok_or_else(damaged)?;
    for empty in TERM_FILES {
        directory.delete(&segment.relative_path(empty)).map_err(std::io::Error::other)?;
    }
    postings::write(entries, &segment, TERMS)?;
    Ok(index)
}

fn damaged() -> TantivyError {
    TantivyError::InternalError("a segment is damaged".into())
}

fn without_terms(Entry { reference, shape, stored, .. }: &Entry) -> TantivyDocument {
    let mut document = TantivyDocument::with_capacity(1_000);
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
