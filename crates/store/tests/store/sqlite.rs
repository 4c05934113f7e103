use std::{fs, path::Path};

use throughline_core::{Author, ErrorKind, Pin, PinScope, Store};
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

    place.execute("UPDATE throughline_version SET version = 2; PRAGMA journal_mode = DELETE").await;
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
    let (message, pin) = (noise(), noise());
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
