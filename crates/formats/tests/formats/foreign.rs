//! A file of another tool is refused, and one of ours is not for its oddities.

use serde_json::{Value, json};
use throughline_core::{Error, ErrorKind};
use throughline_formats::{check, read};

use crate::{
    gemini_cli,
    samples::{self, lines},
    support::*,
};

const WORDS: &str = "The secret parcel waits in Ghent.";

/// As a list, inside a request, and one a line.
fn refusals(records: &Value) -> [Error; 3] {
    let spellings = [records.to_string(), json!({"messages": records}).to_string(), lines(records.as_array().unwrap())];
    spellings.map(|text| read(text.as_bytes()).expect_err(&text))
}

#[test]
fn known_formats_are_refused_by_name() {
    let blocks = |role: &str, block: Value| json!({"role": role, "content": [block]});
    let in_xml = [assistant("<read_file>\n<path>a</path>\n</read_file>"), user("[read_file for 'a'] Result:\nsecret")];
    for (name, records) in [
        ("Bedrock", json!([blocks("user", json!({"text": WORDS}))])),
        ("Bedrock", json!([user("Go."), blocks("assistant", json!({"toolUse": {"toolUseId": "a", "name": "run"}}))])),
        (
            "OpenHands",
            json!([{"id": 3, "timestamp": "2026-01-05", "source": "agent", "action": "run", "message": WORDS}]),
        ),
        ("OpenHands", json!([{"id": "e", "timestamp": "2026-01-05", "source": "user", "llm_message": user(WORDS)}])),
        ("Cursor", json!([{"role": "user", "message": {"content": [text(WORDS)]}}])),
        ("Cline", json!(in_xml)),
        ("Cline", json!([{"ts": 1, "type": "say", "say": "text", "text": WORDS}])),
        (
            "Qwen Code",
            json!([{"uuid": "u", "sessionId": "s", "type": "user", "message": {"role": "user", "parts": [{"text": WORDS}]}}]),
        ),
        (
            "Copilot",
            json!([{"type": "user.message", "id": "e", "timestamp": "2026-01-05", "data": {"content": WORDS}}]),
        ),
        ("Goose", json!([user(WORDS), blocks("assistant", json!({"type": "toolRequest", "id": "a"}))])),
        ("pydantic-ai", json!([{"kind": "request", "parts": [{"part_kind": "user-prompt", "content": WORDS}]}])),
        ("LlamaIndex", json!([{"role": "user", "blocks": [{"block_type": "text", "text": WORDS}]}])),
        ("AutoGen", json!([{"type": "TextMessage", "source": "user", "content": WORDS}])),
        ("Agent Development Kit", json!([{"author": "user", "content": {"parts": [{"text": WORDS}]}}])),
        ("ChatGPT", json!([{"title": "Parcels", "mapping": {"a": {"message": WORDS}}}])),
        ("Claude.ai", json!([{"uuid": "u", "chat_messages": [{"sender": "human", "text": WORDS}]}])),
        ("ShareGPT", json!([{"from": "human", "value": WORDS}])),
    ] {
        for error in refusals(&records) {
            let words = error.to_string();
            assert!(
                words.contains(name) && words.contains("not read; ") && !words.contains("secret"),
                "{name}: {words}"
            );
            // So that `ingest` reports it, where it passes over a file that is no transcript.
            assert_eq!(error.kind(), ErrorKind::Input);
        }
    }
}

#[test]
fn unknown_formats_are_refused_for_what_would_be_left_out() {
    let call = json!({"id": "a", "name": "run"});
    for records in [
        json!([user("Where is it? Tell me all that you know about it."), {"role": "assistant", "text": WORDS}]),
        json!([user("Where?"), {"role": "assistant", "utterance": WORDS}]),
        json!([user(WORDS), {"role": "assistant", "content": "Looking.", "toolCalls": [call]}]),
        json!([user(WORDS), {"role": "assistant", "content": [{"type": "toolCall", "name": "run"}]}]),
        json!([user("Where?"), {"type": "utterance", "words": WORDS}]),
        json!([{"type": "utterance"}]),
        json!([{"id": "e1", "timestamp": "2026-01-05", "level": "info"}]),
        json!([{"type": "user", "sessionId": "s", "messageId": 0, "message": WORDS}]),
        json!([{"type": "session", "id": "s"}, {"type": "turn", "text": WORDS}]),
    ] {
        assert!(refusals(&records).iter().all(|error| !error.to_string().contains("secret")));
    }
    let state = json!({"input": "Where?", "chat_history": [user(WORDS)]});
    assert!(read(state.to_string().as_bytes()).is_err());
}

