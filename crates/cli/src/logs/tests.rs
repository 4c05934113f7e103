//! Logs in parts, with parts small enough for a test.

use std::{fs, path::PathBuf};

use serde_json::json;
use tempfile::TempDir;

use super::*;

const PART: u64 = 2_000;

struct Written {
    folder: TempDir,
    path: PathBuf,
    text: String,
}

impl Written {
    fn new() -> Self {
        let folder = TempDir::new().unwrap();
        Self { path: folder.path().canonicalize().unwrap().join("log.jsonl"), folder, text: String::new() }
    }

    /// A prompt and its reply, after the reply of the turn `parent`.
    fn turn(&mut self, session: &str, number: usize, parent: usize) {
        for (role, parent) in [("user", format!("assistant-{parent}")), ("assistant", format!("user-{number}"))] {
            let message = json!({"role": role, "content": format!("Words of the {role} in turn {number}.")});
            let id = format!("{role}-{number}");
            let record =
                json!({"type": role, "uuid": id, "parentUuid": parent, "sessionId": session, "message": message});
            self.text += &format!("{record}\n");
        }
    }

    fn turns(&mut self, session: &str, numbers: std::ops::Range<usize>) {
        numbers.for_each(|number| self.turn(session, number, number - 1));
    }

    async fn ingest(&self, engine: &Engine, part_bytes: u64) -> Result<Ingested> {
        fs::write(&self.path, &self.text)?;
        let archiver = Archiver { engine: engine.clone(), troubles: Troubles::in_home(self.folder.path()) };
        ingest_log(&archiver, &Address::default(), &Log::named(&self.path), part_bytes, 0).await
    }

    /// The archive must be what one read of the whole log gives.
    async fn assert_archived_in(&self, engine: &Engine) {
        let whole = throughline::in_memory();
        let expected = self.ingest(&whole, 1 << 30).await.unwrap();
        let address = Address::from(&expected.session);
        assert_eq!(engine.sessions(&Address::default()).await.unwrap().len(), 1);
        assert_eq!(engine.session(&address).await.unwrap().messages, expected.messages);
        assert_eq!(engine.export(&address, None).await.unwrap().json, whole.export(&address, None).await.unwrap().json);
    }
}

async fn commits(engine: &Engine) -> u64 {
    engine.sessions(&Address::default()).await.unwrap()[0].revision
}

#[tokio::test]
async fn no_part_of_a_forgotten_log_is_archived_again() {
    let engine = throughline::in_memory();
    let mut log = Written::new();
    log.turns("s", 1..60);
    log.ingest(&engine, PART).await.unwrap();
    engine.forget(&Address::session("s")).await.unwrap();
    log.turns("s", 60..90);
    assert_eq!(log.ingest(&engine, PART).await.unwrap().messages, 60);
    log.turn("s", 90, 3);
    assert_eq!(log.ingest(&engine, PART).await.unwrap().messages, 62);
}

#[tokio::test]
async fn parts_give_the_same_archive_wherever_a_rewind_leads() {
    for rewound_to in [1, 20, 33, 38] {
        let mut log = Written::new();
        log.turns("one", 1..41);
        log.turn("one", 41, rewound_to);
        log.turns("one", 42..60);
        let engine = throughline::in_memory();
        assert_eq!(log.ingest(&engine, PART).await.unwrap().archived, 118);
        assert!(commits(&engine).await > 5);
        log.assert_archived_in(&engine).await;
    }
}

#[tokio::test]
async fn a_run_that_ends_early_keeps_its_parts_and_the_next_goes_on() {
    let mut log = Written::new();
    // So many parts that the runtime makes the run yield, even if each is ready at once.
    log.turns("one", 1..1_000);
    let engine = throughline::in_memory();
    let some_parts = async {
        while engine.sessions(&Address::default()).await.unwrap().iter().all(|session| session.revision < 3) {
            tokio::task::yield_now().await;
        }
    };
    tokio::select! {
        biased;
        () = some_parts => {}
        _ = log.ingest(&engine, PART) => panic!("it has more parts than that"),
    }

    let rest = log.ingest(&engine, PART).await.unwrap().archived;
    assert!((1..1_980).contains(&rest), "{rest}");
    log.assert_archived_in(&engine).await;
}

#[tokio::test]
async fn a_damaged_line_that_is_longer_than_a_part_is_passed() {
    let mut log = Written::new();
    log.turns("one", 1..20);
    log.text += &format!("{}\n", "\0".repeat(3 * PART as usize));
    log.turns("one", 20..40);
    let engine = throughline::in_memory();
    let ingested = log.ingest(&engine, PART).await.unwrap();
    assert_eq!((ingested.archived, ingested.notes), (78, vec!["line 39: a damaged record was left out".to_owned()]));
}

