//! What is asked of the store, and what happens when it has lost something.

use std::{
    ops::RangeInclusive,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed},
    },
};

use async_trait::async_trait;
use serde_json::json;
use throughline_core::{
    ArchiveId, Commit, ErrorKind, Maintenance, Mark, Node, Pin, Record, RecordScope, Reference, Result, Session,
    SessionKey, Store, View, ViewId,
};
use throughline_engine::Address;
use throughline_store::MemoryStore;

use crate::support::*;

#[derive(Default)]
struct Watched {
    inner: MemoryStore,
    reads: AtomicUsize,
    has_lost_third: AtomicBool,
}

#[async_trait]
impl Store for Watched {
    async fn nodes(&self, archive: ArchiveId, range: RangeInclusive<Reference>) -> Result<Vec<Node>> {
        self.reads.fetch_add(1, Relaxed);
        let mut nodes = self.inner.nodes(archive, range).await?;
        nodes.retain(|node| !(self.has_lost_third.load(Relaxed) && node.reference == Reference(3)));
        Ok(nodes)
    }

    async fn session(&self, key: &SessionKey) -> Result<Option<Session>> {
        self.inner.session(key).await
    }

    async fn sessions(&self, caller: &str, id: Option<&str>) -> Result<Vec<Session>> {
        self.inner.sessions(caller, id).await
    }

    async fn marked(&self, caller: &str, marks: &[Mark], limit: usize) -> Result<Vec<(usize, Session)>> {
        self.inner.marked(caller, marks, limit).await
    }

    async fn links(&self, archive: ArchiveId) -> Result<Vec<(Reference, Reference)>> {
        self.inner.links(archive).await
    }

    async fn views(&self, archive: ArchiveId, range: RangeInclusive<ViewId>) -> Result<Vec<View>> {
        self.inner.views(archive, range).await
    }

    async fn commit(&self, commit: &Commit) -> Result<()> {
        self.inner.commit(commit).await
    }

    async fn records(&self, scope: &RecordScope, prefix: &str) -> Result<Vec<Record>> {
        self.inner.records(scope, prefix).await
    }

    async fn put_record(&self, scope: &RecordScope, record: &Record) -> Result<()> {
        self.inner.put_record(scope, record).await
    }

    async fn pins(&self, caller: &str, archives: &[ArchiveId]) -> Result<Vec<Pin>> {
        self.inner.pins(caller, archives).await
    }

    async fn add_pin(&self, caller: &str, pin: &Pin, replaces: Option<u64>) -> Result<u64> {
        self.inner.add_pin(caller, pin, replaces).await
    }

    async fn remove_pin(&self, caller: &str, id: u64) -> Result<bool> {
        self.inner.remove_pin(caller, id).await
    }

    async fn forget(&self, sessions: &[Session]) -> Result<Vec<SessionKey>> {
        self.inner.forget(sessions).await
    }

    async fn callers(&self) -> Result<Vec<String>> {
        self.inner.callers().await
    }

    async fn forget_caller(&self, caller: &str) -> Result<()> {
        self.inner.forget_caller(caller).await
    }

    async fn forgotten(&self, archives: &[ArchiveId]) -> Result<Vec<ArchiveId>> {
        self.inner.forgotten(archives).await
    }

    async fn scrub(&self) -> Result<()> {
        self.inner.scrub().await
    }

    async fn verify(&self) -> Result<Maintenance> {
        self.inner.verify().await
    }

    async fn maintain(&self) -> Result<Maintenance> {
        self.inner.maintain().await
    }
}

#[tokio::test]
async fn a_missing_message_is_reported_as_damage_at_the_first_try() {
    let store = Arc::new(Watched::default());
    compact(&engine_on(store.clone()), "a", &task(3), 5_000).await;
    store.has_lost_third.store(true, Relaxed);

    let error = engine_on(store.clone()).prepare(request("a", &task(4), within(5_000))).await.unwrap_err();
    assert!(error.kind() == ErrorKind::Storage && error.to_string().contains("before #4 is missing"), "{error}");
    assert_eq!(store.reads.load(Relaxed), 1);
}

#[tokio::test]
async fn paging_through_a_message_loads_it_once_and_ends_when_it_is_forgotten() {
    let store = Arc::new(Watched::default());
    let engine = engine_on(store.clone());
    let address = Address::session("a");
    let log = filler(1, 3_000);
    compact(&engine, "a", &[user("Read."), call("x", json!({})), result("x", &log)], 100_000).await;

    let mut pages = vec![engine.read(&address, Reference(3), 0).await.unwrap()];
    while let Some(offset) = pages.last().unwrap().next_offset {
        pages.push(engine.read(&address, Reference(3), offset).await.unwrap());
    }
    assert!(pages.len() > 4 && pages.iter().map(|page| page.text.as_str()).collect::<String>() == log);
    assert_eq!(store.reads.load(Relaxed), 1);

    engine.forget(&address).await.unwrap();
    assert_eq!(engine.read(&address, Reference(3), 0).await.unwrap_err().kind(), ErrorKind::NoSession);
}
