//! The index as the engine sees it: the asynchronous edge around the blocking work.
//!
//! Each folder is a tantivy index with one document for each passage: its redacted text, its terms, and its place in
//! the history. tantivy writes, merges and deletes the segments. The terms and the ranking are ours. Beside each file
//! is a `.crc` with a checksum for each 4 KB, so that a search checks only what it reads. A writer checks all.
//!
//! A compaction indexes nothing. A search, and so automatic recall, first indexes what the archive has gained;
//! `ingest`, `maintain` and `Engine::index` do so ahead of time. An index is committed after about 8 MB of messages, so
//! a process that is ended loses only the last such part. One process at a time writes an index, under its folder's
//! lock. A search keeps no file open.
//!
//! - At most 32 messages and 32 KB are not indexed: scans them in memory, so a small session has no files.
//! - More is not indexed: indexes the rest, and keeps it.
//! - Another process is writing, or the disk is full or read-only: scans the rest in memory.
//! - A file is missing or of another version, or a page that it reads fails its checksum: empties the folder, and
//!   builds the index again.

use std::{
    path::PathBuf,
    sync::{Arc, Mutex},
};

use async_trait::async_trait;
use futures::{StreamExt, TryStreamExt, stream};
use tantivy::Index;
use throughline_core::{
    Archive, ArchiveId, Document, Error, ErrorKind, Hit, Query, RecoveryIndex, Reference, Result, lock,
};
use tokio::sync::Semaphore;

use crate::{
    analysis::Analyzer,
    rank::{self, Indexed},
    snapshot::{Check, Snapshot},
    storage::Storage,
    writer::Writer,
};

/// Each writer has three threads and a dozen open files, so many sessions take turns.
static WRITERS: Semaphore = Semaphore::const_new(4);

/// So little is scanned by each search, which is quicker than a commit and needs no files.
const LITTLE_MESSAGES: u64 = 32;
const LITTLE_BYTES: usize = 32 << 10;
/// A search of many archives reads some from the store while it analyzes others.
const ARCHIVES_AT_ONCE: usize = 8;

/// A full-text index of each archive. Any number of processes may share its folder, and clones share its state.
#[derive(Clone)]
pub struct TantivyIndex {
    storage: Arc<Storage>,
}

impl TantivyIndex {
    /// An index in `dir`. Nothing is read or made until it is used.
    pub fn open(dir: impl Into<PathBuf>) -> Self {
        Self { storage: Arc::new(Storage::Disk(dir.into())) }
    }

    /// An index that lasts as long as this value and its clones.
    pub fn in_memory() -> Self {
        Self { storage: Arc::new(Storage::Memory(Default::default())) }
    }

    async fn blocking<T: Send + 'static>(&self, work: impl FnOnce(&Storage) -> T + Send + 'static) -> Result<T> {
        let storage = self.storage.clone();
        // A panic's message may quote text, so it is not passed on.
        let done = tokio::task::spawn_blocking(move || work(&storage)).await;
        done.map_err(|_| Error::new(ErrorKind::Index, "the search index stopped unexpectedly; `maintain` rebuilds it"))
    }

    /// Commits all that the archive has gained, a part at a time, so that a process which is ended loses only one.
    /// It gives up while another process writes, and on a full or read-only disk.
    async fn write(&self, archive: &dyn Archive) -> Result<()> {
        let _turn = WRITERS.acquire().await;
        let id = archive.id();
        let opened = self.blocking(move |storage| Writer::open(storage.lock(id)?).ok()).await?;
        let Some(mut writer) = opened else { return Ok(()) };
        while let Some(part) = next_part(archive, writer.newest).await? {
            match self.blocking(move |_| writer.add(&part)).await? {
                Ok(further) => writer = further,
                Err(_) => break,
            }
        }
        Ok(())
    }

    async fn search_with(&self, check: Check, archives: &[Arc<dyn Archive>], query: &Query) -> Result<Vec<Hit>> {
        let ids: Vec<_> = archives.iter().map(|archive| archive.id()).collect();
        let kept = self.blocking(move |storage| rank::each(&ids, |&id| load(storage, id, check))).await?;
        // Small sessions have most of their words in common, and the analyzer remembers those that it has seen.
        let analyzer = Arc::default();
        let completing = archives.iter().zip(kept);
        let completing: Vec<_> = completing.map(|(archive, kept)| self.complete(archive, kept, &analyzer)).collect();
        let snapshots: Vec<Snapshot> = stream::iter(completing).buffered(ARCHIVES_AT_ONCE).try_collect().await?;
        let indexed = archives.iter().cloned().zip(snapshots);
        let indexed: Vec<_> = indexed.map(|(archive, snapshot)| Indexed { archive, snapshot }).collect();
        let query = query.clone();
        self.blocking(move |_| rank::search(&indexed, &query)).await?.map_err(failed)
    }

    /// A snapshot of all that the archive holds, given what was `kept` of it.
    async fn complete(
        &self,
        archive: &Arc<dyn Archive>,
        kept: Option<Snapshot>,
        analyzer: &Arc<Mutex<Analyzer>>,
    ) -> Result<Snapshot> {
        let archive = archive.as_ref();
        let with_part = |mut snapshot: Snapshot, part: Vec<Document>| {
            let analyzer = analyzer.clone();
            self.blocking(move |_| {
                snapshot.add(&part, &mut lock(&analyzer));
                snapshot
            })
        };
        if let Some(snapshot) = kept {
            if snapshot.newest >= archive.newest() {
                return Ok(snapshot);
            }
            if let Some(rest) = little_rest(archive, snapshot.newest).await? {
                return with_part(snapshot, rest).await;
            }
        }
        self.write(archive).await?;
        let id = archive.id();
        let mut snapshot = self.blocking(move |storage| load(storage, id, Check::Whole)).await?.unwrap_or_default();
        // What could not be written is still searched.
        while let Some(part) = next_part(archive, snapshot.newest).await? {
            snapshot = with_part(snapshot, part).await?;
        }
        Ok(snapshot)
    }
}

