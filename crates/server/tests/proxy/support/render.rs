//! A scripted reply on the wire, whole or as events.

use serde_json::{Value, json};
use throughline_core::Format;

use super::list;

#[derive(Clone, Debug)]
pub enum Part {
    Thinking,
    Text(String),
    Call(String, Value),
}

pub fn text(text: &str) -> Part {
    Part::Text(text.into())
}

pub fn call(name: &str) -> Part {
    Part::Call(name.into(), json!({"command": "show the next table"}))
}

pub fn search(query: &str) -> Part {
    Part::Call("history_search".into(), json!({"query": query, "max_tokens": 300}))
}

pub fn read(reference: u64) -> Part {
    Part::Call("history_read".into(), json!({"reference": reference}))
}

pub const OUTPUT_TOKENS: u64 = 7;

pub struct Reply<'a> {
    pub format: Format,
    pub parts: &'a [Part],
    /// Makes the ids unique.
    pub number: usize,
    pub input_tokens: usize,
    pub signature: &'a str,
    pub tools: &'a Value,
}

impl Reply<'_> {
    pub fn whole(&self) -> Value {
        let Self { number, input_tokens: input, .. } = *self;
        let parts: Vec<Value> = self.parts.iter().enumerate().map(|(at, part)| self.part(at, part)).collect();
        let calls = self.parts.iter().any(|part| matches!(part, Part::Call(..)));
        let total = input as u64 + OUTPUT_TOKENS;
        match self.format {
            Format::Anthropic => json!({
                "id": format!("msg_{number}"), "type": "message", "role": "assistant", "content": parts,
                "stop_reason": if calls { "tool_use" } else { "end_turn" },
                "usage": {"input_tokens": input, "output_tokens": OUTPUT_TOKENS},
            }),
            Format::Responses => json!({
                "id": format!("resp_{number}"), "object": "response", "status": "completed", "error": null,
                "output": parts, "tools": self.tools,
                "usage": {"input_tokens": input, "output_tokens": OUTPUT_TOKENS, "total_tokens": total},
            }),
            Format::Gemini => {
                let mut parts = joined(parts);
                if let Some(first_call) = parts.iter_mut().find(|part| part["functionCall"].is_object()) {
                    first_call["thoughtSignature"] = self.signature.into();
                }
                json!({
                    "responseId": format!("reply_{number}"),
                    "candidates": [{"content": {"role": "model", "parts": parts}, "finishReason": "STOP"}],
                    "usageMetadata": {"promptTokenCount": input, "candidatesTokenCount": OUTPUT_TOKENS, "totalTokenCount": total},
                })
            }
            _ => {
                let mut message = json!({"role": "assistant", "content": null});
                for key in ["reasoning_content", "content"] {
                    let text: String = parts.iter().filter_map(|part| part[key].as_str()).collect();
                    if !text.is_empty() {
                        message[key] = text.into();
                    }
                }
                if calls {
                    message["tool_calls"] = parts.into_iter().filter(|part| part["id"].is_string()).collect();
                }
                json!({
                    "id": format!("chat_{number}"), "object": "chat.completion",
                    "choices": [{"index": 0, "message": message, "finish_reason": if calls { "tool_calls" } else { "stop" }}],
                    "usage": {"prompt_tokens": input, "completion_tokens": OUTPUT_TOKENS, "total_tokens": total},
                })
            }
        }
    }

    fn part(&self, at: usize, part: &Part) -> Value {
        let id = format!("{}_{at}", self.number);
        let thought = "Let me think, 考える.";
        match (self.format, part) {
            (Format::Anthropic, Part::Thinking) => {
                json!({"type": "thinking", "thinking": thought, "signature": self.signature})
            }
            (Format::Anthropic, Part::Text(text)) => json!({"type": "text", "text": text}),
            (Format::Anthropic, Part::Call(name, input)) => {
                json!({"type": "tool_use", "id": format!("toolu_{id}"), "name": name, "input": input})
            }
            (Format::Responses, Part::Thinking) => {
                json!({"type": "reasoning", "id": format!("rs_{id}"), "summary": [], "encrypted_content": "sealed"})
            }
            (Format::Responses, Part::Text(text)) => json!({
                "type": "message", "id": format!("msg_{id}"), "role": "assistant", "content": [{"type": "output_text", "text": text}],
            }),
            (Format::Responses, Part::Call(name, input)) => json!({
                "type": "function_call", "id": format!("fc_{id}"), "call_id": format!("call_{id}"), "name": name, "arguments": input.to_string(),
            }),
            (Format::Gemini, Part::Thinking) => json!({"text": thought, "thought": true}),
            (Format::Gemini, Part::Text(text)) => json!({"text": text}),
            (Format::Gemini, Part::Call(name, input)) => json!({"functionCall": {"name": name, "args": input}}),
            (_, Part::Thinking) => json!({"reasoning_content": thought}),
            (_, Part::Text(text)) => json!({"content": text}),
            (_, Part::Call(name, input)) => json!({
                "id": format!("call_{id}"), "type": "function", "function": {"name": name, "arguments": input.to_string()},
            }),
        }
    }
}

