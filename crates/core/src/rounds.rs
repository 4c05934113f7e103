use std::{
    collections::{BTreeSet, HashMap},
    ops::Range,
};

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
        let mut waiting = Waiting::default();
        let mut reply = 0;
        for (message, holder) in messages.iter().enumerate() {
            if holder.as_ref().role() != Role::Assistant {
                reply = message + 1;
            }
            for (item, content) in holder.as_ref().items().iter().enumerate() {
                let place = Place { message, item };
                match content {
                    Item::Call(call) => {
                        waiting.add(Made { call, message, reply });
                        pairing.exchanges.push(Exchange { call: place, result: None });
                    }
                    Item::Result(result) if result.stands_alone => {}
                    Item::Result(result) => pairing.add_result(waiting.answer(result), place),
                    _ => {}
                }
            }
        }
        pairing
    }

    fn add_result(&mut self, exchange: Option<usize>, result: Place) {
        match exchange.map(|at| &mut self.exchanges[at]) {
            Some(Exchange { call, result: Some(_) }) => self.late.push(Exchange { call: *call, result: Some(result) }),
            Some(unanswered) => unanswered.result = Some(result),
            None => self.orphans.push(result),
        }
    }
}

/// A call, with the indexes of its message and of the first message of its reply.
struct Made<'a> {
    call: &'a Call,
    message: usize,
    reply: usize,
}

/// What a result can know its call by.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Key<'a> {
    Id(&'a str),
    /// The tool of a call that has no id.
    Unnumbered(&'a str),
    /// The tool of a call that has one.
    Numbered(&'a str),
}

/// The calls that lack a result. A reply can make thousands, so they are looked up and never searched.
#[derive(Default)]
struct Waiting<'a> {
    /// One for each exchange so far.
    calls: Vec<Made<'a>>,
    open: BTreeSet<(Key<'a>, usize)>,
}

impl<'a> Waiting<'a> {
    fn keys(call: &'a Call) -> [Key<'a>; 2] {
        if call.lacks_id() { [Key::Unnumbered(&call.name); 2] } else { [Key::Id(&call.id), Key::Numbered(&call.name)] }
    }

    fn add(&mut self, made: Made<'a>) {
        self.open.extend(Self::keys(made.call).map(|key| (key, self.calls.len())));
        self.calls.push(made);
    }

    /// The exchange that a result belongs to. It waits no longer, unless its tool still runs.
    fn answer(&mut self, result: &'a ToolResult) -> Option<usize> {
        let by_id = [Key::Id(&result.call_id), Key::Unnumbered(&result.call_id)];
        let at = match &result.tool {
            Some(tool) => self.by_name(by_id, tool, result.call_id == *tool)?,
            None => self.first_in_last_message(&by_id)?,
        };
        if !result.is_running {
            for key in Self::keys(self.calls[at].call) {
                self.open.remove(&(key, at));
            }
        }
        Some(at)
    }

    /// The first open call that a result answers, in the nearest reply that has one. A call of its very id goes first.
    fn by_name(&self, [id, unnumbered]: [Key<'a>; 2], tool: &'a str, lacks_id: bool) -> Option<usize> {
        let by_tool = if lacks_id { Key::Numbered(tool) } else { Key::Unnumbered(tool) };
        let last = self.last(&[id, unnumbered, by_tool])?;
        let first = self.calls.partition_point(|made| made.reply < self.calls[last].reply);
        let of_id = self.first_in_last_message(&[id]).filter(|&at| at >= first);
        of_id.or_else(|| self.first_from(first, &[unnumbered])).or_else(|| self.first_from(first, &[by_tool]))
    }

    fn first_in_last_message(&self, keys: &[Key<'a>]) -> Option<usize> {
        let message = self.calls[self.last(keys)?].message;
        self.first_from(self.calls.partition_point(|made| made.message < message), keys)
    }

    fn last(&self, keys: &[Key<'a>]) -> Option<usize> {
        keys.iter().filter_map(|&key| self.open.range((key, 0)..=(key, usize::MAX)).next_back()).map(|it| it.1).max()
    }

    fn first_from(&self, first: usize, keys: &[Key<'a>]) -> Option<usize> {
        keys.iter().filter_map(|&key| self.open.range((key, first)..=(key, usize::MAX)).next()).map(|it| it.1).min()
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
