//! Gemini CLI's logs. `tests/agents/test_gemini.py` reads those of the real program.

use serde_json::{Value, json};
use throughline_core::{Format, Origin, Transcript};
use throughline_formats::{check, read};

use crate::{samples::lines, support::*};

fn header() -> Value {
    json!({"sessionId": "s1", "projectHash": "ab12", "startTime": "2026-03-02T09:00:00.000Z"})
}

fn record(id: &str, kind: &str, content: Value) -> Value {
    json!({"id": id, "timestamp": "2026-03-02T09:00:01.000Z", "type": kind, "content": content})
}

fn response(output: &str) -> Value {
    json!([{"functionResponse": {"id": "ls__c1", "name": "ls", "response": {"output": output}}}])
}

fn calling(result: Value) -> Value {
    let mut reply = record("m2", "gemini", "Looking.".into());
    reply["toolCalls"] = json!([{"id": "ls__c1", "name": "ls", "args": {"path": "."}, "result": result}]);
    reply["tokens"] = json!({"input": 90, "output": 5, "cached": 0, "thoughts": 2});
    reply["model"] = "gemini-3-pro".into();
    reply
}

fn records() -> Vec<Value> {
    vec![
        header(),
        record("m1", "user", json!([{"text": "List the café."}])),
        record("m2", "gemini", "Looking.".into()),
        calling(response("menu.txt")),
        json!({"$set": {"lastUpdated": "2026-03-02T09:00:02.000Z"}}),
        record("m3", "user", response("menu.txt")),
        record("m4", "info", "An update is available.".into()),
        record("m5", "gemini", "There is a menu.".into()),
    ]
}

pub fn log() -> String {
    lines(&records())
}

fn continued(more: &[Value]) -> Transcript {
    read(lines(&[&records()[..], more].concat()).as_bytes()).unwrap()
}

const OUTLINE: [&str; 5] = ["List the café.", "Looking.", "call:c1", "result:c1", "There is a menu."];

#[test]
fn each_message_is_read_once_in_its_latest_version_and_as_it_was_sent() {
    let log = continued(&[]);
    assert_eq!(outline(&log.messages), OUTLINE);
    assert_eq!((log.format, check(&log)), (Format::Gemini, vec![]));
    let named = [&log.host, &log.session, &log.model].map(|name| name.as_deref().unwrap());
    assert_eq!(named, ["gemini-cli", "s1", "gemini-3-pro"]);
    assert_eq!(log.messages[1].provenance().usage.map(|usage| (usage.input, usage.output)), Some((90, 7)));
}

#[test]
fn the_older_document_has_results_only_beside_their_calls() {
    let mut document = header();
    let first = record("m1", "user", "List the café.".into());
    document["messages"] = json!([first, calling(response("menu.txt")), records().last()]);
    let log = read(format!("{document:#}").replace('\n', "\r\n").as_bytes()).unwrap();
    assert_eq!(log.messages, continued(&[]).messages);
}

#[test]
fn a_rewind_leaves_an_abandoned_branch() {
    for rewind in [json!({"$rewindTo": "m6"}), json!({"$patch": {"removeIds": ["m4", "m6"]}})] {
        let log = continued(&[record("m6", "user", "Eat it.".into()), rewind, record("m7", "user", "Read it.".into())]);
        assert_eq!(outline(&log.messages), [&OUTLINE[..], &["Read it."]].concat());
        assert_eq!(outline(&log.abandoned[0].messages), ["Eat it."]);
    }
}

#[test]
fn what_the_cli_masks_or_summarizes_stays_whole_and_single() {
    let masked = response("<tool_output_masked>");
    let log = continued(&[
        json!({"$patch": {"updates": [{"id": "m3", "content": masked}]}}),
        record("n1", "user", json!([{"text": "<state_snapshot>A menu.</state_snapshot>"}])),
        record("n2", "gemini", json!([{"text": "Thanks."}])),
        record("n3", "user", masked),
        record("n4", "gemini", json!([{"text": "There is a menu."}])),
        json!({"$patch": {"removeIds": ["m1", "m2", "m3", "m4", "m5"]}}),
        record("n5", "user", "Read it.".into()),
    ]);
    assert_eq!(log.messages[..4], continued(&[]).messages);
    assert_eq!(outline(&log.messages[4..]), ["Read it."]);
    assert_eq!((log.host_summaries.len(), log.host_summaries[0].after), (1, 4));
}

#[test]
fn the_context_is_the_hosts_and_names_the_folder() {
    let context = "<session_context>\n- **Workspace Directories:**\n  - /srv/shop\n</session_context>";
    let log = read(lines(&[header(), record("m0", "user", json!([{"text": context}]))]).as_bytes()).unwrap();
    assert_eq!((log.messages[0].origin(), log.folder.as_deref()), (Origin::Injected, Some("/srv/shop")));
}

#[test]
fn a_saved_chat_is_a_list_of_contents() {
    let saved = transcript(&json!({"history": [{"role": "user", "parts": [{"text": "Hi"}]}], "authType": "key"}));
    assert_eq!((saved.format, outline(&saved.messages)), (Format::Gemini, vec!["Hi".to_owned()]));
}
