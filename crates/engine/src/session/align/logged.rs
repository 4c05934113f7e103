//! A request can hold a conversation that was archived from its log, as when an agent goes from hooks to the proxy.
//! Reminders and system turns stand between the logged messages there, but the replies are the same.

use rustc_hash::FxHashMap;
use throughline_core::{Entry, Fingerprint, Item, Message, Reference};

use super::{
    cursor::{Incoming, identified_items},
    matching::Match,
    resume::{Kept, Known},
};
use crate::session::ledger::{Ledger, is_identified_reply};

/// A reply that both a list and the current branch have.
#[derive(Clone, Copy)]
pub(super) struct SharedReply {
    /// Its index in the list.
    pub message: usize,
    pub original: Reference,
}

/// What the list has of a branch that came from a log, unless `matched` says that already.
pub(super) fn kept(ledger: &Ledger, incoming: &Incoming<'_>, matched: &Match<'_>) -> Option<Kept> {
    let messages = incoming.messages;
    let is_logged = |message: &Message| message.provenance().host_id.is_some();
    if messages.iter().any(is_logged) || !ledger.replies().any(|reply| is_logged(&reply.message)) {
        return None;
    }
    let reply = last_shared_reply(ledger, messages)?;

    let mut matched_branch = ledger.branch(matched.covers().unwrap_or_default()).map(|step| &step.entry);
    let matched_reply = matched_branch.rfind(|entry| is_identified_reply(&entry.message)).map(|entry| entry.last);
    let later_matches = messages.get(reply.message + 1..incoming.message_at(matched.end)).unwrap_or_default();
    if matched_reply == Some(reply.original) || later_matches.iter().any(is_identified_reply) {
        return None;
    }

    // The log may also have the results and the prompt that followed this reply.
    let branch = ledger.branch(ledger.session.leaf).map(|step| &step.entry);
    let after_reply = branch.filter(|entry| entry.last > reply.original);
    let followers = Known::among(after_reply.take_while(|entry| !is_identified_reply(&entry.message)));
    let mut kept = Kept { messages: reply.message + 1, through: reply.original, last_reply: Some(reply) };
    let rest = messages.iter().enumerate().skip(kept.messages);
    for (at, message) in rest.take_while(|(_, message)| !is_identified_reply(message)) {
        if let Some(newest) = followers.holders(message).flatten().map(|entry| entry.last).max() {
            kept.messages = at + 1;
            kept.through = kept.through.max(newest);
        }
    }
    Some(kept)
}

/// Follows the list's replies along the branch. A call is known anywhere by its id, but words only in their turn.
fn last_shared_reply(ledger: &Ledger, messages: &[Message]) -> Option<SharedReply> {
    let mut replies: Vec<&Entry> = ledger.replies().collect();
    replies.reverse();
    let items =
        |reply: &&Entry| -> Vec<_> { reply.message.fingerprints().iter().map(|&it| (it, reply.last)).collect() };
    let archived: Vec<(Fingerprint, Reference)> = replies.iter().flat_map(items).collect();
    let last_places: FxHashMap<Fingerprint, usize> = archived.iter().map(|(print, _)| *print).zip(0..).collect();

    let mut shared = None;
    let mut next = 0;
    for (at, reply) in messages.iter().enumerate().filter(|(_, message)| is_identified_reply(message)) {
        for ((_, item), print) in identified_items(reply).zip(reply.fingerprints()) {
            let is_next = archived.get(next).is_some_and(|(known, _)| known == print);
            // After a compaction, the list's first reply can stand anywhere too.
            let can_leap = matches!(item, Item::Call(_)) || shared.is_none();
            let place = match last_places.get(print) {
                _ if is_next => next,
                Some(&place) if can_leap => place,
                _ => continue,
            };
            shared = Some(SharedReply { message: at, original: archived[place].1 });
            next = place + 1;
        }
    }
    shared
}
