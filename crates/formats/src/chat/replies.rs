//! A reply is the message of its first choice.

use serde_json::{Value, json};
use throughline_core::Usage;

use super::{Chat, stream::Stream};
use crate::{
    api::{Replies, UsageKeys},
    client::{Answer, BETWEEN_ROUNDS, is_our_tool, text_of},
    json::value::{absorb, count, list, remove, replace, says_something, set, text},
    stream::Dialect,
};

impl Replies for Chat {
    fn usage(&self, counts: &Value) -> Usage {
        let details = &counts["prompt_tokens_details"];
        let mut usage = Usage::new(count(&counts["prompt_tokens"]), count(&counts["completion_tokens"]));
        usage.cache_read = count(&details["cached_tokens"]).max(count(&counts["prompt_cache_hit_tokens"]));
        usage.cache_write = count(&details["cache_write_tokens"]);
        usage
    }

    fn usage_keys(&self) -> UsageKeys {
        UsageKeys::with_output(&["completion_tokens"])
    }

    fn ending<'a>(&self, reply: &'a Value) -> &'a Value {
        &reply["choices"][0]["finish_reason"]
    }

    fn answer(&self, reply: &Value) -> Option<Answer> {
        let choice = reply["choices"].get(0)?;
        Some(Answer::new(text_of(&choice["message"]["content"]), self.ending(reply)))
    }

    fn history_of(&self, reply: &Value) -> Vec<Value> {
        let mut message = json!({"role": "assistant", "content": null});
        for (key, value) in reply["choices"][0]["message"].as_object().into_iter().flatten() {
            if !value.is_null() && key != "annotations" && *value != json!([]) {
                set(&mut message, key, value.clone());
            }
        }
        vec![message]
    }

    fn merge(&self, last: &mut Value, rounds: &[Value]) {
        let message = merged_message(rounds);
        if self.ending(last) == "tool_calls" && message["tool_calls"].is_null() {
            replace(last, "/choices/0/finish_reason", "stop");
        }
        replace(last, "/choices/0/message", message);
    }

    fn stream(&self) -> Box<dyn Dialect> {
        Box::<Stream>::default()
    }
}

pub(super) fn is_ours(call: &Value) -> bool {
    is_our_tool(&call["function"]["name"])
}

fn merged_message(rounds: &[Value]) -> Value {
    let mut whole = json!({"role": "assistant", "content": null});
    for round in rounds {
        let mut message = round["choices"][0]["message"].clone();
        let calls: Vec<Value> =
            list(&remove(&mut message, "tool_calls")).iter().filter(|call| !is_ours(call)).cloned().collect();
        if says_something(&whole["content"]) && !text(&message["content"]).is_empty() {
            absorb(&mut whole, &json!({"content": BETWEEN_ROUNDS}));
        }
        // Each round numbers its reasoning details from 0, and they are no pieces of the last round's.
        for (key, value) in message.as_object_mut().into_iter().flatten() {
            if let (Some(earlier), Some(more)) =
                (whole.get_mut(key).and_then(Value::as_array_mut), value.as_array_mut())
            {
                earlier.append(more);
            }
        }
        absorb(&mut whole, &message);
        if !calls.is_empty() {
            set(&mut whole, "tool_calls", calls);
        }
    }
    whole
}
