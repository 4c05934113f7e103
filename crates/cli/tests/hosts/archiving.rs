//! The archive has all that a host's files hold, and each message once.

use std::{fs, os::unix::fs::symlink, path::Path};

use serde_json::{Value, json};

use crate::{
    logs::{DETAIL, Log, RULE},
    user::{User, succeeded, text},
};

fn ingest(user: &User, path: &Path) -> String {
    let ran = user.run(&["ingest", path.to_str().unwrap()]);
    let notes = text(&ran.stderr);
    succeeded(ran) + &notes
}

fn export(user: &User, session: &str) -> String {
    user.ok(&["export", "--session", session])
}

fn preview(path: &Path) -> String {
    format!("<persisted-output>\nToo large. All is saved to: {}\n\nThe start\n</persisted-output>", path.display())
}

#[test]
fn a_spilled_result_is_read_from_the_sessions_own_folder_and_no_other() {
    let user = User::new();
    let mut log = Log::new(&user, "claude-code", "one");
    let folder = log.path.with_extension("").join("tool-results");
    let private = user.write("private.txt", "Not for the archive.");
    fs::create_dir_all(&folder).unwrap();
    fs::write(folder.join("own.txt"), format!("The start\n{DETAIL}")).unwrap();
    fs::write(
        folder.join("blocks.json"),
        r#"[{"type": "text", "text": "First block"}, {"type": "text", "text": "Second"}]"#,
    )
    .unwrap();
    symlink(&private, folder.join("link.txt")).unwrap();

    log.say("user", RULE);
    // The folder was copied from another machine.
    log.run("make", &preview(Path::new("/elsewhere/one/tool-results/own.txt")));
    log.run("fetch", &preview(&folder.join("blocks.json")));
    for path in
        [private.clone(), folder.join("link.txt"), folder.join("../../../o'hara $x é/private.txt"), folder.join("..")]
    {
        log.run("cat page.html", &preview(&path));
    }
    assert!(ingest(&user, &log.path).contains("4 large results stay previews"));
    let archive = export(&user, "one");
    assert!(archive.contains(DETAIL) && archive.contains(r"First block\nSecond"), "{archive}");
    assert!(!archive.contains("Not for the archive"));
}

#[test]
fn a_result_that_was_archived_as_a_preview_is_added_without_a_second_copy_of_the_rest() {
    let user = User::new();
    let mut log = Log::new(&user, "claude-code", "one");
    let file = log.path.with_extension("").join("tool-results/own.txt");
    log.say("user", RULE);
    log.run("make", &preview(&file));
    log.run("ls", "a b");
    ingest(&user, &log.path);

    fs::create_dir_all(file.parent().unwrap()).unwrap();
    fs::write(&file, format!("{}{DETAIL}", "The start\n".repeat(40))).unwrap();
    // A hook names the session, and so reads the log from its start.
    log.hook(&user, "PreCompact", json!({}));
    assert_eq!(user.sessions(), json!({"one": 6}));
    assert!(user.ok(&["search", "--session", "one", "quokka"]).contains("48213"));
}

#[test]
fn a_fork_of_codex_goes_on_from_where_it_left_its_compressed_parent() {
    let user = User::new();
    let mut parent = Log::worked(&user, "codex", "parent");
    let shared = parent.messages;
    let base = json!({"thread_id": "parent", "end_byte_offset": parent.path.metadata().unwrap().len()});
    parent.say("user", "Only the parent heard this.");
    let mut fork = Log::new(&user, "codex", "fork");
    fork.record(
        json!({"type": "session_meta", "payload": {"id": "fork", "forked_from_id": "parent", "history_base": base}}),
    );
    fork.say("user", "Only the fork heard this.");

    let own = user.write(".codex/sessions/2026/02/01/rollout-2-fork.jsonl", &fs::read_to_string(&fork.path).unwrap());
    assert!(
        user.run(&["--home", "alone", "ingest", own.to_str().unwrap()]).stderr.ends_with(b"whose log is not here\n")
    );
    let compressed = user.write(".codex/archived_sessions/rollout-1-parent.jsonl.zst", "");
    let bytes = zstd::encode_all(fs::File::open(&parent.path).unwrap(), 0).unwrap();
    fs::write(&compressed, &bytes).unwrap();

    for path in [&own, &user.home.join(".codex")] {
        ingest(&user, path);
        assert_eq!(user.sessions(), json!({"parent": shared + 1, "fork": 1}));
    }
    let archive = export(&user, "fork");
    assert!(archive.contains(DETAIL) && archive.contains("Only the fork") && !archive.contains("Only the parent"));

    fs::write(&compressed, &bytes[..bytes.len() - 9]).unwrap();
    assert!(text(&user.run(&["ingest", compressed.to_str().unwrap()]).stderr).contains("not a whole zstd file"));
}

/// What a proxy saw of `Log::worked` for a host that adds a reminder to the prompt and a system turn after it.
fn as_a_request(log: &Log) -> Value {
    let records = fs::read_to_string(&log.path).unwrap();
    let mut messages: Vec<Value> =
        records.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()["message"].take()).collect();
    let reminder = json!({"type": "text", "text": "<system-reminder>It is Tuesday.</system-reminder>"});
    messages[0]["content"].as_array_mut().unwrap().insert(0, reminder);
    messages.insert(1, json!({"role": "system", "content": "The shell is bash."}));
    json!({"model": "m", "max_tokens": 9, "system": "Be brief.", "messages": messages})
}

