//! What a call asks of the store follows what is new.

use std::{
    ops::RangeInclusive,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
    time::Duration,
};

use async_trait::async_trait;
use serde_json::{Value, json};
use throughline_core::{
    ArchiveId, Commit, ErrorKind, Format, Maintenance, Mark, Node, Pin, Record, RecordScope, Reference, Result,
    Session, SessionKey, Store, View, ViewId,
};
use throughline_engine::{Address, Engine, Ingest, Policy};
use throughline_store::MemoryStore;
use tokio::{sync::Mutex, task::JoinSet};

use crate::support::*;

/// A store with one writer at a time, which counts the originals, links and views that are read.
#[derive(Default)]
struct Watched {
    store: MemoryStore,
    read: AtomicUsize,
    writer: Mutex<()>,
    commit_time: Duration,
}

macro_rules! forward_the_rest {
    ($($name:ident($($argument:ident: $type:ty),*) -> $output:ty;)*) => {
        #[async_trait]
        impl Store for Watched {
            async fn nodes(&self, archive: ArchiveId, range: RangeInclusive<Reference>) -> Result<Vec<Node>> {
                self.store.nodes(archive, range).await.inspect(|nodes| self.count(nodes))
            }

            async fn links_after(&self, archive: ArchiveId, after: Reference) -> Result<Vec<(Reference, Reference)>> {
                self.store.links_after(archive, after).await.inspect(|links| self.count(links))
            }

            async fn views(&self, archive: ArchiveId, range: RangeInclusive<ViewId>) -> Result<Vec<View>> {
                self.store.views(archive, range).await.inspect(|views| self.count(views))
            }

            async fn commit(&self, commit: &Commit) -> Result<()> {
                let _alone = self.writer.lock().await;
                tokio::time::sleep(self.commit_time).await;
                self.store.commit(commit).await
            }

            $(async fn $name(&self, $($argument: $type),*) -> Result<$output> {
                self.store.$name($($argument),*).await
            })*
        }
    };
}

forward_the_rest! {
    session(key: &SessionKey) -> Option<Session>;
    sessions(caller: &str, id: Option<&str>) -> Vec<Session>;
    marked(caller: &str, marks: &[Mark], limit: usize) -> Vec<(usize, Session)>;
    records(scope: &RecordScope, prefix: &str) -> Vec<Record>;
    pins(caller: &str, archives: &[ArchiveId]) -> Vec<Pin>;
    put_record(scope: &RecordScope, record: &Record) -> ();
    add_pin(caller: &str, pin: &Pin, replaces: Option<u64>) -> u64;
    remove_pin(caller: &str, id: u64) -> bool;
    forget(sessions: &[Session]) -> Vec<SessionKey>;
    callers() -> Vec<String>;
    forget_caller(caller: &str) -> ();
    forgotten(archives: &[ArchiveId]) -> Vec<ArchiveId>;
    scrub() -> ();
    verify() -> Maintenance;
    maintain() -> Maintenance;
}

impl Watched {
    fn count<T>(&self, read: &[T]) {
        self.read.fetch_add(read.len(), Ordering::Relaxed);
    }
}

/// Archives a log's new part in a cold engine, as a hook does. It gives how many were archived, and how many read.
async fn hook(store: &Arc<Watched>, part: &[Value]) -> (u64, usize) {
    let engine = engine_on(store.clone());
    let address = Address::session("s");
    let mut ingest = Ingest::new(transcript(Format::Chat, part), address.clone()).with_bookmark("log", "cursor");
    ingest.resumes = engine.bookmark(&address, "log").await.unwrap();
    store.read.store(0, Ordering::Relaxed);
    let archived = engine.ingest(ingest).await.unwrap().archived;
    (archived, store.read.load(Ordering::Relaxed))
}

#[tokio::test]
async fn a_logs_new_part_is_archived_without_reading_the_history() {
    let store = Arc::new(Watched::default());
    hook(&store, &task(100)).await;
    assert_eq!(hook(&store, &work(100..101)).await, (2, 1));

    compact(&engine_on(store.clone()), "s", &task(101), 2_000).await;
    hook(&store, &work(101..102)).await;
    assert_eq!(hook(&store, &work(102..103)).await, (2, 1));
    assert_eq!(exported(&engine_on(store), "s").await, task(103));
}

#[tokio::test]
async fn compaction_and_recall_do_not_read_the_history_again_and_recall_follows_a_fork() {
    let store = Arc::new(Watched::default());
    let engine = engine_on(store.clone());
    let with_code =
        |code: &str, later| [task(150), vec![call("c", json!({})), result("c", code)], work(later)].concat();
    let keep_tail = async |history: Vec<Value>| {
        let mut settings = within(1_000);
        settings.policy = Policy::Tail;
        prepare(&engine, request("s", &history, settings)).await;
    };
    let recall = async || engine.recall(&Address::session("s"), "Which locker code opens vault Z7?").await.unwrap();

    keep_tail(with_code("Vault Z7 opens with locker code 4471.", 200..220)).await;
    assert!(store.read.load(Ordering::Relaxed) < 10);
    assert!(recall().await.unwrap().contains("4471"));

    keep_tail(with_code("Vault Z7 opens with locker code 9902.", 300..320)).await;
    engine.index(&Address::session("s")).await.unwrap();
    store.read.store(0, Ordering::Relaxed);
    let recalled = recall().await.unwrap();
    assert!(recalled.contains("9902") && !recalled.contains("4471"), "{recalled}");
    assert!(store.read.load(Ordering::Relaxed) < 50);
}

#[tokio::test]
async fn a_checkpoint_of_ours_in_a_logs_new_part_is_not_archived() {
    let store = Arc::new(Watched::default());
    hook(&store, &task(40)).await;
    let mut checkpoints = Vec::new();
    for budget in [2_000, 3_000] {
        let output = compact(&engine_on(store.clone()), "s", &task(40), budget).await;
        checkpoints.extend(output.into_iter().find(|message| message.to_string().contains("<history-checkpoint>")));
        // The first time the store's note of our words is out of date, and the second time it is not.
        for _ in 0..2 {
            hook(&store, &checkpoints[checkpoints.len() - 1..]).await;
        }
        assert!(!text_of(&exported(&engine_on(store.clone()), "s").await).contains("<history-checkpoint>"));
    }
    assert_ne!(checkpoints[0], checkpoints[1]);
}

async fn begin_at_once(engine: Engine, sessions: usize) -> Vec<Result<Session>> {
    let begin = |number: usize| {
        let engine = engine.clone();
        async move { engine.ensure_session(&Address::session(number.to_string())).await }
    };
    (0..sessions).map(begin).collect::<JoinSet<_>>().join_all().await
}

#[tokio::test]
async fn a_queue_of_writes_that_moves_is_no_failure() {
    let store = Watched { commit_time: Duration::from_millis(10), ..Watched::default() };
    let engine = engine_on(Arc::new(store)).with_store_timeout(Duration::from_secs(1));
    assert!(begin_at_once(engine, 150).await.iter().all(Result::is_ok));
}

#[tokio::test]
async fn a_queue_of_writes_that_stands_still_fails() {
    let store = Watched { commit_time: Duration::from_secs(3_600), ..Watched::default() };
    let engine = engine_on(Arc::new(store)).with_store_timeout(Duration::from_millis(50));
    for begun in begin_at_once(engine, 150).await {
        assert_eq!(begun.unwrap_err().kind(), ErrorKind::Storage);
    }
}
