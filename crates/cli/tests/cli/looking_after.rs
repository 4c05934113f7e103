use serde_json::json;

use crate::support::*;

#[test]
fn pins_are_added_listed_shown_and_removed() {
    let scratch = Scratch::new();
    scratch.run(&["pin", "add", "Lost."]).fails(2, &["--session", "--project", "--user"]);
    let id = scratch.run(&["pin", "add", "--user", "Never push on Fridays."]).ok().stdout;
    scratch.run(&["pin", "add", "Money is always Decimal.", "--project"]).ok();
    scratch.run(&["pin", "add", "--session", "demo", "Staging is shop-stage-2."]).ok();
    assert_eq!(scratch.run(&["pin", "list", "--session", "demo", "--json"]).json().as_array().unwrap().len(), 3);
    let pinned = || {
        let output = scratch.run(&["compact", &example(), "--session", "demo", "--budget", "2000"]).ok().stdout;
        ["on Fridays", "always Decimal", "shop-stage-2"].map(|words| output.contains(words))
    };
    assert_eq!(pinned(), [true; 3]);
    scratch.run(&["pin", "remove", id.trim()]).ok();
    assert_eq!(pinned(), [false, true, true]);
    scratch.run(&["pin", "remove", id.trim()]).fails(1, &["no pin"]);
}

#[test]
fn forgetting_takes_one_session_or_the_old_ones() {
    let scratch = Scratch::new();
    for session in ["a", "b"] {
        scratch.run(&["ingest", &example(), "--session", session]).ok();
    }
    scratch.run(&["forget"]).fails(2, &["--session", "--older-than"]);
    scratch.run(&["forget", "--session", "a"]).ok();
    scratch.run(&["forget", "--older-than", "30d"]).ok();
    assert_eq!(scratch.sessions().iter().map(|session| &session["session"]).collect::<Vec<_>>(), ["b"]);
    assert!(scratch.run(&["maintain"]).ok().stdout.starts_with("verified 25 messages"));
    scratch.run(&["forget", "--older-than", "0s"]).ok();
    assert!(scratch.sessions().is_empty());
}

#[test]
fn a_tools_failure_is_json_too() {
    let scratch = Scratch::new();
    scratch.run(&["ingest", &example()]).ok();
    let read = scratch.run(&["tool", "history_read", "--args", r#"{"reference": 13}"#]).json();
    assert_eq!((&read["origin"], &read["next_offset"]), (&json!("user"), &json!(null)));
    let wrong = scratch.run(&["tool", "history_read", "--args", r#"{"ref": 13}"#]);
    assert!(wrong.code == 2 && wrong.stdout.starts_with(r#"{"error":"#) && wrong.stdout.contains("reference (integer"));
    scratch.run(&["tool", "history_read", "--args", "reference=13"]).fails(2, &["not JSON"]);
}

#[test]
fn an_age_that_could_be_minutes_or_months_forgets_nothing() {
    let scratch = Scratch::new();
    scratch.run(&["ingest", &example()]).ok();
    for age in ["0m", "0M", "0h 0m"] {
        scratch.run(&["forget", "--older-than", age]).fails(2, &["months"]);
    }
    assert_eq!(scratch.sessions().len(), 1);
}

#[test]
fn a_project_pins_text_is_never_taken_for_its_folder() {
    let scratch = Scratch::new();
    scratch.run(&["pin", "add", "--project", "Run the linter."]).ok();
    scratch.run(&["pin", "add", "--project", "Never", "push"]).fails(2, &["no folder Never"]);
    scratch.run(&["pin", "add", "--project"]).fails(2, &["text"]);
    let pins = scratch.run(&["pin", "list", "--json"]).json();
    assert_eq!(pins, serde_json::json!([{"id": 1, "scope": "project", "author": "user", "text": "Run the linter."}]));
}
