//! The events of a streamed reply.

use std::collections::{BTreeMap, HashMap};

use serde_json::{Value, json};

use super::replies::{drop_our_tools, is_ours};
use crate::{
    json::value::{list, replace, set, text},
    stream::{
        Dialect, Numbering,
        events::{self, Event},
    },
};

#[derive(Default)]
pub(super) struct Stream {
    numbering: Numbering,
    /// The response as the client first saw it.
    opening: Option<Value>,
    next_sequence_number: u64,
    round: Round,
}

#[derive(Default)]
struct Round {
    hiding: bool,
    /// Whether the client has an earlier round's opening events in place of this one's.
    is_opened: bool,
    /// For servers whose events name an item but not its index.
    indexes: HashMap<String, u64>,
    done: BTreeMap<u64, Value>,
    response: Value,
}

impl Stream {
    /// The index of the item that an event is about.
    fn index(&mut self, event: &Value) -> Option<u64> {
        let item = &event["item"];
        let id = [&event["item_id"], &item["id"], &item["call_id"]].into_iter().find_map(Value::as_str);
        let known = event["output_index"].as_u64().or_else(|| self.round.indexes.get(id?).copied());
        if !item.is_object() {
            return known;
        }
        let is_done = event["type"] == "response.output_item.done";
        let unfinished =
            self.numbering.count.checked_sub(1).filter(|last| is_done && !self.round.done.contains_key(last));
        let index = known.or(unfinished).unwrap_or(self.numbering.count);
        self.round.indexes.extend(id.map(|id| (id.to_owned(), index)));
        self.numbering.add(index, self.round.hiding && is_ours(item));
        if is_done {
            self.round.done.insert(index, item.clone());
        }
        Some(index)
    }

    fn emit(&mut self, event: &Event, mut json: Value, out: &mut Vec<u8>) {
        if self.numbering.is_spliced() {
            replace(&mut json, "/sequence_number", self.next_sequence_number);
        }
        if let Some(number) = json["sequence_number"].as_u64() {
            self.next_sequence_number = number.saturating_add(1);
        }
        if let Some(response) = json.get_mut("response").filter(|_| self.round.hiding) {
            drop_our_tools(response);
        }
        event.pass_as(&json, out);
    }
}

impl Dialect for Stream {
    fn take(&mut self, event: &Event, hiding: bool, out: &mut Vec<u8>) -> bool {
        self.round.hiding = hiding;
        let mut json = event.json.clone();
        match text(&event.json["type"]) {
            "response.completed" | "response.incomplete" | "response.failed" => {
                self.round.response = json["response"].clone();
                return true;
            }
            "response.created" | "response.queued" | "response.in_progress" if self.round.is_opened => return false,
            "response.created" => self.opening = Some(json["response"].clone()),
            _ => match self.index(&json).map(|index| self.numbering.shown(index)) {
                Some(None) => return false,
                Some(Some(shown)) if self.numbering.is_spliced() => replace(&mut json, "/output_index", shown),
                _ => {}
            },
        }
        self.emit(event, json, out);
        false
    }

    fn has_spoken(&self) -> bool {
        self.numbering.count > 0
    }

    fn is_whole(&self) -> bool {
        false
    }

    fn reply(&self) -> Value {
        let Round { response, done, .. } = &self.round;
        let mut reply = response.clone();
        // Only an item's own event is sure to have its encrypted reasoning, and some servers list no output at the end.
        if done.len() >= list(&response["output"]).len() {
            set(&mut reply, "output", done.values().cloned().collect::<Vec<_>>());
        }
        reply
    }

    fn next_round(&mut self) {
        self.numbering.next_round();
        self.round = Round { is_opened: self.opening.is_some(), ..Round::default() };
    }

    fn close(&mut self, reply: &Value, last: Option<Event>, out: &mut Vec<u8>) {
        let Some(last) = last else { return };
        let mut json = last.json.clone();
        if self.numbering.is_spliced() {
            replace(&mut json, "/response", reply.clone());
            // A stored response keeps its own id: only the last round's can be a `previous_response_id`.
            if let Some(opening) = self.opening.as_ref().filter(|_| reply["store"] != true) {
                replace(&mut json, "/response/id", opening["id"].clone());
            }
        }
        self.emit(&last, json, out);
    }

    fn fail(&mut self, error: &Value, out: &mut Vec<u8>) {
        let mut error = error.clone();
        if !error["code"].is_string() {
            set(&mut error, "code", "server_error");
        }
        let mut response = self.opening.clone().unwrap_or_else(|| json!({"object": "response", "output": []}));
        drop_our_tools(&mut response);
        set(&mut response, "status", "failed");
        set(&mut response, "error", error);
        let event =
            json!({"type": "response.failed", "sequence_number": self.next_sequence_number, "response": response});
        events::write(Some("response.failed"), &event, out);
    }
}
