//! The events of a streamed reply. Each is a reply of its own with the next parts, and none marks the end.

use serde_json::{Value, json};

use super::replies::{PartFilter, USAGE, is_ours, parts_of, set_parts};
use crate::{
    json::value::{absorb, remove, replace, says_something, set, text},
    stream::{
        Dialect,
        events::{self, Event},
    },
};

const ID: &str = "responseId";

#[derive(Default)]
pub(super) struct Stream {
    /// The reply's id, as the client first saw it.
    id: Option<Value>,
    /// Whether the client's stream is no longer the upstream's.
    is_spliced: bool,
    filter: PartFilter,
    round: Round,
}

#[derive(Default)]
struct Round {
    parts: Vec<Value>,
    usage: Value,
    /// The chunk that said why the model stopped, or why the prompt was blocked.
    end: Option<Value>,
}

impl Round {
    /// Joins the pieces of a text. A part with a signature must stay as it came.
    fn add(&mut self, part: &Value) {
        let is_plain = |part: &Value| {
            let mut keys = part.as_object().into_iter().flatten().map(|(key, _)| key.as_str());
            part["text"].is_string() && keys.all(|key| matches!(key, "text" | "thought"))
        };
        match self.parts.last_mut() {
            _ if is_plain(part) && text(&part["text"]).is_empty() => {}
            Some(last) if is_plain(last) && is_plain(part) && last["thought"] == part["thought"] => absorb(last, part),
            _ => self.parts.push(part.clone()),
        }
    }
}

impl Dialect for Stream {
    fn take(&mut self, event: &Event, hiding: bool, out: &mut Vec<u8>) -> bool {
        let json = &event.json;
        if !json.is_object() || !json["error"].is_null() {
            event.pass(out);
            return false;
        }
        self.id = self.id.take().or_else(|| json.get(ID).cloned());
        if says_something(&json[USAGE]) {
            self.round.usage = json[USAGE].clone();
        }
        if json["candidates"][0]["finishReason"].is_string() || json["promptFeedback"]["blockReason"].is_string() {
            self.round.end = Some(json.clone());
        }
        let parts = parts_of(json);
        parts.iter().for_each(|part| self.round.add(part));
        self.is_spliced |= hiding && parts.iter().any(is_ours);
        let shown =
            if hiding { parts.iter().filter_map(|part| self.filter.shown(part)).collect() } else { parts.to_vec() };

        if !self.is_spliced {
            event.pass(out);
        } else if shown.iter().any(says_something) {
            // The ending and the usage wait until it is known that no round follows.
            let mut chunk = json.clone();
            remove(&mut chunk, USAGE);
            replace(&mut chunk, &format!("/{ID}"), self.id.clone());
            if let Some(candidate) = chunk.pointer_mut("/candidates/0") {
                remove(candidate, "finishReason");
                remove(candidate, "finishMessage");
                set_parts(candidate, shown);
            }
            event.pass_as(&chunk, out);
        }
        false
    }

    fn has_spoken(&self) -> bool {
        !self.round.parts.is_empty()
    }

    fn is_whole(&self) -> bool {
        self.round.end.is_some()
    }

    fn reply(&self) -> Value {
        let mut reply = self.round.end.clone().unwrap_or_else(|| json!({}));
        if let Some(candidate) = reply.pointer_mut("/candidates/0") {
            set_parts(candidate, self.round.parts.clone());
        }
        set(&mut reply, USAGE, self.round.usage.clone());
        reply
    }

    fn next_round(&mut self) {
        self.is_spliced = true;
        self.filter.next_round();
        self.round = Round::default();
    }

    fn close(&mut self, reply: &Value, _: Option<Event>, out: &mut Vec<u8>) {
        if !self.is_spliced || !reply["error"].is_null() {
            return;
        }
        let mut chunk = reply.clone();
        replace(&mut chunk, &format!("/{ID}"), self.id.clone());
        if let Some(candidate) = chunk.pointer_mut("/candidates/0") {
            set_parts(candidate, Vec::new());
        }
        events::write(None, &chunk, out);
    }

    fn fail(&mut self, error: &Value, out: &mut Vec<u8>) {
        events::write(None, &json!({"error": error}), out);
    }
}
