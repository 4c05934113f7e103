//! Reads a session's growing history without reading its old messages again.

use std::{
    collections::HashMap,
    hash::{BuildHasher, RandomState},
    sync::Mutex,
};

use throughline_core::{Format, Item, Message, Result, Transcript, lock};
use throughline_engine::Address;
use throughline_formats::{RequestReader, read, read_list};

/// When it is full the memory starts anew, which costs each session one whole reading.
const MAX_SESSIONS: usize = 4_096;

#[derive(Debug, Default)]
pub(super) struct Reader {
    messages: RequestReader,
    /// By a hash of the session's address.
    detected: Mutex<HashMap<u64, Detected>>,
    hasher: RandomState,
}

/// A session's last history whose format was not named.
#[derive(Clone, Copy, Debug)]
struct Detected {
    format: Format,
    messages: usize,
    digest: u64,
}

impl Reader {
    pub fn read(&self, address: &Address, format: Option<Format>, json: &str) -> Result<Transcript> {
        if let Some(format) = format {
            return self.read_as(format, json);
        }
        let session = self.hasher.hash_one((&address.caller, &address.host, &address.id));
        let last = lock(&self.detected).get(&session).copied();
        let transcript = match last.and_then(|last| self.continuation(last, json)) {
            Some(transcript) => transcript,
            None => read(json.as_bytes())?,
        };
        // A log, or a framework's own messages, would read otherwise once a format is named.
        if transcript.host.is_none() && transcript.notes.is_empty() {
            self.remember(session, &transcript);
        }
        Ok(transcript)
    }

    fn read_as(&self, format: Format, json: &str) -> Result<Transcript> {
        if !json.starts_with('[') {
            return self.messages.read(format, json.as_bytes());
        }
        // Only the messages of a whole request are remembered.
        let key = match format {
            Format::Chat | Format::Anthropic => "messages",
            Format::Responses => "input",
            _ => return read_list(format, json.as_bytes()),
        };
        let mut transcript = self.messages.read(format, format!(r#"{{"{key}":{json}}}"#).as_bytes())?;
        transcript.envelope = None;
        Ok(transcript)
    }

    /// Detection reads every message. If this history is the last one with more at its end, only that can change what
    /// was detected.
    fn continuation(&self, last: Detected, json: &str) -> Option<Transcript> {
        let transcript = self.read_as(last.format, json).ok()?;
        let (old, added) = transcript.messages.split_at_checked(last.messages)?;
        (self.digest(&transcript, old) == last.digest && reads_the_same_alone(added)).then_some(transcript)
    }

    fn remember(&self, session: u64, transcript: &Transcript) {
        let digest = self.digest(transcript, &transcript.messages);
        let mut detected = lock(&self.detected);
        if detected.len() >= MAX_SESSIONS {
            detected.clear();
        }
        detected.insert(session, Detected { format: transcript.format, messages: transcript.messages.len(), digest });
    }

    fn digest(&self, transcript: &Transcript, messages: &[Message]) -> u64 {
        let all = transcript.preamble.instructions.iter().chain(messages);
        let identities: Vec<_> = all.map(|message| (message.raw().len(), message.fingerprints())).collect();
        self.hasher.hash_one((&transcript.envelope, identities))
    }
}

/// Whether detection agrees with the format that these messages were read in. Plain text fits any.
fn reads_the_same_alone(messages: &[Message]) -> bool {
    let Some(first) = messages.first() else { return true };
    let raw: Vec<&str> = messages.iter().map(Message::raw).collect();
    let Ok(alone) = read(format!("[{}]", raw.join(",")).as_bytes()) else { return false };
    let is_plain = |message: &Message| message.items().iter().all(|item| matches!(item, Item::Text(_)));
    let fits = alone.format == first.format() || (alone.format == Format::Chat && alone.messages.iter().all(is_plain));
    let is_same = |(ours, its): (&Message, &Message)| ours.raw() == its.raw() && ours.items() == its.items();
    fits && alone.messages.len() == messages.len() && messages.iter().zip(&alone.messages).all(is_same)
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    #[test]
    fn a_growing_history_reads_as_it_would_with_no_memory() {
        let user = json!({"role": "user", "content": "Go on."});
        let reply = json!({"role": "assistant", "content": "Yes."});
        let function = json!({"name": "run", "arguments": "{}"});
        let additions = [
            json!({"role": "assistant", "tool_calls": [{"id": "a", "type": "function", "function": function}]}),
            json!({"role": "assistant", "content": [{"type": "tool_use", "id": "a", "name": "run", "input": {}}]}),
            json!({"role": "user", "content": [{"type": "image", "source": {"type": "url", "url": "a.png"}}]}),
            json!({"role": "user", "content": [{"type": "input_text", "text": "Go on."}]}),
            json!({"type": "function_call", "call_id": "a", "name": "run", "arguments": "{}"}),
            json!({"role": "assistant", "content": [{"type": "tool-call", "toolCallId": "a", "toolName": "run", "input": {}}]}),
            json!({"role": "system", "content": "Be brief."}),
        ];
        let shapes: [fn(&[Value]) -> Value; 2] = [|list| json!(list), |list| json!({"model": "m", "messages": list})];
        for (addition, shape) in additions.iter().flat_map(|addition| shapes.map(|shape| (addition, shape))) {
            let reader = Reader::default();
            let list = [&user, &reply, &user, addition, &user, &reply].map(Value::clone);
            for length in [1, 3, 4, 4, 5, 6, 2] {
                let json = shape(&list[..length]).to_string();
                let remembered = reader.read(&Address::session("s"), None, &json);
                let content = |read: Transcript| (read.format, read.envelope, read.model, read.messages);
                assert_eq!(remembered.ok().map(content), read(json.as_bytes()).ok().map(content), "{json}");
            }
        }
    }

    #[test]
    fn old_messages_are_not_read_again() {
        let reader = Reader::default();
        let first_message = |length| {
            let list: Vec<_> =
                (0..length).map(|at| json!({"role": "user", "content": format!("Step {at}.")})).collect();
            reader.read(&Address::session("s"), None, &json!(list).to_string()).unwrap().messages.remove(0)
        };
        let [_, second, third] = [1, 2, 3].map(first_message);
        assert_eq!(second.raw().as_ptr(), third.raw().as_ptr());
    }
}
