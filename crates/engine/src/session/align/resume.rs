//! A list can go on with the same conversation though it starts anew, as when the client has compacted by itself.
//!
//! What happens when a client changes its own history:
//!
//! - Compacts by itself, and sends its summary and perhaps its newest rounds: In a named session, the summary follows
//!   the current branch. Search, recall and later checkpoints still cover all that came before it.
//! - Sends only its newest messages, as a *sliding window*: In a named session, what slid out counts as compacted: a
//!   checkpoint of it opens each request.
//! - Adds a note to its newest message, and takes it off in the next request: Both versions are archived, and the
//!   checkpoint stays.
//! - Marks an old result as shortened, as Gemini CLI does: It stands for its original, and starts no branch.
//! - Rewrites an early message in every request, such as a clock in the first: Each request starts a branch and misses
//!   the cache. The third in a row gets one note that says so.
//!
//! A client's summary is known by its opening words, or by its place: a new message stands instead of the older
//! replies, and all of the newer ones follow it. A summary that equals an earlier one word for word reads as a rewind
//! to that one.
//!
//! Only an unbroken oldest part counts as slid out. The list must begin with two messages or more of the current
//! branch, and lack or change nothing between them and that branch's end. What a filter or a deletion took from the
//! middle stays out of view, and so does all before such a list until the next compaction. `Matching::Sliding` is
//! stricter: it puts all that out of reach too, and takes no summary.

use throughline_core::{Codec, Edit, Entry, EntryKind, Message, Reference, Role, effects::DirectiveKind};

use super::{
    Aligned, Resumed, Start,
    cursor::{Incoming, identified_items},
    is_alike,
    matching::Match,
    placement::{Holders, Placement},
};
use crate::session::ledger::{Ledger, is_identified_reply};

/// The start of a list that stands for a part of the current branch.
pub(super) struct Kept {
    /// One for each of its messages.
    holders: Vec<Holders>,
    resumed: Resumed,
}

/// What a request that starts anew has of the current branch.
pub(super) fn kept_of_branch(
    ledger: &Ledger,
    incoming: &Incoming<'_>,
    matched: &Match<'_>,
    start: Start,
    leaves_branch: bool,
) -> Option<Kept> {
    let messages = incoming.messages;
    let summarized = match start {
        Start::Log | Start::After(_) | Start::Beside(_) => return None,
        _ if matched.has_newest_reply(ledger) => return None,
        _ if !leaves_branch => None,
        Start::AfterProvidersSummary if !matched.is_telling() => Some(end_of_kept(ledger, messages).unwrap_or(0)),
        Start::Request | Start::AfterProvidersSummary => summarizing(ledger, incoming, matched),
    };
    match on_logged_branch(ledger, incoming, matched) {
        Some(Placement { holders, through, .. }) if Some(holders.len()) >= summarized => {
            let has_summary = messages[..holders.len()].iter().any(is_summary);
            Some(Kept {
                holders,
                resumed: if has_summary { Resumed::Summarized(through) } else { Resumed::FromLog(through) },
            })
        }
        _ => {
            let Placement { holders, through, .. } = Placement::anywhere(ledger, &messages[..summarized?]);
            Some(Kept { holders, resumed: Resumed::Summarized(through) })
        }
    }
}

/// The place of a request on a branch that came from its log, as when an agent goes from hooks to the proxy. `None`
/// where `matched` ends on the same reply, or on a later one.
fn on_logged_branch(ledger: &Ledger, incoming: &Incoming<'_>, matched: &Match<'_>) -> Option<Placement> {
    let placement = Placement::of_request(ledger, incoming.messages)?;
    let reply = placement.last_anchor?;
    let mut matched_branch = ledger.branch(matched.covers().unwrap_or_default()).map(|step| &step.entry);
    let matched_reply = matched_branch.rfind(|entry| is_identified_reply(&entry.message)).map(|entry| entry.last);
    let later = incoming.messages.get(reply.message + 1..incoming.message_at(matched.end)).unwrap_or_default();
    let is_matched = matched_reply == Some(reply.original) || later.iter().any(is_identified_reply);
    (!is_matched).then_some(placement)
}

pub(crate) fn holds_providers_summary(message: &Message) -> bool {
    message.effects().directives.iter().any(|directive| directive.kind == DirectiveKind::ProviderSummary)
}

fn is_summary(message: &Message) -> bool {
    message.effects().is_client_summary || holds_providers_summary(message)
}

