//! The events of a streamed reply.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::replies::is_ours;
use crate::{
    json::value::{absorb, remove, replace, set, text},
    stream::{
        Dialect, Numbering,
        events::{self, Event},
    },
};

#[derive(Default)]
pub(super) struct Stream {
    numbering: Numbering,
    has_started: bool,
    round: Round,
}

#[derive(Default)]
struct Round {
    /// Each block, with the JSON of its input so far.
    blocks: BTreeMap<u64, (Value, String)>,
    usage: serde_json::Map<String, Value>,
    /// The last `message_delta`.
    end: Value,
}

impl Round {
    fn count(&mut self, usage: &Value) {
        for (key, count) in usage.as_object().into_iter().flatten() {
            // Some servers fill the counts that an event does not repeat with zeros.
            if !count.is_null() && (*count != 0 || !self.usage.contains_key(key)) {
                self.usage.insert(key.clone(), count.clone());
            }
        }
    }

    fn extend(&mut self, index: u64, delta: &Value) {
        let Some((block, input)) = self.blocks.get_mut(&index) else { return };
        let mut delta = delta.clone();
        match text(&remove(&mut delta, "type")) {
            "input_json_delta" => input.push_str(text(&delta["partial_json"])),
            "citations_delta" => absorb(block, &json!({"citations": [delta["citation"]]})),
            _ => absorb(block, &delta),
        }
    }
}

impl Dialect for Stream {
    fn take(&mut self, event: &Event, hiding: bool, out: &mut Vec<u8>) -> bool {
        let json = &event.json;
        match (text(&json["type"]), json["index"].as_u64()) {
            ("message_stop", _) => return true,
            ("message_start", _) => {
                self.round.count(&json["message"]["usage"]);
                if !std::mem::replace(&mut self.has_started, true) || !self.numbering.is_spliced() {
                    event.pass(out);
                }
            }
            ("message_delta", _) => {
                self.round.count(&json["usage"]);
                self.round.end = json.clone();
                if !self.numbering.is_spliced() {
                    event.pass(out);
                }
            }
            (kind, Some(index)) => {
                if kind == "content_block_start" {
                    self.numbering.add(index, hiding && is_ours(&json["content_block"]));
                    self.round.blocks.insert(index, (json["content_block"].clone(), String::new()));
                } else {
                    self.round.extend(index, &json["delta"]);
                }
                match self.numbering.shown(index) {
                    Some(shown) if shown == index => event.pass(out),
                    Some(shown) => {
                        let mut json = json.clone();
                        set(&mut json, "index", shown);
                        event.pass_as(&json, out);
                    }
                    None => {}
                }
            }
            _ => event.pass(out),
        }
        false
    }

    fn has_spoken(&self) -> bool {
        !self.round.blocks.is_empty()
    }

    fn is_whole(&self) -> bool {
        self.round.end["delta"]["stop_reason"].is_string()
    }

    fn reply(&self) -> Value {
        let block = |(block, input): &(Value, String)| {
            let mut block = block.clone();
            if let Ok(input) = serde_json::from_str::<Value>(input) {
                set(&mut block, "input", input);
            }
            block
        };
        let content: Vec<Value> = self.round.blocks.values().map(block).collect();
        json!({"content": content, "stop_reason": self.round.end["delta"]["stop_reason"], "usage": self.round.usage})
    }

    fn next_round(&mut self) {
        self.numbering.next_round();
        self.round = Round::default();
    }

    fn close(&mut self, reply: &Value, last: Option<Event>, out: &mut Vec<u8>) {
        let end = &mut self.round.end;
        if self.numbering.is_spliced() && !end.is_null() {
            replace(end, "/delta/stop_reason", reply["stop_reason"].clone());
            replace(end, "/usage", reply["usage"].clone());
            events::write(Some("message_delta"), end, out);
        }
        last.inspect(|last| last.pass(out));
    }
}
