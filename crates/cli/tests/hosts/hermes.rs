use std::{
    collections::BTreeMap,
    fs,
    io::{BufRead, BufReader},
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use serde_json::{Value, json};
use sqlx::{ConnectOptions, Connection, SqliteConnection, sqlite::SqliteConnectOptions};
use tempfile::TempDir;
use throughline_core::{ErrorKind, Message, Result, Transcript};
use throughline_formats::Formats;

const SCHEMA: &str = "PRAGMA journal_mode = WAL;
    CREATE TABLE sessions (id TEXT PRIMARY KEY, parent_session_id TEXT, model TEXT, model_config TEXT, system_prompt TEXT,
        cwd TEXT, started_at REAL, ended_at REAL, end_reason TEXT);
    CREATE TABLE messages (id INTEGER PRIMARY KEY, session_id TEXT, role TEXT, content TEXT, tool_call_id TEXT,
        tool_calls TEXT, timestamp REAL, active INTEGER DEFAULT 1, compacted INTEGER DEFAULT 0)";
const SUMMARY: &str = "[CONTEXT COMPACTION — REFERENCE ONLY] What happened.";

struct State {
    folder: TempDir,
    connection: SqliteConnection,
    clock: f64,
}

impl State {
    async fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let options = SqliteConnectOptions::new().filename(folder.path().join("state.db")).create_if_missing(true);
        let mut state = Self { connection: options.connect().await.unwrap(), folder, clock: 0.0 };
        state.execute(SCHEMA).await;
        state
    }

    fn path(&self) -> PathBuf {
        self.folder.path().join("state.db")
    }

    async fn execute(&mut self, sql: &'static str) {
        sqlx::raw_sql(sql).execute(&mut self.connection).await.unwrap();
    }

    async fn begin(&mut self, id: &str, parent: Option<&str>, config: Value) {
        let sql = "INSERT INTO sessions VALUES (?, ?, 'm', ?, 'Rules', '/src/app', ?, NULL, NULL)";
        let query = sqlx::query(sql).bind(id).bind(parent).bind(config.to_string()).bind(self.clock);
        query.execute(&mut self.connection).await.unwrap();
    }

    /// One write of rows: `u:TEXT`, `a:TEXT`, `c:ID` a call, `r:ID` its result, `s` a summary, `m:TEXT` a summary that
    /// is merged into a reply. Results differ each time, as shortened ones do.
    async fn write(&mut self, session: &str, notation: &str) {
        self.clock += 1.0;
        for word in notation.split(' ') {
            self.clock += 1e-6;
            let merged = |text| {
                format!(
                    "[PRIOR CONTEXT — for reference only; not a new message]\n{text}\n\n\
                     [END OF PRIOR CONTEXT — COMPACTION SUMMARY BELOW]\n\n{SUMMARY}"
                )
            };
            let call = |id| json!([{ "id": id, "type": "function", "function": { "name": "run", "arguments": "{}" } }]);
            let (role, content, answers, calls) = match word.split_once(':') {
                Some(("u", text)) => ("user", text.to_owned(), None, None),
                Some(("a", text)) => ("assistant", text.to_owned(), None, None),
                Some(("m", text)) => ("assistant", merged(text), None, None),
                Some(("c", id)) => ("assistant", String::new(), None, Some(call(id).to_string())),
                Some((_, id)) => ("tool", self.clock.to_string(), Some(id), None),
                None => ("user", SUMMARY.to_owned(), None, None),
            };
            let sql = "INSERT INTO messages (session_id, role, content, tool_call_id, tool_calls, timestamp) \
                VALUES (?, ?, ?, ?, ?, ?)";
            let query = sqlx::query(sql).bind(session).bind(role).bind(content).bind(answers).bind(calls);
            query.bind(self.clock).execute(&mut self.connection).await.unwrap();
        }
    }

    async fn say(&mut self, session: &str, notation: &str) {
        for word in notation.split(' ') {
            self.write(session, word).await;
        }
    }

    async fn compact_in_place(&mut self, notation: &str) {
        self.execute("UPDATE messages SET active = 0, compacted = 1 WHERE active = 1").await;
        self.write("s", notation).await;
    }

    async fn histories(&self) -> Vec<String> {
        let sessions = read_state(&self.path()).await.unwrap();
        sessions.iter().map(|session| format!("{} = {}", id(session), notation(&history(session)))).collect()
    }
}

