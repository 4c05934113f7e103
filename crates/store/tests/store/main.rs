//! The three backends against the conformance suite, and what is particular to each.

#![cfg(all(feature = "sqlite", feature = "postgres"))]

mod both;
mod place;
mod postgres;
mod sqlite;

use throughline_core::{ArchiveId, Commit, ErrorKind, Format, Node, Origin, Reference, Session, SessionKey};
use throughline_store::{conformance, open};

const EVERYTHING: std::ops::RangeInclusive<Reference> = Reference(1)..=Reference(u64::MAX);

fn new_session(id: &str) -> Session {
    let archive = blake3::hash(id.as_bytes()).as_bytes()[..16].try_into().unwrap();
    Session::new(SessionKey::new("test", id), ArchiveId(archive), 1)
}

/// A commit that appends these originals.
fn append(session: &Session, texts: impl IntoIterator<Item = impl Into<String>>) -> Commit {
    let mut commit = Commit::after(session.clone());
    for text in texts {
        let parent = commit.session.newest;
        commit.session.newest.0 += 1;
        commit.nodes.push(Node::new(commit.session.newest, parent, Format::Chat, text.into(), Origin::User));
    }
    commit
}

#[tokio::test]
async fn memory_conforms() {
    let store = open("memory:").await.unwrap();
    conformance::run(async || store.clone()).await;
}

#[tokio::test]
async fn a_bad_url_is_refused_without_being_quoted() {
    for url in ["", "hunter2", "mysql://me:hunter2@db", "sqlite:", "postgres:hunter2", "postgres://me:hunter2/x@db/a"] {
        let error = open(url).await.err().unwrap();
        assert_eq!(error.kind(), ErrorKind::Usage, "{url}");
        assert!(!format!("{error:#} {error:?}").contains("hunter2"), "{error:?}");
    }
}