#[test]
fn a_log_gets_a_note_for_an_unread_turn_and_is_refused_once_most_are() {
    let novel = |at: usize| json!({"type": "novel", "message": {"role": "user", "body": format!("turn {at}")}});
    for log in samples::all().into_iter().chain([gemini_cli::log()]) {
        let with = |count| format!("{log}{}", lines(&(0..count).map(novel).collect::<Vec<_>>()));
        assert_eq!(read(with(0).as_bytes()).unwrap().notes, [""; 0]);
        assert!(read(with(1).as_bytes()).unwrap().notes[0].contains("a record of an unknown type holds text"));
        assert!(read(with(200).as_bytes()).unwrap_err().to_string().contains("most of the text"));
    }
}

#[test]
fn odd_files_of_our_own_formats_are_still_read() {
    let failed = json!({"role": "assistant", "content": "", "id": "m2", "error": "The request took too long."});
    let noted = json!({"role": "user", "type": "human", "content": "Hi", "note": WORDS});
    let reasoning = json!({"role": "assistant", "content": null, "reasoning_details": [{"text": WORDS}]});
    let of_xml = [assistant("Write <a></a>."), user("[b] Result: none")];
    for list in [json!([user("Hi"), failed]), json!([noted]), json!([user("Hi"), reasoning]), json!(of_xml)] {
        assert_eq!(transcript(&list).messages.len(), list.as_array().unwrap().len());
    }
    let queued = json!({"type": "queue-operation", "operation": "enqueue", "sessionId": "s", "content": WORDS});
    let prompt = json!({"type": "user", "uuid": "u", "sessionId": "s", "message": user(WORDS)});
    assert_eq!(read(lines(&[queued]).as_bytes()).unwrap().messages.len(), 0);
    assert_eq!(read(lines(&vec![prompt; 5]).as_bytes()).unwrap().messages.len(), 1);
}

#[test]
fn results_that_cline_saved_as_text_are_read_as_results() {
    let call = |id: &str, name: &str| json!({"type": "tool_use", "id": id, "name": name, "input": {}});
    let environment = text("<environment_details>\nACT MODE\n</environment_details>");
    let history = |answers: Value| {
        let calls = [call("a", "read_file"), call("b", "execute_command"), call("c", "depot_lookup")];
        json!([user("Go."), {"role": "assistant", "content": calls}, {"role": "user", "content": answers}])
    };
    let log = transcript(&history(json!([
        text("[execute_command for 'ls [ab]\nls'] Result:\nlisted"),
        text("[read_file for 'a.py'] Result:"),
        text("read"),
        text("[use_mcp_tool for 'depot'] Result:"),
        environment,
        text("Then stop."),
    ])));
    let answer = &log.messages[2];
    let results: Vec<_> = answer.results().map(|it| (&*it.call_id, it.text.lines().last().unwrap())).collect();
    assert_eq!(results, [("b", "listed"), ("a", "read"), ("c", "[use_mcp_tool for 'depot'] Result:")]);
    assert_eq!(answer.typed().collect::<Vec<_>>(), ["Then stop."]);
    assert_eq!((check(&log), log.notes.len()), (vec![], 1));
}

#[test]
fn output_that_would_stay_the_users_text_is_refused() {
    let output = "[read_file for 'a'] Result:\nsecret";
    let blocks = |role: &str, blocks: Value| json!({"role": role, "content": blocks});
    let native = [user("Go."), blocks("assistant", json!([tool_use("a")])), blocks("user", json!([tool_result("a")]))];
    let chat_call = json!({"id": "a", "type": "function", "function": {"name": "read_file", "arguments": "{}"}});
    for rest in [
        vec![assistant("<read_file>a</read_file>"), blocks("user", json!([text("First:"), text(output)]))],
        vec![assistant("<invoke name=\"read_file\">"), user(&format!("{output}\n<environment_details>"))],
    ] {
        let mixed = json!([&native[..], &rest].concat());
        assert!(refusals(&mixed).iter().all(|error| error.to_string().contains("Roo Code")), "{mixed}");
    }
    let as_chat = json!([user("Go."), {"role": "assistant", "tool_calls": [chat_call]}, user(output)]);
    assert!(refusals(&as_chat).iter().all(|error| error.to_string().contains("Roo Code")));
}
