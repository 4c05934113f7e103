//! A client that has compacted by itself goes on with the same conversation, though its list starts anew.

use rustc_hash::FxHashMap;
use throughline_core::{
    Codec, Entry, EntryKind, Message, Reference,
    internal::{DirectiveKind, Fingerprint},
};

use super::{Aligned, cursor::Incoming, is_alike, matching::Match};
use crate::session::ledger::{Ledger, is_identified_reply};

pub(crate) fn holds_providers_summary(message: &Message) -> bool {
    message.effects().directives.iter().any(|directive| directive.kind == DirectiveKind::ProviderSummary)
}

/// If the list is what a client made of the current branch: how many of its messages stand for that branch. They are a
/// summary, and whatever the client kept around it.
pub(super) fn summarizing(ledger: &Ledger, incoming: &Incoming<'_>, matched: &Match<'_>) -> Option<usize> {
    let messages = incoming.messages;
    let is_summary = |message: &Message| message.effects().is_client_summary || holds_providers_summary(message);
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
    let known = by_identity(ledger);
    let mut opening = messages.iter().take_while(|message| !is_identified_reply(message));
    opening.any(|message| !message.fingerprints().is_empty() && !known.contains_key(message.fingerprints()))
}

/// The newest original of each identity on the current branch.
fn by_identity(ledger: &Ledger) -> FxHashMap<&[Fingerprint], &Entry> {
    ledger.branch(ledger.session.leaf).map(|step| (step.entry.message.fingerprints(), &step.entry)).collect()
}

/// Places a list after the current branch. Of its first `summarizing` messages, only those that are new are archived.
pub(super) fn align(ledger: &mut Ledger, codec: &dyn Codec, messages: &[Message], summarizing: usize) -> Aligned {
    let branch = by_identity(ledger);
    let as_known = |message: &Message| {
        let known = branch.get(message.fingerprints())?;
        let kind = if is_alike(&known.message, message) { EntryKind::Original } else { EntryKind::Edited };
        Some(Entry::new(kind, known.last, message.clone()))
    };
    let known: Vec<Option<Entry>> = messages[..summarizing].iter().map(as_known).collect();

    let through = ledger.session.leaf;
    let mut aligned = Aligned { client_compacted: Some(through), ..Aligned::after(through) };
    for (at, message) in messages.iter().enumerate() {
        let entry = match known.get(at) {
            // Bare reasoning cannot be told from any other, and the branch has it already.
            Some(_) if message.fingerprints().is_empty() => {
                let before = aligned.client_list.last().map_or(Reference::default(), |entry| entry.last);
                Entry::new(EntryKind::Edited, before, message.clone())
            }
            Some(Some(known)) => known.clone(),
            _ => aligned.take(ledger, codec, message),
        };
        aligned.client_list.push(entry);
    }
    aligned
}
