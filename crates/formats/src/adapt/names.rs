//! Calls that find their results by the tool's name and by order. Other repairs move messages, so wherever that could
//! mix up their results, they get ids.

use std::collections::HashSet;

use throughline_core::{Call, Exchange, Item, Pairing, Place, ToolResult};

use super::Piece;
use crate::api;

/// What to do about the ids of such calls.
#[derive(Default)]
pub(super) struct ByName {
    /// The calls that stay as they are, with their results, in a format that pairs by name.
    pub settled: HashSet<Place>,
    /// The calls that get a new id.
    pub ambiguous: HashSet<Place>,
}

fn item_at(pieces: &[Piece], place: Place) -> &Item {
    &pieces[place.message].message().items()[place.item]
}

pub(super) fn call_at(pieces: &[Piece], place: Place) -> Option<&Call> {
    if let Item::Call(call) = item_at(pieces, place) { Some(call) } else { None }
}

fn result_of<'a>(pieces: &'a [Piece], exchange: &Exchange) -> Option<&'a ToolResult> {
    if let Item::Result(result) = item_at(pieces, exchange.result?) { Some(result) } else { None }
}

/// Whether the item at `place` is a call that rightly has no id in its own format.
pub(super) fn needs_no_id(pieces: &[Piece], place: Place) -> bool {
    call_at(pieces, place).is_some_and(Call::lacks_id) && pairs_by_name(&pieces[place.message])
}

/// Whether it is a call that could go without an id, and has one all the same. Its result can take that.
fn has_own_id(pieces: &[Piece], place: Place) -> bool {
    pairs_by_name(&pieces[place.message]) && !needs_no_id(pieces, place)
}

fn pairs_by_name(piece: &Piece) -> bool {
    api::of(piece.message().format()).rules().pairs_by_name
}

/// Whether only one of a call and its result has an id.
fn is_uneven(pieces: &[Piece], exchange: &Exchange) -> bool {
    let both = call_at(pieces, exchange.call).zip(result_of(pieces, exchange));
    both.is_some_and(|(call, result)| call.id != result.call_id && result.answers(call))
}

impl ByName {
    /// `results` has the index of each result's message, ascending.
    pub fn of(pieces: &[Piece], pairing: &Pairing, results: &[usize]) -> Self {
        let mut by_name = Self::default();
        let results_before = |exchange: &Exchange| results.partition_point(|&result| result < exchange.call.message);
        let is_same_reply =
            |one: &Exchange, next: &Exchange| pieces[one.call.message..=next.call.message].iter().all(Piece::is_reply);
        // A call depends only on its own reply and those before it, so a longer list keeps its id.
        let mut earlier = None;
        for reply in pairing.exchanges.chunk_by(is_same_reply) {
            let answered = results_before(&reply[0]);
            let follows_open_calls = earlier.replace(answered) == Some(answered);
            let has_uneven = reply.iter().any(|exchange| is_uneven(pieces, exchange));
            let unnumbered = reply.iter().filter(|it| needs_no_id(pieces, it.call) || is_uneven(pieces, it));
            let calls = unnumbered.map(|exchange| exchange.call);
            if follows_open_calls || (has_uneven && !stays_in_place(pieces, reply)) {
                by_name.ambiguous.extend(calls.filter(|&call| !has_own_id(pieces, call)));
            } else {
                by_name.settled.extend(calls);
            }
        }
        by_name
    }
}

/// Whether these calls are in one message, have no id twice, and are answered by name in the next or may stay open.
fn stays_in_place(pieces: &[Piece], exchanges: &[Exchange]) -> bool {
    let reply = exchanges[0].call.message;
    let mut ids = HashSet::new();
    exchanges.iter().all(|exchange| {
        let is_answered = match exchange.result {
            Some(result) => result.message == reply + 1 && !pieces[result.message].converted,
            None => reply + 2 >= pieces.len() && pieces[reply + 1..].iter().all(Piece::is_only_results),
        };
        let is_distinct = call_at(pieces, exchange.call).is_some_and(|call| call.lacks_id() || ids.insert(&call.id));
        let both = call_at(pieces, exchange.call).zip(result_of(pieces, exchange));
        let is_named_well = both.is_none_or(|(call, result)| result.tool.as_ref() == Some(&call.name));
        exchange.call.message == reply && !pieces[reply].converted && is_answered && is_distinct && is_named_well
    })
}
