//! The test suite for any implementation of [`Store`].
//!
//! ```
//! # use std::sync::Arc;
//! # use throughline_core::Store;
//! # use throughline_store::{MemoryStore, conformance};
//! # futures::executor::block_on(async {
//! let store: Arc<dyn Store> = Arc::new(MemoryStore::default());
//! conformance::run(async || store.clone()).await;
//! # });
//! ```

mod commits;
mod forgetting;
mod lookups;
mod pins;
mod records;

use std::{
    fmt::Debug,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
};

use throughline_core::{
    ArchiveId, Commit, ErrorKind, Format, Node, Origin, RecordScope, Reference, Result, Session, SessionKey, Store,
    View, ViewId,
};

/// Tests a store against every promise of the trait.
///
/// Each call of `connect` opens another connection to one archive, which starts empty. A store without connections
/// returns the same `Arc` every time. The suite writes through one connection and reads through the other.
///
/// # Panics
///
/// At the first promise that the store breaks.
pub async fn run(connect: impl AsyncFn() -> Arc<dyn Store>) {
    let writer = connect().await;
    let reader = connect().await;
    let stores = Stores { writer: &*writer, reader: &*reader };
    commits::run(stores).await;
    lookups::run(stores).await;
    records::run(stores).await;
    pins::run(stores).await;
    forgetting::run(stores).await;

    let session = stores.create("upkeep", "kept").await;
    let before = reader.verify().await.unwrap();
    let session = stores.commit(with_nodes(&session, 3)).await;
    let after = reader.verify().await.unwrap();
    assert_eq!((after.verified, after.damaged), (before.verified + 3, Vec::new()));
    if !Arc::ptr_eq(&writer, &reader) {
        assert_fails(writer.maintain().await, ErrorKind::Busy);
        assert_fails(reader.maintain().await, ErrorKind::Busy);
    }
    drop(reader);
    upkeep_verifies_and_keeps_everything(Stores { writer: &*writer, reader: &*writer }, session).await;
}

async fn upkeep_verifies_and_keeps_everything(stores: Stores<'_>, mut session: Session) {
    let before = stores.writer.maintain().await.unwrap();
    for _ in 0..5 {
        session = stores.commit(with_nodes(&session, 2)).await;
    }
    let contents = stores.contents(&session).await;
    let after = stores.writer.maintain().await.unwrap();
    assert_eq!((after.verified, after.damaged), (before.verified + 10, Vec::new()));
    assert_eq!(stores.contents(&session).await, contents);
    stores.commit(with_nodes(&session, 1)).await;
}

/// Text that trips databases: NUL, quotes, wildcards, escapes, and the ends of Unicode.
const ODD: &str = "a\0b'\"; -- %_\\u0000 $1 ? 日本語 e\u{301} 🦀\u{FFFF}\u{10FFFF}\r\n";

/// Too long for an index, even compressed.
fn long_text() -> String {
    (1..1500_u64).map(|at| format!("{:x}", at.wrapping_pow(9).wrapping_mul(0x9E37_79B9_7F4A_7C15))).collect()
}

#[derive(Clone, Copy)]
struct Stores<'a> {
    writer: &'a dyn Store,
    reader: &'a dyn Store,
}

/// All that is stored under one session, apart from pins and marks.
#[derive(Debug, Default, PartialEq)]
struct Contents {
    session: Option<Session>,
    nodes: Vec<Node>,
    views: Vec<View>,
    records: Vec<throughline_core::Record>,
}

impl Stores<'_> {
    async fn commit(self, commit: Commit) -> Session {
        self.writer.commit(&commit).await.unwrap();
        commit.session
    }

    async fn create(self, caller: &str, id: &str) -> Session {
        self.commit(Commit::after(unstored(caller, id))).await
    }

    async fn contents(self, session: &Session) -> Contents {
        Contents {
            session: self.reader.session(&session.key).await.unwrap(),
            nodes: self.reader.nodes(session.archive, Reference(0)..=Reference(u64::MAX)).await.unwrap(),
            views: self.reader.views(session.archive, ViewId(0)..=ViewId(u64::MAX)).await.unwrap(),
            records: self.reader.records(&RecordScope::Session(session.archive), "").await.unwrap(),
        }
    }
}

fn new_archive() -> ArchiveId {
    static NEXT: AtomicU64 = AtomicU64::new(1);
    ArchiveId(u128::from(NEXT.fetch_add(1, Ordering::Relaxed)).to_le_bytes())
}

/// Each test has a caller of its own, so that none sees another's sessions.
fn unstored(caller: &str, id: &str) -> Session {
    Session::new(SessionKey::new("host", id).of_caller(caller), new_archive(), 1_000)
}

/// A commit that appends `count` originals and a view.
fn with_nodes(session: &Session, count: u64) -> Commit {
    let mut commit = Commit::after(session.clone());
    let session = &mut commit.session;
    for _ in 0..count {
        let parent = session.newest;
        let reference = Reference(session.newest.0 + 1);
        let raw = format!(r#"{{"role":"user","content":"message {reference} of {}"}}"#, session.archive);
        commit.nodes.push(Node::new(reference, parent, Format::Chat, raw, Origin::User));
        session.newest = reference;
    }
    session.messages += count;
    session.newest_view.0 += 1;
    commit.views.push(View::new(session.newest_view, session.newest, Format::Chat));
    commit
}

#[track_caller]
fn assert_fails<T: Debug>(result: Result<T>, kind: ErrorKind) {
    assert_eq!(result.unwrap_err().kind(), kind);
}
