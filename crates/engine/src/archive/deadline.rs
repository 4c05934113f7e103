//! A store whose calls fail when they take too long.

use std::{
    ops::RangeInclusive,
    pin::pin,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
    time::Duration,
};

use async_trait::async_trait;
use throughline_core::{
    ArchiveId, Commit, Error, ErrorKind, Maintenance, Mark, Node, Pin, Record, RecordScope, Reference, Result, Session,
    SessionKey, Store, View, ViewId,
};
use tokio::{sync::Semaphore, time::timeout};

use crate::Engine;

/// As many as our stores can have under way.
const WRITES_AT_ONCE: usize = 8;

struct Timed {
    store: Arc<dyn Store>,
    limit: Duration,
    writers: Semaphore,
    writes_done: AtomicU64,
}

impl Engine {
    /// The same engine, for which a store that takes longer than `limit` over one call has failed. Forgetting and
    /// maintenance take as long as they need, and a write's wait behind others does not count while those succeed.
    #[must_use]
    pub fn with_store_timeout(self, limit: Duration) -> Self {
        let writers = Semaphore::new(WRITES_AT_ONCE);
        Self { store: Arc::new(Timed { store: self.store, limit, writers, writes_done: AtomicU64::new(0) }), ..self }
    }
}

impl Timed {
    async fn within<T>(&self, call: impl Future<Output = Result<T>>) -> Result<T> {
        timeout(self.limit, call).await.unwrap_or_else(|_| Err(self.too_late()))
    }

    /// A store that works through a long queue is busy, and has not failed.
    async fn in_turn<T>(&self, write: impl Future<Output = Result<T>>) -> Result<T> {
        let mut turn = pin!(self.writers.acquire());
        let _turn = loop {
            let done_before = self.writes_done.load(Ordering::Relaxed);
            match timeout(self.limit, &mut turn).await {
                Ok(turn) => break turn,
                Err(_) if self.writes_done.load(Ordering::Relaxed) == done_before => return Err(self.too_late()),
                Err(_) => {}
            }
        };
        let written = self.within(write).await?;
        self.writes_done.fetch_add(1, Ordering::Relaxed);
        Ok(written)
    }

    fn too_late(&self) -> Error {
        let limit = humantime::format_duration(self.limit);
        Error::new(ErrorKind::Storage, format!("the store did not answer within {limit}"))
    }
}

#[async_trait]
impl Store for Timed {
    async fn session(&self, key: &SessionKey) -> Result<Option<Session>> {
        self.within(self.store.session(key)).await
    }

    async fn sessions(&self, caller: &str, id: Option<&str>) -> Result<Vec<Session>> {
        self.within(self.store.sessions(caller, id)).await
    }

    async fn marked(&self, caller: &str, marks: &[Mark], limit: usize) -> Result<Vec<(usize, Session)>> {
        self.within(self.store.marked(caller, marks, limit)).await
    }

    async fn nodes(&self, archive: ArchiveId, range: RangeInclusive<Reference>) -> Result<Vec<Node>> {
        self.within(self.store.nodes(archive, range)).await
    }

    async fn links(&self, archive: ArchiveId) -> Result<Vec<(Reference, Reference)>> {
        self.within(self.store.links(archive)).await
    }

    async fn links_after(&self, archive: ArchiveId, after: Reference) -> Result<Vec<(Reference, Reference)>> {
        self.within(self.store.links_after(archive, after)).await
    }

    async fn views(&self, archive: ArchiveId, range: RangeInclusive<ViewId>) -> Result<Vec<View>> {
        self.within(self.store.views(archive, range)).await
    }

    async fn commit(&self, commit: &Commit) -> Result<()> {
        self.in_turn(self.store.commit(commit)).await
    }

    async fn records(&self, scope: &RecordScope, prefix: &str) -> Result<Vec<Record>> {
        self.within(self.store.records(scope, prefix)).await
    }

    async fn put_record(&self, scope: &RecordScope, record: &Record) -> Result<()> {
        self.in_turn(self.store.put_record(scope, record)).await
    }

    async fn pins(&self, caller: &str, archives: &[ArchiveId]) -> Result<Vec<Pin>> {
        self.within(self.store.pins(caller, archives)).await
    }

    async fn add_pin(&self, caller: &str, pin: &Pin, replaces: Option<u64>) -> Result<u64> {
        self.in_turn(self.store.add_pin(caller, pin, replaces)).await
    }

    async fn remove_pin(&self, caller: &str, id: u64) -> Result<bool> {
        self.in_turn(self.store.remove_pin(caller, id)).await
    }

    async fn forget(&self, sessions: &[Session]) -> Result<Vec<SessionKey>> {
        self.store.forget(sessions).await
    }

    async fn callers(&self) -> Result<Vec<String>> {
        self.store.callers().await
    }

    async fn forget_caller(&self, caller: &str) -> Result<()> {
        self.store.forget_caller(caller).await
    }

    async fn forgotten(&self, archives: &[ArchiveId]) -> Result<Vec<ArchiveId>> {
        self.store.forgotten(archives).await
    }

    async fn scrub(&self) -> Result<()> {
        self.store.scrub().await
    }

    async fn verify(&self) -> Result<Maintenance> {
        self.store.verify().await
    }

    async fn maintain(&self) -> Result<Maintenance> {
        self.store.maintain().await
    }
}
