//! The index as the engine sees it: the asynchronous edge around the blocking work.

use std::{path::PathBuf, sync::Arc};

use async_trait::async_trait;
use throughline_core::{Archive, ArchiveId, Error, ErrorKind, Hit, Query, RecoveryIndex, Reference, Result};
use tokio::sync::Semaphore;

use crate::{
    rank::{self, Indexed},
    segment::{Segment, Span},
    storage::{Check, SegmentStorage, WriteLock},
    upkeep,
};

/// Catching up can wait, so after a burst of compactions it must not take every thread and open file.
static CATCHING_UP: Semaphore = Semaphore::const_new(4);

/// A full-text index of each archive. Any number of processes may share its folder, and clones share its state.
#[derive(Clone)]
pub struct TantivyIndex {
    storage: Arc<SegmentStorage>,
}

impl TantivyIndex {
    /// An index in `dir`. Nothing is read or made until it is used.
    pub fn open(dir: impl Into<PathBuf>) -> Self {
        Self { storage: Arc::new(SegmentStorage::Disk(dir.into())) }
    }

    /// An index that lasts as long as this value and its clones.
    pub fn in_memory() -> Self {
        Self { storage: Arc::new(SegmentStorage::Memory(Default::default())) }
    }

    async fn blocking<T: Send + 'static>(&self, work: impl FnOnce(&SegmentStorage) -> T + Send + 'static) -> Result<T> {
        let storage = self.storage.clone();
        // A panic's message may quote text, so it is not passed on.
        let done = tokio::task::spawn_blocking(move || work(&storage)).await;
        done.map_err(|_| Error::new(ErrorKind::Index, "the search index stopped unexpectedly; `maintain` rebuilds it"))
    }

    /// `None` while someone else writes the archive's index, and on a full or read-only disk.
    async fn lock(&self, archive: ArchiveId) -> Result<Option<WriteLock>> {
        self.blocking(move |storage| storage.lock(archive).ok().flatten()).await
    }

    /// Segments for the next part of what the archive holds after the watermark. With the lock, they are also kept, so
    /// that a process which is ended loses only the part that it was at.
    async fn index_part(
        &self,
        archive: &dyn Archive,
        after: Reference,
        lock: Option<WriteLock>,
    ) -> Result<Vec<Segment>> {
        let mut documents = archive.next_documents(after).await?;
        documents.retain(|document| after < document.reference && document.reference <= archive.newest());
        // The archive may have been forgotten meanwhile: the watermark moves only as far as was read.
        let Some(upto) = documents.last().map(|document| document.reference) else { return Ok(Vec::new()) };
        let built = self.blocking(move |storage| {
            let segments = upkeep::build(Span { after, upto }, &documents)?;
            // What cannot be kept, on a full or read-only disk, is built again when it is next needed.
            let _ = lock.map(|lock| upkeep::keep(storage, &lock, &segments));
            Ok(segments)
        });
        built.await?.map_err(failed)
    }

    /// Catches up and searches. The inner error is that of reading a segment.
    async fn try_search(
        &self,
        archives: &[Arc<dyn Archive>],
        query: &Query,
        check: Check,
    ) -> Result<tantivy::Result<Vec<Hit>>> {
        let archives = archives.to_vec();
        let query = query.clone();
        let mut loaded = self
            .blocking(move |storage| {
                rank::each(&archives, |archive| Indexed {
                    segments: upkeep::load(storage, archive.id(), check),
                    archive: archive.clone(),
                })
            })
            .await?;
        for Indexed { archive, segments } in &mut loaded {
            while watermark(segments) < archive.newest() {
                let lock = self.lock(archive.id()).await?;
                let part = self.index_part(archive.as_ref(), watermark(segments), lock).await?;
                if part.is_empty() {
                    break;
                }
                segments.extend(part);
            }
        }
        self.blocking(move |_| rank::search(&loaded, &query)).await
    }
}

fn watermark(segments: &[Segment]) -> Reference {
    segments.last().map(|segment| segment.span.upto).unwrap_or_default()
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
        let _turn = CATCHING_UP.acquire().await;
        let id = archive.id();
        let chain = self.blocking(move |storage| upkeep::chain(storage.spans(id))).await?;
        let mut after = chain.last().map(|span| span.upto).unwrap_or_default();
        while after < archive.newest()
            && let Some(lock) = self.lock(id).await?
            && let Some(last) = self.index_part(archive.as_ref(), after, Some(lock)).await?.last()
        {
            after = last.span.upto;
        }
        Ok(())
    }

    async fn search(&self, archives: &[Arc<dyn Archive>], query: &Query) -> Result<Vec<Hit>> {
        match self.try_search(archives, query, Check::AsRead).await? {
            Ok(hits) => Ok(hits),
            // It met damage. Checking all finds that segment, which is then built again.
            Err(_) => self.try_search(archives, query, Check::AtOnce).await?.map_err(failed),
        }
    }

    fn rank(&self, texts: &[&str], query: &str) -> Vec<usize> {
        rank::loose(texts, query)
    }

    async fn remove(&self, archive: ArchiveId) -> Result<()> {
        self.blocking(move |storage| storage.remove(archive)).await?.map_err(not_removed)
    }

    async fn archives(&self) -> Result<Vec<ArchiveId>> {
        self.blocking(SegmentStorage::archives).await
    }

    async fn clear(&self) -> Result<()> {
        self.blocking(SegmentStorage::clear).await?.map_err(not_removed)
    }
}

fn failed(cause: tantivy::TantivyError) -> Error {
    Error::new(ErrorKind::Index, "the search index failed; `maintain` rebuilds it").because(cause)
}

fn not_removed(cause: std::io::Error) -> Error {
    Error::new(ErrorKind::Index, "the search index cannot be removed; check its folder's permissions").because(cause)
}
