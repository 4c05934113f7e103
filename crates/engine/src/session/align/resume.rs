//! A list can go on with the same conversation though it starts anew, as when the client has compacted by itself.

use rustc_hash::FxHashMap;
use throughline_core::{
    Codec, Edit, Entry, EntryKind, Fingerprint, Item, Message, Reference, Role, effects::DirectiveKind,
};

use super::{
    Aligned,
    cursor::{Incoming, identified_items},
    is_alike,
    logged::SharedReply,
    matching::Match,
};
use crate::session::ledger::{Ledger, is_identified_reply};

pub(crate) fn holds_providers_summary(message: &Message) -> bool {
    message.effects().directives.iter().any(|directive| directive.kind == DirectiveKind::ProviderSummary)
}

pub(super) fn is_summary(message: &Message) -> bool {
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
    let known = Known::among(ledger.branch(ledger.session.leaf).map(|step| &step.entry));
    let mut opening = messages.iter().take_while(|message| !is_identified_reply(message));
    opening.any(|message| known.holders(message).any(|holder| holder.is_none()))
}

/// The start of a list that stands for a part of the current branch.
pub(super) struct Kept {
    /// How many messages it is.
    pub messages: usize,
    /// The original that this part ends on.
    pub through: Reference,
    /// What follows this reply is new, even where the branch has the same words before it.
    pub last_reply: Option<SharedReply>,
}

/// The newest original that holds each item.
pub(super) struct Known<'a> {
    by_print: FxHashMap<Fingerprint, &'a Entry>,
    results_by_call: FxHashMap<&'a str, &'a Entry>,
}

impl<'a> Known<'a> {
    pub fn among(originals: impl Iterator<Item = &'a Entry>) -> Self {
        let mut known = Self { by_print: FxHashMap::default(), results_by_call: FxHashMap::default() };
        for entry in originals {
            known.by_print.extend(entry.message.fingerprints().iter().map(|&print| (print, entry)));
            // A host adds reminders to a result that it has logged.
            if entry.message.provenance().host_id.is_some() {
                known.results_by_call.extend(entry.message.results().map(|result| (result.call_id.as_str(), entry)));
            }
        }
        known
    }

    /// The original that holds each identified item of a message.
    pub fn holders(&self, message: &Message) -> impl Iterator<Item = Option<&'a Entry>> {
        identified_items(message).zip(message.fingerprints()).map(|((_, item), print)| match item {
            Item::Result(result) => self.by_print.get(print).or(self.results_by_call.get(&*result.call_id)).copied(),
            _ => self.by_print.get(print).copied(),
        })
    }
}

/// A kept message, parted into what the branch has and what it lacks.
struct Parted {
    known: Option<Entry>,
    new: Option<Message>,
}

/// Parts a message by the originals that are newer than `after`.
fn part(message: &Message, known: &Known<'_>, after: Reference, codec: &dyn Codec) -> Parted {
    let mut holders = Vec::new();
    let mut removals = Vec::new();
    for ((item, _), holder) in identified_items(message).zip(known.holders(message)) {
        if let Some(holder) = holder.filter(|holder| holder.last > after) {
            holders.push(holder);
            removals.push(Edit::Remove { item });
        }
    }
    let references = holders.iter().map(|holder| holder.last);
    let Some((first, last)) = references.clone().min().zip(references.max()) else {
        return Parted { known: None, new: Some(message.clone()) };
    };
    let kind = if is_alike(&holders[0].message, message) { EntryKind::Original } else { EntryKind::Edited };
    let has_more = holders.len() < message.fingerprints().len();
    Parted {
        known: Some(Entry::spanning(kind, first, last, message.clone())),
        new: if has_more { codec.edit(message, &removals) } else { None },
    }
}

/// Places a list after the part of the branch that it has kept. Of the kept messages, only what is new is archived.
pub(super) fn align(ledger: &mut Ledger, codec: &dyn Codec, messages: &[Message], kept: &Kept) -> Aligned {
    let known = Known::among(ledger.branch(kept.through).map(|step| &step.entry));
    let parted = |(at, message)| {
        let follows = kept.last_reply.filter(|reply| at > reply.message);
        part(message, &known, follows.map_or(Reference::default(), |reply| reply.original), codec)
    };
    let parts: Vec<Parted> = messages[..kept.messages].iter().enumerate().map(parted).collect();

    let mut aligned = Aligned::after(kept.through);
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
    for at in (0..kept.messages).rev().filter(|&at| messages[at].fingerprints().is_empty()) {
        if let Some(next) = aligned.client_list.get(at + 1).filter(|next| next.message.role() == Role::Assistant) {
            aligned.client_list[at] = Entry::new(EntryKind::Edited, next.first, messages[at].clone());
        }
    }
    aligned
}
