//! Puts each reply's results directly after it, and joins what a format wants in one message.

use throughline_core::{Exchange, Item, Pairing, RepairKind, Role};

use super::{Adapter, Piece};
use crate::{
    injected::OUR_NOTICE,
    json,
    wire::{self, Layout, edit},
};

fn is_async(piece: &Piece) -> bool {
    piece.message().calls().any(|call| call.is_async)
}

impl Adapter {
    /// For each piece, the index of the last piece of its reply.
    fn reply_ends(&self, pieces: &[Piece]) -> Vec<usize> {
        let mut ends: Vec<usize> = (0..pieces.len()).collect();
        for at in (1..pieces.len()).rev() {
            let before = &pieces[at - 1];
            let after = &pieces[at];
            if before.is_reply()
                && after.is_reply()
                && (self.rules.reply_spans_messages || (before.converted && after.converted))
            {
                ends[at - 1] = ends[at];
            }
        }
        ends
    }

    /// Splits each message whose results are not all in their place, so that they can move one by one.
    fn split_results(&mut self, pieces: Vec<Piece>) -> Vec<Piece> {
        let ends = self.reply_ends(&pieces);
        let mut astray = vec![false; pieces.len()];
        for Exchange { call, result, .. } in Pairing::of(&pieces).exchanges {
            let Some(result) = result else { continue };
            let items = pieces[result.message].message().items();
            let leads = result.item == 0 || matches!(items[result.item - 1], Item::Result(_));
            astray[result.message] |= items.len() > 1 && !(leads && result.message == ends[call.message] + 1);
        }
        let mut out = Vec::with_capacity(pieces.len());
        for (piece, astray) in pieces.into_iter().zip(astray) {
            let Some(layout) = astray.then(|| Layout::of(piece.message())).flatten() else {
                out.push(piece);
                continue;
            };
            self.repair(RepairKind::Moved, &piece, "put a message's results directly after their calls");
            let results = layout.blocks().filter(|block| self.api.is_result(block)).map(std::slice::from_ref);
            let results = results.map(|block| wire::build(self.format, &wire::message(self.format, "user", block)));
            let rest = edit::without(piece.message(), |_, item| matches!(item, Item::Result(_)));
            out.extend(results.chain(rest).map(|message| piece.rewritten(wire::succeed(piece.message(), message))));
        }
        out
    }

    pub(super) fn arrange(&mut self, pieces: Vec<Piece>) -> Vec<Piece> {
        let mut pieces = if self.rules.results_share_message { self.split_results(pieces) } else { pieces };
        let ends = self.reply_ends(&pieces);
        let mut exchanges = Pairing::of(&pieces).exchanges;
        // An async call's result stands where it arrived, or has yet to come.
        let has_async_call: Vec<bool> = pieces.iter().map(is_async).collect();
        exchanges.retain(|pair| !has_async_call[pair.call.message]);
        let mut is_awaited = vec![false; pieces.len()];
        exchanges.iter().filter_map(|pair| pair.result).for_each(|result| is_awaited[result.message] = true);
        let last_speaker = pieces.iter().rposition(|piece| !piece.is_only_results());
        let mut rounds = exchanges.chunk_by(|one, next| ends[one.call.message] == ends[next.call.message]).peekable();
        let mut order = Vec::with_capacity(pieces.len());
        let mut placed = vec![false; pieces.len()];
        for at in 0..pieces.len() {
            if placed[at] {
                continue;
            }
            order.push(vec![at]);
            let Some(round) = rounds.next_if(|round| ends[round[0].call.message] == at) else { continue };
            let mut answers: Vec<_> = round.iter().filter_map(|pair| Some(pair.result?.message)).collect();
            answers.sort_unstable();
            answers.dedup();
            let between = at + 1..answers.last().map_or(0, |last| last + 1);
            let may_stay = |other: usize| {
                answers.binary_search(&other).is_ok() || (!is_awaited[other] && self.may_stand_in_round(&pieces[other]))
            };
            if between.clone().all(|other| !placed[other] && may_stay(other)) {
                answers = between.collect();
            }
            self.report_move(&pieces, at, &answers, &placed);
            answers.iter().for_each(|&answer| placed[answer] = true);
            let mut repaired = None;
            for &Exchange { call, result, .. } in round {
                let mut result = result.map(|result| result.message);
                if result.is_none() && last_speaker > Some(at) {
                    result = Some(pieces.len());
                    answers.push(pieces.len());
                    pieces.push(self.stub(&pieces[call.message], call.item, &pieces[at]));
                }
                // Parallel calls can share both messages.
                if let Some(result) = result
                    && repaired.replace((call.message, result)) != Some((call.message, result))
                {
                    self.api.repair_pair(self, &mut pieces, call.message, result);
                }
            }
            order.push(answers);
        }
        let mut pieces: Vec<_> = pieces.into_iter().map(Some).collect();
        let mut out = Vec::with_capacity(pieces.len());
        for group in order {
            let group = group.into_iter().filter_map(|at| pieces[at].take());
            if self.rules.results_share_message { out.extend(self.join(group.collect())) } else { out.extend(group) }
        }
        out
    }

