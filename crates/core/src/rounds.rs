use std::{collections::HashMap, ops::Range};

use crate::{Item, Message, Role};

/// Where an item stands in a list of messages.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[expect(clippy::exhaustive_structs, reason = "two indexes are all of a place")]
pub struct Place {
    /// The index of its message.
    pub message: usize,
    /// Its index among that message's items.
    pub item: usize,
}

/// A call and its result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Exchange {
    /// The call.
    pub call: Place,
    /// The result, unless the tool still runs or never answered.
    pub result: Option<Place>,
}

/// Which result answers which call.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Pairing {
    /// Every call, in order.
    pub exchanges: Vec<Exchange>,
    /// The results that answer no call.
    pub orphans: Vec<Place>,
}

impl Pairing {
    /// Pairs each result with the nearest unanswered call of its id, since ids repeat. Where one message repeats an id,
    /// its calls are answered in order.
    pub fn of(messages: &[impl AsRef<Message>]) -> Self {
        let mut pairing = Self::default();
        let mut waiting: HashMap<&str, Vec<usize>> = HashMap::new();
        for (message, holder) in messages.iter().enumerate() {
            for (item, content) in holder.as_ref().items().iter().enumerate() {
                let place = Place { message, item };
                match content {
                    Item::Call(call) => {
                        let stack = waiting.entry(&call.id).or_default();
                        let earlier = stack.partition_point(|&at| pairing.exchanges[at].call.message < message);
                        stack.insert(earlier, pairing.exchanges.len());
                        pairing.exchanges.push(Exchange { call: place, result: None });
                    }
                    Item::Result(result) => match waiting.get_mut(result.call_id.as_str()).and_then(Vec::pop) {
                        Some(exchange) => pairing.exchanges[exchange].result = Some(place),
                        None => pairing.orphans.push(place),
                    },
                    _ => {}
                }
            }
        }
        pairing
    }
}

/// Splits a history at every place where it may be cut. A round is one message that is not the model's, or a reply
/// (a run of the model's messages) with its results and whatever stands between them.
pub fn rounds(messages: &[impl AsRef<Message>]) -> Vec<Range<usize>> {
    let mut reach: Vec<usize> = (0..messages.len()).collect();
    for Exchange { call, result } in Pairing::of(messages).exchanges {
        reach[call.message] = reach[call.message].max(result.map_or(0, |result| result.message));
    }
    let is_reply = |at: usize| messages.get(at).is_some_and(|message| message.as_ref().role() == Role::Assistant);
    let (mut rounds, mut start, mut end) = (Vec::new(), 0, 0);
    for (at, reach) in reach.into_iter().enumerate() {
        end = end.max(reach);
        if end == at && !(is_reply(at) && is_reply(at + 1)) {
            rounds.push(start..at + 1);
            start = at + 1;
        }
    }
    rounds
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Call, Format, Text, ToolResult};

    /// `U` user, `A` assistant, `Cx` call x, `Rx` its result.
    fn history(notation: &str) -> Vec<Message> {
        let message = |word: &str| {
            let (role, item) = match word.split_at(1) {
                ("U", _) => (Role::User, Item::Text(Text::new("u"))),
                ("A", _) => (Role::Assistant, Item::Text(Text::new("a"))),
                ("C", id) => (Role::Assistant, Item::Call(Call::new(id, "run", "{}"))),
                (_, id) => (Role::Tool, Item::Result(ToolResult::new(id, "r"))),
            };
            Message::new(Format::Responses, "{}", role, vec![item])
        };
        notation.split(' ').map(message).collect()
    }

    #[test]
    fn a_reply_stays_with_its_results_and_what_stands_between() {
        assert_eq!(rounds(&history("U A Ca Cb Ra U Rb A U")), [0..1, 1..7, 7..8, 8..9]);
    }

    #[test]
    fn a_reused_id_pairs_with_the_nearest_unanswered_call() {
        let pairing = Pairing::of(&history("Ca U Ca Ra Rb"));
        let answered: Vec<_> = pairing.exchanges.iter().map(|pair| pair.result.map(|place| place.message)).collect();
        assert_eq!(answered, [None, Some(3)]);
        assert_eq!(pairing.orphans, [Place { message: 4, item: 0 }]);
    }
}