async fn read_state(path: &Path) -> Result<Vec<Transcript>> {
    throughline_hosts::sqlite::read(path, &Formats).await
}

fn id(session: &Transcript) -> &str {
    session.session.as_deref().unwrap()
}

fn history(session: &Transcript) -> String {
    format!("[{}]", session.messages.iter().map(Message::raw).collect::<Vec<_>>().join(","))
}

fn notation(history: &str) -> String {
    let word = |message: &Value| match (message["tool_calls"][0]["id"].as_str(), message["tool_call_id"].as_str()) {
        (Some(id), _) => format!("c:{id}"),
        (_, Some(id)) => format!("r:{id}"),
        _ => format!("{:.1}:{}", message["role"].as_str().unwrap(), message["content"].as_str().unwrap()),
    };
    serde_json::from_str::<Vec<Value>>(history).unwrap().iter().map(word).collect::<Vec<_>>().join(" ")
}

fn files(folder: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    paths.map(|path| (path.clone(), fs::read(path).unwrap())).collect()
}

#[tokio::test]
async fn children_continue_branch_or_start_afresh() {
    let mut state = State::new().await;
    state.begin("root", None, json!({})).await;
    state.say("root", "u:1 a:2 u:3").await;
    state.begin("branch", Some("root"), json!({ "_branched_from": "root" })).await;
    state.say("branch", "u:1 a:2 u:3 a:other").await;
    state.begin("agent", Some("root"), json!({ "_delegate_from": "root" })).await;
    state.say("agent", "u:1 a:x u:y").await;
    state.begin("agent+", Some("agent"), json!({ "_delegate_from": "root" })).await;
    state.write("agent+", "s u:y").await;
    state.say("root", "c:k r:k a:4").await;
    state.begin("next", Some("root"), json!({})).await;
    state.say("next", "u:1 s c:k r:k a:4 u:1 a:4").await;
    // A clock that was set back, and a parent that was deleted.
    state.execute("UPDATE sessions SET started_at = -1 WHERE id = 'next'").await;
    state.begin("orphan", Some("deleted"), json!({})).await;
    state.write("orphan", "s u:z").await;

    let expected = [
        "root = u:1 a:2 u:3 c:k r:k a:4",
        "next = u:1 a:2 u:3 c:k r:k a:4 u:1 a:4",
        "branch = u:1 a:2 u:3 a:other",
        "agent = u:1 a:x u:y",
        "agent+ = u:1 a:x u:y",
        "orphan = u:z",
    ];
    assert_eq!(state.histories().await, expected);
    let sessions = read_state(&state.path()).await.unwrap();
    let next = &sessions[1];
    let facts = [&next.parent, &next.model, &next.folder, &sessions[5].parent].map(Option::as_deref);
    assert_eq!(facts, [Some("root"), Some("m"), Some("/src/app"), None]);
    assert!(next.preamble.instructions[0].raw().contains("Rules"));
}

#[tokio::test]
async fn compactions_in_place_drop_copies_and_keep_true_repeats() {
    let mut state = State::new().await;
    state.begin("s", None, json!({})).await;
    state.say("s", "u:1 a:2 u:go a:ok u:go a:ok").await;
    state.compact_in_place("u:1 a:2 s u:go a:ok").await;
    state.say("s", "u:go a:ok u:undone").await;
    state.execute("UPDATE messages SET active = 0 WHERE content = 'undone'").await;
    state.compact_in_place("m:ok u:unstored").await;
    state.say("s", "c:k r:k c:dead u:3 a:4").await;
    state.compact_in_place("s c:k r:k u:3 a:4").await;
    state.say("s", "u:1").await;
    let expected = "s = u:1 a:2 u:go a:ok u:go a:ok u:go a:ok u:unstored c:k r:k c:dead u:3 a:4 u:1";
    assert_eq!(state.histories().await, [expected]);
}