#[test]
fn the_log_of_a_proxied_session_adds_only_what_no_request_held_and_a_rewind_still_branches() {
    let user = User::new();
    let mut log = Log::worked(&user, "claude-code", "one");
    let send = |log: &Log| {
        succeeded(
            user.feed(&["--host", "claude-code", "ingest", "--session", "one", "-"], &as_a_request(log).to_string()),
        )
    };
    for turn in 0..3 {
        log.say("user", "Go on.");
        send(&log);
        log.say("assistant", "Done.");
        ingest(&user, &log.path);
        assert_eq!(user.sessions(), json!({"one": log.messages + 1}), "turn {turn}");
    }
    assert_eq!(export(&user, "one").matches("Go on.").count(), 3);

    // The same words after a rewind are other messages.
    let mut rewound = Log::worked(&user, "codex", "two");
    let start = fs::read(&rewound.path).unwrap();
    [("user", "First."), ("assistant", "Done."), ("user", "Again."), ("assistant", "Sure.")]
        .into_iter()
        .for_each(|(role, words)| rewound.say(role, words));
    ingest(&user, &rewound.path);
    fs::write(&rewound.path, start).unwrap();
    rewound.say("user", "Again.");
    rewound.say("assistant", "Sure.");
    assert!(ingest(&user, &rewound.path).contains("2 new messages"));
    assert!(!export(&user, "two").contains("First."));
}

#[test]
fn an_export_of_opencode_is_read_without_its_bookkeeping_and_its_unfinished_reply() {
    let user = User::new();
    let message = |role: &str, time: Value, parts: Value| json!({"info": {"role": role, "time": time}, "parts": parts});
    let tool = |id: &str, state: Value| json!({"type": "tool", "tool": "bash", "callID": id, "state": state});
    let mut summary =
        message("assistant", json!({"created": 4, "completed": 5}), json!([{"type": "text", "text": "A summary."}]));
    summary["info"]["summary"] = json!(true);
    let messages = [
        message(
            "user",
            json!({"created": 1}),
            json!([{"type": "text", "text": RULE}, {"type": "text", "text": "A file.", "synthetic": true}]),
        ),
        message(
            "assistant",
            json!({"created": 2, "completed": 3}),
            json!([
                {"type": "step-start"},
                tool("a", json!({"status": "completed", "input": {"command": "cat notes"}, "output": DETAIL})),
                tool("b", json!({"status": "error", "input": {}, "error": "Refused."})),
            ]),
        ),
        message("user", json!({"created": 3}), json!([{"type": "compaction"}])),
        summary,
        message("assistant", json!({"created": 6}), json!([{"type": "text", "text": "Half a"}])),
    ];
    let session = json!({"info": {"id": "ses_1", "directory": "/work"}, "messages": messages});
    assert!(ingest(&user, &user.write("export.json", &format!("{session:#}"))).contains("ses_1 (opencode): 4 new"));

    let archive: Value =
        serde_json::from_str(&user.ok(&["export", "--session", "ses_1", "--to", "openai-chat"])).unwrap();
    let results: Vec<_> = archive.as_array().unwrap().iter().filter(|message| message["role"] == "tool").collect();
    assert!(results.len() == 2 && results[0]["content"] == DETAIL, "{archive}");
    assert!(["step-start", "A summary.", "Half a"].iter().all(|left_out| !archive.to_string().contains(left_out)));
}

#[test]
fn a_result_that_opencode_cut_is_read_from_its_own_folder_and_archived_once() {
    let user = User::new();
    let private = user.write("private.txt", "Not for the archive.");
    let whole =
        user.write(".local/share/opencode/tool-output/tool_1", &format!("{}{DETAIL}", "The start\n".repeat(40)));
    let of_other_session = user.write(".local/share/opencode/tool-output/tool_2", "Not for the archive.");
    let link = whole.with_file_name("tool_3");
    symlink(&private, &link).unwrap();

    let remarks = "\n\n<shell_metadata>\nIt timed out.\n</shell_metadata>";
    let tool = |(id, path): (usize, Option<&Path>)| {
        let output =
            format!("Full output saved to: {}\n\nThe start{remarks}", path.unwrap_or(&of_other_session).display());
        let state = json!({"status": "completed", "input": {}, "output": output, "metadata": {"outputPath": path}});
        json!({"type": "tool", "tool": "bash", "callID": format!("call_{id}"), "state": state})
    };
    let upwards = whole.with_file_name("../../../../private.txt");
    let paths = [Some(&*whole), Some(&private), Some(&link), Some(&upwards), None];
    let message = |role: &str, time: u64, parts: Value| json!({"info": {"role": role, "time": {"created": time, "completed": time}}, "parts": parts});
    let mut messages = vec![
        message("user", 1, json!([{"type": "text", "text": RULE}])),
        message("assistant", 2, paths.into_iter().enumerate().map(tool).collect()),
    ];
    for turn in 0..3 {
        let session = json!({"info": {"id": "ses_1", "directory": "/work"}, "messages": messages});
        let request = json!({"action": "archive", "session": "ses_1", "export": session});
        succeeded(user.feed(&["plugin", "opencode"], &request.to_string()));
        assert_eq!(user.sessions(), json!({"ses_1": 3 + turn}));
        let archive = export(&user, "ses_1");
        assert!(archive.contains(&format!(r"{DETAIL}\n\n<shell_metadata>\nIt timed out.")), "{archive}");
        assert!(!archive.contains("Not for the archive"));

        // opencode deletes such files after a week.
        fs::remove_file(&whole).ok();
        messages.push(message("user", 3 + turn, json!([{"type": "text", "text": "Go on."}])));
    }
}
