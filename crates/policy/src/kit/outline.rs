//! The messages that stay as messages: the newest request, the newest round, and as many rounds before it as a policy
//! wants.

use std::ops::Range;

use throughline_core::{Edit, Item, Message, Origin, Original, Pairing, Place, Role, Text, paired_rounds, replies};

use super::{
    frame, pins,
    shrink::{Kept, Limits, edit_of, shrink, text_cost},
};
use crate::{Brief, Plan};

/// What a repair adds: the stub of a dead call, or the message that lets a list start with the user.
const REPAIR_TOKENS: usize = 32;
/// What a checkpoint's frame takes beyond the smallest one, so that it does not crowd out the pins.
const PIN_FRAME_TOKENS: usize = 48;

pub(super) const LEFT_OUT: &str = "left out here";

/// The shape of a history: its rounds, each of which is a message with the results that it is owed.
#[derive(Debug)]
pub struct Outline<'a> {
    pub(crate) brief: Brief<'a>,
    pub(crate) pairing: Pairing,
    pub(super) rounds: Vec<Range<usize>>,
    /// The newest message that the user typed or attached.
    pub(crate) request: Option<usize>,
    /// The message with a newer request, which the host put into a result. The older one is then past.
    pub(crate) request_in_result: Option<usize>,
    /// For each call without a result, its message, ascending.
    pub(super) unanswered: Vec<usize>,
}

/// The end of a history, as it will be sent. It is of use only with the outline that made it.
#[derive(Clone, Debug)]
pub struct Tail {
    /// The first message of its oldest round. What comes before is folded.
    pub(crate) start: usize,
    /// Its cost, with the request and room for repairs.
    pub(crate) tokens: usize,
    /// The newest request, where that is older than `start`.
    pub(super) request: Option<Kept>,
    /// The limit on what the user typed in that request.
    request_limit: usize,
    pub(super) newest_first: Vec<Kept>,
}

impl<'a> Outline<'a> {
    /// The outline of a brief's history.
    pub fn of(brief: &Brief<'a>) -> Self {
        let pairing = Pairing::of(brief.history);
        let unanswered = pairing.exchanges.iter().filter(|pair| pair.result.is_none());
        let request = brief.history.iter().rposition(|original| is_request(&original.message));
        let request_in_result = request_in_result(brief.history, &pairing, request);
        Self {
            brief: *brief,
            rounds: paired_rounds(brief.history, &pairing),
            request: request.filter(|_| request_in_result.is_none()),
            request_in_result,
            unanswered: unanswered.map(|pair| pair.call.message).collect(),
            pairing,
        }
    }

    /// The plan that keeps the whole history, where that fits.
    pub fn whole(&self) -> Option<Plan> {
        let mut tail = self.tail_from(self.brief.history.len(), Limits::WHOLE, usize::MAX);
        while self.extend(&mut tail, |_| Limits::WHOLE, self.brief.budget) {}
        (tail.start == 0).then(|| tail.after(None))
    }

    /// Whether the agent has given its answer, and begun nothing since.
    pub(crate) fn has_answered(&self) -> bool {
        let mut messages = self.brief.history.iter().rev().map(|original| &original.message);
        let last = messages.find(|message| matches!(message.origin(), Origin::Assistant | Origin::Tool));
        last.is_some_and(|last| last.origin() == Origin::Assistant && last.calls().next().is_none())
    }

    /// The room that a compaction leaves for the pins.
    pub(crate) fn pin_room(&self) -> usize {
        let Brief { pins, budget, counter, .. } = self.brief;
        if pins.is_empty() {
            0
        } else {
            counter.count(&pins::section(&self.brief, pins::share(budget))) + PIN_FRAME_TOKENS
        }
    }

    /// The most that a tail may take beside the smallest checkpoint with all its pins.
    pub fn tail_room(&self) -> usize {
        self.brief.budget.saturating_sub(self.least_frame_tokens() + self.pin_room())
    }

    pub(super) fn least_frame_tokens(&self) -> usize {
        let smallest = frame::smallest(&self.brief, self.brief.history.len(), LEFT_OUT, "");
        text_cost(&smallest.text(), self.brief.counter)
    }

    /// Whether a round holds a checkpoint that came as ordinary text, which would pose as ours if it stayed a message.
    pub(crate) fn poses(&self, round: &Range<usize>) -> bool {
        let mut texts = self.brief.history[round.clone()].iter().flat_map(|original| original.message.texts());
        texts.any(|(text, _)| frame::is_checkpoint(text))
    }

    /// Whether the round before the tail may join it, when the message at `folded` must be left to the checkpoint.
    pub(crate) fn may_extend(&self, tail: &Tail, folded: usize) -> bool {
        self.round_before(tail).is_some_and(|round| round.start > folded && !self.poses(&round))
    }

