//! Rounds that the client never saw, in the place of the reply that it was handed.

use std::ops::Range;

use throughline_core::{Entry, EntryKind, Item, Role};

use super::{draft::first_after, inputs::Inputs};
use crate::feedback::reply_name;

/// Puts the model's true reply in place of the one at `first_new`.
pub(super) fn restore_hidden_rounds(inputs: &Inputs, entries: &mut Vec<Entry>, first_new: usize) {
    if let Some((shown, hidden)) = hidden_rounds(inputs, entries, first_new) {
        entries.splice(shown, hidden);
    }
}

/// A compaction keeps replies as the client has them, but for two things. Answers that the model has yet to read
/// come back, if they take at most `room`. And reasoning goes where it may have led to a call that is not there.
pub(super) fn settle_hidden_rounds(inputs: &Inputs, entries: &mut Vec<Entry>, room: usize) {
    let first_new = first_after(entries, inputs.sent_through());
    let newest = hidden_rounds(inputs, entries, first_new);
    let earlier = inputs.ledger.sent.steps().iter().map(|step| &step.entry);
    let all = earlier.chain(newest.iter().flat_map(|(_, hidden)| hidden));
    let mut spliced: Vec<_> =
        all.filter(|entry| entry.kind == EntryKind::Hidden).map(|entry| entry.first..=entry.last).collect();
    spliced.dedup();
    if let Some((shown, hidden)) = newest {
        let is_unread = hidden.last().is_some_and(|last| last.message.results().next().is_some());
        if is_unread && hidden.iter().map(|entry| inputs.counter.message(&entry.message)).sum::<usize>() <= room {
            entries.splice(shown, hidden);
        }
    }
    entries.retain(|entry| {
        let is_reasoning = matches!(entry.message.items(), [Item::Reasoning(_)]) && entry.kind != EntryKind::Hidden;
        !(is_reasoning && spliced.iter().any(|reply| reply.contains(&entry.last)))
    });
}

/// The place of the first reply from `first_new` on, and the rounds that it stands for.
fn hidden_rounds(inputs: &Inputs, entries: &[Entry], first_new: usize) -> Option<(Range<usize>, Vec<Entry>)> {
    if inputs.observed.feedback.replies.is_empty() {
        return None;
    }
    let is_reply = |entry: &Entry| entry.message.role() == Role::Assistant;
    // The message before it is new too where the client has taken a note off it.
    let start = first_new + entries[first_new..].iter().position(is_reply)?;
    let place = start..start + entries[start..].iter().take_while(|entry| is_reply(entry)).count();
    let shown = &entries[place.clone()];
    let first = shown.first()?;
    let last = shown.last()?;
    let name = reply_name(shown.iter().map(|entry| &entry.message));
    let (_, actual) = inputs.observed.feedback.replies.iter().find(|(known, _)| *known == name)?;
    let hidden = actual.iter().map(|(format, raw)| {
        Some(Entry::spanning(EntryKind::Hidden, first.first, last.last, inputs.codec.parse(*format, raw).ok()?))
    });
    Some((place, hidden.collect::<Option<_>>()?))
}
