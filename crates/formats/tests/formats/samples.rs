//! Small logs in each host's shape.

use serde_json::{Value, json};

use crate::support::{text, thinking, tool_result, tool_use};

pub fn lines(records: &[Value]) -> String {
    records.iter().flat_map(|record| [record.to_string(), "\n".into()]).collect()
}

pub fn record(kind: &str, uuid: &str, parent: &str, content: impl Into<Value>) -> Value {
    let mut message = json!({"role": kind, "content": content.into()});
    if kind == "assistant" {
        let usage = json!({"input_tokens": 5, "cache_read_input_tokens": 90, "cache_creation_input_tokens": 5, "output_tokens": 7});
        message["id"] = json!("msg");
        message["model"] = json!("claude-x");
        message["usage"] = usage;
    }
    json!({
        "type": kind, "uuid": uuid, "parentUuid": Some(parent).filter(|parent| !parent.is_empty()), "sessionId": "s1",
        "cwd": "/repo", "gitBranch": "main", "timestamp": "2026-01-01T00:00:00.500Z", "message": message,
    })
}

pub fn with(mut record: Value, key: &str, value: impl Into<Value>) -> Value {
    record[key] = value.into();
    record
}

pub fn queue(operation: &str, content: Option<&str>) -> Value {
    json!({"type": "queue-operation", "operation": operation, "content": content, "sessionId": "s1"})
}

pub fn claude() -> String {
    lines(&[
        json!({"type": "summary", "summary": "A title"}),
        with(record("user", "u1", "", "Fix the café 🦀"), "permissionMode", "plan"),
        record("assistant", "a1", "u1", [thinking()]),
        record("assistant", "a2", "a1", [tool_use("a")]),
        queue("enqueue", Some("and add a test")),
        record("assistant", "a3", "a2", [tool_use("b")]),
        with(record("user", "r1", "a2", [tool_result("a")]), "toolUseResult", "ok"),
        queue("remove", None),
        record("user", "r2", "a3", [tool_result("b")]),
        record("user", "r2", "a3", [tool_result("b")]),
        with(record("user", "s1", "", "Look around"), "isSidechain", true),
        with(record("assistant", "s2", "s1", [text("Nothing here")]), "isSidechain", true),
        record("assistant", "a4", "r2", [text("Done")]),
        record("user", "u2", "a4", "Push it"),
        record("assistant", "a5", "u2", [text("Pushed")]),
        record("user", "u3", "a4", "Do not push"),
        json!({"type": "system", "subtype": "compact_boundary", "uuid": "b", "compactMetadata": {"preTokens": 9}}),
        with(record("user", "c", "b", "We fixed it."), "isCompactSummary", true),
        with(record("user", "m", "c", "Expanded command"), "isMeta", true),
    ])
}

fn said(role: &str, words: &str) -> Value {
    let kind = if role == "assistant" { "output_text" } else { "input_text" };
    json!({"type": "message", "id": "msg_1", "role": role, "content": [{"type": kind, "text": words}]})
}

fn codex_items() -> [Value; 5] {
    [
        said("user", "Fix it"),
        json!({"type": "reasoning", "summary": [], "content": null}),
        json!({"type": "function_call", "call_id": "a", "name": "shell", "arguments": "{}", "internal_note": 1}),
        json!({"type": "function_call_output", "call_id": "a", "output": "ok"}),
        said("assistant", "Done"),
    ]
}

pub fn codex() -> String {
    let wrap =
        |kind: &str, payload: Value| json!({"timestamp": "2026-01-01T00:00:00Z", "type": kind, "payload": payload});
    let item = |payload| wrap("response_item", payload);
    let [prompt, reasoning, call, output, reply] = codex_items().map(item);
    let info = json!({"last_token_usage": {"input_tokens": 100, "cached_input_tokens": 40, "output_tokens": 7}, "model_context_window": 9000});
    lines(&[
        wrap(
            "session_meta",
            json!({"id": "c2", "forked_from_id": "c1", "cwd": "/repo", "base_instructions": {"text": "Be brief."}}),
        ),
        wrap("session_meta", json!({"id": "c1"})),
        wrap("turn_context", json!({"model": "gpt-x"})),
        prompt,
        wrap("event_msg", json!({"type": "user_message", "message": "Fix it"})),
        reasoning,
        call,
        item(said("developer", "A command was approved")),
        output,
        wrap("event_msg", json!({"type": "token_count", "info": null})),
        wrap("event_msg", json!({"type": "token_count", "info": info})),
        wrap("compacted", json!({"message": "", "replacement_history": [said("user", "Fix it")]})),
        reply,
        item(said("user", "Push it")),
        wrap("event_msg", json!({"type": "thread_rolled_back", "num_turns": 1})),
    ])
}

pub fn early_codex() -> String {
    let header = [
        json!({"id": "c0", "timestamp": "2025-08-01T00:00:00Z", "instructions": null}),
        json!({"record_type": "state"}),
    ];
    lines(&[&header[..], &codex_items()].concat())
}

pub fn pi(provider: &str) -> String {
    let wrap = |message: Value| json!({"type": "message", "timestamp": "2026-01-01T00:00:00Z", "message": message});
    let call = json!({"type": "toolCall", "id": "a", "name": "read", "arguments": {"path": "x"}, "partialJson": "{"});
    let thought = json!({"type": "thinking", "thinking": "hm", "thinkingSignature": "c2ln"});
    lines(&[
        json!({"type": "session", "id": "p2", "cwd": "/repo", "provider": provider, "branchedFrom": "/logs/2026-01-01_p1.jsonl"}),
        wrap(json!({"role": "user", "content": [text("Fix it")]})),
        wrap(
            json!({"role": "assistant", "content": [thought, call], "usage": {"input": 10, "cacheRead": 90, "output": 7}}),
        ),
        wrap(json!({"role": "toolResult", "toolCallId": "a", "content": [text("no such file")], "isError": true})),
        wrap(json!({"role": "assistant", "content": [], "stopReason": "aborted"})),
        json!({"type": "compaction", "summary": "We looked.", "firstKeptEntryIndex": 1}),
        wrap(json!({"role": "bashExecution", "command": "ls", "output": "x"})),
    ])
}

pub fn pi_tree() -> String {
    let entry = |id: &str, parent: Option<&str>, role: &str| json!({"type": "message", "id": id, "parentId": parent, "message": {"role": role, "content": [text(id)]}});
    let header = json!({"type": "session", "version": 3, "id": "p3"});
    lines(&[
        header,
        entry("one", None, "user"),
        entry("two", Some("one"), "assistant"),
        entry("three", Some("two"), "user"),
        entry("four", Some("two"), "user"),
    ])
}

pub fn all() -> [String; 6] {
    [claude(), codex(), early_codex(), pi("anthropic"), pi("openai"), pi_tree()]
}
