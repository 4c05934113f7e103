//! The saved messages of LangChain and the Vercel AI SDK.

use serde_json::{Value, json};
use throughline_core::Format;
use throughline_formats::read;

use crate::{samples::lines, support::*};

/// What each sample stands for.
fn in_chat() -> Value {
    let mut calling = chat_call("c1", r#"{"parcel":9}"#);
    calling["content"] = "Looking.".into();
    json!([user("Where is it?"), calling, chat_result("c1", r#"{"at":"Ghent"}"#), assistant("In Ghent.")])
}

fn assert_reads_as(saved: &Value, expected: &Value) {
    let source = transcript(saved);
    assert_eq!(converted(&source, Format::Chat), (expected.clone(), vec![]), "{saved}");
    assert!(source.notes[0].contains("read as Chat Completions"));
}

fn langchain_fields() -> Vec<(&'static str, Value)> {
    let repeated = json!({"type": "tool_use", "id": "c1", "name": "run", "input": {"parcel": 9}});
    let calls = json!([{"name": "run", "args": {"parcel": 9}, "id": "c1", "type": "tool_call"}]);
    vec![
        ("HumanMessage", json!({"type": "human", "content": "Where is it?", "name": null})),
        ("AIMessage", json!({"type": "ai", "content": ["Looking.", repeated], "tool_calls": calls})),
        ("ToolMessage", json!({"type": "tool", "content": r#"{"at":"Ghent"}"#, "tool_call_id": "c1", "name": "run"})),
        ("AIMessageChunk", json!({"type": "AIMessageChunk", "content": "In Ghent.", "tool_calls": []})),
    ]
}

pub fn langchain() -> Value {
    langchain_fields().into_iter().map(|(_, data)| json!({"type": data["type"], "data": data})).collect()
}

pub fn vercel_for_model() -> Value {
    let call = json!({"type": "tool-call", "toolCallId": "c1", "toolName": "run", "input": {"parcel": 9}});
    let output = json!({"type": "json", "value": {"at": "Ghent"}});
    let result = json!({"type": "tool-result", "toolCallId": "c1", "toolName": "run", "output": output});
    let calling = json!({"role": "assistant", "content": [text("Looking."), call]});
    json!([user("Where is it?"), calling, {"role": "tool", "content": [result]}, assistant("In Ghent.")])
}

fn for_interface(tool: Value) -> Value {
    let step = json!({"type": "step-start"});
    json!([
        {"id": "m1", "role": "user", "parts": [text("Where is it?")]},
        {"id": "m2", "role": "assistant", "parts": [step, text("Looking."), tool, step, text("In Ghent.")]},
    ])
}

pub fn vercel_for_interface() -> Value {
    for_interface(
        json!({"type": "tool-run", "toolCallId": "c1", "state": "output-available", "input": {"parcel": 9}, "output": {"at": "Ghent"}}),
    )
}

#[test]
fn each_of_langchains_spellings_is_read() {
    let flat: Vec<Value> = langchain_fields().into_iter().map(|(_, fields)| fields).collect();
    let dumped = |(class, kwargs)| json!({"lc": 1, "type": "constructor", "id": ["langchain", "schema", class], "kwargs": kwargs});
    let dumped: Value = langchain_fields().into_iter().map(dumped).collect();
    for saved in [langchain(), json!(flat), dumped, json!({"messages": flat, "step": 3}), json!({"history": flat})] {
        assert_reads_as(&saved, &in_chat());
    }
    assert_eq!(read(lines(&flat).as_bytes()).unwrap().messages, transcript(&langchain()).messages);
}

#[test]
fn each_of_vercels_spellings_is_read() {
    let invocation = json!({"state": "result", "toolCallId": "c1", "toolName": "run", "args": {"parcel": 9}, "result": {"at": "Ghent"}});
    let version_4 = for_interface(json!({"type": "tool-invocation", "toolInvocation": invocation}));
    let calling = json!({"role": "assistant", "content": "Looking.", "toolInvocations": [invocation]});
    let before_parts = json!([user("Where is it?"), calling, assistant("In Ghent.")]);
    for saved in [vercel_for_model(), vercel_for_interface(), version_4, before_parts] {
        assert_reads_as(&saved, &in_chat());
    }
}

#[test]
fn instructions_pictures_and_reasoning_are_kept() {
    let url = format!("data:image/png;base64,{PNG}");
    let expected = json!([
        {"role": "system", "content": "Be brief."},
        {"role": "user", "content": [{"type": "image_url", "image_url": {"url": url}}]},
        {"role": "assistant", "content": "A bar.", "reasoning_content": "It is wide."},
    ]);
    let langchain = json!([
        {"type": "system", "content": "Be brief."},
        {"type": "human", "content": [{"type": "image", "base64": PNG, "mime_type": "image/png"}]},
        {"type": "ai", "content": [{"type": "reasoning", "reasoning": "It is wide."}, text("A bar.")]},
    ]);
    let vercel = json!({"system": "Be brief.", "messages": [
        {"role": "user", "content": [{"type": "image", "image": PNG}]},
        {"role": "assistant", "content": [{"type": "reasoning", "text": "It is wide."}, text("A bar.")]},
    ]});
    assert_reads_as(&langchain, &expected);
    assert_reads_as(&vercel, &expected);
}

#[test]
fn a_chat_list_with_parts_for_display_stays_as_it_is() {
    let mut list = in_chat();
    list[0]["parts"] = json!([text("Where is it?")]);
    assert_eq!(converted(&transcript(&list), Format::Chat), (list, vec![]));
}

#[test]
fn a_message_of_an_unknown_class_is_an_error() {
    let saved = json!([{"type": "human", "content": "Hi"}, {"type": "remove", "id": "m1", "content": ""}]);
    let error = read(saved.to_string().as_bytes()).unwrap_err().to_string();
    assert!(error.starts_with("line 1: message 2: it is none of LangChain's"), "{error}");
}
