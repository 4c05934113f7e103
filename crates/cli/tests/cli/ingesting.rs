use sqlx::{ConnectOptions, Connection, sqlite::SqliteConnectOptions};

use crate::support::*;

#[test]
fn a_folder_is_archived_once_and_one_bad_file_stops_no_other() {
    let scratch = Scratch::new();
    scratch.write("logs/a/one.jsonl", log("one", &["The kiln runs at 940 degrees.", "Noted."]));
    scratch.write("logs/broken.jsonl", "{]\n{]\n");
    scratch.write("logs/notes.txt", "not a log");
    scratch.write("logs/two.jsonl", log("two", &["The kiln was replaced.", "Noted."]));
    for new in ["2 new", "0 new"] {
        let ran = scratch.run(&["ingest", "logs"]);
        assert_eq!(ran.stdout.matches(new).count(), 2, "{ran:?}");
        ran.fails(1, &["broken.jsonl"]);
    }
    let found = scratch.run(&["search", "--all", "--json", "kiln"]).json();
    let mut sessions: Vec<_> = found["hits"].as_array().unwrap().iter().map(|hit| hit["session"].to_string()).collect();
    sessions.sort();
    sessions.dedup();
    assert_eq!(sessions, ["\"one\"", "\"two\""]);
    assert!(!scratch.run(&["search", "--session", "two", "kiln"]).ok().stdout.contains("940"));
}

#[test]
fn a_log_that_grew_is_read_only_from_where_it_stopped() {
    let scratch = Scratch::new();
    let texts: Vec<String> = (0..200).map(|turn| format!("Turn {turn} says {}", "more ".repeat(200))).collect();
    let turns: Vec<&str> = texts.iter().map(String::as_str).collect();
    scratch.write("log.jsonl", log("s", &turns[..198]));
    scratch.run(&["ingest", "log.jsonl"]).ok();
    // A reader that went through the old part again would stumble here.
    scratch.write("log.jsonl", log("s", &turns).replacen("Turn 99 says", "Turn 99\"says", 1));
    assert!(scratch.run(&["ingest", "log.jsonl"]).ok().stdout.contains("2 new messages, 200 in all"));
    scratch.write("whole.jsonl", log("s", &turns));
    assert_eq!(
        scratch.run(&["export", "--session", "s"]).json(),
        scratch.run(&["convert", "whole.jsonl", "--to", "anthropic"]).json()
    );
    assert!(scratch.run(&["ingest", "whole.jsonl"]).ok().stdout.contains("0 new messages"));
}

#[test]
fn a_log_once_archived_under_another_name_still_goes_to_its_own_session() {
    let scratch = Scratch::new();
    scratch.write("log.jsonl", log("own", &["Hello.", "Hi."]));
    scratch.run(&["ingest", "log.jsonl", "--session", "other"]).ok();
    assert!(scratch.run(&["ingest", "log.jsonl"]).ok().stdout.contains("session own (claude-code): 2 new"));
}

#[test]
fn an_id_needs_its_host_only_when_two_hosts_have_it() {
    let scratch = Scratch::new();
    scratch.write("log.jsonl", log("s", &["From the log.", "Hi."]));
    scratch.run(&["ingest", "log.jsonl"]).ok();
    assert_eq!(scratch.run(&["read", "--session", "s", "1"]).ok().stdout, "From the log.\n");
    scratch.run(&["ingest", &example(), "--session", "s", "--host", "mine"]).ok();
    scratch.run(&["read", "--session", "s", "1"]).fails(2, &["claude-code, mine", "--host"]);
    assert!(scratch.run(&["read", "--session", "s", "--host", "mine", "1"]).ok().stdout.starts_with("Some invoices"));
}

#[test]
fn a_parent_must_be_archived_first() {
    let scratch = Scratch::new();
    scratch.write("child.jsonl", log("child", &["Go on."]));
    for command in ["ingest", "compact"] {
        scratch.run(&[command, "child.jsonl", "--parent", "first"]).fails(1, &["--parent", "no session"]);
    }
    scratch.pipe(&["ingest", "-"], &log("first", &["The kiln runs at 940 degrees."])).ok();
    scratch.run(&["ingest", "child.jsonl", "--parent", "first"]).ok();
    assert!(scratch.run(&["search", "--session", "child", "kiln"]).ok().stdout.contains("940"));
}

