use std::process::Stdio;

use serde_json::{Value, json};

use crate::support::*;

#[test]
fn the_bundled_example_is_compacted_archived_and_searched_back() {
    let scratch = Scratch::new();
    let ran =
        scratch.run(&["compact", &example(), "--session", "demo", "--budget", "900", "--report", "report.json"]).ok();
    let report: Value = serde_json::from_slice(&std::fs::read(scratch.path("report.json")).unwrap()).unwrap();
    let [before, after] = ["tokens_before", "tokens_after"].map(|key| report[key].as_u64().unwrap());
    assert!(before > 3_000 && after <= 900);
    let sections = report["sections"].as_array().unwrap().iter().map(|section| section["tokens"].as_u64().unwrap());
    assert_eq!(sections.sum::<u64>(), after);
    let line = format!("session demo: 26 -> {} messages, {before} -> {after} tokens, ", report["messages_after"]);
    assert!(
        ran.stderr.lines().count() == 1 && ran.stderr.starts_with(&line) && ran.stderr.ends_with(" ms\n"),
        "{ran:?}"
    );
    assert!(ran.stdout.contains("Never edit anything under migrations/"));
    scratch.pipe(&["check", "-"], &ran.stdout).ok();

    let found = scratch.run(&["search", "--session", "demo", "which batch was the invoice held in"]).ok().stdout;
    assert!(found.contains("B-4471") && found.contains("#5"), "{found}");
    assert!(scratch.run(&["read", "--session", "demo", "5"]).ok().stdout.contains("held in batch B-4471"));
    let original: Value = serde_json::from_slice(&std::fs::read(example()).unwrap()).unwrap();
    assert_eq!(scratch.run(&["export", "--session", "demo"]).json(), original);
}

#[test]
fn as_text_it_prints_the_same_messages_each_under_its_role() {
    let scratch = Scratch::new();
    let compact = ["compact", &example(), "--budget", "900", "--dry-run"];
    let json = scratch.run(&compact).json();
    let text = scratch.run(&[&compact[..], &["--text"]].concat()).ok().stdout;
    let messages = json.as_array().unwrap();
    assert_eq!(text.lines().filter(|line| line.starts_with("--- ")).count(), messages.len());
    for message in messages {
        let [role, content] = ["role", "content"].map(|key| message[key].as_str().unwrap_or_default());
        assert!(text.contains(&format!("--- {role}\n{}", content.trim_end())), "{text}");
    }
}

#[test]
fn a_request_keeps_its_envelope_and_unknown_fields() {
    let message = json!({"role": "user", "content": [{"type": "text", "text": "Hi.", "later": 1}], "name": "x"});
    let request = json!({"model": "m", "vendor_flag": [1], "messages": [message], "temperature": 0.5});
    assert_eq!(Scratch::new().pipe(&["compact", "-"], &request.to_string()).json(), request);
}

#[test]
fn a_request_whose_history_the_provider_holds_comes_back_as_it_is() {
    let output = json!({"type": "function_call_output", "call_id": "a", "output": "done"});
    let request = json!({"model": "m", "previous_response_id": "resp_1", "input": [output]});
    assert_eq!(Scratch::new().pipe(&["compact", "-"], &request.to_string()).json(), request);
}

#[test]
fn exit_codes_tell_failure_from_usage_from_cannot_fit() {
    let scratch = Scratch::new();
    scratch.run(&["compact", "missing.json"]).fails(1, &["missing.json", "cannot be opened"]);
    scratch.run(&["compact", &example(), "--policy", "best"]).fails(2, &["excerpt", "mask", "tail"]);
    scratch.run(&["compact", &example(), "--budget", "10"]).fails(3, &["cannot shrink", "--budget"]);
    scratch.run(&["read", "--session", "nobody", "1"]).fails(1, &["no session", "throughline sessions"]);
    scratch.pipe(&["check", "-"], r#"[{"role":"tool","tool_call_id":"a","content":"x"}]"#).fails(1, &["invalid"]);
}

#[test]
fn commands_that_store_nothing_leave_no_home() {
    let scratch = Scratch::new();
    let example = example();
    for arguments in
        [&["compact", &example, "--dry-run"][..], &["convert", &example, "--to", "responses"], &["status", &example]]
    {
        assert!(!scratch.run(arguments).ok().stdout.is_empty());
    }
    assert_eq!(scratch.run(&["search", "--all", "anything"]).ok().stdout, "");
    assert!(!scratch.path("home").exists());
}

#[test]
fn status_and_if_needed_show_the_same_decision() {
    for (window, verdict, gate) in
        [("200k", "healthy", "none"), ("4900", "compact", "ceiling"), ("4000", "compact", "safety_net")]
    {
        let scratch = Scratch::new();
        scratch.write("home/config.toml", "result-cap = 0");
        let status = scratch.run(&["status", &example(), "--window", window, "--json"]).json();
        assert_eq!((&status["verdict"], &status["gate"], &status["rot"]), (&json!(verdict), &json!(gate), &json!(0)));
        let output =
            scratch.run(&["compact", &example(), "--window", window, "--if-needed", "--report", "r.json"]).json();
        let report: Value = serde_json::from_slice(&std::fs::read(scratch.path("r.json")).unwrap()).unwrap();
        let mut expected = report["decision"].clone();
        expected["tokens_given"] = json!(4_037);
        expected["session"] = Value::Null;
        assert_eq!(status, expected);
        assert_eq!(output.as_array().unwrap().len() == 26, verdict == "healthy");
    }
}

#[test]
fn a_closed_pipe_is_no_error() {
    let scratch = Scratch::new();
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let output = scratch.command(&["compact", &example()]).stdout(writer).stderr(Stdio::piped()).output().unwrap();
    assert!(output.status.success() && !String::from_utf8_lossy(&output.stderr).contains("error"), "{output:?}");
}

#[test]
fn read_says_how_to_go_on() {
    let scratch = Scratch::new();
    let text: String = (0..3_000).map(|line| format!("line number {line}\n")).collect();
    scratch
        .pipe(&["ingest", "-", "--session", "my notes"], &json!([{"role": "user", "content": text}]).to_string())
        .ok();
    let mut whole = String::new();
    let mut ran = scratch.run(&["read", "--session", "my notes", "#1"]).ok();
    while let Some((_, command)) = ran.stderr.split_once("go on with: throughline ") {
        whole += &ran.stdout;
        let arguments = shlex::split(command).unwrap();
        ran = scratch.run(&arguments.iter().map(String::as_str).collect::<Vec<_>>()).ok();
    }
    assert!(!whole.is_empty());
    assert_eq!(whole + &ran.stdout, text);
}

#[test]
fn shell_completions_know_the_commands_and_their_values() {
    let script = Scratch::new().run(&["completions", "bash"]).ok().stdout;
    assert!(script.contains("compact") && script.contains("openai-chat"));
}

#[test]
fn status_names_the_session_whose_context_it_measured() {
    let scratch = Scratch::new();
    let status = || scratch.run(&["status", &example(), "--json"]).json();
    assert!(status()["session"].is_null());
    scratch.run(&["compact", &example(), "--session", "demo", "--budget", "600"]).ok();
    let status = status();
    assert_eq!((&status["session"], &status["tokens_given"]), (&"demo".into(), &4_037.into()));
    assert!(status["tokens"].as_u64() <= Some(600));
}

#[test]
fn a_report_cannot_share_stdout_with_the_context() {
    Scratch::new().run(&["compact", &example(), "--report", "-"]).fails(2, &["--report"]);
}
