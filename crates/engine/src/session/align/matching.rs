use throughline_core::{EntryKind, Reference, Role};

use super::{
    cursor::{Incoming, Position},
    overlap::overlap,
    proof::{Strictness, holds_checkpoint, is_proven},
};
use crate::session::ledger::{Ledger, SentView, Step, Trie, is_identified_reply};

const VIEWS_FOR_OVERLAP: usize = 16;

/// The known steps that an incoming list starts with.
#[derive(Default)]
pub(super) struct Match<'a> {
    pub steps: Vec<&'a Step>,
    /// How many items of the first step the client trimmed.
    pub skipped: usize,
    pub end: Position,
    /// Whether the list begins within a branch or a view.
    pub is_trimmed: bool,
}

impl Match<'_> {
    /// The newest original that it stands for.
    pub fn covers(&self) -> Option<Reference> {
        self.steps.last().map(|step| step.covers)
    }

    /// Whether it reaches this original, or goes on from it.
    pub fn reaches(&self, ledger: &Ledger, original: Reference) -> bool {
        let upwards = ledger.tree.ancestry(self.covers().and_then(|covers| ledger.index_of(covers)));
        upwards.map(|at| ledger.tree.steps()[at].entry.last).find(|&at| at <= original) == Some(original)
    }

    /// Whether the list itself has the newest reply of the current branch, so that nothing can place it better.
    pub fn has_newest_reply(&self, ledger: &Ledger) -> bool {
        let reply = self.steps.iter().rfind(|step| is_identified_reply(&step.entry.message));
        reply.map(|step| step.entry.last) == ledger.replies().next().map(|newest| newest.last)
    }

    /// The newest original that has slid out of the list, if it lacks only an oldest part of the current branch. Its end may
    /// differ, as after a rewind, but it may not leave the branch and come back.
    pub fn slid_out(&self, ledger: &Ledger, incoming: &Incoming<'_>) -> Option<Reference> {
        let first = &self.steps.first()?.entry;
        if !self.is_trimmed || first.kind == EntryKind::Checkpoint {
            return None;
        }
        let rest = &incoming.messages[incoming.message_at(self.end)..];
        let mut upwards =
            ledger.tree.ancestry(ledger.index_of(ledger.session.leaf)).map(|at| &ledger.tree.steps()[at].entry);
        for entry in upwards.by_ref() {
            let prints = entry.message.fingerprints();
            let comes_back = || !prints.is_empty() && rest.iter().any(|message| message.fingerprints() == prints);
            if entry.last == first.first {
                break;
            } else if Some(entry.last) > self.covers() && comes_back() {
                return None;
            }
        }
        upwards.next().map(|before| before.last)
    }

    /// Whether it holds words that no other conversation would start with: a model's, or ours.
    pub fn is_telling(&self) -> bool {
        self.steps.iter().any(|step| step.entry.message.role() == Role::Assistant || step.is_derived)
    }
}

/// Whether a match may end after this step. Within a text it may only after words of ours: else it is an edit.
pub(super) fn can_end(step: &Step, at: Position) -> bool {
    !step.entry.message.fingerprints().is_empty() && (at.offset == 0 || step.is_derived)
}

/// The longest prefix that matches a branch or a view, the newest view winning a tie; or else a longer run of overlap
/// with the newest branch or views.
pub(super) fn longest<'a>(ledger: &'a Ledger, incoming: &Incoming<'_>) -> Match<'a> {
    let start = Position::default();
    let below = |root| prefix(&ledger.tree, root, start, incoming, |_, _| true);
    let branch = logged_instructions(&ledger.tree)
        .map(below)
        .fold(below(None), |best, other| if other.end > best.end { other } else { best });
    // A view may start anywhere in the history, so one message of it proves nothing unless it is ours or all of it.
    let suffices = |step: &Step, at| incoming.messages_begun(at) > 1 || step.is_derived || step.ends_view;
    let view = prefix(&ledger.sent, None, start, incoming, suffices).continued(ledger, incoming);
    // Where both say the same, the branch says it more exactly: a view may have joined several originals.
    let agree = view.end == branch.end && last_identified(ledger, &view) == branch.covers();
    let counts = |matched: &Match<'_>| incoming.is_loose() || is_proven(ledger, matched);
    let mut best = if view.end >= branch.end && !agree && counts(&view) { view } else { branch };
    let may_overlap = incoming.is_loose() || holds_checkpoint(ledger, incoming);
    let may_slide = incoming.strictness == Strictness::Sliding;
    if incoming.is_end(best.end) || !(may_overlap || may_slide) {
        return best;
    }
    let counts =
        |run: &Match<'_>| (may_overlap && counts(run)) || (may_slide && run.slid_out(ledger, incoming).is_some());
    for path in newest_views(ledger).chain([ledger.branch(ledger.session.leaf).collect()]) {
        let run = overlap(&path, incoming).map(|run| run.continued(ledger, incoming));
        best = run.filter(|run| run.end > best.end && counts(run)).unwrap_or(best);
    }
    best
}

