//! Adding messages to a tantivy index.

use tantivy::{
    Index, IndexSettings, IndexWriter, TantivyDocument,
    directory::RamDirectory,
    indexer::{IndexWriterOptions, LogMergePolicy},
    store::{Compressor, ZstdCompressor},
};
use throughline_core::{
    Document, Reference,
    internal::{CallLines, day_of, passages_of},
};

use crate::{
    analysis::Analyzer,
    schema::{FIELDS, Shape, Source},
    snapshot::{Snapshot, commit_label},
    storage::Locked,
};

/// Only sizes the first table of terms, which grows.
const SCRATCH_BYTES: usize = 256 << 10;

/// The one writer of an archive's index.
pub(crate) struct Writer {
    index: Index,
    passages: usize,
    /// The newest original that is indexed.
    pub newest: Reference,
    _locked: Locked,
}

impl Writer {
    /// Starts anew where the index is missing, damaged or of another version.
    pub fn open(locked: Locked) -> tantivy::Result<Self> {
        if let Ok(index) = Index::open(locked.directory.clone())
            && let Ok(snapshot) = Snapshot::of(&index)
        {
            return Ok(Self { index, passages: snapshot.places.len(), newest: snapshot.newest, _locked: locked });
        }
        locked.empty()?;
        // With zstd, texts take half the room that they would with lz4.
        let settings = settings(Compressor::Zstd(ZstdCompressor { compression_level: Some(1) }));
        let index = Index::create(locked.directory.clone(), FIELDS.schema.clone(), settings)?;
        Ok(Self { index, passages: 0, newest: Reference(0), _locked: locked })
    }

    /// Commits the next documents, and waits for the merges that this starts.
    pub fn add(mut self, documents: &[Document]) -> tantivy::Result<Self> {
        let mut writer = self.index.writer_with_options(IndexWriterOptions::builder().num_merge_threads(1).build())?;
        writer.set_merge_policy(Box::new(merge_policy()));
        let committed = self.commit(&mut writer, documents);
        if committed.is_err() {
            // On a full disk the archive needs the space more.
            let _ = writer.garbage_collect_files().wait();
        }
        // No thread may write once the lock is given up.
        writer.wait_merging_threads()?;
        committed.map(|()| self)
    }

    fn commit(&mut self, writer: &mut IndexWriter, documents: &[Document]) -> tantivy::Result<()> {
        self.passages = add_passages(documents, self.passages, |passage| writer.add_document(passage).map(drop))?;
        self.newest = documents.last().map_or(self.newest, |document| document.reference);
        let mut commit = writer.prepare_commit()?;
        commit.set_payload(&commit_label(self.newest));
        commit.commit().map(drop)
    }
}

/// An index for one search, made on this thread. Its passages are numbered from `first`.
pub(crate) fn scratch_index(documents: &[Document], first: usize) -> tantivy::Result<Index> {
    let builder = Index::builder().schema(FIELDS.schema.clone()).settings(settings(Compressor::None));
    let mut writer = builder.single_segment_index_writer(RamDirectory::create(), SCRATCH_BYTES)?;
    add_passages(documents, first, |passage| writer.add_document(passage))?;
    writer.finalize()
}

fn settings(docstore_compression: Compressor) -> IndexSettings {
    IndexSettings {
        docstore_compression,
        docstore_blocksize: 32 << 10,
        docstore_compress_dedicated_thread: false,
        ..IndexSettings::default()
    }
}

/// Keeps segments few, since each search opens them all, and merges short, since a search waits for them.
fn merge_policy() -> LogMergePolicy {
    let mut policy = LogMergePolicy::default();
    policy.set_min_num_segments(4);
    policy.set_min_layer_size(200);
    policy.set_level_log_size(2.0);
    policy.set_max_docs_before_merge(5_000);
    policy
}

/// Gives `add` each passage, numbered from `first`. Returns the next number.
fn add_passages(
    documents: &[Document],
    first: usize,
    mut add: impl FnMut(TantivyDocument) -> tantivy::Result<()>,
) -> tantivy::Result<usize> {
    let mut analyzer = Analyzer::default();
    let mut calls = CallLines::default();
    let mut number = first;
    for turn in documents.chunk_by(|one, next| one.request == next.request) {
        let request_terms = analyzer.terms_of_text(&turn[0].request_line().unwrap_or_default());
        for document in turn {
            let time = document.message.provenance().time;
            let day = time.and_then(day_of);
            for passage in passages_of(document, &mut calls) {
                let terms = analyzer.terms_of_text(&passage.text);
                let shape = Shape::new(&passage, terms.bytes().filter(|&byte| byte == b' ').count());
                let call = passage.call.unwrap_or_default();

                let mut fields = TantivyDocument::new();
                fields.add_u64(FIELDS.number, number as u64);
                fields.add_u64(FIELDS.reference, document.reference.0);
                fields.add_u64(FIELDS.shape, shape.0.into());
                fields.add_text(FIELDS.text, passage.text);
                fields.add_text(FIELDS.call, &call);
                fields.add_text(FIELDS.body_terms, terms);
                if let Some(time) = time {
                    fields.add_u64(FIELDS.time, time);
                }
                // The day counts only as a whole, since its parts would match every number like them.
                if let Some(whole) = day.as_ref().and_then(|day| analyzer.terms(day).split(' ').next()) {
                    fields.add_text(FIELDS.body_terms, whole);
                }
                if !shape.continues() {
                    fields.add_text(FIELDS.call_terms, analyzer.terms_of_text(&call));
                }
                if !shape.continues() && shape.source() != Source::User {
                    fields.add_text(FIELDS.request_terms, &request_terms);
                }
                add(fields)?;
                number += 1;
            }
        }
    }
    Ok(number)
}
