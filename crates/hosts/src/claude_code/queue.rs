//! Prompts that a Claude Code user typed while the agent worked. Some stand nowhere else in the log.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};
use throughline_core::raw_json::{self as json, Object};

use crate::log::{Stop, Wire, hash};

/// How many prompts that left the queue are remembered, to know the records that repeat them.
const REMEMBERED: usize = 16;

#[derive(Debug, Serialize, Deserialize)]
struct Waiting {
    hash: u64,
    /// Missing once it has been through a cursor.
    #[serde(skip)]
    content: Option<String>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct Queue {
    waiting: VecDeque<Waiting>,
    /// Prompts that left to become a record of their own.
    dequeued: VecDeque<u64>,
    /// Prompts that were delivered in the middle of a turn.
    delivered: VecDeque<u64>,
}

/// A prompt is known by its words, whether they come as a string or in blocks.
fn identity(content: &str, wire: &dyn Wire) -> u64 {
    hash(wire.text_of(Some(content)).trim())
}

fn remember(list: &mut VecDeque<u64>, hash: u64) {
    list.push_front(hash);
    list.truncate(REMEMBERED);
}

fn forget(list: &mut VecDeque<u64>, hash: u64) -> bool {
    list.iter().position(|known| *known == hash).and_then(|at| list.remove(at)).is_some()
}

impl Queue {
    /// Follows a `queue-operation` record. Gives the JSON content of the prompt that it delivers.
    pub fn operate(&mut self, record: &Object<'_>, wire: &dyn Wire) -> Result<Option<String>, Stop> {
        let content = record.get("content").filter(|json| json.starts_with('"') || json::objects(json).is_some());
        match &*record.word("operation") {
            "enqueue" => {
                let content = content.unwrap_or("\"\"");
                self.waiting.push_back(Waiting { hash: identity(content, wire), content: Some(content.into()) });
            }
            "dequeue" => self.waiting.pop_front().into_iter().for_each(|left| remember(&mut self.dequeued, left.hash)),
            "popAll" => self.waiting.clear(),
            "remove" => {
                let left = match content {
                    Some(content) => self.take(identity(content, wire)),
                    None => self.waiting.pop_front(),
                };
                let Some(left) = left else { return Ok(None) };
                remember(&mut self.delivered, left.hash);
                let content = left.content.or(content.map(String::from)).ok_or(Stop::NeedsAll)?;
                return Ok(Some(content).filter(|content| content != "\"\""));
            }
            _ => {}
        }
        Ok(None)
    }

    /// Notes a prompt with a record of its own: it may have left the queue without a word.
    pub fn saw_prompt(&mut self, content: &str, wire: &dyn Wire) {
        if !(self.waiting.is_empty() && self.dequeued.is_empty()) {
            let hash = identity(content, wire);
            if !forget(&mut self.dequeued, hash) {
                self.take(hash);
            }
        }
    }

    /// Whether a `queued_command` attachment is the first to deliver its prompt.
    pub fn is_news(&mut self, content: &str, wire: &dyn Wire) -> bool {
        let hash = identity(content, wire);
        let is_news = !forget(&mut self.delivered, hash);
        if is_news {
            self.take(hash);
        }
        is_news
    }

    fn take(&mut self, hash: u64) -> Option<Waiting> {
        self.waiting.remove(self.waiting.iter().position(|waiting| waiting.hash == hash)?)
    }
}