/// The steps that open a log, as Codex's developer messages do, and that a request has among its instructions.
fn logged_instructions(tree: &Trie) -> impl Iterator<Item = Option<usize>> {
    let mut waiting = tree.children(None).to_vec();
    let next = move || loop {
        let at = waiting.pop()?;
        if tree.steps()[at].entry.message.can_lead() {
            waiting.extend(tree.children(Some(at)));
            return Some(Some(at));
        }
    };
    std::iter::from_fn(next)
}

/// The newest original with a fingerprint that a match stands for. A view also covers bare reasoning that it left out.
fn last_identified(ledger: &Ledger, matched: &Match<'_>) -> Option<Reference> {
    let mut upwards = ledger.tree.ancestry(ledger.index_of(matched.covers()?)).map(|at| &ledger.tree.steps()[at].entry);
    upwards.find(|entry| !entry.message.fingerprints().is_empty()).map(|entry| entry.last)
}

/// The longest prefix that matches what follows the original `after`.
pub(super) fn following<'a>(ledger: &'a Ledger, incoming: &Incoming<'_>, after: Reference) -> Match<'a> {
    prefix(&ledger.tree, ledger.index_of(after), Position::default(), incoming, |_, _| true)
}

impl<'a> Match<'a> {
    /// A retry holds an earlier output of ours, then originals that were archived after it.
    fn continued(mut self, ledger: &'a Ledger, incoming: &Incoming<'_>) -> Self {
        if let Some(covered) = self.covers().and_then(|covers| ledger.index_of(covers)) {
            let more = prefix(&ledger.tree, Some(covered), self.end, incoming, |_, _| true);
            self.steps.extend(more.steps);
            self.end = more.end;
        }
        self
    }
}

/// The latest views that no later one extends. A client that missed a reply still holds one before the newest.
fn newest_views(ledger: &Ledger) -> impl Iterator<Item = Vec<&Step>> {
    let is_last = |view: &&SentView| view.end.is_some() && ledger.sent.children(view.end).is_empty();
    ledger.views.iter().rev().filter(is_last).take(VIEWS_FOR_OVERLAP).map(|view| ledger.steps_of(view))
}

fn prefix<'a>(
    trie: &'a Trie,
    below: Option<usize>,
    start: Position,
    incoming: &Incoming<'_>,
    suffices: impl Fn(&Step, Position) -> bool,
) -> Match<'a> {
    let mut best = (start, None);
    let next_steps = |of: Option<usize>, from: Position| {
        trie.candidates(of, incoming.messages.get(incoming.message_at(from))).map(move |child| (child, from))
    };
    let mut open: Vec<_> = next_steps(below, start).collect();
    while let Some((at, from)) = open.pop() {
        let step = &trie.steps()[at];
        let Some(end) = incoming.past(from, &step.entry.message) else { continue };
        if can_end(step, end) && suffices(step, end) {
            best = best.max((end, Some(at)));
        }
        open.extend(next_steps(Some(at), end));
    }
    let upwards = trie.ancestry(best.1).take_while(|&at| Some(at) != below);
    let mut steps: Vec<_> = upwards.map(|at| &trie.steps()[at]).collect();
    steps.reverse();
    Match { steps, skipped: 0, end: best.0, is_trimmed: false }
}