/// Gemini's parts, with neighbouring texts of one kind as one, and no empty one.
pub fn joined(parts: impl IntoIterator<Item = Value>) -> Vec<Value> {
    let mut joined = Vec::<Value>::new();
    for part in parts.into_iter().filter(|part| part["text"] != "") {
        match (joined.last_mut(), part["text"].as_str()) {
            (Some(last), Some(more)) if last["text"].is_string() && last["thought"] == part["thought"] => {
                last["text"] = format!("{}{more}", last["text"].as_str().unwrap()).into();
            }
            _ => joined.push(part),
        }
    }
    joined
}

fn pieces(text: &Value) -> Vec<String> {
    text.as_str().unwrap_or_default().chars().collect::<Vec<_>>().chunks(9).map(String::from_iter).collect()
}

/// The events that stream a whole reply. A string stands for data that is no JSON.
pub fn events(format: Format, whole: &Value) -> Vec<Value> {
    match format {
        Format::Anthropic => anthropic(whole),
        Format::Responses => responses(whole),
        Format::Gemini => gemini(whole),
        _ => chat(whole),
    }
}

pub fn frame(event: &Value) -> String {
    let name = event["type"].as_str().map(|name| format!("event: {name}\n")).unwrap_or_default();
    format!("{name}data: {}\n\n", event.as_str().map_or_else(|| event.to_string(), str::to_owned))
}

fn anthropic(whole: &Value) -> Vec<Value> {
    let mut start = whole.clone();
    start["content"] = json!([]);
    start["stop_reason"] = Value::Null;
    start["usage"]["output_tokens"] = json!(1);
    let mut events = vec![json!({"type": "message_start", "message": start}), json!({"type": "ping"})];
    for (index, block) in list(&whole["content"]).iter().enumerate() {
        let mut empty = block.clone();
        let mut deltas = Vec::new();
        for key in ["text", "thinking", "signature"].into_iter().filter(|&key| block[key].is_string()) {
            empty[key] = "".into();
            let pieces =
                if key == "signature" { vec![block[key].as_str().unwrap().into()] } else { pieces(&block[key]) };
            deltas.extend(pieces.into_iter().map(|piece| json!({"type": format!("{key}_delta"), key: piece})));
        }
        if block["citations"].is_array() {
            empty["citations"] = json!([]);
            deltas
                .extend(list(&block["citations"]).iter().map(|it| json!({"type": "citations_delta", "citation": it})));
        }
        if block["input"].is_object() {
            empty["input"] = json!({});
            let pieces = pieces(&block["input"].to_string().into());
            deltas.extend(pieces.into_iter().map(|piece| json!({"type": "input_json_delta", "partial_json": piece})));
        }
        events.push(json!({"type": "content_block_start", "index": index, "content_block": empty}));
        events.extend(
            deltas.into_iter().map(|delta| json!({"type": "content_block_delta", "index": index, "delta": delta})),
        );
        events.push(json!({"type": "content_block_stop", "index": index}));
    }
    let usage = json!({"output_tokens": whole["usage"]["output_tokens"]});
    events.push(json!({"type": "message_delta", "delta": {"stop_reason": whole["stop_reason"]}, "usage": usage}));
    events.push(json!({"type": "message_stop"}));
    events
}

