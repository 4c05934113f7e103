//! What was forgotten does not come back from the agent's log, and what is said afterwards is archived.

use std::{path::Path, time::SystemTime};

use serde_json::{Value, json};
use sqlx::{AssertSqlSafe, ConnectOptions, Connection, sqlite::SqliteConnectOptions};

use crate::{
    logs::{AGENTS, DETAIL, Log, RULE},
    user::{User, succeeded, text},
};

const SECRET: &str = "The vault opens with quince-lantern.";

fn ingest(user: &User, path: &Path) -> String {
    user.ok(&["ingest", path.to_str().unwrap()])
}

fn texts(user: &User, session: &str) -> Vec<Value> {
    let exported = user.ok(&["export", "--session", session, "--to", "openai-chat"]);
    serde_json::from_str::<Vec<Value>>(&exported).unwrap().iter().map(|message| message["content"].clone()).collect()
}

fn forget(user: &User, session: &str) {
    user.ok(&["forget", "--session", session]);
}

#[test]
fn a_hook_archives_only_what_was_said_since_however_often_the_session_is_forgotten() {
    for agent in AGENTS {
        let user = User::new();
        let mut log = Log::new(&user, agent, "one");
        for life in 0..3 {
            // Every life opens with the same words.
            log.say("user", "Go on.");
            log.say("assistant", "Done.");
            log.say("user", &format!("Secret {life}."));
            log.hook(&user, "PreCompact", json!({}));
            log.compact(&format!("The user told secret {life}."));
            log.say("assistant", "Noted.");
            log.hook(&user, "SessionEnd", json!({}));
            assert_eq!(texts(&user, "one"), ["Go on.", "Done.", &format!("Secret {life}."), "Noted."], "{agent}");

            forget(&user, "one");
            assert_eq!(log.hook(&user, "UserPromptSubmit", json!({"prompt": "Which secret?"})), None);
            assert!(ingest(&user, &log.path).contains("0 new messages"));
            assert_eq!(user.sessions(), json!({}));
        }
        assert!(!log.after_compaction(&user).unwrap().contains("ecret"));
    }
}

#[test]
fn a_subagent_that_only_the_proxy_archived_does_not_come_back_from_its_log() {
    let user = User::new();
    let prompt = json!({"role": "user", "content": SECRET});
    let request = json!([prompt]).to_string();
    succeeded(user.feed(&["--host", "claude-code", "compact", "--session", "one/a1", "-"], &request));
    forget(&user, "one/a1");

    let mut log = Log::new(&user, "claude-code", "one");
    let time = "2020-01-01T00:00:00Z";
    log.record(json!({"type": "user", "isSidechain": true, "agentId": "a1", "timestamp": time, "message": prompt}));
    assert!(ingest(&user, &log.path).contains("0 new messages"));
    assert_eq!(user.sessions(), json!({}));
}

#[test]
fn a_plugins_compaction_holds_nothing_that_was_forgotten() {
    let user = User::new();
    let mut log = Log::worked(&user, "claude-code", "one");
    ingest(&user, &log.path);
    user.ok(&["forget", "--older-than", "0s"]);
    let forgotten = log.messages;
    log.say("user", "Count the tables.");
    for table in 0..40 {
        log.run(&format!("show table {table}"), &"a row that is in order\n".repeat(20));
    }
    let held: Vec<Value> = (1..=log.messages).map(|record| json!({"id": format!("one-{record}")})).collect();
    let request = json!({"action": "compact", "session": "one", "log": log.path, "context": {"messages": held}});
    let answer = succeeded(user.feed(&["plugin", "claude-code", "--budget", "2000"], &request.to_string()));
    assert!(answer.contains("Count the tables.") && !answer.contains(RULE) && !answer.contains("quokka"), "{answer}");
    assert_eq!(user.sessions(), json!({"one": log.messages - forgotten}));
}

