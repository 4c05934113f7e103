use std::io::{self, Cursor, Read, Seek, SeekFrom};

use throughline_formats::{LogRead, MAX_LOG_BYTES, read_log};

use crate::{
    samples::{self, lines, queue, record},
    support::{assert_growth, outline},
};

fn read_on(log: &str, cursor: Option<&str>) -> LogRead {
    read_log(&mut Cursor::new(log), cursor).unwrap()
}

#[test]
fn a_log_reads_the_same_wherever_it_was_cut() {
    for log in samples::all() {
        let first = log.find('\n').unwrap();
        for step in [1, 97, 701] {
            assert!(assert_growth(log.as_bytes(), (first..log.len()).step_by(step).chain([log.len()])) > 0);
        }
    }
}

#[test]
fn only_the_new_part_is_read_and_the_cursor_holds_no_text() {
    let old = lines(&[record("user", "1", "", "secret one"), queue("enqueue", Some("secret two"))]);
    let cursor = read_on(&old, None).cursor.unwrap();
    assert!(!cursor.contains("secret"));
    let new = read_on(&(old.clone() + &lines(&[record("assistant", "2", "1", "reply")])), Some(&cursor));
    assert_eq!((new.resumed, outline(&new.transcript.messages)), (true, vec!["reply".into()]));
    assert_eq!(read_on(&(old + "oops\n"), Some(&cursor)).transcript.notes, ["line 3: a damaged record was left out"]);
}

#[test]
fn a_rewritten_log_or_a_strange_cursor_reads_all() {
    let log = samples::claude();
    let cursor = read_on(&log, None).cursor.unwrap();
    assert!(read_on(&log, Some(&cursor)).resumed);
    assert!(!read_on(&log.replace("Done", "Gone"), Some(&cursor)).resumed);
    assert!(!read_on(&samples::early_codex(), Some(&cursor)).resumed);
    assert!(!read_on(&log, Some("nonsense")).resumed);
    assert_eq!(read_on("[]", None).cursor, None);
}

#[test]
fn a_log_over_the_limit_is_refused_unread() {
    struct Huge;
    impl Read for Huge {
        fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
            unreachable!("the size alone decides")
        }
    }
    impl Seek for Huge {
        fn seek(&mut self, _: SeekFrom) -> io::Result<u64> {
            Ok(MAX_LOG_BYTES + 1)
        }
    }
    assert!(read_log(&mut Huge, None).unwrap_err().to_string().contains("2 GiB"));
}
