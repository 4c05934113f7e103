use std::{cmp::Reverse, collections::HashMap, ops::Range};

use crate::{Call, Item, Message, Role, ToolResult, effects::TiePart};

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
    /// Every call, in order, with its first result.
    pub exchanges: Vec<Exchange>,
    /// The results that lack the call that they need.
    pub orphans: Vec<Place>,
    /// The further results of calls that were still running at their first, in order.
    pub late: Vec<Exchange>,
}

impl Pairing {
    /// Pairs each result with the nearest unanswered call of its id, since ids repeat. Where one message repeats an id,
    /// its calls are answered in order. So are a reply's calls of one tool, where results go by the tool's name.
    pub fn of(messages: &[impl AsRef<Message>]) -> Self {
        let mut pairing = Self::default();
        let mut waiting: HashMap<&str, Vec<usize>> = HashMap::new();
        // For each exchange, the index at which its reply starts, and its call.
        let mut calls: Vec<(usize, &Call)> = Vec::new();
        let mut reply = 0;
        for (message, holder) in messages.iter().enumerate() {
            if holder.as_ref().role() != Role::Assistant {
                reply = message + 1;
            }
            for (item, content) in holder.as_ref().items().iter().enumerate() {
                let place = Place { message, item };
                match content {
                    Item::Call(call) => {
                        calls.push((reply, call));
                        let stack = waiting.entry(&call.id).or_default();
                        let earlier = stack.partition_point(|&at| pairing.exchanges[at].call.message < message);
                        stack.insert(earlier, pairing.exchanges.len());
                        pairing.exchanges.push(Exchange { call: place, result: None });
                    }
                    Item::Result(result) if result.stands_alone => {}
                    Item::Result(result) if result.tool.is_some() => {
                        let exchange = pairing.answered_by_name(&calls, result);
                        if let Some(stack) = exchange.and_then(|at| waiting.get_mut(calls[at].1.id.as_str())) {
                            stack.retain(|&at| Some(at) != exchange);
                        }
                        pairing.add_result(exchange, place);
                    }
                    Item::Result(result) => {
                        let mut stack = waiting.remove(result.call_id.as_str()).unwrap_or_default();
                        let exchange = if result.is_running { stack.last().copied() } else { stack.pop() };
                        if !stack.is_empty() {
                            waiting.insert(&result.call_id, stack);
                        }
                        pairing.add_result(exchange, place);
                    }
                    _ => {}
                }
            }
        }
        pairing
    }

    /// The first open call that a result answers, in the nearest reply that has one. A call of its very id goes first.
    fn answered_by_name(&self, calls: &[(usize, &Call)], result: &ToolResult) -> Option<usize> {
        let is_answered = |at: &usize| self.exchanges[*at].result.is_none() && result.answers(calls[*at].1);
        let last = (0..calls.len()).rfind(is_answered)?;
        let first = calls.partition_point(|(reply, _)| *reply < calls[last].0);
        let rank = |&at: &usize| match calls[at].1 {
            call if call.id != result.call_id => (2, Reverse(0)),
            call if call.lacks_id() => (1, Reverse(0)),
            _ => (0, Reverse(self.exchanges[at].call.message)),
        };
        (first..=last).filter(is_answered).min_by_key(rank)
    }

    fn add_result(&mut self, exchange: Option<usize>, result: Place) {
        match exchange.map(|at| &mut self.exchanges[at]) {
            Some(Exchange { call, result: Some(_) }) => self.late.push(Exchange { call: *call, result: Some(result) }),
            Some(unanswered) => unanswered.result = Some(result),
            None => self.orphans.push(result),
        }
    }
}

/// The exchanges that a provider runs itself.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Ties {
    /// Each item that names an exchange, as the result, with the item that started it, as the call.
    pub links: Vec<Exchange>,
    /// The items that started an exchange which has not ended.
    pub open: Vec<Place>,
}

impl Ties {
    /// Links each item to the nearest start of its id, since ids repeat.
    pub fn of(messages: &[impl AsRef<Message>]) -> Self {
        let mut ties = Self::default();
        let mut starts: HashMap<&str, Place> = HashMap::new();
        for (message, holder) in messages.iter().enumerate() {
            for tie in &holder.as_ref().effects().ties {
                let place = Place { message, item: tie.item };
                if tie.part == TiePart::Opens {
                    starts.insert(&tie.id, place);
                    ties.open.push(place);
                } else if let Some(&start) = starts.get(tie.id.as_str()) {
                    ties.links.push(Exchange { call: start, result: Some(place) });
                    ties.open.retain(|&open| open != start || tie.part != TiePart::Closes);
                }
            }
        }
        ties
    }
}

/// Splits a history at every place where it may be cut. A round is one message that is not the model's, or a reply
/// (a run of the model's messages) with its results and whatever stands between them. An exchange that the provider
/// runs, such as a program that calls the client's tools, is one round.
///
/// The late result of an [async](crate::Call::is_async) or [running](crate::ToolResult::is_running) call can come
/// hours after it, so it starts a round of its own. Whoever keeps that result must keep its call too.
pub fn rounds(messages: &[impl AsRef<Message>]) -> Vec<Range<usize>> {
    paired_rounds(messages, &Pairing::of(messages))
}

/// The same, where the pairing of these messages is at hand.
pub fn paired_rounds(messages: &[impl AsRef<Message>], pairing: &Pairing) -> Vec<Range<usize>> {
    let is_reply = |at: usize| messages.get(at).is_some_and(|message| message.as_ref().role() == Role::Assistant);
    let is_late = |call: Place, result: Place| {
        let is_async = matches!(&messages[call.message].as_ref().items()[call.item], Item::Call(call) if call.is_async);
        is_async && (call.message..result.message).skip_while(|&at| is_reply(at)).any(is_reply)
    };
    let mut reach: Vec<usize> = (0..messages.len()).collect();
    for Exchange { call, result } in pairing.exchanges.iter().copied().chain(Ties::of(messages).links) {
        if let Some(result) = result.filter(|&result| !is_late(call, result)) {
            reach[call.message] = reach[call.message].max(result.message);
        }
    }
    let mut rounds = Vec::new();
    let mut start = 0;
    let mut end = 0;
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
