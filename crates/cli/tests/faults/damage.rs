//! A disk that fills up or turns read-only, and an archive or index that is spoilt.

use std::{fs, path::Path};

use crate::{
    history::needle,
    home::{Backend, Home, assert_refused, files, succeeded},
};

on_both!(
    a_full_disk_loses_nothing,
    a_full_disk_can_still_be_read,
    doctor_notices_a_damaged_message,
    a_lost_or_spoilt_index_is_rebuilt
);

/// Makes every write fail that would take a file past this many blocks of 512 bytes.
pub fn room(blocks: usize) -> String {
    format!("trap '' XFSZ; ulimit -f {blocks}")
}

/// On PostgreSQL only the index is on that disk.
fn a_full_disk_loses_nothing(backend: &Backend) {
    let home = backend.home();
    let mut turns = 8;
    let mut archived = 0;
    let mut refusals = 0;
    for _ in ["a new archive", "one that holds something"] {
        for blocks in [0, 1, 8, 40, 64, 72, 88, 104, 128, 192, 256] {
            turns += 3;
            let output = home.compaction_after(&room(blocks), "s", turns).output().unwrap();
            if output.status.success() {
                archived = turns;
            } else {
                assert_refused(&output, "the disk may be full");
                refusals += 1;
            }
            let upkeep = home.command_after(&room(blocks), &["maintain"]).output().unwrap();
            assert!(matches!(upkeep.status.code(), Some(0 | 1)), "{upkeep:?}");
            assert_eq!(home.archived_turns("s"), archived, "with room for {blocks} blocks");
        }
        home.compact("s", turns);
        archived = turns;
        assert_eq!(home.archived_turns("s"), turns);
        home.assert_finds("s", turns - 1);
    }
    assert_eq!(refusals > 0, home.store.is_none());
}

/// A home with a session whose index is there, and one whose index is not.
fn half_indexed(backend: &Backend) -> Home {
    let home = backend.home();
    home.compact("unindexed", 10);
    home.compact("indexed", 10);
    home.assert_finds("indexed", 0);
    home
}

fn assert_readable_after(home: &Home, setup: &str) {
    let run = |arguments: &[&str]| succeeded(home.command_after(setup, arguments).output().unwrap());
    for session in ["indexed", "unindexed"] {
        let found = format!("artifact {}", needle(session, 0));
        assert!(run(&["sessions"]).contains(session));
        assert!(run(&["search", "--session", session, &needle(session, 0)]).contains(&found));
        assert!(run(&["read", "--session", session, "3"]).contains(&found));
        assert!(run(&["export", "--session", session]).contains(&found));
    }
}

fn a_full_disk_can_still_be_read(backend: &Backend) {
    assert_readable_after(&half_indexed(backend), &room(0));
}

#[test]
#[ignore = "needs PostgreSQL at THROUGHLINE_TEST_POSTGRES"]
fn a_full_disk_can_still_be_copied_from() {
    let [source, target] = [half_indexed(&Backend::Sqlite), Backend::postgres().home()];
    succeeded(source.command_after(&room(0), &["copy", "--to", &target.url()]).output().unwrap());
    assert_eq!(target.archived_turns("indexed"), 10);
}