#[tokio::test]
async fn a_recent_rewind_reads_nothing_of_the_middle_again() {
    let mut log = Written::new();
    log.turns("one", 1..200);
    let engine = throughline::in_memory();
    log.ingest(&engine, PART).await.unwrap();

    log.turn("one", 200, 196);
    let sound = log.text.clone();
    log.text = sound.replace(r#""uuid":"user-100""#, r#""uuid"="user-100""#);
    assert_ne!(log.text, sound);
    let ingested = log.ingest(&engine, PART).await.unwrap();
    assert_eq!((ingested.archived, ingested.notes.len()), (2, 0));
    log.text = sound;
    log.assert_archived_in(&engine).await;
}

#[tokio::test]
async fn a_log_that_starts_with_its_parents_records_is_still_one_session() {
    let mut log = Written::new();
    log.turns("parent", 1..20);
    log.turns("child", 20..60);
    let engine = throughline::in_memory();
    assert_eq!(log.ingest(&engine, PART).await.unwrap().session.id, "child");
    log.assert_archived_in(&engine).await;
}

#[tokio::test]
async fn records_that_are_spread_over_lines_are_not_cut() {
    let mut log = Written::new();
    log.turns("one", 1..40);
    log.text = log.text.replace(r#""message":"#, "\n\"message\":");
    let engine = throughline::in_memory();
    assert_eq!(log.ingest(&engine, PART).await.unwrap().notes, [""; 0]);
    log.assert_archived_in(&engine).await;
}

#[tokio::test]
async fn a_session_that_has_the_messages_from_elsewhere_gets_the_log_whole() {
    let mut log = Written::new();
    log.turns("one", 1..40);
    let engine = throughline::in_memory();
    let transcript = throughline_formats::read(log.text.as_bytes()).unwrap();
    engine.ingest(Ingest::new(transcript, Address::default())).await.unwrap();
    assert_eq!(log.ingest(&engine, PART).await.unwrap().archived, 0);
    assert_eq!(commits(&engine).await, 2);
}

#[tokio::test]
async fn a_long_logs_bookmark_moves_now_and_then_and_each_record_is_archived_once() {
    const LARGE_PART: u64 = 1 << 20;
    let mut log = Written::new();
    log.turns("one", 1..300);
    let engine = throughline::in_memory();
    log.ingest(&engine, LARGE_PART).await.unwrap();

    let thinking = json!([{"type": "thinking", "thinking": "Hm.", "signature": "s"}]);
    let records = [
        ("user", json!("Again.")),
        ("assistant", thinking.clone()),
        ("assistant", thinking),
        ("assistant", json!("Done.")),
    ];
    let mut cursors = Vec::new();
    for (number, (role, content)) in records.iter().cycle().take(60).enumerate() {
        let message = json!({"role": role, "content": content});
        log.text +=
            &format!("{}\n", json!({"type": role, "uuid": number.to_string(), "sessionId": "one", "message": message}));
        assert_eq!(log.ingest(&engine, LARGE_PART).await.unwrap().archived, 1, "record {number}");
        assert_eq!(log.ingest(&engine, LARGE_PART).await.unwrap().archived, 0, "record {number} again");
        let bookmark = engine.bookmark(&Address::default(), &log.path.to_string_lossy()).await.unwrap();
        cursors.push(bookmark.unwrap().cursor);
    }
    cursors.dedup();
    assert!((2..10).contains(&cursors.len()), "{}", cursors.len());
    log.assert_archived_in(&engine).await;
}

#[tokio::test]
async fn hundreds_of_rewinds_are_archived_once_each_in_its_place() {
    let to_one_place = vec![3; 150];
    let each_further_back = (1..150).rev().collect();
    for parents in [to_one_place, each_further_back] {
        let mut log = Written::new();
        log.turns("one", 1..151);
        (151..).zip(&parents).for_each(|(number, &parent)| log.turn("one", number, parent));
        let messages = 2 * (150 + parents.len() as u64);
        let engine = throughline::in_memory();
        for archived in [messages, 0] {
            let transcript = throughline_formats::read(log.text.as_bytes()).unwrap();
            assert_eq!(engine.ingest(Ingest::new(transcript, Address::default())).await.unwrap().archived, archived);
        }

        // The log as it once was is a path in the archive's tree.
        let mut earlier = Written::new();
        earlier.turns("one", 1..parents[9] + 1);
        earlier.turn("one", 160, parents[9]);
        assert_eq!(earlier.ingest(&engine, 1 << 30).await.unwrap().archived, 0);
    }
}

#[tokio::test]
async fn a_forgotten_branch_of_a_rewound_branch_is_not_archived_again() {
    let item = |role: &str, text: &str| json!({"type": "response_item", "payload": {"role": role, "type": "message", "content": text}});
    let turn = |text: &str| format!("{}\n{}\n", item("user", text), item("assistant", "Done."));
    let back = |turns: u8| {
        json!({"type": "event_msg", "payload": {"type": "thread_rolled_back", "num_turns": turns}}).to_string()
    };
    let mut log = Written::new();
    log.text = json!({"type": "session_meta", "payload": {"id": "s"}}).to_string();
    log.text += &[turn("One."), turn("Two."), turn("Three."), back(1), turn("Four.")].concat();
    let engine = throughline::in_memory();
    assert_eq!(log.ingest(&engine, PART).await.unwrap().messages, 8);
    engine.forget(&Address::session("s")).await.unwrap();
    log.text += &[turn("Five."), back(1), turn("Six."), back(3), turn("Seven.")].concat();
    assert_eq!(log.ingest(&engine, PART).await.unwrap().messages, 6);
}
