//! What [strict matching](crate::Matching::Strict) asks beyond equal words, which any two conversations can share.
//!
//! Two users can both write "thanks" and both hear "You're welcome!". So equal words do not join a history without an
//! id to a session. It needs proof: it holds a checkpoint of ours, or the conversation from its first message. It then
//! sees that branch and no other. The speakers' names and the model's reasoning must agree too, though the reasoning
//! behind a call may be left out.
//!
//! - A history that was trimmed or summarized by its client starts anew. It is archived again, and what it lost is out
//!   of its reach. Name the session if your client does that.
//! - Two conversations that start alike can become branches of one session, and neither sees the other's.
//! - `throughline run` serves one person, so there an overlap or a client's summary joins a history as in a named
//!   session.
//! - Gemini CLI can lose its first prompt on a resume. It makes the ids of its calls from the clock, so for it a shared
//!   call is proof too.
//!
//! `Address::matching` chooses among these ways. To find the session, each commit stores hashes of how its list starts
//! and ends.

use rustc_hash::FxHashSet;
use throughline_core::{EntryKind, Item, Message, Role};

use super::{cursor::Incoming, matching::Match};
use crate::{Matching, session::ledger::Ledger};

/// What a [`Matching`] comes to for one list and one session.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Strictness {
    Strict,
    Sliding,
    Loose,
}

impl Strictness {
    pub fn of(matching: Matching, ledger: &Ledger, messages: &[Message]) -> Self {
        match matching {
            Matching::Loose => Self::Loose,
            Matching::Sliding => Self::Sliding,
            Matching::ByCalls if shares_call(ledger, messages) => Self::Loose,
            Matching::ByCalls | Matching::Strict => Self::Strict,
        }
    }
}

fn shares_call(ledger: &Ledger, messages: &[Message]) -> bool {
    let calls = messages.iter().flat_map(Message::calls).filter(|call| !call.lacks_id());
    let ids: FxHashSet<&str> = calls.map(|call| call.id.as_str()).collect();
    ledger.replies().flat_map(|reply| reply.message.calls()).any(|call| ids.contains(&*call.id))
}

pub(super) fn holds_checkpoint(ledger: &Ledger, incoming: &Incoming<'_>) -> bool {
    incoming.prints().any(|item| ledger.author_of(&item).is_some_and(|ours| ours.kind == EntryKind::Checkpoint))
}

/// Whether the list has all that it would get to see by this match: each original of the branch, or a checkpoint.
pub(super) fn is_proven(ledger: &Ledger, matched: &Match<'_>) -> bool {
    let entries = matched.steps.iter().map(|step| &step.entry);
    if entries.clone().any(|entry| entry.kind == EntryKind::Checkpoint) {
        return true;
    }
    let stand_ins = entries.filter(|entry| entry.kind != EntryKind::Repair);
    let held: FxHashSet<u64> = stand_ins.flat_map(|entry| entry.first.0..=entry.last.0).collect();
    let mut branch = ledger.branch(matched.covers().unwrap_or_default()).map(|step| &step.entry);
    branch.all(|entry| held.contains(&entry.last.0) || entry.message.fingerprints().is_empty())
}

/// Whether `known` can be the message that `rest` starts with, by what no fingerprint covers. A speaker's name and the
/// reasoning behind a stock reply tell whose conversation it is, and the archive keeps only the first copy.
pub(super) fn could_be_from(known: &Message, rest: &[Message]) -> bool {
    if known.speaker().is_some() && rest.first().and_then(Message::speaker) != known.speaker() {
        return false;
    }
    if reasoning(known).next().is_none() {
        return true;
    }
    let mut reply = rest.iter().take_while(|message| message.role() == Role::Assistant);
    let own: Vec<&str> = reply.clone().flat_map(reasoning).collect();
    if own.is_empty() {
        // Clients send the reasoning behind a call only until its turn ends.
        return reply.any(|message| message.calls().next().is_some());
    }
    reasoning(known).all(|text| own.contains(&text))
}

fn reasoning(message: &Message) -> impl Iterator<Item = &str> {
    message.items().iter().filter_map(|item| match item {
        Item::Reasoning(reasoning) if !reasoning.text.is_empty() => Some(reasoning.text.as_str()),
        _ => None,
    })
}