/// Goes on in a namespace of its own, where `mounts` has changed the disk under the home.
pub fn on_disk(mounts: &str) -> String {
    format!(r#"exec unshare -rm /bin/sh -ec 'H=$THROUGHLINE_HOME; {mounts}; exec "$0" "$@"' "$0" "$@""#)
}

#[test]
#[ignore = "needs Linux's mount namespaces"]
fn a_real_disk_that_is_full_or_read_only_can_still_be_read() {
    let read_only = "mount --bind $H $H; mount -o remount,bind,ro $H";
    let full = "cd $H; mount --no-canonicalize -t tmpfs -o size=2m none $H; cp -a . $H; cd ..; \
        cat /dev/zero >$H/rest 2>/dev/null || true";
    let home = half_indexed(&Backend::Sqlite);
    assert_readable_after(&home, &on_disk(read_only));
    assert_readable_after(&home, &on_disk(full));
    let assert_copies = |disk: &str, sessions: usize| {
        let copied = home.command_after(&on_disk(disk), &["copy", "--to", &Backend::Sqlite.home().url()]).output();
        assert!(succeeded(copied.unwrap()).starts_with(&format!("copied {sessions} of {sessions}")));
    };
    assert_copies(read_only, 2);
    assert_copies(full, 2);

    // A process that was killed leaves its last commits in the write-ahead log alone.
    drop(crate::service::Service::start(&home, &[]).tell(&[], "logged", "logged", 2));
    assert!(home.path().join("archive.db-wal").metadata().unwrap().len() > 0);
    for disk in [read_only, full] {
        let exported = home.command_after(&on_disk(disk), &["export", "--session", "logged"]).output().unwrap();
        assert!(succeeded(exported).contains(&needle("logged", 1)));
        assert_copies(disk, 3);
    }
}

fn diagnosis(home: &Home) -> String {
    let output = home.command(&["doctor"]).output().unwrap();
    assert_eq!(output.status.code(), Some(1));
    String::from_utf8(output.stdout)
        .unwrap()
        .lines()
        .find(|line| line.starts_with("problem  store"))
        .unwrap()
        .to_owned()
}

fn doctor_notices_a_damaged_message(backend: &Backend) {
    let home = backend.home();
    home.compact("s", 10);
    home.run(&["doctor"]);
    home.sql("UPDATE throughline_blocks SET body = directory");
    assert!(diagnosis(&home).contains("damaged"));
}

#[test]
fn doctor_notices_any_page_that_is_spoilt() {
    const PAGE: usize = 1024;
    let home = Backend::Sqlite.home();
    home.compact("s", 10);
    home.run(&["maintain"]);
    let file = home.path().join("archive.db");
    let sound = fs::read(&file).unwrap();
    for start in (0..sound.len()).step_by(PAGE) {
        let mut spoilt = sound.clone();
        spoilt[start..start + PAGE].fill(0xA5);
        fs::write(&file, spoilt).unwrap();
        assert!(diagnosis(&home).contains("backup"), "page {}", start / PAGE);
    }
}

fn a_lost_or_spoilt_index_is_rebuilt(backend: &Backend) {
    fn rewrite(file: &Path, change: impl FnOnce(&mut Vec<u8>)) {
        let mut bytes = fs::read(file).unwrap();
        change(&mut bytes);
        fs::write(file, bytes).unwrap();
    }
    let faults: [fn(&Path); 5] = [
        |file| fs::remove_file(file).unwrap(),
        |file| rewrite(file, Vec::clear),
        |file| rewrite(file, |bytes| bytes.truncate(bytes.len() / 2)),
        |file| rewrite(file, |bytes| bytes.fill(0xA5)),
        |file| rewrite(file, |bytes| bytes.iter_mut().skip(40).step_by(97).for_each(|byte| *byte ^= 0x10)),
    ];
    let home = backend.home();
    let index = home.path().join("index");
    let mut turns = 10;
    home.compact("s", turns);
    home.assert_finds("s", 2);
    let mut assert_recovers = || {
        home.assert_finds("s", 2);
        turns += 1;
        home.compact("s", turns);
        home.assert_finds("s", turns - 1);
    };
    for fault in faults {
        let all = files(&index);
        assert!(!all.is_empty());
        all.iter().for_each(|file| fault(file));
        assert_recovers();
        fault(&files(&index).into_iter().max_by_key(|file| file.metadata().unwrap().len()).unwrap());
        assert_recovers();
    }
    fs::remove_dir_all(&index).unwrap();
    assert_recovers();
    assert_eq!(home.archived_turns("s"), turns);
}
