//! Swaps in a store of your own: `cargo run -p throughline-engine --example own_store`.
//!
//! This one keeps an audit trail of what is archived, and leaves the keeping to another store. One on your own database
//! implements the same methods, and passes the same suite.

use std::{
    ops::RangeInclusive,
    sync::{Arc, Mutex},
};

use async_trait::async_trait;
use throughline_core::{
    ArchiveId, Commit, Maintenance, Mark, Node, Pin, Record, RecordScope, Reference, Result, Session, SessionKey,
    Store, View, ViewId,
};
use throughline_engine::{Address, Engine, Request};
use throughline_formats::{Formats, read};
use throughline_search::TantivyIndex;
use throughline_store::{MemoryStore, conformance};

#[derive(Default)]
struct Audited {
    inner: MemoryStore,
    trail: Mutex<Vec<String>>,
}

#[async_trait]
impl Store for Audited {
    async fn commit(&self, commit: &Commit) -> Result<()> {
        self.inner.commit(commit).await?;
        let line =
            |node: &Node| format!("{} #{} from the {}", commit.session.key.id, node.reference, node.origin.name());
        self.trail.lock().expect("no holder panics").extend(commit.nodes.iter().map(line));
        Ok(())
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

    async fn nodes(&self, archive: ArchiveId, range: RangeInclusive<Reference>) -> Result<Vec<Node>> {
        self.inner.nodes(archive, range).await
    }

    async fn views(&self, archive: ArchiveId, range: RangeInclusive<ViewId>) -> Result<Vec<View>> {
        self.inner.views(archive, range).await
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

#[tokio::main]
async fn main() -> Result<()> {
    let tested: Arc<dyn Store> = Arc::new(Audited::default());
    conformance::run(async || tested.clone()).await;
    println!("the store passes the conformance suite");

    let store = Arc::new(Audited::default());
    let engine = Engine::new(store.clone(), Arc::new(TantivyIndex::in_memory()), Arc::new(Formats));
    let history = read(br#"[{"role":"user","content":"Hello."},{"role":"assistant","content":"Hi."}]"#)?;
    for _retry in 0..2 {
        engine.prepare(Request::new(history.clone(), Address::session("demo"))).await?;
    }
    store.trail.lock().expect("no holder panics").iter().for_each(|line| println!("{line}"));
    Ok(())
}
