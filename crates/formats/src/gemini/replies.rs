//! A reply is the content of its first candidate.

use serde_json::{Value, json};
use throughline_core::Usage;

use super::{
    Gemini,
    parts::{CALL, SIGNATURE},
    signatures::STAND_IN,
    stream::Stream,
};
use crate::{
    api::{Replies, UsageKeys},
    client::{Answer, BETWEEN_ROUNDS, is_our_tool},
    json::value::{count, list, set, text},
    stream::Dialect,
};

pub(super) const USAGE: &str = "usageMetadata";

impl Replies for Gemini {
    fn usage(&self, counts: &Value) -> Usage {
        let of = |camel: &str, snake: &str| count(&counts[camel]).max(count(&counts[snake]));
        let said = of("candidatesTokenCount", "candidates_token_count");
        let thought = of("thoughtsTokenCount", "thoughts_token_count");
        let mut usage = Usage::new(of("promptTokenCount", "prompt_token_count"), said.saturating_add(thought));
        usage.cache_read = of("cachedContentTokenCount", "cached_content_token_count");
        usage
    }

    fn usage_keys(&self) -> UsageKeys {
        UsageKeys {
            counts: &[USAGE, "usage_metadata"],
            output: &["candidatesTokenCount", "thoughtsTokenCount"],
            total: "totalTokenCount",
        }
    }

    fn ending<'a>(&self, reply: &'a Value) -> &'a Value {
        &reply["candidates"][0]["finishReason"]
    }

    fn answer(&self, reply: &Value) -> Option<Answer> {
        reply["candidates"].get(0)?;
        let said = parts_of(reply).iter().filter(|part| is_said(part)).map(|part| text(&part["text"]));
        Some(Answer::new(said.collect(), self.ending(reply)))
    }

    fn history_of(&self, reply: &Value) -> Vec<Value> {
        vec![json!({"role": "model", "parts": parts_of(reply)})]
    }

    fn merge(&self, last: &mut Value, rounds: &[Value]) {
        let mut filter = PartFilter::default();
        let mut shown = Vec::new();
        for round in rounds {
            shown.extend(parts_of(round).iter().filter_map(|part| filter.shown(part)));
            filter.next_round();
        }
        if let Some(candidate) = last.pointer_mut("/candidates/0") {
            set_parts(candidate, shown);
        }
    }

    fn stream(&self) -> Box<dyn Dialect> {
        Box::<Stream>::default()
    }
}

pub(super) fn parts_of(reply: &Value) -> &[Value] {
    list(&reply["candidates"][0]["content"]["parts"])
}

/// The SDKs forget a whole turn for one content without parts, so there is at least an empty text.
pub(super) fn set_parts(candidate: &mut Value, parts: Vec<Value>) {
    let parts = if parts.is_empty() { vec![json!({"text": ""})] } else { parts };
    set(candidate, "content", json!({"role": "model", "parts": parts}));
}

pub(super) fn is_ours(part: &Value) -> bool {
    is_our_tool(&part[CALL.camel]["name"])
}

/// Whether it is text for the user.
fn is_said(part: &Value) -> bool {
    !text(&part["text"]).is_empty() && part["thought"] != true
}

/// Makes the parts of a turn's rounds into those of one reply.
#[derive(Default)]
pub(super) struct PartFilter {
    has_text: bool,
    /// Whether the next text follows that of an earlier round.
    needs_gap: bool,
    /// Whether a call of ours took the signature, which only a round's first call has.
    hid_signature: bool,
}

impl PartFilter {
    /// What the client gets of a part.
    pub fn shown(&mut self, part: &Value) -> Option<Value> {
        let is_signed = part[SIGNATURE.camel].is_string();
        if is_ours(part) {
            self.hid_signature |= is_signed;
            return None;
        }
        let mut part = part.clone();
        if part[CALL.camel].is_object() && std::mem::take(&mut self.hid_signature) && !is_signed {
            set(&mut part, SIGNATURE.camel, STAND_IN);
        }
        if is_said(&part) {
            self.has_text = true;
            if std::mem::take(&mut self.needs_gap) {
                let words = format!("{BETWEEN_ROUNDS}{}", text(&part["text"]));
                set(&mut part, "text", words);
            }
        }
        Some(part)
    }

    pub fn next_round(&mut self) {
        self.needs_gap = self.has_text;
        self.hid_signature = false;
    }
}
