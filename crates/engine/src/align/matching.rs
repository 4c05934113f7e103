use throughline_core::{EntryKind, Reference, Role};

use super::cursor::{Incoming, Position};
use crate::ledger::{Ledger, Step, Trie};

/// The known steps that an incoming list starts with.
#[derive(Default)]
pub(super) struct Match<'a> {
    pub steps: Vec<&'a Step>,
    pub end: Position,
}

impl Match<'_> {
    /// Whether it holds words that no other conversation would start with: a model's, or ours.
    pub fn is_telling(&self) -> bool {
        self.steps.iter().any(|step| step.entry.message.role() == Role::Assistant || is_derived(step))
    }
}

fn is_derived(step: &Step) -> bool {
    step.entry.kind > EntryKind::Edited
}

/// Whether a match may end after this step. Within a text it may only after words of ours: else it is an edit.
fn can_end(step: &Step, at: Position) -> bool {
    !step.entry.message.fingerprints().is_empty() && (at.offset == 0 || is_derived(step))
}

/// The longest prefix that matches a branch or a view, the newest view winning a tie; or else a longer run of overlap
/// with the newest branch or view.
pub(super) fn longest<'a>(ledger: &'a Ledger, incoming: &Incoming<'_>) -> Match<'a> {
    let branch = prefix(&ledger.tree, None, incoming, |_, _| true);
    // A view may start anywhere in the history, so one message of it proves nothing unless it is ours or all of it.
    let view = prefix(&ledger.sent, None, incoming, |step, at| {
        incoming.messages_begun(at) > 1 || is_derived(step) || step.ends_view
    });
    let mut best = if view.end >= branch.end { view } else { branch };
    if incoming.is_end(best.end) {
        return best;
    }
    let newest_view = ledger.views.last().map(|view| ledger.steps_of(view)).unwrap_or_default();
    for path in [newest_view, ledger.branch(ledger.session.leaf).collect()] {
        if let Some(run) = overlap(&path, incoming, best.end) {
            best = run;
        }
    }
    best
}

/// The longest prefix that matches what follows the original `after`.
pub(super) fn following<'a>(ledger: &'a Ledger, incoming: &Incoming<'_>, after: Reference) -> Match<'a> {
    prefix(&ledger.tree, ledger.index_of(after), incoming, |_, _| true)
}

fn prefix<'a>(
    trie: &'a Trie,
    below: Option<usize>,
    incoming: &Incoming<'_>,
    suffices: impl Fn(&Step, Position) -> bool,
) -> Match<'a> {
    let mut best = (Position::default(), None);
    let mut open: Vec<_> = trie.children(below).iter().map(|&at| (at, Position::default())).collect();
    while let Some((at, from)) = open.pop() {
        let step = &trie.steps()[at];
        let Some(end) = incoming.past(from, &step.entry.message) else { continue };
        if can_end(step, end) && suffices(step, end) {
            best = best.max((end, Some(at)));
        }
        open.extend(trie.children(Some(at)).iter().map(|&child| (child, end)));
    }
    let upwards = trie.ancestry(best.1).take_while(|&at| Some(at) != below);
    let mut steps: Vec<_> = upwards.map(|at| &trie.steps()[at]).collect();
    steps.reverse();
    Match { steps, end: best.0 }
}

/// The longest run within `path` that the list starts with and that ends beyond `to_beat`; of equal ones, the latest.
fn overlap<'a>(path: &[&'a Step], incoming: &Incoming<'_>, to_beat: Position) -> Option<Match<'a>> {
    let mut items_left: usize = path.iter().map(|step| step.entry.message.fingerprints().len()).sum();
    let mut best: Option<(Position, std::ops::Range<usize>)> = None;
    for (start, first) in path.iter().enumerate() {
        if items_left < best.as_ref().map_or(to_beat, |(end, _)| *end).unit {
            break;
        }
        items_left -= first.entry.message.fingerprints().len();
        let known_by_id = |message: &throughline_core::Message| message.provenance().host_id.is_some();
        let certain = is_derived(first) || (known_by_id(&first.entry.message) && known_by_id(&incoming.messages[0]));
        let mut at = Position::default();
        for (last, step) in path.iter().enumerate().skip(start) {
            let Some(end) = incoming.past(at, &step.entry.message) else { break };
            at = end;
            let is_run = certain || (last > start && incoming.messages_begun(end) > 1);
            if is_run && can_end(step, end) && end > to_beat && best.as_ref().is_none_or(|(best, _)| end >= *best) {
                best = Some((end, start..last + 1));
            }
        }
    }
    best.map(|(end, run)| Match { steps: path[run].to_vec(), end })
}
