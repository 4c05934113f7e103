//! Hashes by which a history finds its session when the client names none.

use throughline_core::{Fingerprint, Mark, Message};

/// Every prefix up to this many items is marked, and each power of two beyond, so that a rewind finds its session.
const OPENING: usize = 16;
/// A list is sought by its prefixes that end within this many items of its end.
const RECENT: usize = 96;
/// A list whose start was trimmed is sought by runs of this many items.
const RUN: usize = 3;
const NAME_DIGITS: usize = 12;

/// The marks to store for a list that was sent or received, whose first `known` messages have theirs.
pub(crate) fn marks_to_keep(messages: &[impl AsRef<Message>], known: usize) -> Vec<Mark> {
    let known_items = items(&messages[..known]).len();
    let items = items(messages);
    let mut marks = prefixes(&items, |len| len == items.len() || (len > known_items && is_landmark(len)));
    marks.extend(items.last_chunk::<RUN>().map(|last| run(last)));
    marks
}

/// The marks that a session would hold if this list continued it, the most telling first.
pub(crate) fn marks_to_find(messages: &[Message]) -> Vec<Mark> {
    let items = items(messages);
    let mut marks = prefixes(&items, |len| len + RECENT >= items.len() || is_landmark(len));
    marks.reverse();
    marks.extend(items.windows(RUN).rev().take(RECENT).map(run));
    marks
}

/// An id for a new session. Racing copies of one first request choose the same.
pub(crate) fn name_of(messages: &[Message]) -> String {
    blake3::hash(&Fingerprint::to_hash(&items(messages))).to_hex()[..NAME_DIGITS].to_owned()
}

fn items(messages: &[impl AsRef<Message>]) -> Vec<Fingerprint> {
    messages.iter().flat_map(|message| message.as_ref().fingerprints()).copied().collect()
}

fn is_landmark(len: usize) -> bool {
    len <= OPENING || len.is_power_of_two()
}

fn prefixes(items: &[Fingerprint], wanted: impl Fn(usize) -> bool) -> Vec<Mark> {
    let mut hasher = blake3::Hasher::new();
    let mut marks = Vec::new();
    for (len, item) in (1..).zip(items) {
        hasher.update(&Fingerprint::to_hash(&[*item]));
        if wanted(len) {
            marks.push(Mark::of(&hasher.finalize().as_bytes()[..]));
        }
    }
    marks
}

fn run(items: &[Fingerprint]) -> Mark {
    Mark::of(&Fingerprint::to_hash(items))
}
