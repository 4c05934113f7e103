//! Which of the client's messages each one of the output comes from.

use rustc_hash::FxHashMap;
use throughline_core::{Entry, EntryKind, Reference};

/// For each entry of the output, the index of the client's message that stands for the same original. Each is named once.
pub(super) fn sources(output: &[Entry], client_list: &[Entry]) -> Vec<Option<usize>> {
    let mut by_original: FxHashMap<Reference, Vec<usize>> = FxHashMap::default();
    for (at, theirs) in client_list.iter().enumerate() {
        by_original.entry(theirs.first).or_default().push(at);
        by_original.entry(theirs.last).or_default().push(at);
    }
    let mut is_taken = vec![false; client_list.len()];
    let mut sources = vec![None; output.len()];
    for (ours, source) in output.iter().zip(&mut sources).rev() {
        let candidates = [ours.first, ours.last].into_iter().filter_map(|end| by_original.get(&end)).flatten();
        let related =
            candidates.filter(|&&at| !is_taken[at]).filter_map(|&at| Some((kinship(ours, &client_list[at])?, at)));
        if let Some((_, at)) = related.max() {
            is_taken[at] = true;
            *source = Some(at);
        }
    }
    sources
}

/// The closest last. Several messages can name one original, as bare reasoning names the message before it.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Kinship {
    Rewritten,
    SharesAnItem,
    Same,
}

fn kinship(ours: &Entry, theirs: &Entry) -> Option<Kinship> {
    if ours.message.raw() == theirs.message.raw() {
        return Some(Kinship::Same);
    }
    if ours.message.role() != theirs.message.role() {
        return None;
    }
    if ours.message.fingerprints().iter().any(|item| theirs.message.fingerprints().contains(item)) {
        return Some(Kinship::SharesAnItem);
    }
    // Text that we wrote names the original before it. A checkpoint spans several only once the request has joined it.
    let holds_original = match ours.kind {
        EntryKind::Repair => false,
        EntryKind::Checkpoint => ours.first < ours.last && theirs.message.typed().next().is_some(),
        _ => true,
    };
    (holds_original && theirs.kind != EntryKind::Checkpoint).then_some(Kinship::Rewritten)
}