/// A log of Claude Code, from each record's id, parent, time and text. Those with an odd id are the user's.
fn claude_log(user: &User, records: &[(u64, u64, u64, &str)]) -> std::path::PathBuf {
    let record = |&(id, parent, time, text): &(u64, u64, u64, &str)| {
        let role = if id % 2 == 1 { "user" } else { "assistant" };
        let time = humantime::format_rfc3339(SystemTime::UNIX_EPOCH + std::time::Duration::from_secs(time));
        let record = json!({"type": role, "sessionId": "one", "uuid": format!("u{id}"), "parentUuid": format!("u{parent}"),
                            "timestamp": time.to_string(), "message": {"role": role, "content": text}});
        format!("{record}\n")
    };
    user.write("one.jsonl", &records.iter().map(record).collect::<String>())
}

#[test]
fn a_rewind_into_the_forgotten_part_brings_back_neither_side_of_it() {
    let user = User::new();
    let mut records = vec![(1, 0, 5, SECRET), (2, 1, 5, "Noted."), (3, 2, 5, DETAIL), (4, 3, 5, "Noted.")];
    ingest(&user, &claude_log(&user, &records));
    forget(&user, "one");
    records.extend([(5, 4, 5, "Go on."), (6, 5, 5, "Done.")]);
    ingest(&user, &claude_log(&user, &records));
    records.extend([(7, 2, 5, "Another way."), (8, 7, 5, "Done.")]);
    ingest(&user, &claude_log(&user, &records));
    assert_eq!(texts(&user, "one"), ["Another way.", "Done."]);
    assert_eq!(user.sessions(), json!({"one": 4}));
}

#[test]
fn what_no_hook_had_come_to_yet_is_forgotten_too() {
    let now = || SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs();
    let user = User::new();
    let mut records = vec![(1, 0, 5, "Hello."), (2, 1, 5, "Hi.")];
    ingest(&user, &claude_log(&user, &records));
    records.extend([(3, 2, now(), SECRET), (4, 3, now(), "Noted.")]);
    std::thread::sleep(std::time::Duration::from_secs(1));
    forget(&user, "one");
    records.push((5, 4, now(), "Go on."));
    ingest(&user, &claude_log(&user, &records));
    assert_eq!(texts(&user, "one"), ["Go on."]);
}

#[test]
fn another_conversation_under_the_same_name_is_archived_whole() {
    let user = User::new();
    let ingest_as_demo =
        |records| user.ok(&["ingest", claude_log(&user, records).to_str().unwrap(), "--session", "demo"]);
    ingest_as_demo(&[(1, 0, 900, SECRET)]);
    forget(&user, "demo");
    assert!(ingest_as_demo(&[(11, 0, 5, "An older log."), (12, 11, 6, "Yes.")]).contains("2 new messages"));
}

#[test]
fn a_log_is_archived_again_only_on_request_and_then_once() {
    for agent in AGENTS {
        let user = User::new();
        let mut log = Log::worked(&user, agent, "one");
        ingest(&user, &log.path);
        let path = log.path.display().to_string();
        let restorations: [&[&str]; 2] = [&["compact", &path], &["forget", "--session", "one", "--allow-ingest"]];
        for restoration in restorations {
            forget(&user, "one");
            user.ok(restoration);
            log.say("user", "Go on.");
            ingest(&user, &log.path);
            assert_eq!(user.sessions(), json!({"one": log.messages}), "{agent} {restoration:?}");
        }
    }
}

#[test]
fn an_end_users_log_stays_erased_and_anothers_is_archived() {
    let user = User::new();
    let log = Log::worked(&user, "codex", "one");
    let ingest_for = |name| user.ok(&["ingest", log.path.to_str().unwrap(), "--end-user", name]);
    let archived = ingest_for("leaver");
    user.ok(&["forget", "--end-user", "leaver", "--all"]);
    assert!(ingest_for("leaver").contains("0 new messages"));
    assert!(user.files().values().all(|file| !file.contains("leaver")));
    assert_eq!(ingest_for("other"), archived);
}