/// What is kept of an archive's index, which may be nothing. `None` if there are files that cannot be used.
fn load(storage: &Storage, archive: ArchiveId, check: Check) -> Option<Snapshot> {
    let Some(directory) = storage.directory(archive) else { return Some(Snapshot::default()) };
    Snapshot::of(&Index::open(directory).ok()?, check).ok()
}

/// `None` at the archive's end, and once it is forgotten.
async fn next_part(archive: &dyn Archive, after: Reference) -> Result<Option<Vec<Document>>> {
    if after >= archive.newest() {
        return Ok(None);
    }
    let mut documents = archive.documents(after).await?;
    documents.retain(|document| after < document.reference && document.reference <= archive.newest());
    Ok((!documents.is_empty()).then_some(documents))
}

/// All the rest of the archive, if that is too little to be worth a commit.
async fn little_rest(archive: &dyn Archive, after: Reference) -> Result<Option<Vec<Document>>> {
    if archive.newest().0.saturating_sub(after.0) > LITTLE_MESSAGES {
        return Ok(None);
    }
    let rest = next_part(archive, after).await?.unwrap_or_default();
    let is_all = rest.last().is_none_or(|last| last.reference == archive.newest());
    let bytes: usize = rest.iter().map(|document| document.message.raw().len()).sum();
    Ok((is_all && bytes <= LITTLE_BYTES).then_some(rest))
}

impl std::fmt::Debug for TantivyIndex {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_struct("TantivyIndex").finish_non_exhaustive()
    }
}

#[async_trait]
impl RecoveryIndex for TantivyIndex {
    fn redacts(&self) -> bool {
        true
    }

    async fn catch_up(&self, archive: Arc<dyn Archive>) -> Result<()> {
        let id = archive.id();
        let is_begun = self.blocking(move |storage| storage.directory(id).is_some()).await?;
        if !is_begun && little_rest(archive.as_ref(), Reference(0)).await?.is_some() {
            return Ok(());
        }
        self.write(archive.as_ref()).await
    }

    async fn search(&self, archives: &[Arc<dyn Archive>], query: &Query) -> Result<Vec<Hit>> {
        match self.search_with(Check::AsRead, archives, query).await {
            // It met damage. A whole check finds the index that has it, which is then built again.
            Err(error) if error.kind() == ErrorKind::Index => self.search_with(Check::Whole, archives, query).await,
            found => found,
        }
    }

    fn rank(&self, texts: &[&str], query: &str) -> Vec<usize> {
        rank::loose(texts, query)
    }

    async fn remove(&self, archive: ArchiveId) -> Result<()> {
        self.blocking(move |storage| storage.remove(archive)).await?.map_err(not_removed)
    }

    async fn archives(&self) -> Result<Vec<ArchiveId>> {
        self.blocking(Storage::archives).await
    }

    async fn clear(&self) -> Result<()> {
        self.blocking(Storage::clear).await?.map_err(not_removed)
    }
}

fn failed(cause: tantivy::TantivyError) -> Error {
    Error::new(ErrorKind::Index, "the search index failed; `maintain` rebuilds it").because(cause)
}

fn not_removed(cause: std::io::Error) -> Error {
    Error::new(ErrorKind::Index, "the search index cannot be removed; check its folder's permissions").because(cause)
}
