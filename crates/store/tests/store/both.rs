//! What holds on both databases.

use std::time::Duration;

use futures::future::join_all;
use throughline_core::{Author, ErrorKind, Pin, PinScope, Record, RecordScope, Reference};
use throughline_store::{conformance, open};

use crate::{EVERYTHING, append, new_session, place::Place};

macro_rules! on_both {
    ($($test:ident),* $(,)?) => {$(
        mod $test {
            #[tokio::test(flavor = "multi_thread")]
            async fn sqlite() {
                super::$test(super::Place::sqlite().await).await;
            }

            #[tokio::test(flavor = "multi_thread")]
            #[ignore = "needs PostgreSQL at THROUGHLINE_TEST_POSTGRES"]
            async fn postgres() {
                super::$test(super::Place::postgres().await).await;
            }
        }
    )*};
}

on_both!(
    conforms,
    first_opens_can_race,
    an_application_keeps_its_own_tables,
    a_newer_database_is_refused_also_by_an_open_store,
    two_hundred_conversations_do_not_mix,
    cancelled_calls_leave_no_lock_and_no_half,
    an_idle_store_keeps_upkeep_out,
    upkeep_names_damaged_originals,
    upkeep_merges_small_blocks,
);

async fn conforms(place: Place) {
    conformance::run(async || place.open().await).await;
}

async fn first_opens_can_race(place: Place) {
    let racers = (0..8).map(|racer| {
        let url = place.url.clone();
        tokio::spawn(async move { open(&url).await?.commit(&append(&new_session(&racer.to_string()), ["a"])).await })
    });
    join_all(racers).await.into_iter().for_each(|result| result.unwrap().unwrap());
    assert_eq!(place.open().await.sessions("", None).await.unwrap().len(), 8);
    assert_eq!(place.execute("SELECT * FROM throughline_version").await, 1);
}

async fn an_application_keeps_its_own_tables(place: Place) {
    let tables = ["sessions", "messages", "nodes", "pins", "records", "version", "_sqlx_migrations"];
    for table in tables {
        place.execute(&format!("CREATE TABLE {table} (version BIGINT); INSERT INTO {table} VALUES (77)")).await;
    }
    let store = place.open().await;
    store.commit(&append(&new_session("s"), ["a"])).await.unwrap();
    store.maintain().await.unwrap();
    for table in tables {
        assert_eq!(place.execute(&format!("SELECT * FROM {table} WHERE version = 77")).await, 1);
    }
}

async fn a_newer_database_is_refused_also_by_an_open_store(place: Place) {
    let store = place.open().await;
    let first = append(&new_session("s"), ["a"]);
    store.commit(&first).await.unwrap();
    let session = first.session;
    place.execute("UPDATE throughline_version SET version = 99").await;

    let errors = [
        open(&place.url).await.err(),
        store.session(&session.key).await.err(),
        store.nodes(session.archive, EVERYTHING).await.err(),
        store.commit(&append(&session, ["b"])).await.err(),
        store.put_record(&RecordScope::Session(session.archive), &Record::new("k", "1")).await.err(),
        store.add_pin("", &Pin::new(PinScope::User, Author::User, "pin"), None).await.err(),
        store.forget(std::slice::from_ref(&session)).await.err(),
        store.maintain().await.err(),
    ];
    for error in errors.map(Option::unwrap) {
        assert_eq!(error.kind(), ErrorKind::NewerVersion);
        assert!(error.to_string().contains("format 99") && error.to_string().contains("up to 2"), "{error}");
    }
    assert_eq!(place.execute("UPDATE throughline_version SET version = 2 WHERE version = 99 RETURNING 1").await, 1);
    assert_eq!(store.sessions("", None).await.unwrap(), [session]);
    assert_eq!(store.pins("", &[]).await.unwrap(), []);
}

