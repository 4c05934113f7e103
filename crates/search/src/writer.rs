//! Adding messages to a tantivy index.

use tantivy::{
    Index, IndexSettings, IndexWriter, TantivyDocument,
    indexer::{IndexWriterOptions, LogMergePolicy},
    store::{Compressor, ZstdCompressor},
};
use throughline_core::{Document, Reference};

use crate::{
    analysis::Analyzer,
    analyzed::Analyzed,
    schema::{FIELDS, TermsOf},
    snapshot::{Check, Snapshot, commit_label},
    storage::Locked,
};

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
            && let Ok(snapshot) = Snapshot::of(&index, Check::Whole)
        {
            return Ok(Self { index, passages: snapshot.places.len(), newest: snapshot.newest, _locked: locked });
        }
        locked.empty()?;
        // With zstd, texts take half the room that they would with lz4.
        let settings = IndexSettings {
            docstore_compression: Compressor::Zstd(ZstdCompressor { compression_level: Some(1) }),
            docstore_blocksize: 32 << 10,
            docstore_compress_dedicated_thread: false,
            ..IndexSettings::default()
        };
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
        for passage in Analyzed::all(documents, &mut Analyzer::default()) {
            writer.add_document(fields_of(&passage, self.passages))?;
            self.passages += 1;
        }
        self.newest = documents.last().map_or(self.newest, |document| document.reference);
        let mut commit = writer.prepare_commit()?;
        commit.set_payload(&commit_label(self.newest));
        commit.commit().map(drop)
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

fn fields_of(passage: &Analyzed, number: usize) -> TantivyDocument {
    let mut fields = TantivyDocument::new();
    fields.add_u64(FIELDS.number, number as u64);
    fields.add_u64(FIELDS.reference, passage.reference.0);
    fields.add_u64(FIELDS.shape, passage.shape.0.into());
    fields.add_text(FIELDS.text, &passage.stored.text);
    fields.add_text(FIELDS.call, &passage.stored.call);
    if let Some(time) = passage.stored.time {
        fields.add_u64(FIELDS.time, time);
    }
    for of in [TermsOf::Body, TermsOf::Call, TermsOf::Request] {
        fields.add_text(FIELDS.terms(of), passage.terms(of));
    }
    fields
}
