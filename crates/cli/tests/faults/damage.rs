//! A disk that fills up, and an index that is lost or spoilt.

use std::{fs, path::Path};

use crate::home::{Backend, assert_refused, files};

on_both!(a_full_disk_loses_nothing, a_lost_or_spoilt_index_is_rebuilt);

/// Makes every write fail that would take a file past this many blocks of 512 bytes.
fn room(blocks: usize) -> String {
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
