//! Puts a stream together as a strict client would, and panics where it is ill-formed.

use serde_json::{Value, json};
use throughline_core::Format;

use super::{list, render::joined};

pub fn events(stream: &str) -> Vec<Value> {
    let stream = stream.replace("\r\n", "\n").replace('\r', "\n");
    let event = |block: &str| {
        let field = |name| block.lines().find_map(|line| line.strip_prefix(name));
        let data = field("data: ")?;
        let json: Value = if data == "[DONE]" { data.into() } else { serde_json::from_str(data).unwrap() };
        assert_eq!(field("event: "), json["type"].as_str());
        Some(json)
    };
    assert!(stream.ends_with("\n\n"), "{stream}");
    stream.split("\n\n").filter_map(event).collect()
}

pub fn assemble(format: Format, stream: &str) -> Value {
    let events = events(stream);
    match format {
        Format::Anthropic => anthropic(events.into_iter().filter(|event| event["type"] != "ping").collect()),
        Format::Responses => responses(&events),
        Format::Gemini => gemini(&events),
        _ => chat(&events),
    }
}

fn append(text: &mut Value, more: &Value) {
    if let Some(more) = more.as_str().filter(|more| !more.is_empty()) {
        *text = format!("{}{more}", text.as_str().unwrap_or_default()).into();
    }
}

fn anthropic(events: Vec<Value>) -> Value {
    let [start, middle @ .., end, stop] = &events[..] else { panic!("too few events: {events:?}") };
    assert_eq!([&start["type"], &end["type"], &stop["type"]], ["message_start", "message_delta", "message_stop"]);
    let mut blocks = Vec::new();
    let mut open = None;
    for event in middle {
        assert_eq!(event["index"], blocks.len(), "{event}");
        match event["type"].as_str().unwrap() {
            "content_block_start" => assert!(open.replace(event["content_block"].clone()).is_none()),
            "content_block_delta" if event["delta"]["type"] == "citations_delta" => {
                open.as_mut().unwrap()["citations"].as_array_mut().unwrap().push(event["delta"]["citation"].clone());
            }
            "content_block_delta" => {
                let (key, piece) = event["delta"].as_object().unwrap().iter().find(|(key, _)| *key != "type").unwrap();
                append(&mut open.as_mut().unwrap()[key], piece);
            }
            "content_block_stop" => {
                let mut block: Value = open.take().unwrap();
                if let Some(input) = block.as_object_mut().unwrap().shift_remove("partial_json") {
                    block["input"] = serde_json::from_str(input.as_str().unwrap()).unwrap();
                }
                blocks.push(block);
            }
            other => panic!("unexpected {other}"),
        }
    }
    assert!(open.is_none());
    let mut whole = start["message"].clone();
    whole["content"] = blocks.into();
    whole["stop_reason"] = end["delta"]["stop_reason"].clone();
    whole["usage"].as_object_mut().unwrap().extend(end["usage"].as_object().unwrap().clone());
    whole
}

fn responses(events: &[Value]) -> Value {
    let [created, started, middle @ .., end] = events else { panic!("too few events: {events:?}") };
    assert_eq!([&created["type"], &started["type"]], ["response.created", "response.in_progress"]);
    assert!(end["type"] == "response.completed" || end["type"] == "response.incomplete", "{end}");
    assert!(events.iter().enumerate().all(|(number, event)| event["sequence_number"] == number), "{events:?}");
    assert_eq!(created["response"]["id"], end["response"]["id"]);
    let mut items = Vec::new();
    let mut open = None;
    for event in middle {
        assert_eq!(event["output_index"], items.len(), "{event}");
        match event["type"].as_str().unwrap() {
            "response.output_item.added" => assert!(open.replace((&event["item"]["id"], Value::Null)).is_none()),
            "response.output_item.done" => {
                let (id, text) = open.take().unwrap();
                let item = &event["item"];
                assert_eq!((id, &text), (&item["id"], item.get("arguments").unwrap_or(&item["content"][0]["text"])));
                items.push(item.clone());
            }
            _ => append(&mut open.as_mut().filter(|(id, _)| **id == event["item_id"]).unwrap().1, &event["delta"]),
        }
    }
    assert_eq!(list(&end["response"]["output"]), items);
    end["response"].clone()
}

fn gemini(events: &[Value]) -> Value {
    let [middle @ .., end] = events else { panic!("no events") };
    assert!(end["candidates"][0]["finishReason"].is_string(), "{end}");
    assert!(middle.iter().all(|chunk| chunk["candidates"][0]["finishReason"].is_null()), "{events:?}");
    assert!(middle.iter().all(|chunk| chunk["responseId"] == end["responseId"]));
    let parts: Vec<_> = events.iter().map(|chunk| list(&chunk["candidates"][0]["content"]["parts"])).collect();
    assert!(parts.iter().all(|parts| !parts.is_empty()), "{events:?}");
    let mut whole = end.clone();
    whole["candidates"][0]["content"]["parts"] = joined(parts.concat()).into();
    whole
}

fn chat(events: &[Value]) -> Value {
    let [middle @ .., end, usage, done] = events else { panic!("too few events: {events:?}") };
    assert_eq!((done, &usage["choices"]), (&json!("[DONE]"), &json!([])));
    assert!(middle.iter().chain([end]).all(|chunk| chunk["id"] == usage["id"] && chunk["usage"].is_null()));
    assert!(middle.iter().all(|chunk| chunk["choices"][0]["finish_reason"].is_null()));
    let mut message = json!({"content": null});
    let mut calls = Vec::<Value>::new();
    for delta in middle.iter().chain([end]).map(|chunk| &chunk["choices"][0]["delta"]) {
        for key in ["role", "reasoning_content", "content"].into_iter().filter(|&key| delta[key].is_string()) {
            append(&mut message[key], &delta[key]);
        }
        for piece in list(&delta["tool_calls"]) {
            if piece["id"].is_string() {
                assert_eq!(piece["index"], calls.len());
                calls.push(json!({"id": piece["id"], "type": piece["type"], "function": {}}));
            }
            let function = &mut calls[piece["index"].as_u64().unwrap() as usize]["function"];
            ["name", "arguments"].into_iter().for_each(|key| append(&mut function[key], &piece["function"][key]));
        }
    }
    assert_eq!(message["role"], "assistant");
    if !calls.is_empty() {
        message["tool_calls"] = calls.into();
    }
    let choice = json!({"index": 0, "message": message, "finish_reason": end["choices"][0]["finish_reason"]});
    json!({"id": usage["id"], "object": "chat.completion", "choices": [choice], "usage": usage["usage"]})
}