    /// An API that pairs by id takes a turn of the host's or a late result between a call and its result.
    fn may_stand_in_round(&self, piece: &Piece) -> bool {
        let is_aside =
            matches!(piece.message().role(), Role::System | Role::Tool) || piece.message().effects().is_signal;
        self.rules.pairs_by_id && !piece.converted && is_aside
    }

    fn report_move(&mut self, pieces: &[Piece], reply: usize, answers: &[usize], placed: &[bool]) {
        // Pictures that left a result in a conversion are in no one's way.
        let left_result = |at: usize| pieces[at].converted && pieces[at].source == pieces[at - 1].source;
        let mut between = reply + 1..answers.last().copied().unwrap_or(0);
        if let Some(at) = between.find(|&at| !placed[at] && answers.binary_search(&at).is_err() && !left_result(at)) {
            self.repair(RepairKind::Moved, &pieces[at], "moved a message inside a round after the round's results");
        }
    }

    /// The answer to a call that never got one.
    fn stub(&mut self, caller: &Piece, item: usize, reply_end: &Piece) -> Piece {
        self.report(RepairKind::DeadCall, caller, "answered a call that has no result with a stub");
        self.edited_from = self.edited_from.min(reply_end.source + 1);
        let id = if let Item::Call(call) = &caller.message().items()[item] { &*call.id } else { "" };
        let content = json::quote(&format!("{OUR_NOTICE}no result was recorded for this call]"));
        let stub = wire::build(self.format, &self.api.result(id, content, true));
        Piece { converted: true, ..reply_end.followed_by(stub) }
    }

    /// Joins the messages of a reply where its calls require it, or where only a log or a conversion split it.
    pub(super) fn join_replies(&mut self, pieces: Vec<Piece>) -> Vec<Piece> {
        if self.rules.pairs_by_id {
            return pieces;
        }
        let ends = self.reply_ends(&pieces);
        let mut ends_calling_reply = vec![false; pieces.len()];
        for (piece, &end) in pieces.iter().zip(&ends) {
            ends_calling_reply[end] |= piece.has_calls();
        }
        let mut out = Vec::with_capacity(pieces.len());
        let mut reply = Vec::<Piece>::new();
        let mut calls = false;
        for (piece, end) in pieces.into_iter().zip(ends) {
            let continues = |last: &Piece| {
                last.is_reply() && piece.is_reply() && (calls || (self.is_loose(last) && self.is_loose(&piece)))
            };
            if !reply.last().is_some_and(continues) {
                out.extend(self.join(std::mem::take(&mut reply)));
                calls = false;
            }
            calls |= piece.has_calls() || (self.rules.calling_reply_is_one_message && ends_calling_reply[end]);
            reply.push(piece);
        }
        out.extend(self.join(reply));
        out
    }

    /// Whether the bounds of this message are not a client's own.
    fn is_loose(&self, piece: &Piece) -> bool {
        piece.converted || (self.rules.reply_spans_messages && piece.message().provenance().host_id.is_some())
    }

    /// One message for several, results first. Anthropic reads neighbours of a role as one, so signatures hold.
    fn join(&mut self, mut pieces: Vec<Piece>) -> Option<Piece> {
        let [first, rest @ ..] = &pieces[..] else { return None };
        let Some(mut layout) = (!rest.is_empty()).then(|| Layout::of(first.message())).flatten() else {
            return pieces.drain(..).next();
        };
        if !rest.iter().all(|piece| self.is_loose(piece)) {
            self.report(RepairKind::Moved, first, "joined messages, so that results directly follow their calls");
        }
        layout.parts.extend(rest.iter().filter_map(|piece| Layout::of(piece.message())).flat_map(|next| next.parts));
        layout.put_results_first();
        let message = layout.close(first.message())?;
        let entry = rest.iter().fold(first.entry.clone(), |entry, piece| entry.merged(&piece.entry, message.clone()));
        Some(Piece { entry, ..*first })
    }
}
