//! Finds archived messages among those that a host holds.

use std::{collections::HashSet, ops::Range};

use serde::Deserialize;
use throughline_core::{Item, Message, Original, Role};

/// One of a host's messages, as far as it takes to know it again. An id that the log has is enough. Hosts give new ids
/// to what they copy, and then the rest tells.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct HeldMessage {
    /// The host's id of it.
    pub id: Option<String>,
    /// Whether the model wrote it.
    pub is_reply: bool,
    /// Its text outside calls and results.
    pub text: String,
    /// The ids of its calls.
    pub calls: Vec<String>,
    /// The ids of the calls that it has results of.
    pub results: Vec<String>,
}

fn without_spaces(text: &str) -> impl Iterator<Item = char> {
    text.chars().filter(|letter| !letter.is_whitespace())
}

impl HeldMessage {
    /// Whether it is a reply with nothing to tell it by, as a piece of reasoning is.
    pub(super) fn is_bare_reasoning(&self) -> bool {
        self.is_reply && self.text.is_empty() && self.calls.is_empty()
    }

    fn holds(&self, message: &Message) -> bool {
        // A reader that makes several messages of one adds a slash and a number to its id.
        let logged_id = message.provenance().host_id.as_deref().and_then(|id| id.split('/').next());
        if self.id.is_some() && self.id.as_deref() == logged_id {
            return true;
        }
        if let Some(call) = message.calls().next() {
            return self.calls.contains(&call.id);
        }
        if let Some(result) = message.results().next() {
            return self.results.contains(&result.call_id);
        }
        let texts = message.items().iter().filter_map(|item| match item {
            Item::Text(text) => Some(text.text.as_str()),
            _ => None,
        });
        self.results.is_empty()
            && self.is_reply == (message.role() == Role::Assistant)
            && without_spaces(&self.text).eq(texts.flat_map(without_spaces))
    }
}

/// The held messages that make up a round, among those before `end`. `None` if the host lacks any of it.
pub(super) fn find(held: &[HeldMessage], end: usize, round: &[Original]) -> Option<Range<usize>> {
    let mut places = Vec::new();
    for Original { message, .. } in round.iter().filter(|original| !original.message.fingerprints().is_empty()) {
        places.push(held[..end].iter().rposition(|held| held.holds(message))?);
    }
    let first = places.iter().min().map_or(end, |first| *first);
    let after = places.iter().max().map_or(end, |last| last + 1);
    Some(first..after)
}

/// Whether every result among these messages has its call there too.
pub(super) fn are_paired<'a>(messages: impl Iterator<Item = &'a HeldMessage> + Clone) -> bool {
    let calls: HashSet<&String> = messages.clone().flat_map(|message| &message.calls).collect();
    messages.flat_map(|message| &message.results).all(|id| calls.contains(id))
}