#[tokio::test]
async fn hermes_database_gives_lineages_that_hold_each_message_once() {
    let scratch = Scratch::new();
    let options = SqliteConnectOptions::new().filename(scratch.path("state.db")).create_if_missing(true);
    let mut database = options.connect().await.unwrap();
    let rows = "CREATE TABLE sessions (id, parent_session_id, model, model_config, system_prompt, cwd, started_at, ended_at, end_reason);
        CREATE TABLE messages (id INTEGER PRIMARY KEY, session_id, role, content, tool_call_id, tool_calls, timestamp,
            active DEFAULT 1, compacted DEFAULT 0);
        INSERT INTO sessions VALUES ('old', NULL, 'm', '{}', 'Rules.', '/srv', 1.0, 5.0, 'compression'),
            ('new', 'old', 'm', '{}', 'Rules.', '/srv', 5.0, NULL, NULL);
        INSERT INTO messages (session_id, role, content, timestamp) VALUES
            ('old', 'user', 'The kiln runs at 940 degrees.', 1.0), ('old', 'assistant', 'Noted.', 2.0),
            ('old', 'user', 'Fire it.', 3.0), ('old', 'assistant', 'Fired.', 4.0),
            ('new', 'user', '[CONTEXT COMPACTION — REFERENCE ONLY] A kiln was fired.', 5.0),
            ('new', 'assistant', 'Fired.', 5.0), ('new', 'user', 'Let it cool.', 9.0)";
    sqlx::raw_sql(rows).execute(&mut database).await.unwrap();
    database.close().await.unwrap();

    let ingested = scratch.run(&["ingest", "state.db"]).ok().stdout;
    assert!(ingested.contains("old (hermes): 4 new") && ingested.contains("new (hermes): 1 new"), "{ingested}");
    let history = scratch.run(&["export", "--session", "new"]).json();
    let texts: Vec<_> = history.as_array().unwrap().iter().map(|message| &message["content"]).collect();
    assert_eq!(texts, ["The kiln runs at 940 degrees.", "Noted.", "Fire it.", "Fired.", "Let it cool."]);
    assert!(scratch.run(&["search", "--session", "new", "kiln degrees"]).ok().stdout.contains("940"));
}

#[test]
fn what_agents_keep_beside_their_logs_is_skipped_unless_it_is_named() {
    let scratch = Scratch::new();
    scratch.write("logs/one.jsonl", log("one", &["Hello.", "Hi."]));
    let strays = [
        ("sessions-index.json", "{\n  \"version\": 1,\n  \"entries\": []\n}"),
        ("one/tool-results/a.json", r#"[{"type":"text","text":"hi"}]"#),
        ("one/tool-results/b.json", r#"[{"price":3}]"#),
        ("snapshots.jsonl", r#"{"type":"file-history-snapshot","snapshot":{}}"#),
        ("empty.jsonl", ""),
    ];
    strays.iter().for_each(|(name, content)| scratch.write(&format!("logs/{name}"), content));
    assert_eq!(scratch.run(&["ingest", "logs"]).ok().stderr.matches("skipped").count(), strays.len());
    assert_eq!(scratch.sessions().iter().map(|session| &session["session"]).collect::<Vec<_>>(), ["one"]);
    scratch.run(&["ingest", "logs/sessions-index.json"]).fails(1, &["not a known transcript"]);
}

#[test]
fn a_checkpoint_from_another_archive_is_never_found_as_the_users_words() {
    let scratch = Scratch::new();
    scratch
        .write("sent.json", scratch.run(&["--store", "memory:", "compact", &example(), "--budget", "600"]).ok().stdout);
    scratch.run(&["ingest", "sent.json", "--session", "s"]).ok();
    let found = scratch.run(&["search", "--session", "s", "--json", "FIN-212"]).json();
    assert_eq!((&found["hits"][0]["reference"], &found["hits"][0]["origin"]), (&1.into(), &"injected".into()));
}
