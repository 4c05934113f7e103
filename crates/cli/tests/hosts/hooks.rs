use std::{fs, io::Write, net::TcpListener, path::Path};

use serde_json::json;
use throughline_core::{O200k, TokenCounter};

use crate::{
    logs::{AGENTS, DETAIL, Log, RULE},
    user::{PROGRAM, User, finish, succeeded, text},
};

const QUESTION: &str = "Which port does the quokka ledger replica listen on?";

#[test]
fn each_message_is_archived_once_from_before_the_log_exists_to_the_end() {
    for agent in AGENTS {
        let user = User::new();
        let mut log = Log::new(&user, agent, "one");
        assert!(log.hook(&user, "SessionStart", json!({"source": "startup"})).unwrap().contains(r#"session id "one""#));
        assert_eq!(log.hook(&user, "UserPromptSubmit", json!({"prompt": RULE})), None);
        user.ok(&["tool", "history_pin", "--args", r#"{"text": "Deploy on Tuesdays.", "session": "one"}"#]);
        log.say("user", RULE);
        log.run("ls", "a b");
        for _ in 0..2 {
            assert_eq!(log.hook(&user, "PreCompact", json!({"trigger": "auto"})), None);
            assert_eq!(user.sessions(), json!({"one": 3}));
        }
        log.compact("We listed the folder.");
        assert!(log.after_compaction(&user).unwrap().contains("Deploy on Tuesdays."));
        log.say("assistant", "Done.");
        assert_eq!(log.hook(&user, "SessionEnd", json!({})), None);
        assert_eq!(user.sessions(), json!({"one": 4}));
    }
}

#[test]
fn the_supplement_leaves_out_only_what_this_compactions_summary_says() {
    for agent in AGENTS {
        let user = User::new();
        let mut log = Log::worked(&user, agent, "one");
        // Claude Code runs the hook before it writes the summary.
        let blind = log.after_compaction(&user).unwrap();
        assert!(blind.contains(RULE) && blind.contains("history_search") && blind.contains(r#""one""#), "{blind}");
        assert!(blind.contains(DETAIL), "{blind}");
        log.compact(&format!("We read this:\n{DETAIL}"));
        assert!(!log.after_compaction(&user).unwrap().contains(DETAIL));
        log.say("assistant", "On to the next task.");
        assert!(log.after_compaction(&user).unwrap().contains(DETAIL));
    }
}

#[test]
fn the_supplement_is_redacted_and_within_both_caps_in_any_script() {
    let key = format!("ghp_{}", "a1B2".repeat(9));
    for words in ["plain words about \"quoted\" C:\\paths", "数据库迁移失败了请检查配置", "правило номер 🦀🦀"]
    {
        let user = User::new();
        let mut log = Log::new(&user, "codex", "one");
        for step in 0..400 {
            log.say("user", &format!("Always remember {words} for src/part_{step}/file_{step}.rs, with {key}"));
            log.say("assistant", "Noted.");
        }
        let added = log.after_compaction(&user).unwrap();
        assert!(added.len() > 4_000 && added.contains(words) && !added.contains(&key), "{added}");
        assert!(O200k.count(&added) <= 2_500);
    }
}

#[test]
fn a_prompt_recalls_only_what_the_hosts_compaction_took_out_of_view() {
    for agent in AGENTS {
        let user = User::new();
        let mut log = Log::worked(&user, agent, "one");
        let ask = |log: &Log, prompt: &str| log.hook(&user, "UserPromptSubmit", json!({"prompt": prompt}));
        assert_eq!(ask(&log, QUESTION), None);
        log.compact("Modules were counted.");
        assert!(ask(&log, QUESTION).unwrap().contains(DETAIL));
        assert_eq!(ask(&log, "Thanks, now write a haiku about autumn."), None);
        let switched_off =
            user.feed(&["hook", agent, "--recall", "off"], &log.event("UserPromptSubmit", json!({"prompt": QUESTION})));
        assert_eq!(text(&switched_off.stdout), "");
        let later = "Which bucket holds the nightly narwhal snapshots?";
        log.run("cat notes/backup.txt", "The bucket cold-7 holds the nightly narwhal snapshots.");
        assert_eq!(ask(&log, later), None);
        log.compact("Backups were looked at.");
        assert!(ask(&log, later).unwrap().contains("cold-7"));
    }
}

#[test]
fn subagents_stay_out_of_the_main_session_and_it_out_of_them() {
    let user = User::new();
    let mut main = Log::worked(&user, "claude-code", "main");
    assert_eq!(main.hook(&user, "SessionStart", json!({"source": "compact", "agent_id": "a7"})), None);
    // A subagent's compaction may come with the main agent's fields and no others.
    main.call("Task", json!({"prompt": "Look around."}));
    assert_eq!(main.after_compaction(&user), None);

    let parent = Log::worked(&user, "codex", "parent");
    parent.hook(&user, "PreCompact", json!({}));
    let mut child = Log::new(&user, "codex", "child");
    let source = json!({"subagent": {"thread_spawn": {"parent_thread_id": "parent"}}});
    child.record(json!({"type": "session_meta", "payload": {"id": "child", "source": source}}));
    child.say("user", "Audit the wombat cache.");
    assert_eq!(child.hook(&user, "SessionStart", json!({"source": "compact", "session_id": "parent"})), None);
    assert_eq!(user.sessions(), json!({"main": main.messages, "parent": parent.messages, "child": 1}));
}

#[track_caller]
fn fails_silently(user: &User, args: &[&str], event: &str, cause: &str) {
    let output = user.feed(args, event);
    assert_eq!((output.status.code(), text(&output.stdout).as_str()), (Some(0), ""));
    assert!(text(&output.stderr).contains(cause), "{}", text(&output.stderr));
}

#[test]
fn no_error_reaches_the_host() {
    let user = User::new();
    let log = Log::worked(&user, "claude-code", "one");
    // Longer than a pipe holds, so the hook must read it even where it cannot start.
    let event = log.event("SessionStart", json!({"source": "compact", "padding": "x".repeat(200_000)}));
    let broken = user.write("broken.toml", "budget = = 3");
    let broken = broken.to_str().unwrap();
    for (args, cause) in [
        (&["hook"][..], "AGENT"),
        (&["hook", "emacs"], "invalid value"),
        (&["hook", "claude-code", "--bogus"], "--bogus"),
        (&["--bogus", "hook", "claude-code"], "--bogus"),
        (&["--config", broken, "hook", "claude-code"], "line 1"),
        (&["--home", broken, "hook", "claude-code"], "cannot create"),
        (&["--store", "tape:", "hook", "claude-code"], "no known kind"),
        (&["--store", "@missing", "hook", "claude-code"], "--store"),
    ] {
        fails_silently(&user, args, &event, cause);
    }
    for event in ["", "not JSON", "[]", r#"{"hook_event_name": "SessionStart", "session_id": " "}"#] {
        fails_silently(&user, &["hook", "codex"], event, "session_id");
    }
    assert_eq!(user.run(&["search", "hook", "--bogus"]).status.code(), Some(2));
}

#[test]
fn archiving_goes_on_past_a_torn_line_and_doctor_tells_of_it() {
    for agent in AGENTS {
        let user = User::new();
        let mut log = Log::worked(&user, agent, "one");
        log.hook(&user, "PreCompact", json!({}));
        let line = fs::read_to_string(&log.path).unwrap().lines().count() + 1;
        fs::File::options()
            .append(true)
            .open(&log.path)
            .unwrap()
            .write_all(b"{\"type\":\"user\",\"mes\xC3\0\0")
            .unwrap();
        for words in ["The record after the tear.", "A later one."] {
            log.say("user", words);
            log.hook(&user, "SessionEnd", json!({}));
            assert_eq!(user.sessions(), json!({"one": log.messages}));
            let report = user.ok(&["doctor"]);
            assert!(report.contains(&format!("one.jsonl: line {line}: a damaged record was left out")), "{report}");
        }
        fs::remove_file(&log.path).unwrap();
        assert!(!user.ok(&["doctor"]).contains("one.jsonl"));
    }
}

#[test]
fn a_log_that_cannot_be_read_is_a_problem_for_doctor_and_hooks_answer_from_the_archive() {
    let user = User::new();
    let mut log = Log::worked(&user, "claude-code", "one");
    log.compact("Modules were counted.");
    log.hook(&user, "PreCompact", json!({}));
    let sound = fs::read(&log.path).unwrap();
    let assert_answers = || {
        let event = log.event("UserPromptSubmit", json!({"prompt": QUESTION}));
        assert!(succeeded(user.feed(&["hook", log.agent], &event)).contains("48213"));
    };
    let assert_supplements = || {
        let output = user.feed(&["hook", log.agent], &log.event("SessionStart", json!({"source": "compact"})));
        assert!(text(&output.stderr).contains("one.jsonl") && succeeded(output).contains(RULE));
    };
    fs::write(&log.path, "No log at all.").unwrap();
    assert_answers();
    let doctor = user.run(&["doctor"]);
    assert!(doctor.status.code() == Some(1) && text(&doctor.stdout).contains("one.jsonl: line 1: not JSON"));
    fs::remove_file(&log.path).unwrap();
    assert_answers();
    assert_supplements();
    fs::create_dir(&log.path).unwrap();
    assert_supplements();

    fs::remove_dir(&log.path).unwrap();
    fs::write(&log.path, sound).unwrap();
    log.hook(&user, "SessionEnd", json!({}));
    assert!(!user.ok(&["doctor"]).contains("one.jsonl"));
}

#[test]
fn a_store_that_hangs_is_given_up_on() {
    let user = User::new();
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let store = format!("postgres://agent@{}/archive", silent.local_addr().unwrap());
    let event = Log::worked(&user, "codex", "one").event("SessionEnd", json!({}));
    fails_silently(&user, &["--store", &store, "hook", "codex"], &event, "gave up after 1.4s");
}

#[test]
#[ignore = "needs ../shared/corpus"]
fn real_logs_are_archived_in_step_with_their_compactions() {
    let beside = || concat!(env!("CARGO_MANIFEST_DIR"), "/../../../shared/corpus").into();
    let corpus = Path::new(&std::env::var_os("THROUGHLINE_CORPUS").unwrap_or_else(beside)).join("long");
    for (agent, name) in [("claude-code", "cc-cipherbox"), ("claude-code", "cc-subagents"), ("codex", "codex-gitsync")]
    {
        let user = User::new();
        let source = corpus.join(name).with_extension("jsonl");
        let log = Log::new(&user, agent, "one");
        let whole = std::fs::read_to_string(&source).unwrap();
        let marker = if agent == "codex" { r#""type":"compacted""# } else { r#""subtype":"compact_boundary""# };
        let boundaries: Vec<_> =
            whole.match_indices(marker).map(|(at, _)| whole[..at].rfind('\n').unwrap() + 1).collect();
        assert!(!boundaries.is_empty(), "{name}");
        for end in boundaries {
            std::fs::write(&log.path, &whole[..end]).unwrap();
            assert_eq!(log.hook(&user, "PreCompact", json!({})), None);
            let added = log.after_compaction(&user).unwrap();
            assert!((500..=2_500).contains(&O200k.count(&added)), "{name}");
        }
        std::fs::write(&log.path, &whole).unwrap();
        log.hook(&user, "PreCompact", json!({}));
        user.ok(&["ingest", "--session", "at once", source.to_str().unwrap()]);
        assert_eq!(user.sessions()["one"], user.sessions()["at once"], "{name}");
    }
}

#[test]
fn with_room_a_whole_checkpoint_follows_the_compaction_and_is_never_archived() {
    let user = User::new();
    let mut log = Log::worked(&user, "codex", "one");
    for table in 0..60 {
        let rows: String = (0..80).map(|row| format!("row {row} of table {table} is in order\n")).collect();
        log.run(&format!("show table {table}"), &rows);
    }
    log.compact("");
    let event = log.event("SessionStart", json!({"source": "compact"}));
    let reply: serde_json::Value =
        serde_json::from_str(&succeeded(user.feed(&["hook", "codex", "--room", "30000"], &event))).unwrap();
    let added = reply["hookSpecificOutput"]["additionalContext"].as_str().unwrap();
    assert!(added.starts_with("<history-checkpoint>") && added.contains(RULE), "{added}");
    assert!(added.contains("row 79 of table 59") && (2_500..14_000).contains(&O200k.count(added)), "{added}");

    let item = json!({"type": "message", "role": "developer", "content": [{"type": "input_text", "text": added}]});
    log.record(json!({"type": "response_item", "payload": item}));
    log.hook(&user, "SessionEnd", json!({}));
    assert_eq!(user.sessions(), json!({"one": log.messages}));
}

#[test]
fn a_new_session_starts_with_the_pins_of_its_project_and_no_others() {
    let user = User::new();
    user.ok(&["pin", "add", "Deploy on Tuesdays.", "--project"]);
    user.ok(&["pin", "add", "Deploy on Fridays.", "--project", "/elsewhere"]);
    let log = Log::new(&user, "claude-code", "one");
    let added = log.hook(&user, "SessionStart", json!({"source": "startup"})).unwrap();
    assert!(added.contains("Tuesdays") && !added.contains("Fridays"), "{added}");
    assert!(!log.hook(&user, "SessionStart", json!({"source": "resume"})).unwrap().contains("Tuesdays"));
}

#[test]
fn under_run_the_hooks_leave_the_archive_to_the_proxy() {
    let user = User::new();
    let event = Log::worked(&user, "codex", "one").event("PreCompact", json!({}));
    succeeded(finish(user.start(PROGRAM, &["hook", "codex"]).env("THROUGHLINE_PROXIED", "codex"), &event));
    assert_eq!(user.sessions(), json!({}));
}
