use std::{
    io::{Read, Write},
    net::{Shutdown, TcpListener, TcpStream},
    sync::{Arc, Mutex},
    thread,
};

use sqlx::postgres::PgConnectOptions;
use throughline_core::{Author, ErrorKind, Pin, PinScope};
use throughline_store::open;

use crate::{EVERYTHING, append, new_session, place::Place};

#[derive(Clone, Copy, PartialEq)]
enum Loss {
    Commit,
    Answer,
}

/// Stands between a store and its server, and on request breaks the connection at the next `COMMIT`.
fn unreliable_network(url: &str) -> (String, Arc<Mutex<Option<Loss>>>) {
    let options: PgConnectOptions = url.parse().unwrap();
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("{url}&host=127.0.0.1&port={}&sslmode=disable", listener.local_addr().unwrap().port());
    let next_loss = Arc::new(Mutex::new(None));
    let shared = next_loss.clone();
    thread::spawn(move || {
        for client in listener.incoming() {
            let server = TcpStream::connect((options.get_host(), options.get_port())).unwrap();
            let next_loss = shared.clone();
            thread::spawn(move || relay(client.unwrap(), server, &next_loss));
        }
    });
    (url, next_loss)
}

fn relay(mut client: TcpStream, mut server: TcpStream, next_loss: &Mutex<Option<Loss>>) {
    let mut answers = server.try_clone().unwrap();
    let mut back = client.try_clone().unwrap();
    thread::spawn(move || std::io::copy(&mut answers, &mut back));
    let mut buffer = [0; 8192];
    while let Ok(length @ 1..) = client.read(&mut buffer) {
        let request = &buffer[..length];
        let loss = if request.ends_with(b"COMMIT\0") { next_loss.lock().unwrap().take() } else { None };
        if loss.is_some() {
            client.shutdown(Shutdown::Both).unwrap();
        }
        if loss != Some(Loss::Commit) {
            server.write_all(request).unwrap();
        }
    }
    let _ = server.shutdown(Shutdown::Write);
}

#[tokio::test]
#[ignore = "needs PostgreSQL at THROUGHLINE_TEST_POSTGRES"]
async fn a_lost_commit_or_a_lost_answer_takes_effect_once() {
    for loss in [Loss::Commit, Loss::Answer] {
        let (url, next_loss) = unreliable_network(&Place::postgres().await.url);
        let store = open(&url).await.unwrap();
        let lose_next = || assert!(next_loss.lock().unwrap().replace(loss).is_none(), "the last loss never happened");
        let commit = append(&new_session("s"), ["a", "b"]);
        lose_next();
        store.commit(&commit).await.unwrap();
        lose_next();
        assert_eq!(store.nodes(commit.session.archive, EVERYTHING).await.unwrap(), commit.nodes);
        lose_next();
        let id = store.add_pin("", &Pin::new(PinScope::User, Author::User, "pin"), None).await.unwrap();
        assert_eq!(store.pins("", &[]).await.unwrap().iter().map(|pin| pin.id).collect::<Vec<_>>(), [id]);
        lose_next();
        assert!(store.remove_pin("", id).await.unwrap());
        lose_next();
        assert_eq!(store.forget(&[commit.session]).await.unwrap().len(), 1);
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL at THROUGHLINE_TEST_POSTGRES"]
async fn a_store_outlives_its_connections() {
    let place = Place::postgres().await;
    let store = place.open().await;
    let others = "FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid() \
        AND backend_type = 'client backend'";
    // How many connections a burst of calls opens depends on how they interleave.
    for _burst in 0..100 {
        futures::future::join_all((0..8).map(|_| store.sessions("", None))).await;
        if place.execute(&format!("SELECT pid {others}")).await > 2 {
            break;
        }
    }
    assert!(place.execute(&format!("SELECT pg_terminate_backend(pid, 5000) {others}")).await > 1);
    store.commit(&append(&new_session("s"), ["a"])).await.unwrap();
    assert_eq!(store.sessions("", None).await.unwrap().len(), 1);
}

#[tokio::test]
#[ignore = "needs PostgreSQL at THROUGHLINE_TEST_POSTGRES"]
async fn the_password_is_in_no_error() {
    let url = format!("{}&user=nobody_at_all&password=hunter2", Place::postgres().await.url);
    let error = open(&url).await.err().unwrap();
    assert_eq!(error.kind(), ErrorKind::Storage);
    let shown = format!("{error:#} {error:?}");
    assert!(shown.contains("nobody_at_all") && !shown.contains("hunter2"), "{shown}");
}