    /// The indexes of the newest round that is not in the tail.
    pub fn round_before(&self, tail: &Tail) -> Option<Range<usize>> {
        self.rounds[..self.rounds.partition_point(|round| round.start < tail.start)].last().cloned()
    }

    /// Adds the round before the tail, if there is one and the tail then takes at most `room` tokens. `limits` gives the
    /// limits for the message at each index of the history.
    pub fn extend(&self, tail: &mut Tail, limits: impl Fn(usize) -> Limits, room: usize) -> bool {
        let Some(round) = self.round_before(tail) else { return false };
        let request_in_round = tail.request.as_ref().filter(|request| round.contains(&request.index));
        let mut tokens = tail.tokens - request_in_round.map_or(0, |request| request.tokens) + self.repairs(&round);
        let mut added = Vec::with_capacity(round.len());
        for index in round.clone().rev() {
            let typed = if self.request == Some(index) { tail.request_limit } else { limits(index).typed };
            let kept = shrink(&self.brief, index, Limits { typed, ..limits(index) });
            tokens += kept.tokens;
            if tokens > room {
                return false;
            }
            added.push(kept);
        }
        tail.request.take_if(|request| round.contains(&request.index));
        tail.newest_first.append(&mut added);
        tail.start = round.start;
        tail.tokens = tokens;
        true
    }

    pub(super) fn tail_from(&self, start: usize, limits: Limits, request_limit: usize) -> Tail {
        let history = self.brief.history;
        let of_request = Limits { typed: request_limit, ..limits };
        let apart = Limits { results: None, injected: 0, ..of_request };
        let request = self.request.filter(|&index| index < start).map(|index| shrink(&self.brief, index, apart));
        let limits_at = |index| if self.request == Some(index) { of_request } else { limits };
        let newest_first: Vec<_> =
            (start..history.len()).rev().map(|index| shrink(&self.brief, index, limits_at(index))).collect();
        let tokens = request.iter().chain(&newest_first).map(|kept| kept.tokens).sum::<usize>();
        Tail { start, tokens: tokens + self.repairs(&(start..history.len())), request, request_limit, newest_first }
    }

    /// What repairs will add to these messages. Calls of the last round may stay open.
    fn repairs(&self, messages: &Range<usize>) -> usize {
        let end = messages.end.min(self.rounds.last().map_or(0, |round| round.start));
        let before = |index| self.unanswered.partition_point(|&call| call < index);
        let first = self.brief.history[messages.clone()].first().filter(|_| messages.start == 0);
        let needs_opening = first.is_some_and(|first| first.message.role() != Role::User);
        (before(end).saturating_sub(before(messages.start)) + usize::from(needs_opening)) * REPAIR_TOKENS
    }
}

impl Tail {
    /// The index of its oldest round's first message. What comes before is left to the checkpoint.
    pub fn start(&self) -> usize {
        self.start
    }

    /// What it takes of the budget.
    pub fn tokens(&self) -> usize {
        self.tokens
    }

    /// Its messages in order.
    pub(crate) fn kept(&self) -> impl Iterator<Item = &Kept> {
        self.request.iter().chain(self.newest_first.iter().rev())
    }

    /// What a model reads in it.
    pub(crate) fn text(&self, history: &[Original]) -> String {
        let mut text = String::new();
        for kept in self.kept() {
            for (at, item) in history[kept.index].message.items().iter().enumerate() {
                let part = match (edit_of(&kept.edits, at), item) {
                    (Some(Edit::Replace { text, .. }), _) | (None, Item::Text(Text { text, .. })) => text,
                    (None, Item::Call(call)) => &call.arguments,
                    (None, Item::Result(result)) => &result.text,
                    _ => continue,
                };
                text.extend([part, "\n"]);
            }
        }
        text
    }
}

/// Whether the user typed or attached anything in it.
fn is_request(message: &Message) -> bool {
    let has_words = || frame::texts(message).any(|(_, origin)| origin == Origin::User);
    message.origin() == Origin::User && (message.typed().next().is_none() || has_words())
}

/// The newest message after `request` in whose result the user starts a turn.
fn request_in_result(history: &[Original], pairing: &Pairing, request: Option<usize>) -> Option<usize> {
    let item = |place: Place| history[place.message].message.items().get(place.item);
    let later = pairing.exchanges.iter().rev().take_while(|pair| Some(pair.call.message) > request);
    later.filter_map(|pair| Some((pair.call, pair.result?))).find_map(|(call, place)| {
        match (item(call)?, item(place)?) {
            (Item::Call(call), Item::Result(result)) => {
                replies::of(call, result).iter().any(|reply| reply.is_request).then_some(place.message)
            }
            _ => None,
        }
    })
}