/// If the list is what a client made of the current branch: how many of its messages stand for that branch. They are a
/// summary, and whatever the client kept around it.
pub(super) fn summarizing(ledger: &Ledger, incoming: &Incoming<'_>, matched: &Match<'_>) -> Option<usize> {
    let messages = incoming.messages;
    let summary = messages.iter().rposition(is_summary).filter(|&at| at >= incoming.message_at(matched.end));
    let kept_end = end_of_kept(ledger, messages);
    match summary {
        Some(summary) => Some(kept_end.unwrap_or(0).max(summary + 1)),
        // After a start that we know, a new message is an edit.
        None if matched.is_telling() => None,
        None => kept_end.filter(|&end| has_unknown_summary(ledger, &messages[..end])),
    }
}

/// Where the list has the branch's newest reply and what followed it, the index after those.
pub(super) fn end_of_kept(ledger: &Ledger, messages: &[Message]) -> Option<usize> {
    let reply = ledger.replies().next()?;
    let is_same = |known: &Message, message: &Message| known.fingerprints() == message.fingerprints();
    let after_reply = messages.iter().rposition(|message| is_same(&reply.message, message))? + 1;
    let since = ledger.branch(ledger.session.leaf).filter(|step| step.entry.last > reply.last);
    let followers = since.zip(&messages[after_reply..]);
    Some(after_reply + followers.take_while(|(step, message)| is_same(&step.entry.message, message)).count())
}

/// Whether the list has a new message in place of the branch's older replies, and then all of its newer ones.
fn has_unknown_summary(ledger: &Ledger, messages: &[Message]) -> bool {
    let mut archived = ledger.replies();
    let mut kept = messages.iter().rev().filter(|message| is_identified_reply(message));
    let keeps_newest =
        kept.all(|kept| archived.next().is_some_and(|it| it.message.fingerprints() == kept.fingerprints()));
    if !keeps_newest || archived.next().is_none() {
        return false;
    }
    let opening = messages.iter().take_while(|message| !is_identified_reply(message)).count();
    Placement::anywhere(ledger, &messages[..opening]).holders.iter().flatten().any(Option::is_none)
}

/// A kept message, parted into what the branch has and what it lacks.
struct Parted {
    known: Option<Entry>,
    new: Option<Message>,
}

fn part(ledger: &Ledger, message: &Message, holders: &Holders, codec: &dyn Codec) -> Parted {
    let references = holders.iter().flatten().copied();
    let Some((first, last)) = references.clone().min().zip(references.max()) else {
        return Parted { known: None, new: Some(message.clone()) };
    };
    let is_original =
        ledger.index_of(first).is_some_and(|at| is_alike(&ledger.tree.steps()[at].entry.message, message));
    let kind = if is_original { EntryKind::Original } else { EntryKind::Edited };
    let known_items = identified_items(message).zip(holders).filter(|(_, holder)| holder.is_some());
    let removals: Vec<Edit> = known_items.map(|((item, _), _)| Edit::Remove { item }).collect();
    let has_more = removals.len() < message.fingerprints().len();
    Parted {
        known: Some(Entry::spanning(kind, first, last, message.clone())),
        new: if has_more { codec.edit(message, &removals) } else { None },
    }
}

/// Places a list after the part of the branch that it has kept. Of the kept messages, only what is new is archived.
pub(super) fn align(ledger: &mut Ledger, codec: &dyn Codec, messages: &[Message], kept: &Kept) -> Aligned {
    let parts: Vec<Parted> =
        messages.iter().zip(&kept.holders).map(|(message, holders)| part(ledger, message, holders, codec)).collect();

    let mut aligned = Aligned { resumed: Some(kept.resumed), ..Aligned::after(kept.resumed.through()) };
    for (message, Parted { known, new }) in messages.iter().zip(parts) {
        // Bare reasoning cannot be told from any other, and the branch has it already.
        let new = new.filter(|new| !new.fingerprints().is_empty());
        let entry = match (known, new.map(|new| aligned.take(ledger, codec, &new))) {
            (Some(known), Some(new)) => known.merged(&new, message.clone()),
            (Some(entry), None) | (None, Some(entry)) => entry,
            (None, None) => {
                let before = aligned.client_list.last().map_or(Reference::default(), |entry| entry.last);
                Entry::new(EntryKind::Edited, before, message.clone())
            }
        };
        aligned.client_list.push(entry);
    }
    aligned.take_rest(ledger, codec, messages);
    // Bare reasoning goes with the reply that it led to, or that reply would look cut off from it.
    for at in (0..kept.holders.len()).rev().filter(|&at| messages[at].fingerprints().is_empty()) {
        if let Some(next) = aligned.client_list.get(at + 1).filter(|next| next.message.role() == Role::Assistant) {
            aligned.client_list[at] = Entry::new(EntryKind::Edited, next.first, messages[at].clone());
        }
    }
    aligned
}
