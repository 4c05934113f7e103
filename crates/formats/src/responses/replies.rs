//! A reply is a list of items, and repeats the request's settings.

use serde_json::Value;
use throughline_core::Usage;

use super::{Responses, stream::Stream};
use crate::{
    api::{Replies, UsageKeys},
    client::{Answer, is_our_tool, text_of},
    json::value::{count, list, set, text},
    stream::Dialect,
};

impl Replies for Responses {
    fn usage(&self, counts: &Value) -> Usage {
        let details = &counts["input_tokens_details"];
        let mut usage = Usage::new(count(&counts["input_tokens"]), count(&counts["output_tokens"]));
        usage.cache_read = count(&details["cached_tokens"]).max(count(&counts["prompt_cache_hit_tokens"]));
        usage.cache_write = count(&details["cache_write_tokens"]);
        usage
    }

    fn usage_keys(&self) -> UsageKeys {
        UsageKeys::with_output(&["output_tokens"])
    }

    fn ending<'a>(&self, reply: &'a Value) -> &'a Value {
        &reply["status"]
    }

    fn answer(&self, reply: &Value) -> Option<Answer> {
        let messages = reply["output"].as_array()?.iter().filter(|item| item["type"] == "message");
        let text = messages.map(|message| text_of(&message["content"])).collect();
        // llama.cpp calls a response completed even when the limit cut it.
        Some(Answer { ending_is_unsure: true, ..Answer::new(text, self.ending(reply)) })
    }

    fn history_of(&self, reply: &Value) -> Vec<Value> {
        list(&reply["output"]).to_vec()
    }

    fn merge(&self, last: &mut Value, rounds: &[Value]) {
        let items = rounds.iter().flat_map(|round| list(&round["output"]));
        set(last, "output", items.filter(|item| !is_ours(item)).cloned().collect::<Value>());
    }

    fn hide_our_tools(&self, reply: &mut Value) -> bool {
        drop_our_tools(reply)
    }

    fn stream(&self) -> Box<dyn Dialect> {
        Box::<Stream>::default()
    }
}

/// Whether a call, or a tool's definition, is of one of our tools.
pub(super) fn is_ours(item: &Value) -> bool {
    matches!(text(&item["type"]), "function_call" | "function") && is_our_tool(&item["name"])
}

pub(super) fn drop_our_tools(reply: &mut Value) -> bool {
    let tools = reply.get_mut("tools").and_then(Value::as_array_mut);
    tools.is_some_and(|tools| tools.extract_if(.., |tool| is_ours(tool)).count() > 0)
}