#[test]
fn the_pins_that_outlast_a_session_are_named() {
    let user = User::new();
    ingest(&user, &Log::worked(&user, "codex", "one").path);
    user.ok(&["pin", "add", "--session", "one", "Goes with it."]);
    user.ok(&["pin", "add", "--project", ".", "Holds in the project."]);
    user.ok(&["pin", "add", "--project", "/elsewhere", "Holds elsewhere."]);
    user.ok(&["pin", "add", "--user", "Holds everywhere."]);
    let said = text(&user.run(&["forget", "--session", "one"]).stderr);
    let named: Vec<_> = said.lines().filter(|line| line.contains("remains")).collect();
    let project = "pin 2 remains (project, by the user): Holds in the project.";
    assert_eq!(named, [project, "pin 4 remains (user, by the user): Holds everywhere."]);
}

async fn execute(database: &Path, sql: &str) {
    let options = SqliteConnectOptions::new().filename(database).create_if_missing(true);
    let mut connection = options.connect().await.unwrap();
    sqlx::raw_sql(AssertSqlSafe(sql)).execute(&mut connection).await.unwrap();
    connection.close().await.unwrap();
}

#[tokio::test]
async fn hermes_database_brings_nothing_back_also_through_the_sessions_that_continue_it() {
    let user = User::new();
    let database = user.project.join("state.db");
    let tables = "CREATE TABLE sessions (id, parent_session_id, system_prompt, started_at, ended_at, end_reason);
        CREATE TABLE messages (id INTEGER PRIMARY KEY, session_id, role, content, timestamp, active DEFAULT 1)";
    execute(&database, tables).await;
    let go_on = async |id: &str, parent: &str, time: u32, said: &str| {
        let rows = format!(
            "INSERT INTO sessions VALUES ('{id}', {parent}, 'Rules.', {time}.0, {time}.5, 'compression');
             INSERT INTO messages (session_id, role, content, timestamp)
             VALUES ('{id}', 'user', '{said}', {time}.1), ('{id}', 'assistant', 'Noted in {id}.', {time}.2)"
        );
        execute(&database, &rows).await;
        ingest(&user, &database);
    };
    go_on("first", "NULL", 1, SECRET).await;
    go_on("second", "'first'", 2, "Fire the kiln.").await;
    forget(&user, "first");
    go_on("third", "'second'", 3, "Let it cool.").await;
    assert_eq!(user.sessions(), json!({"second": 2, "third": 2}));

    forget(&user, "second");
    go_on("fourth", "'third'", 4, "Glaze it.").await;
    assert_eq!(user.sessions(), json!({"third": 2, "fourth": 2}));
    assert_eq!(texts(&user, "fourth"), ["Let it cool.", "Noted in third.", "Glaze it.", "Noted in fourth."]);
}

#[tokio::test]
async fn opencodes_database_and_its_plugins_export_bring_nothing_back() {
    let user = User::new();
    let database = user.project.join("opencode.db");
    let tables = "CREATE TABLE session (id, parent_id, directory, time_created);
        CREATE TABLE message (id, session_id, time_created, data); CREATE TABLE part (id, message_id, data);
        INSERT INTO session VALUES ('ses_1', NULL, '/work', 1)";
    execute(&database, tables).await;
    let mut messages = Vec::new();
    let mut say = async |time: u32, said: &str| {
        let info = json!({"role": "user", "time": {"created": time}});
        let part = json!({"type": "text", "text": said});
        let rows = format!(
            "INSERT INTO message VALUES ('m{time}', 'ses_1', {time}, '{info}');
             INSERT INTO part VALUES ('p{time}', 'm{time}', '{part}')"
        );
        execute(&database, &rows).await;
        messages.push(json!({"info": info, "parts": [part]}));
    };
    say(1, SECRET).await;
    ingest(&user, &database);
    forget(&user, "ses_1");
    say(2, "Go on.").await;
    ingest(&user, &database);
    assert_eq!(texts(&user, "ses_1"), ["Go on."]);

    say(3, "And on.").await;
    let export = json!({"info": {"id": "ses_1", "directory": "/work"}, "messages": messages});
    let request = json!({"action": "archive", "session": "ses_1", "export": export});
    succeeded(user.feed(&["plugin", "opencode"], &request.to_string()));
    assert_eq!(user.sessions(), json!({"ses_1": 2}));
}
