use std::{fs, path::Path};

use serde_json::Value;
use throughline_core::{Author, EntryKind, ErrorKind, Pin, PinScope, RecordScope, Reference, Store, ViewId};
use throughline_store::{SqliteStore, open};

use crate::{EVERYTHING, append, new_session, place::Place};

fn files(folder: &Path) -> Vec<Vec<u8>> {
    fs::read_dir(folder).unwrap().map(|entry| fs::read(entry.unwrap().path()).unwrap()).collect()
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn any_folder_name_works_and_all_is_private() {
    use std::{
        ffi::OsStr,
        os::unix::{ffi::OsStrExt, fs::PermissionsExt},
    };
    let mode = |path: &Path| path.metadata().unwrap().permissions().mode() & 0o777;
    let root = tempfile::tempdir().unwrap();
    for name in ["a b'\"日本語".as_bytes(), b"50%25?mode=ro#x", b"file:", b"not\xffutf8\n"] {
        let outer = root.path().join(OsStr::from_bytes(name));
        let folder = outer.join("home");
        let store = SqliteStore::open(&folder.join("archive.db")).await.unwrap();
        store.commit(&append(&new_session("s"), ["a"])).await.unwrap();
        assert_eq!([mode(&outer), mode(&folder)], [0o700; 2]);
        let modes: Vec<_> = fs::read_dir(&folder).unwrap().map(|entry| mode(&entry.unwrap().path())).collect();
        assert_eq!(modes, [0o600; 3], "the database, its log and its shared memory");
    }
}

#[tokio::test]
async fn both_forms_of_url_name_the_same_file() {
    let place = Place::sqlite().await;
    place.open().await.commit(&append(&new_session("s"), ["a"])).await.unwrap();
    let store = open(&format!("sqlite://{}", place.file().display())).await.unwrap();
    assert_eq!(store.sessions("", None).await.unwrap().len(), 1);
}

#[tokio::test]
async fn reading_and_refusing_change_no_byte() {
    let place = Place::sqlite().await;
    let folder = place.file().with_file_name("");
    let commit = append(&new_session("s"), ["a"]);
    place.open().await.commit(&commit).await.unwrap();
    let before = files(&folder);
    assert_eq!(before.len(), 1, "a closed store is one file");
    assert_eq!(place.open().await.nodes(commit.session.archive, EVERYTHING).await.unwrap(), commit.nodes);
    assert!(files(&folder) == before);

    place.execute("UPDATE throughline_version SET version = 3; PRAGMA journal_mode = DELETE").await;
    let before = files(&folder);
    assert_eq!(open(&place.url).await.err().unwrap().kind(), ErrorKind::NewerVersion);
    assert!(files(&folder) == before);
}

#[tokio::test]
async fn a_file_that_is_no_database_is_named_and_left_alone() {
    let place = Place::sqlite().await;
    let notes = "my notes\n".repeat(100);
    fs::write(place.file(), &notes).unwrap();
    let error = open(&place.url).await.err().unwrap().to_string();
    assert!(error.contains("archive.db") && error.contains("no database"), "{error}");
    assert_eq!(fs::read_to_string(place.file()).unwrap(), notes);
}

#[tokio::test]
async fn after_upkeep_forgotten_text_is_in_no_file() {
    let place = Place::sqlite().await;
    let store = place.open().await;
    // Random characters, which compression leaves as they are.
    let mut random = fastrand::Rng::with_seed(1);
    let mut noise = || (0..40).map(|_| random.char('!'..='\u{10FFFF}')).collect::<String>();
    let message = noise();
    let pin = noise();
    let found = |text: &str| {
        let files = files(&place.file().with_file_name(""));
        files.iter().any(|bytes| bytes.windows(16).any(|window| window == &text.as_bytes()[..16]))
    };
    let commit = append(&new_session("the-forgotten-session"), [&message]);
    store.commit(&commit).await.unwrap();
    let bulk = append(&commit.session, (0..2000).map(|_| noise()));
    store.commit(&bulk).await.unwrap();
    let id = store.add_pin("", &Pin::new(PinScope::User, Author::User, &pin), None).await.unwrap();
    let texts = [&message, &pin, &commit.session.key.id];
    assert_eq!(texts.map(|text| found(text)), [true; 3]);

    store.forget(&[bulk.session]).await.unwrap();
    store.remove_pin("", id).await.unwrap();
    assert!(store.maintain().await.unwrap().reclaimed_bytes > 200_000);
    assert_eq!(texts.map(|text| found(text)), [false; 3]);
}

/// Never regenerate the fixture of a released format to make this pass: add a migration.
#[tokio::test]
async fn an_archive_of_format_1_opens() {
    let place = Place::sqlite().await;
    fs::write(place.file(), include_bytes!("../fixtures/format-1.db")).unwrap();
    let store = place.open().await;
    let [second, first] = &store.sessions("", None).await.unwrap()[..] else { panic!("it has two sessions") };
    assert_eq!((&*first.key.id, &*second.key.id), ("first", "second"));
    assert_eq!(second.parent.as_ref().unwrap().archive, first.archive);

    let history: Vec<Value> = serde_json::from_str(include_str!("../fixtures/history.json")).unwrap();
    let nodes = store.nodes(first.archive, EVERYTHING).await.unwrap();
    let messages: Vec<Value> = nodes.iter().map(|node| serde_json::from_str(&node.raw).unwrap()).collect();
    assert_eq!(messages, history[1..]);
    assert_eq!(store.links(second.archive).await.unwrap(), [(Reference(9), Reference(8))]);
    let records = store.records(&RecordScope::Session(first.archive), first.preamble.as_ref().unwrap()).await.unwrap();
    assert!(records[0].value.contains("invoicing service"));
    let views = store.views(first.archive, ViewId(1)..=first.newest_view).await.unwrap();
    assert!(views[0].entries.iter().any(|entry| entry.kind == EntryKind::Checkpoint && entry.raw.is_some()));
    let pins = store.pins("", &[first.archive]).await.unwrap();
    let texts: Vec<_> = pins.iter().map(|pin| &pin.text).collect();
    assert_eq!(texts, ["Never push to main.", "The staging database is read-only."]);

    store.commit(&append(second, ["more"])).await.unwrap();
    let report = store.maintain().await.unwrap();
    assert_eq!((report.verified, report.damaged), (10, Vec::new()));
}
