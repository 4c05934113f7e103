//! The events of a streamed reply.

use serde_json::{Value, json};

use super::replies::is_ours;
use crate::{
    client::{BETWEEN_ROUNDS, OUR_TOOLS},
    json::value::{absorb, list, remove, replace, says_something, set, text},
    stream::{
        Dialect,
        events::{self, Event},
    },
};

#[derive(Default)]
pub(super) struct Stream {
    /// The fields that every chunk repeats, as the client first saw them.
    frame: Option<Value>,
    is_later_round: bool,
    has_role: bool,
    /// Whether an earlier round wrote text.
    has_text: bool,
    round: Round,
}

#[derive(Default)]
struct Round {
    /// The message so far, without its calls.
    message: Value,
    calls: Vec<Call>,
    shown_calls: u64,
    finish_reason: Value,
    usage: Value,
    /// Whether the usage came in a chunk without choices, which only a client that asked for it expects.
    is_usage_apart: bool,
}

struct Call {
    index: Value,
    whole: Value,
    /// Its index for the client, once it cannot be one of ours.
    shown_as: Option<u64>,
}

impl Round {
    /// Takes a piece of a call, and gives what the client gets of it.
    fn call(&mut self, piece: &Value, hiding: bool) -> Option<Value> {
        // Some servers give all calls one index or none, and only a new id tells them apart.
        let is_same = |call: &Call| {
            !says_something(&piece["id"]) || !says_something(&call.whole["id"]) || call.whole["id"] == piece["id"]
        };
        let known =
            self.calls.iter().rposition(|call| call.index == piece["index"]).filter(|&at| is_same(&self.calls[at]));
        let at = known.unwrap_or_else(|| {
            self.calls.push(Call { index: piece["index"].clone(), whole: Value::Null, shown_as: None });
            self.calls.len() - 1
        });
        let call = &mut self.calls[at];
        absorb(&mut call.whole, piece);
        if !hiding {
            call.shown_as = Some(0);
            return Some(piece.clone());
        }
        if let Some(index) = call.shown_as {
            let mut piece = piece.clone();
            replace(&mut piece, "/index", index);
            return Some(piece);
        }
        let function = &call.whole["function"];
        let name_may_grow = function.is_object() && text(&function["arguments"]).is_empty();
        let may_be_ours = name_may_grow && OUR_TOOLS.iter().any(|ours| ours.starts_with(text(&function["name"])));
        if may_be_ours { None } else { self.show(at) }
    }

    /// All of a call that was held back, unless it is ours.
    fn show(&mut self, at: usize) -> Option<Value> {
        let call = Some(&mut self.calls[at]).filter(|call| call.shown_as.is_none() && !is_ours(&call.whole))?;
        let mut whole = call.whole.clone();
        replace(&mut whole, "/index", self.shown_calls);
        call.shown_as = Some(self.shown_calls);
        self.shown_calls += 1;
        Some(whole)
    }
}

impl Stream {
    fn is_spliced(&self) -> bool {
        self.is_later_round || self.round.calls.iter().any(|call| call.shown_as.is_none() && is_ours(&call.whole))
    }

    fn choice(&mut self, choice: &mut Value, hiding: bool) {
        let mut delta = choice["delta"].clone();
        let pieces = remove(&mut delta, "tool_calls");
        let opens_text = !says_something(&self.round.message["content"]) && !text(&delta["content"]).is_empty();
        absorb(&mut self.round.message, &delta);
        let mut shown: Vec<Value> = list(&pieces).iter().filter_map(|piece| self.round.call(piece, hiding)).collect();
        if says_something(&choice["finish_reason"]) {
            self.round.finish_reason = choice["finish_reason"].clone();
            shown.extend((0..self.round.calls.len()).filter_map(|at| self.round.show(at)));
        }
        if !shown.is_empty() {
            set(&mut delta, "tool_calls", shown);
        } else if choice["delta"].get("tool_calls").is_some() && list(&pieces).is_empty() {
            set(&mut delta, "tool_calls", pieces);
        }
        if self.is_later_round && self.has_role {
            remove(&mut delta, "role");
        }
        self.has_role |= says_something(&delta["role"]);
        if opens_text && self.has_text {
            let content = format!("{BETWEEN_ROUNDS}{}", text(&delta["content"]));
            set(&mut delta, "content", content);
        }
        replace(choice, "/delta", delta);
    }
}

impl Dialect for Stream {
    fn take(&mut self, event: &Event, hiding: bool, out: &mut Vec<u8>) -> bool {
        let mut chunk = event.json.clone();
        if event.is_done {
            return true;
        } else if !chunk["choices"].is_array() || !chunk["error"].is_null() {
            event.pass(out);
            return false;
        }
        if says_something(&chunk["usage"]) {
            self.round.usage = chunk["usage"].clone();
            self.round.is_usage_apart = list(&chunk["choices"]).is_empty();
        }
        if let Some(choice) = chunk.pointer_mut("/choices/0") {
            self.choice(choice, hiding);
            self.frame.get_or_insert_with(|| {
                let fields = ["id", "object", "created", "model"].into_iter();
                fields.filter_map(|key| Some((key, event.json.get(key)?.clone()))).collect()
            });
        }
        if self.is_spliced() {
            if !says_something(&chunk["choices"][0]["delta"]) {
                return false;
            }
            replace(&mut chunk, "/choices/0/finish_reason", Value::Null);
            replace(&mut chunk, "/usage", Value::Null);
            replace(&mut chunk, "/id", self.frame.as_ref().map(|frame| frame["id"].clone()));
        }
        event.pass_as(&chunk, out);
        false
    }

    fn has_spoken(&self) -> bool {
        let mut fields = self.round.message.as_object().into_iter().flatten();
        !self.round.calls.is_empty() || fields.any(|(key, value)| key != "role" && says_something(value))
    }

    fn is_whole(&self) -> bool {
        !self.round.finish_reason.is_null()
    }

    fn reply(&self) -> Value {
        let Round { message, calls, finish_reason, usage, .. } = &self.round;
        let unnumbered = |call: &Call| {
            let mut whole = call.whole.clone();
            remove(&mut whole, "index");
            whole
        };
        let mut whole = json!({"role": "assistant"});
        absorb(&mut whole, message);
        set(&mut whole, "tool_calls", calls.iter().map(unnumbered).collect::<Vec<_>>());
        json!({"choices": [{"message": whole, "finish_reason": finish_reason}], "usage": usage})
    }

    fn next_round(&mut self) {
        self.has_text |= says_something(&self.round.message["content"]);
        self.is_later_round = true;
        self.round = Round::default();
    }

    fn close(&mut self, reply: &Value, last: Option<Event>, out: &mut Vec<u8>) {
        if let Some(frame) = self.frame.as_ref().filter(|_| self.is_spliced() && reply["error"].is_null()) {
            let end = json!([{"index": 0, "delta": {}, "finish_reason": reply["choices"][0]["finish_reason"]}]);
            let chunks = match self.round.is_usage_apart {
                true => vec![json!({"choices": end}), json!({"choices": [], "usage": reply["usage"]})],
                false => vec![json!({"choices": end, "usage": reply["usage"]})],
            };
            for fields in chunks {
                let mut chunk = frame.clone();
                absorb(&mut chunk, &fields);
                events::write(None, &chunk, out);
            }
        }
        last.inspect(|last| last.pass(out));
    }

    fn fail(&mut self, error: &Value, out: &mut Vec<u8>) {
        events::write(None, &json!({"error": error}), out);
    }
}