fn responses(whole: &Value) -> Vec<Value> {
    let mut start = whole.clone();
    start["output"] = json!([]);
    start["status"] = json!("in_progress");
    start["usage"] = Value::Null;
    let mut events: Vec<_> =
        ["response.created", "response.in_progress"].map(|kind| json!({"type": kind, "response": start})).into();
    for (index, item) in list(&whole["output"]).iter().enumerate() {
        let (kind, text) = match item["type"].as_str() {
            Some("function_call") => ("response.function_call_arguments.delta", &item["arguments"]),
            _ => ("response.output_text.delta", &item["content"][0]["text"]),
        };
        let mut empty = item.clone();
        empty
            .as_object_mut()
            .unwrap()
            .retain(|key, _| !["arguments", "content", "encrypted_content"].contains(&key.as_str()));
        events.push(json!({"type": "response.output_item.added", "output_index": index, "item": empty}));
        let delta = |piece| json!({"type": kind, "output_index": index, "item_id": item["id"], "delta": piece});
        events.extend(pieces(text).into_iter().map(delta));
        events.push(json!({"type": "response.output_item.done", "output_index": index, "item": item}));
    }
    events.push(json!({"type": format!("response.{}", whole["status"].as_str().unwrap()), "response": whole}));
    events.iter_mut().enumerate().for_each(|(number, event)| event["sequence_number"] = number.into());
    events
}

fn gemini(whole: &Value) -> Vec<Value> {
    let candidate = &whole["candidates"][0];
    let mut parts = Vec::new();
    for part in list(&candidate["content"]["parts"]) {
        let with_text = |piece: String| {
            let mut part = part.clone();
            part["text"] = piece.into();
            part
        };
        match part["text"].is_string() {
            true => parts.extend(pieces(&part["text"]).into_iter().map(with_text)),
            false => parts.push(part.clone()),
        }
    }
    let chunk = |part: Value| json!({"responseId": whole["responseId"], "candidates": [{"content": {"role": "model", "parts": [part]}}]});
    let mut end = chunk(json!({"text": ""}));
    end["candidates"][0]["finishReason"] = candidate["finishReason"].clone();
    end["usageMetadata"] = whole["usageMetadata"].clone();
    parts.into_iter().map(chunk).chain([end]).collect()
}

fn chat(whole: &Value) -> Vec<Value> {
    let choice = &whole["choices"][0];
    let mut deltas = vec![json!({"role": "assistant", "content": ""})];
    for key in ["reasoning_content", "content"] {
        deltas.extend(pieces(&choice["message"][key]).into_iter().map(|piece| json!({key: piece})));
    }
    for (index, call) in list(&choice["message"]["tool_calls"]).iter().enumerate() {
        let function = json!({"name": call["function"]["name"], "arguments": ""});
        deltas.push(
            json!({"tool_calls": [{"index": index, "id": call["id"], "type": "function", "function": function}]}),
        );
        let delta = |piece| json!({"tool_calls": [{"index": index, "function": {"arguments": piece}}]});
        deltas.extend(pieces(&call["function"]["arguments"]).into_iter().map(delta));
    }
    let chunk = |choices: Value, usage: &Value| json!({"id": whole["id"], "object": "chat.completion.chunk", "choices": choices, "usage": usage});
    let of_delta =
        |delta: Value, end: &Value| chunk(json!([{"index": 0, "delta": delta, "finish_reason": end}]), &Value::Null);
    let end = [of_delta(json!({}), &choice["finish_reason"]), chunk(json!([]), &whole["usage"]), "[DONE]".into()];
    deltas.into_iter().map(|delta| of_delta(delta, &Value::Null)).chain(end).collect()
}
