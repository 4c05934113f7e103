use std::sync::Arc;

use throughline_core::{Store, Summary};
use throughline_engine::{Engine, Prepared};
use throughline_store::{MemoryStore, SqliteStore};
use tokio::task::JoinHandle;

use crate::{script::*, support::*};

fn start(engine: &Engine) -> JoinHandle<Prepared> {
    let engine = engine.clone();
    tokio::spawn(async move { run(&engine, &task(60)).await })
}

/// While the model is silent, this process and another both add to the session.
async fn late_messages_survive(store: Arc<dyn Store>, second_connection: Arc<dyn Store>) {
    let (engine, model) = Scripted::saying(ACCOUNT).stalled().on(engine_on(store));
    let slow = start(&engine);
    model.is_asked().await;
    assert_eq!(stored(&engine, "s").await, 121);
    let mut history = task(60);
    for (writer, text) in [(&engine, "One more thing."), (&engine_on(second_connection), "And another.")] {
        history.push(user(text));
        compact(writer, "s", &history, 1_000_000).await;
    }
    model.gate.add_permits(100);
    let compacted = slow.await.unwrap();
    assert!(summary_of(&compacted).used && model.seen().len() == 1);
    assert_eq!(exported(&engine, "s").await, history);
    let next = run(&engine, &[sent(&compacted), history[121..].to_vec()].concat()).await;
    assert!(sent(&next).ends_with(&history[121..]) && next.report.archived == 0);
}

#[tokio::test]
async fn a_message_that_arrives_during_a_summary_survives_in_memory() {
    let store = Arc::new(MemoryStore::default());
    late_messages_survive(store.clone(), store).await;
}

#[tokio::test]
async fn a_message_that_arrives_during_a_summary_survives_on_sqlite() {
    let folder = tempfile::tempdir().unwrap();
    let open = async || Arc::new(SqliteStore::open(&folder.path().join("archive.db")).await.unwrap());
    late_messages_survive(open().await, open().await).await;
}

#[tokio::test]
async fn identical_requests_share_one_call() {
    let (engine, model) = Scripted::saying(ACCOUNT).stalled().on(engine());
    let first = start(&engine);
    let second = start(&engine);
    model.is_asked().await;
    model.gate.add_permits(100);
    assert_eq!(sent(&first.await.unwrap()), sent(&second.await.unwrap()));
    assert_eq!(model.seen().len(), 1);
}

#[tokio::test]
async fn the_slower_of_two_processes_gives_the_winners_bytes() {
    let store = Arc::new(MemoryStore::default());
    let wordy = Scripted::new(|_, _| Ok(Summary::new("Every table was looked at with care.")));
    let (slow_engine, slow_model) = wordy.stalled().on(engine_on(store.clone()));
    let slow = start(&slow_engine);
    slow_model.is_asked().await;
    let winner = run(&Scripted::saying(ACCOUNT).on(engine_on(store)).0, &task(60)).await;
    slow_model.gate.add_permits(1);
    assert_eq!(sent(&slow.await.unwrap()), sent(&winner));
}

#[tokio::test]
async fn a_cancelled_request_leaves_the_session_usable() {
    let (engine, model) = Scripted::saying(ACCOUNT).stalled().on(engine());
    let cancelled = start(&engine);
    model.is_asked().await;
    cancelled.abort();
    model.gate.add_permits(100);
    assert!(summary_of(&run(&engine, &task(60)).await).used);
}
