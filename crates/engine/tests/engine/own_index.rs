//! The engine's promises hold for any index.

#[path = "../../examples/own_index.rs"]
#[expect(dead_code, reason = "its main is the example's")]
mod example;

use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use serde_json::json;
use throughline_core::{Archive, ArchiveId, Hit, Origin, Query, RecoveryIndex, Reference, Result};
use throughline_engine::{Address, Engine, NewPin, PinReach, Policy};
use throughline_formats::Formats;
use throughline_store::MemoryStore;

use crate::support::*;

fn engine_with(index: Arc<dyn RecoveryIndex>) -> Engine {
    Engine::new(Arc::new(MemoryStore::default()), index, Arc::new(Formats))
}

/// Notes all that it is shown, and returns every message whether it is admitted or not.
#[derive(Default)]
struct Careless(Mutex<String>);

#[async_trait]
impl RecoveryIndex for Careless {
    async fn catch_up(&self, archive: Arc<dyn Archive>) -> Result<()> {
        let documents = archive.documents(Reference(0)).await?;
        self.0.lock().unwrap().push_str(&format!("{documents:?}"));
        Ok(())
    }

    async fn search(&self, archives: &[Arc<dyn Archive>], query: &Query) -> Result<Vec<Hit>> {
        self.catch_up(archives[0].clone()).await?;
        self.0.lock().unwrap().push_str(&format!("{query:?}"));
        let documents = archives[0].documents(Reference(0)).await?.into_iter();
        Ok(documents
            .map(|it| Hit::new(archives[0].id(), it.reference, Origin::Tool, it.message.readable(), -1.0))
            .collect())
    }

    fn rank(&self, texts: &[&str], query: &str) -> Vec<usize> {
        self.0.lock().unwrap().push_str(&format!("{texts:?} {query}"));
        Vec::new()
    }

    async fn archives(&self) -> Result<Vec<ArchiveId>> {
        Ok(Vec::new())
    }

    async fn remove(&self, _: ArchiveId) -> Result<()> {
        Ok(())
    }

    async fn clear(&self) -> Result<()> {
        Ok(())
    }
}

#[tokio::test]
async fn an_index_is_shown_no_secret() {
    let index = Arc::new(Careless::default());
    let engine = engine_with(index.clone());
    let history = [
        user("Log in with password=hunter1x"),
        call("a", json!({"host": "db2", "api_key": "hunter2x", "env": "A=1\nDB_PASSWORD=hunter3x"})),
        result("a", &json!({"inner": json!({"secret": "hunter4x"}).to_string()}).to_string()),
    ];
    let address = Address::session("a");
    compact(&engine, "a", &history, 5_000).await;
    engine.pin(&address, NewPin::new(PinReach::Session, "Use password=hunter5x")).await.unwrap();
    engine.index(&address).await.unwrap();
    let found = search(&engine, &address, "db2 password=hunter6x").await;

    let shown = index.0.lock().unwrap();
    assert!(shown.contains("db2") && !shown.contains("hunter"), "{shown}");
    assert!(found.contains("db2") && !found.contains("hunter"), "{found}");
}

#[tokio::test]
async fn a_hit_on_a_rewound_branch_is_dropped_from_a_confined_search() {
    let engine = engine_with(Arc::new(Careless::default()));
    compact(&engine, "a", &[user("Start."), assistant("Hello."), user("The abandoned idea.")], 5_000).await;
    let rewound =
        prepare(&engine, request("a", &[user("Start."), assistant("Hello."), user("Better.")], within(5_000))).await;
    let found = search(&engine, &rewound.address(), "idea").await;
    assert!(found.contains("Better.") && !found.contains("abandoned"), "{found}");
}

#[tokio::test]
async fn automatic_recall_works_on_the_examples_index_and_stays_quiet_for_small_talk() {
    let recalled = async |prompt: &str| {
        let engine = engine_with(Arc::new(example::WordIndex::default()));
        let early = [call("x", json!({})), result("x", "invoice differs from the ledger, held in batch B-4471")];
        let history = [&[user("Audit.")], &early[..], &work(0..30), &[assistant("Done."), user(prompt)]].concat();
        let mut settings = within(2_000);
        settings.policy = Policy::Tail;
        settings.recall = true;
        text_of(&sent(&prepare(&engine, request("a", &history, settings)).await))
    };
    assert!(recalled("Which batch was held?").await.contains("B-4471"));
    assert!(!recalled("Thanks, that is all from the team.").await.contains("history-recall"));
}

/// Keeps the archive that it is to catch up from, as an index does that is slow to begin.
#[derive(Default)]
struct Late(Mutex<Option<Arc<dyn Archive>>>);

#[async_trait]
impl RecoveryIndex for Late {
    async fn catch_up(&self, archive: Arc<dyn Archive>) -> Result<()> {
        *self.0.lock().unwrap() = Some(archive);
        Ok(())
    }

    async fn search(&self, _: &[Arc<dyn Archive>], _: &Query) -> Result<Vec<Hit>> {
        Ok(Vec::new())
    }

    async fn archives(&self) -> Result<Vec<ArchiveId>> {
        Ok(Vec::new())
    }

    async fn remove(&self, _: ArchiveId) -> Result<()> {
        Ok(())
    }

    async fn clear(&self) -> Result<()> {
        Ok(())
    }
}

#[tokio::test]
async fn no_compaction_indexes_and_what_an_index_is_handed_is_gone_once_forgotten() {
    let index = Arc::new(Late::default());
    let engine = engine_with(index.clone());
    compact(&engine, "s", &task(30), 2_000).await;
    assert!(index.0.lock().unwrap().is_none());

    engine.index(&Address::session("s")).await.unwrap();
    let archive = index.0.lock().unwrap().take().unwrap();
    assert_eq!(archive.documents(Reference(0)).await.unwrap().len(), task(30).len());
    engine.forget(&Address::session("s")).await.unwrap();
    assert!(archive.documents(Reference(0)).await.unwrap().is_empty());
}
