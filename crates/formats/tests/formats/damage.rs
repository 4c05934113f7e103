//! A damaged line costs its own record, and nothing else of a host's log.

use std::io::Cursor;

use serde_json::json;
use throughline_core::Transcript;
use throughline_formats::{MAX_NESTING, read, read_log};

use crate::{
    gemini_cli,
    samples::{self, lines, record},
    support::{assert_growth, outline},
};

fn logs() -> impl Iterator<Item = String> {
    samples::all().into_iter().chain([gemini_cli::log()])
}

fn left_out(line: usize) -> String {
    format!("line {line}: a damaged record was left out")
}

fn said(log: &Transcript) -> (Vec<String>, usize, Option<&str>) {
    (outline(&log.messages), log.abandoned.len(), log.session.as_deref())
}

#[test]
fn damage_before_any_line_of_any_hosts_log_is_passed_with_a_note() {
    let nuls = [0; 300];
    let kinds: [&[u8]; 6] =
        [b"{\"type\":\"user\",\"mess", b"{\"a\":\"caf\xC3", b"{\"a\":1", b"\xFF\x80 ?", b"null", &nuls];
    for log in logs() {
        let clean = read(log.as_bytes()).unwrap();
        let starts = [0].into_iter().chain(log.trim_end().match_indices('\n').map(|(at, _)| at + 1));
        for (line, start) in (1..).zip(starts) {
            for (damage, line_end) in kinds.iter().flat_map(|kind| [(kind, "\n"), (kind, "\r\n"), (kind, "")]) {
                let (before, after) = log.as_bytes().split_at(start);
                let bytes = [before, damage, line_end.as_bytes(), after].concat();
                let shown = String::from_utf8_lossy(&bytes);
                let damaged = read(&bytes).expect(&shown);
                assert_eq!(said(&damaged), said(&clean), "{shown}");
                assert!(damaged.notes.contains(&left_out(line)), "{:?} {shown}", damaged.notes);
            }
        }
    }
}

#[test]
fn wherever_a_record_is_torn_the_next_is_read_and_no_part_of_the_torn_one() {
    let quoted =
        json!({"type": "tool_use", "id": "a", "name": "run", "input": {"x": [{"y": "{\"é\\"}, {}], "n": -1.5}});
    let torn = record("assistant", "2", "1", [quoted]).to_string();
    let before = lines(&[record("user", "1", "", "Before")]);
    let after = lines(&[record("user", "3", "2", "Next {"), record("assistant", "4", "3", "Last")]);
    for length in 1..torn.len() {
        for line_end in ["", "\n"] {
            let bytes = [before.as_bytes(), &torn.as_bytes()[..length], line_end.as_bytes(), after.as_bytes()].concat();
            let log = read(&bytes).unwrap();
            assert_eq!(outline(&log.messages), ["Before", "Next {", "Last"], "at {length}");
            assert_eq!(log.notes[0], left_out(2), "at {length}");
        }
    }
}

#[test]
fn a_damaged_log_reads_the_same_as_it_grows() {
    let turn = |id: &str| lines(&[record("user", id, id, "Words")]).into_bytes();
    let mut broken = turn("3");
    let at = broken.windows(5).position(|window| window == b"Words").unwrap();
    broken.splice(at..at, *b"\xFF\xE2\x82");
    let parts: [&[u8]; 8] =
        [&turn("1"), b"{\"a\":\"\xC3", &turn("2"), &broken, b"\0\0\n", &turn("4"), b"{\"a\":", &turn("5")];
    let bytes = parts.concat();
    let log = read(&bytes).unwrap();
    assert_eq!(outline(&log.messages), ["Words", "Words", "\u{fffd}\u{fffd}Words", "Words", "Words"]);
    assert!(log.notes.iter().any(|note| note.contains("not UTF-8")));
    for step in [1, 7, 311] {
        assert!(assert_growth(&bytes, (parts[0].len()..bytes.len()).step_by(step).chain([bytes.len()])) > 0);
    }
}

#[test]
fn a_growing_log_goes_on_past_a_whole_record_that_a_single_read_refuses() {
    let nested = format!("{{\"x\":{}{}}}\n", "[".repeat(MAX_NESTING), "]".repeat(MAX_NESTING));
    for (refused, cause) in [(nested, "128 levels"), (lines(&[record("assistant", "2", "1", 7)]), "`content`")] {
        let log = [lines(&[record("user", "1", "", "Before")]), refused, lines(&[record("user", "3", "2", "After")])];
        assert!(read(log.concat().as_bytes()).unwrap_err().to_string().contains(cause));
        let passed = read_log(&mut Cursor::new(log.concat()), None).unwrap().transcript;
        assert_eq!(outline(&passed.messages), ["Before", "After"]);
        assert!(passed.notes[0].starts_with("line 2: ") && passed.notes[0].contains(cause), "{:?}", passed.notes);
    }
}

#[test]
fn many_damaged_lines_are_counted() {
    let log = read((samples::claude() + &"{\"a\":\n".repeat(5_000)).as_bytes()).unwrap();
    assert_eq!((log.notes.len(), &*log.notes[10]), (11, "and 4990 more damaged records were left out"));
}
