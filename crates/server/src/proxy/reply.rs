//! Whole replies, as an unstreamed request gets them: their messages, and one reply out of several rounds.

use serde_json::{Value, json};
use throughline_core::{Codec, Format, Message};
use throughline_formats::Formats;

use super::{
    offer::TOOLS,
    value::{absorb, list, remove, replace, says_something, set, text},
};

/// Chat has one text for a reply, so this stands between those of two rounds.
pub(super) const BETWEEN_ROUNDS: &str = "\n\n";

/// Whether a block, an item, a Chat call or a tool's definition is of one of our tools.
pub(super) fn is_ours(part: &Value) -> bool {
    let is_function = matches!(text(&part["type"]), "tool_use" | "function_call" | "function");
    let name = part["function"]["name"].as_str().or(part["name"].as_str().filter(|_| is_function));
    name.is_some_and(|name| TOOLS.contains(&name))
}

/// A Responses reply repeats the request's tools. Says whether ours were among them.
pub(super) fn drop_our_tools(reply: &mut Value) -> bool {
    let tools = reply.get_mut("tools").and_then(Value::as_array_mut);
    tools.is_some_and(|tools| tools.extract_if(.., |tool| is_ours(tool)).count() > 0)
}

/// The reply, as the next request would hold it.
pub(super) fn messages(format: Format, reply: &Value) -> Vec<Message> {
    let messages = match format {
        Format::Anthropic => vec![json!({"role": "assistant", "content": reply["content"]})],
        Format::Responses => list(&reply["output"]).to_vec(),
        _ => {
            let fields = reply["choices"][0]["message"].as_object().into_iter().flatten();
            let mut message = json!({"role": "assistant", "content": null});
            fields
                .filter(|(key, value)| !value.is_null() && *key != "annotations" && **value != json!([]))
                .for_each(|(key, value)| set(&mut message, key, value.clone()));
            vec![message]
        }
    };
    messages.iter().filter_map(|message| Formats.parse(format, &message.to_string()).ok()).collect()
}

/// Whether the model stopped of its own accord.
pub(super) fn is_finished(reply: &Value) -> bool {
    let ends = [&reply["stop_reason"], &reply["status"], &reply["choices"][0]["finish_reason"]];
    let is_normal =
        |end: &&Value| matches!(text(end), "" | "tool_use" | "end_turn" | "completed" | "tool_calls" | "stop");
    reply["error"].is_null() && ends.iter().all(is_normal)
}

/// The last round's reply, with what all rounds said but for the calls of our tools.
pub(super) fn merge(format: Format, rounds: &[Value]) -> Value {
    let Some((last, earlier)) = rounds.split_last() else { return Value::Null };
    let mut whole = last.clone();
    let shown = |key: &str| -> Vec<Value> {
        rounds.iter().flat_map(|round| list(&round[key])).filter(|part| !is_ours(part)).cloned().collect()
    };
    match format {
        Format::Anthropic => {
            let blocks = shown("content");
            if last["stop_reason"] == "tool_use" && blocks.iter().all(|block| block["type"] != "tool_use") {
                set(&mut whole, "stop_reason", "end_turn");
            }
            set(&mut whole, "content", blocks);
        }
        Format::Responses => set(&mut whole, "output", shown("output")),
        _ => {
            let message = chat_message(rounds);
            if last["choices"][0]["finish_reason"] == "tool_calls" && message["tool_calls"].is_null() {
                replace(&mut whole, "/choices/0/finish_reason", "stop");
            }
            replace(&mut whole, "/choices/0/message", message);
        }
    }
    // Clients read the input as the size of their context, so only the output adds up.
    let output = if format == Format::Chat { "completion_tokens" } else { "output_tokens" };
    let written = earlier.iter().filter_map(|round| round["usage"][output].as_u64()).fold(0, u64::saturating_add);
    for key in [output, "total_tokens"] {
        if let Some(count) = last["usage"][key].as_u64() {
            replace(&mut whole, &format!("/usage/{key}"), count.saturating_add(written));
        }
    }
    whole
}

fn chat_message(rounds: &[Value]) -> Value {
    let mut whole = json!({"role": "assistant", "content": null});
    for round in rounds {
        let mut message = round["choices"][0]["message"].clone();
        let calls: Vec<Value> =
            list(&remove(&mut message, "tool_calls")).iter().filter(|call| !is_ours(call)).cloned().collect();
        if says_something(&whole["content"]) && !text(&message["content"]).is_empty() {
            absorb(&mut whole, &json!({"content": BETWEEN_ROUNDS}));
        }
        absorb(&mut whole, &message);
        if !calls.is_empty() {
            set(&mut whole, "tool_calls", calls);
        }
    }
    whole
}
