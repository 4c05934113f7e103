//! An index catches up a part at a time.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use async_trait::async_trait;
use throughline_core::{Archive, ArchiveId, Document, Error, ErrorKind, Query, RecoveryIndex, Reference, Result};
use throughline_search::TantivyIndex;
use tokio::sync::Notify;

use crate::history::History;

const QUERY: &str = "did case_12 of module 3 pass the check?";
const PART: usize = 25;

/// A history in parts, of which those from `fails_after` on cannot be read.
struct InParts {
    history: History,
    fails_after: u64,
}

#[async_trait]
impl Archive for InParts {
    fn id(&self) -> ArchiveId {
        self.history.id()
    }

    fn newest(&self) -> Reference {
        self.history.newest()
    }

    async fn documents(&self, after: Reference) -> Result<Vec<Document>> {
        if after.0 >= self.fails_after {
            return Err(Error::new(ErrorKind::Storage, "out of time"));
        }
        Ok(self.history.documents.iter().filter(|document| document.reference > after).take(PART).cloned().collect())
    }
}

#[tokio::test]
async fn a_search_that_is_ended_keeps_the_parts_that_it_indexed() {
    let history = History::of_rounds(30);
    let expected = history.search(QUERY).await;
    let index = TantivyIndex::in_memory();
    let in_parts = |fails_after| -> Arc<dyn Archive> { Arc::new(InParts { history: history.clone(), fails_after }) };
    index.search(&[in_parts(3 * PART as u64)], &Query::new(QUERY, 5)).await.unwrap_err();

    history.take_reads();
    assert_eq!(history.search_in(&index, QUERY).await, expected);
    assert_eq!(history.take_reads(), history.documents.len() - 3 * PART);

    index.clear().await.unwrap();
    index.catch_up(in_parts(u64::MAX)).await.unwrap();
    assert_eq!(history.search_in(&index, QUERY).await, expected);
    assert_eq!(history.take_reads(), 0);
}

/// A history that is forgotten while an index reads it.
#[derive(Default)]
struct Fleeting {
    history: History,
    is_forgotten: AtomicBool,
    was_read: Notify,
    may_go_on: Notify,
}

#[async_trait]
impl Archive for Fleeting {
    fn id(&self) -> ArchiveId {
        self.history.id()
    }

    fn newest(&self) -> Reference {
        self.history.newest()
    }

    async fn documents(&self, after: Reference) -> Result<Vec<Document>> {
        if self.is_forgotten.load(Ordering::SeqCst) {
            return Ok(Vec::new());
        }
        self.was_read.notify_one();
        self.may_go_on.notified().await;
        self.history.documents(after).await
    }
}

#[tokio::test]
async fn removing_waits_for_a_writer_that_has_read_the_archive() {
    let dir = tempfile::tempdir().unwrap();
    let archive = Arc::new(Fleeting { history: History::of_rounds(30), ..Fleeting::default() });
    let writing = async { TantivyIndex::open(dir.path()).catch_up(archive.clone()).await.unwrap() };
    let forgetting = async {
        archive.was_read.notified().await;
        archive.is_forgotten.store(true, Ordering::SeqCst);
        let index = TantivyIndex::open(dir.path());
        let mut removing = index.remove(archive.id());
        assert!(tokio::time::timeout(Duration::from_millis(200), &mut removing).await.is_err());
        archive.may_go_on.notify_one();
        removing.await.unwrap();
    };
    tokio::join!(writing, forgetting);
    assert_eq!(std::fs::read_dir(dir.path()).unwrap().count(), 0);
}