async fn two_hundred_conversations_do_not_mix(place: Place) {
    let stores = [place.open().await, place.open().await];
    let conversations = (0..200).map(|number| {
        let stores = stores.clone();
        tokio::spawn(async move {
            let mut session = new_session(&number.to_string());
            let texts = [0, 1, 2].map(|turn| format!("{number} {turn}"));
            for (turn, text) in texts.iter().enumerate() {
                stores[turn % 2].commit(&append(&session, [text])).await.unwrap();
                session = stores[number % 2].session(&session.key).await.unwrap().unwrap();
            }
            let nodes = stores[0].nodes(session.archive, EVERYTHING).await.unwrap();
            assert_eq!(nodes.into_iter().map(|node| node.raw).collect::<Vec<_>>(), texts);
        })
    });
    join_all(conversations).await.into_iter().for_each(Result::unwrap);
}

async fn cancelled_calls_leave_no_lock_and_no_half(place: Place) {
    let store = place.open().await;
    let other = place.open().await;
    for polls in 1..30 {
        let commit = append(&new_session(&polls.to_string()), ["a", "b"]);
        let mut call = store.commit(&commit);
        for _ in 0..polls {
            if futures::poll!(&mut call).is_ready() {
                break;
            }
            tokio::time::sleep(Duration::from_millis(1)).await;
        }
        drop(call);
        if let Err(error) = other.commit(&commit).await {
            assert_eq!(error.kind(), ErrorKind::Conflict);
        }
        assert_eq!(store.nodes(commit.session.archive, EVERYTHING).await.unwrap(), commit.nodes);
    }
}

async fn an_idle_store_keeps_upkeep_out(place: Place) {
    let creator = place.open().await;
    let store = place.open().await;
    let error = store.maintain().await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Busy);
    assert!(error.to_string().contains("exclusive access"), "{error}");
    drop(creator);
    store.maintain().await.unwrap();
    assert_eq!(place.open().await.maintain().await.unwrap_err().kind(), ErrorKind::Busy);
}

async fn upkeep_names_damaged_originals(place: Place) {
    let store = place.open().await;
    let mut session = new_session("s");
    for texts in [["1", "2"], ["3", "4"], ["5", "6"], ["7", "8"]] {
        let commit = append(&session, texts);
        store.commit(&commit).await.unwrap();
        session = commit.session;
    }
    // One body is cut short. Another is well formed, but not the one that was stored.
    place.execute("UPDATE throughline_blocks SET body = substr(body, 1, 20) WHERE newest = 4").await;
    let other = "(SELECT body FROM throughline_blocks WHERE newest = 2)";
    place.execute(&format!("UPDATE throughline_blocks SET body = {other} WHERE newest = 8")).await;

    for _ in 0..2 {
        let report = store.maintain().await.unwrap();
        assert_eq!(report.verified, 8);
        assert_eq!(report.damaged, [3, 4, 7, 8].map(|reference| (session.key.clone(), Reference(reference))));
    }
    let error = store.nodes(session.archive, EVERYTHING).await.unwrap_err();
    assert!(error.to_string().contains("damaged: message 3"), "{error}");
    assert_eq!(store.nodes(session.archive, Reference(5)..=Reference(6)).await.unwrap().len(), 2);
    assert_eq!(store.forget(&[session]).await.unwrap().len(), 1);
    assert_eq!(store.maintain().await.unwrap().damaged, []);
}

async fn upkeep_merges_small_blocks(place: Place) {
    let store = place.open().await;
    let mut session = new_session("s");
    for turn in 0..150 {
        let commit = append(&session, [format!("turn {turn} ").repeat(if turn == 70 { 20_000 } else { 300 })]);
        store.commit(&commit).await.unwrap();
        session = commit.session;
    }
    let before = store.nodes(session.archive, EVERYTHING).await.unwrap();
    assert_eq!(store.maintain().await.unwrap().verified, 150);
    assert!(store.nodes(session.archive, EVERYTHING).await.unwrap() == before);
    assert!(place.execute("SELECT newest FROM throughline_blocks").await < 10);
}
