//! What a release stored opens whole, and its conversations go on. `fixtures/make.sh` says what the archive holds.
//!
//! Never make a release's fixture again to pass these tests: add a migration.

use std::fs;

use serde_json::{Value, json};

use crate::home::{Backend, Home, succeeded};

on_both!(all_of_it_is_there, its_conversations_go_on, its_log_goes_on, it_can_be_copied_and_erased);

const CHAT: &str = include_str!("../../../store/tests/fixtures/history.json");
const LOG: &str = include_str!("fixtures/claude-code.jsonl");
const LOG_PATH: &str = "/tmp/throughline-fixture.jsonl";
const SHOP: &[&str] = &["--caller", "shop"];
const CUSTOMER: &[&str] = &["--caller", "shop", "--end-user", "4711"];
/// The id that the release gave to the customer's conversation, which named none.
pub const UNNAMED: &str = "859daf20f514";

pub fn released(backend: &Backend) -> Home {
    let home = backend.home();
    if home.store.is_some() {
        home.sql(include_str!("fixtures/745b057/archive.sql"));
    } else {
        fs::create_dir(home.path()).unwrap();
        fs::write(home.path().join("archive.db"), include_bytes!("fixtures/745b057/archive.db")).unwrap();
    }
    home
}

fn json_of(home: &Home, command: &[&str], tenant: &[&str]) -> Vec<Value> {
    serde_json::from_str(&home.run(&[command, tenant].concat())).unwrap()
}

/// Each session as `CALLER/END_USER/ID: MESSAGES`.
pub fn sizes(home: &Home) -> Vec<String> {
    let size = |session: &Value| {
        let names = ["caller", "end_user", "session"].map(|key| session[key].as_str().unwrap_or_default());
        format!("{}: {}", names.join("/"), session["messages"])
    };
    let mut sizes: Vec<_> = json_of(home, &["sessions", "--json", "--all-callers"], &[]).iter().map(size).collect();
    sizes.sort();
    sizes
}

fn all_of_it_is_there(backend: &Backend) {
    assert_whole(&released(backend));
}

pub fn assert_whole(home: &Home) {
    assert_eq!(sizes(home), ["//chat: 8", "//child: 1", "//coding: 8", "shop//chat: 8", "shop/4711/859daf20f514: 8"]);
    let chat: Vec<Value> = serde_json::from_str(CHAT).unwrap();
    for (session, tenant) in [("chat", &[][..]), ("chat", SHOP), (UNNAMED, CUSTOMER)] {
        assert_eq!(json_of(home, &["export", "--session", session], tenant), chat);
    }
    assert_eq!(json_of(home, &["export", "--session", "child"], &[])[..chat.len()], chat);
    assert!(home.run(&["search", "--session", "coding", "currency"]).contains("batch 60 has no currency"));

    let pins = |flags: &[&str]| -> Vec<Value> {
        json_of(home, &["pin", "list", "--json"], flags).iter().map(|pin| pin["text"].clone()).collect()
    };
    assert_eq!(pins(&["--session", "child"]), ["Never push to main.", "The staging database is read-only."]);
    assert_eq!(pins(&["--session", "coding"]), ["Never push to main.", "Run the linter before every commit."]);
    assert_eq!(pins(&["--caller", "shop", "--end-user", "4712"]), ["Answer in French."]);
    assert!(home.run(&["maintain"]).contains("verified 33 messages"));
}

fn its_conversations_go_on(backend: &Backend) {
    let home = released(backend);
    let said = |role: &str, text: &str| json!({"role": role, "content": text});
    let go_on = |start: &str, more: &[Value], flags: &[&str]| {
        let history = [&serde_json::from_str::<Vec<Value>>(start).unwrap(), more].concat();
        let file = home.write("history.json", &json!(history).to_string());
        home.run(&[&["compact", &file, "--budget", "500"], flags].concat());
    };
    let next = [said("user", "Now update the docs."), said("assistant", "Updated.")];
    // One client kept what the release printed, and the others their whole history.
    go_on(include_str!("fixtures/745b057/compacted.json"), &next, &["--session", "chat"]);
    go_on(CHAT, &next, &["--session", "child"]);
    go_on(CHAT, &next, &[SHOP, &["--session", "chat"]].concat());
    go_on(CHAT, &next, CUSTOMER);
    assert_eq!(
        sizes(&home),
        ["//chat: 10", "//child: 2", "//coding: 8", "shop//chat: 10", "shop/4711/859daf20f514: 10"]
    );
    let whole = [&serde_json::from_str::<Vec<Value>>(CHAT).unwrap()[..], &next].concat();
    assert_eq!(json_of(&home, &["export", "--session", "chat"], &[]), whole);
}

/// The log as Claude Code went on with it after the plugin's compaction.
fn grown_log() -> String {
    let mut records: Vec<Value> = LOG.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let checkpoint = include_str!("fixtures/745b057/checkpoint.txt");
    let boundary = json!({"type": "system", "subtype": "compact_boundary", "sessionId": "coding", "uuid": "boundary",
                          "parentUuid": null, "logicalParentUuid": "u8", "compactMetadata": {}});
    let summary = json!({"type": "user", "isCompactSummary": true, "sessionId": "coding", "uuid": "summary",
                         "parentUuid": "boundary", "message": {"role": "user", "content": checkpoint}});
    records[8]["parentUuid"] = json!("summary");
    let archived: String = LOG.split_inclusive('\n').take(8).collect();
    format!("{archived}{boundary}\n{summary}\n{}\n{}\n", records[8], records[9])
}

fn its_log_goes_on(backend: &Backend) {
    // Other tests may be reading the file, so it is replaced in one step.
    let written = tempfile::NamedTempFile::new_in("/tmp").unwrap();
    fs::write(&written, grown_log()).unwrap();
    written.persist(LOG_PATH).unwrap();

    // The first has a bookmark, and the second is read from its start.
    for is_moved in [false, true] {
        let home = released(backend);
        let log = if is_moved { home.write("moved.jsonl", &grown_log()) } else { LOG_PATH.to_owned() };
        assert!(home.run(&["ingest", &log]).contains("2 new messages, 10 in all"));

        let held: Vec<Value> = (8..=10).map(|record| json!({"id": format!("u{record}")})).collect();
        let request = json!({"action": "compact", "session": "coding", "log": log, "context": {"messages": held}});
        let request = fs::File::open(home.write("request.json", &request.to_string())).unwrap();
        let mut plugin = home.command(&["plugin", "claude-code", "--budget", "700"]);
        let answer = succeeded(plugin.stdin(request).output().unwrap());
        assert_eq!(answer.matches("<history-checkpoint>").count(), 1, "{answer}");
        assert!(answer.contains("Never edit the vendor folder"), "{answer}");
        assert!(sizes(&home).contains(&"//coding: 10".to_owned()));
    }
}

fn it_can_be_copied_and_erased(backend: &Backend) {
    let [home, copy] = [released(backend), Backend::Sqlite.home()];
    assert!(home.run(&["copy", "--to", &copy.url()]).contains("5 of 5 sessions; the target has all 33 messages"));
    assert_eq!(sizes(&copy), sizes(&home));
    home.run(&["forget", "--caller", "shop", "--all"]);
    assert_eq!(home.run(&["pin", "list", "--caller", "shop", "--end-user", "4712"]), "");
    home.run(&["forget", "--session", "coding"]);
    assert!(home.run(&["ingest", &home.write("log.jsonl", &grown_log())]).contains("2 new messages, 2 in all"));
    assert_eq!(sizes(&home), ["//chat: 8", "//child: 1", "//coding: 2"]);
}
