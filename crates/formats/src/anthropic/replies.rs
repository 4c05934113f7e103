//! A reply is one message.

use serde_json::{Value, json};
use throughline_core::Usage;

use super::{Anthropic, stream::Stream};
use crate::{
    api::{Replies, UsageKeys},
    client::{Answer, is_our_tool, text_of},
    json::value::{count, list, set},
    stream::Dialect,
};

impl Replies for Anthropic {
    fn usage(&self, counts: &Value) -> Usage {
        // With server tools or compaction the totals add up several prompts; the context is the last of them.
        let prompt = list(&counts["iterations"]).iter().rfind(|step| step["type"] == "message").unwrap_or(counts);
        let mut usage = Usage::new(count(&prompt["input_tokens"]), count(&counts["output_tokens"]));
        usage.cache_read = count(&prompt["cache_read_input_tokens"]);
        usage.cache_write = count(&prompt["cache_creation_input_tokens"]);
        usage.cache_write_hour = count(&prompt["cache_creation"]["ephemeral_1h_input_tokens"]);
        usage.input = usage.input.saturating_add(usage.cache_read).saturating_add(usage.cache_write);
        usage
    }

    fn usage_keys(&self) -> UsageKeys {
        UsageKeys::with_output(&["output_tokens"])
    }

    fn ending<'a>(&self, reply: &'a Value) -> &'a Value {
        &reply["stop_reason"]
    }

    fn answer(&self, reply: &Value) -> Option<Answer> {
        Some(Answer::new(text_of(reply.get("content")?), self.ending(reply)))
    }

    fn history_of(&self, reply: &Value) -> Vec<Value> {
        vec![json!({"role": "assistant", "content": reply["content"]})]
    }

    fn merge(&self, last: &mut Value, rounds: &[Value]) {
        let blocks = rounds.iter().flat_map(|round| list(&round["content"]));
        let shown: Vec<Value> = blocks.filter(|block| !is_ours(block)).cloned().collect();
        if self.ending(last) == "tool_use" && shown.iter().all(|block| block["type"] != "tool_use") {
            set(last, "stop_reason", "end_turn");
        }
        set(last, "content", shown);
    }

    fn stream(&self) -> Box<dyn Dialect> {
        Box::<Stream>::default()
    }
}

pub(super) fn is_ours(block: &Value) -> bool {
    block["type"] == "tool_use" && is_our_tool(&block["name"])
}
