//! What the plugins ask of `throughline plugin`.

use serde_json::{Value, json};

use crate::{
    logs::{DETAIL, Log, RULE},
    user::{User, succeeded, text},
};

/// The messages of a log as Claude Code hands them to a plugin, under other ids than the log's.
fn held(log: &Log) -> Vec<Value> {
    let records = std::fs::read_to_string(&log.path).unwrap();
    let row = |line: &str| {
        let record: Value = serde_json::from_str(line).unwrap();
        let block = &record["message"]["content"][0];
        let ids = |key: &str| Vec::from_iter(block[key].as_str().map(str::to_owned));
        let text = block["text"].as_str().unwrap_or_default();
        json!({"is_reply": record["type"] == "assistant", "text": text, "calls": ids("id"), "results": ids("tool_use_id")})
    };
    records.lines().map(row).collect()
}

fn request(log: &Log, context: Value) -> String {
    json!({"action": "compact", "session": "one", "log": log.path, "context": context}).to_string()
}

fn compact(user: &User, log: &Log, context: Value) -> (String, Vec<usize>) {
    let answer = succeeded(user.feed(&["plugin", "claude-code", "--budget", "3000"], &request(log, context)));
    let mut answer: Value = serde_json::from_str(&answer).unwrap();
    (answer["checkpoint"].as_str().unwrap().to_owned(), serde_json::from_value(answer["kept"].take()).unwrap())
}

fn long_task(user: &User) -> Log {
    let mut log = Log::worked(user, "claude-code", "one");
    for table in 0..40 {
        let rows: String = (0..20).map(|row| format!("row {row} of table {table} is in order\n")).collect();
        log.run(&format!("show table {table}"), &rows);
    }
    log
}

#[test]
fn the_latest_rounds_stay_the_hosts_own_and_the_request_too_where_it_allows_a_gap() {
    let user = User::new();
    let log = long_task(&user);
    let messages = held(&log);

    let (checkpoint, kept) =
        compact(&user, &log, json!({"messages": messages, "allows_gaps": true, "tool_prefix": "x__"}));
    assert!(kept.len() >= 3 && kept[0] == 0 && kept[1..].iter().copied().eq(kept[1]..messages.len()), "{kept:?}");
    assert!(checkpoint.contains("with x__history_search {") && !checkpoint.contains("under way"), "{checkpoint}");

    let (checkpoint, suffix) = compact(&user, &log, json!({"messages": messages}));
    assert!(suffix.iter().copied().eq(suffix[0]..messages.len()) && suffix[0] > 0, "{suffix:?}");
    assert!(checkpoint.contains(&format!("\n[#1 user] {RULE}")), "{checkpoint}");
    assert_eq!(log.after_compaction(&user), None);
}

#[test]
fn a_last_result_that_must_be_cut_is_written_into_the_checkpoint_with_its_call() {
    let user = User::new();
    let mut log = long_task(&user);
    log.run("dump everything", &(0..3_000).map(|line| format!("line {line} of the dump\n")).collect::<String>());
    let (checkpoint, kept) = compact(&user, &log, json!({"messages": held(&log), "tool_prefix": "x__"}));
    assert_eq!(kept, [0; 0]);
    for part in ["dump everything", "line 2999 of the dump", "left out: x__history_read {", "under way"] {
        assert!(checkpoint.contains(part), "{part} in {checkpoint}");
    }
}

#[test]
fn what_the_log_lacks_stays_and_what_the_host_lacks_is_written_out() {
    let user = User::new();
    let mut log = long_task(&user);
    log.say("user", "Typed while it worked.");
    log.run("ls", "a b");
    let mut messages = held(&log);
    messages.remove(messages.len() - 3);
    messages.extend([json!({"is_reply": true, "calls": ["late"]}), json!({"results": ["late"]})]);

    let (checkpoint, kept) = compact(&user, &log, json!({"messages": messages, "allows_gaps": true}));
    assert!(kept.iter().copied().eq(messages.len() - 4..messages.len()), "{kept:?}");
    assert!(checkpoint.contains("user] Typed while it worked."), "{checkpoint}");
}

#[test]
fn signed_reasoning_stays_only_for_a_model_that_needs_it_back() {
    let user = User::new();
    let log = long_task(&user);
    let mut messages = held(&log);
    let reasoning = messages.len() - 2;
    messages.insert(reasoning, json!({"is_reply": true}));
    for (model, stays) in [("claude-opus-5-6", false), ("deepseek-v4", true)] {
        let (_, kept) = compact(&user, &log, json!({"messages": messages, "allows_gaps": true, "model": model}));
        assert_eq!(kept.contains(&reasoning), stays, "{model}");
    }
}

#[test]
fn a_request_that_cannot_be_served_fails_with_its_cause_and_prints_nothing() {
    let user = User::new();
    let log = long_task(&user);
    let of_another_session = request(&log, json!({"messages": [{"text": "Something else."}]}));
    for (input, cause) in
        [(of_another_session.as_str(), "none of the host's messages"), ("s3cret", "no request of a plugin")]
    {
        let ran = user.feed(&["plugin", "claude-code"], input);
        assert!(!ran.status.success() && ran.stdout.is_empty());
        assert!(text(&ran.stderr).contains(cause) && !text(&ran.stderr).contains("s3cret"), "{}", text(&ran.stderr));
    }
}

#[test]
fn half_of_a_character_from_javascript_is_no_failure() {
    let user = User::new();
    let log = Log::worked(&user, "claude-code", "one");
    let arguments = json!({"query": "quokka port HALF"});
    let call =
        json!({"action": "tool", "session": "one", "log": log.path, "name": "history_search", "arguments": arguments});
    assert!(succeeded(user.feed(&["plugin", "pi"], &call.to_string().replace("HALF", r"\ud83d"))).contains(DETAIL));
}