#[tokio::test]
async fn parts_half_characters_and_an_older_schema_are_read() {
    let mut state = State::new().await;
    state.begin("s", Some("s"), json!(null)).await;
    let rows = r#"ALTER TABLE messages DROP active; ALTER TABLE messages DROP compacted; ALTER TABLE sessions DROP cwd;
        INSERT INTO messages (session_id, role, content) VALUES ('s', 'session_meta', NULL),
            ('s', 'user', char(0) || 'json:[{"type": "text", "text": "\ud83e\udd80 \ud83e \\ud83e"}]')"#;
    state.execute(rows).await;
    let history: Value = serde_json::from_str(&history(&read_state(&state.path()).await.unwrap()[0])).unwrap();
    assert_eq!(history, json!([{ "role": "user", "content": [{ "type": "text", "text": "🦀 \u{FFFD} \\ud83e" }] }]));
}

#[tokio::test]
async fn reading_leaves_no_trace() {
    let mut state = State::new().await;
    state.begin("s", None, json!({})).await;
    state.say("s", "u:1 a:2").await;
    let left_behind = |names: &[&str]| {
        let folder = tempfile::tempdir().unwrap();
        for name in names {
            fs::copy(state.folder.path().join(name), folder.path().join(name)).unwrap();
        }
        folder
    };
    let crashed = left_behind(&["state.db", "state.db-wal", "state.db-shm"]);
    let copied = left_behind(&["state.db", "state.db-wal"]);
    state.connection.close().await.unwrap();
    for folder in [crashed, copied, state.folder] {
        let before = files(folder.path());
        assert_eq!(notation(&history(&read_state(&folder.path().join("state.db")).await.unwrap()[0])), "u:1 a:2");
        assert_eq!(read_state(&folder.path().join("missing.db")).await.unwrap_err().kind(), ErrorKind::Input);
        assert!(files(folder.path()) == before, "{:?}", before.keys());
    }
}

#[tokio::test]
#[ignore = "needs THROUGHLINE_TEST_HERMES_PYTHON, a Python that has hermes-agent"]
async fn a_database_that_hermes_wrote_and_holds_open_gives_the_true_histories() {
    let python =
        std::env::var_os("THROUGHLINE_TEST_HERMES_PYTHON").expect("THROUGHLINE_TEST_HERMES_PYTHON must be set");
    let home = tempfile::tempdir().unwrap();
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("state.db");
    let mut hermes = Command::new(python);
    hermes.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/hosts/write_state.py")).arg(&path);
    hermes.env_clear().env("HOME", home.path()).env("HERMES_HOME", home.path());
    let mut hermes = hermes.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let line = BufReader::new(hermes.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    let truth: BTreeMap<String, Vec<Value>> = serde_json::from_str(&line).unwrap();

    let before = files(folder.path());
    let sessions = read_state(&path).await.unwrap();
    assert!(files(folder.path()) == before);
    assert!(hermes.wait().unwrap().success());
    assert!(read_state(&path).await.unwrap().iter().map(history).eq(sessions.iter().map(history)));
    assert_eq!(sessions.len(), truth.len());
    for session in sessions {
        let found = serde_json::from_str::<Vec<Value>>(&history(&session)).unwrap();
        let expected = &truth[id(&session)];
        assert_eq!(notation(&history(&session)), notation(&json!(expected).to_string()), "{}", id(&session));
        assert!(&found == expected, "{}", id(&session));
    }
}
