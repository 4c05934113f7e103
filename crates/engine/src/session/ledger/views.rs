//! What was sent, as paths in a trie of its own.

use rustc_hash::FxHashSet;
use throughline_core::{
    Entry, EntryKind, Fingerprint, Format, Message, Reference, Role, StoredEntry, ToolResult, View, ViewId,
    json::to_json,
};

use super::{Ledger, Step, ViewDetails};

/// A view, as a place in the trie of what was sent.
pub(crate) struct SentView {
    pub id: ViewId,
    pub leaf: Reference,
    pub end: Option<usize>,
    pub details: ViewDetails,
}

/// A view to add. Its first `inherited` entries are those of `parent`.
pub(crate) struct NewView<'a> {
    pub parent: Option<ViewId>,
    pub inherited: usize,
    pub entries: &'a [Entry],
    pub leaf: Reference,
    pub format: Format,
    pub details: ViewDetails,
}

/// The view that a request goes on from.
#[derive(Clone, Copy)]
pub(crate) struct Previous {
    /// Its index in [`Ledger::views`].
    pub view: usize,
    /// The newest original of the request that it has carried.
    pub through: Reference,
}

/// Whether an entry stands for originals on both sides of a fork.
fn straddles(entry: &Entry, fork: Reference) -> bool {
    entry.last > fork && (entry.first <= fork || entry.kind == EntryKind::Checkpoint)
}

impl Ledger {
    /// The entry of ours that holds this item, if we wrote the item.
    pub fn author_of(&self, item: &Fingerprint) -> Option<&Entry> {
        self.derived.get(item).map(|&at| &self.sent.steps()[at].entry)
    }

    /// The steps of a view, in order.
    pub fn steps_of(&self, view: &SentView) -> Vec<&Step> {
        self.sent.path(view.end).into_iter().map(|at| &self.sent.steps()[at]).collect()
    }

    /// The view that a request ending at `leaf` goes on from: the newest of those that cover most of it.
    pub fn view_before(&self, leaf: Reference) -> Option<Previous> {
        let mut on_branch = vec![false; self.tree.steps().len()];
        self.tree.ancestry(self.index_of(leaf)).for_each(|at| on_branch[at] = true);
        let shared = |(index, view)| Some((self.fork_of(view, &on_branch)?, index));
        let mut candidates: Vec<(Reference, usize)> = self.views.iter().enumerate().filter_map(shared).collect();
        candidates.sort_unstable_by_key(|&(fork, index)| (fork, fork == self.views[index].leaf, index));

        let can_be_cut = |&(fork, index): &(Reference, usize)| {
            let view = &self.views[index];
            let is_straddled = || self.steps_of(view).iter().any(|step| straddles(&step.entry, fork));
            fork == view.leaf || !(is_straddled() || self.may_quote_lost_result(view, fork, leaf))
        };
        let (fork, view) = candidates.into_iter().rfind(can_be_cut)?;
        let through = self.views[view].details.resumed.map_or(fork, |resumed| resumed.through().min(fork));
        Some(Previous { view, through })
    }

    /// Whether a view's checkpoint was made with a result in hand that the branch to `leaf` lacks. It states the outcome
    /// of the newest results too. One that only had a note beside it is not lost.
    fn may_quote_lost_result(&self, view: &SentView, fork: Reference, leaf: Reference) -> bool {
        let results_to = |leaf| {
            let after_fork = self.branch(leaf).filter(|step| step.entry.last > fork);
            after_fork.flat_map(|step| step.entry.message.results())
        };
        let is_kept = |sent: &ToolResult| {
            results_to(leaf).any(|own| own.call_id == sent.call_id && sent.text.contains(own.text.trim()))
        };
        view.details.compacted_at > Some(fork) && !results_to(view.leaf).all(is_kept)
    }

    /// The newest original that a view shares with a branch, unless a reply came after it. Some clients add a note to
    /// their newest message and take it off again, so that no view ever ends on their branch.
    fn fork_of(&self, view: &SentView, on_branch: &[bool]) -> Option<Reference> {
        let steps = self.tree.steps();
        let is_reply = |at: usize| steps[at].entry.message.role() == Role::Assistant;
        let fork = self.tree.ancestry(self.index_of(view.leaf)).find(|&at| on_branch[at] || is_reply(at))?;
        on_branch[fork].then(|| steps[fork].entry.last)
    }

    pub fn add_view(&mut self, NewView { parent, inherited, entries, leaf, format, details }: NewView<'_>) -> ViewId {
        let entries = &entries[inherited..];
        let mut view = View::new(ViewId(self.session.newest_view.0 + 1), leaf, format);
        view.parent = parent;
        view.inherited = inherited;
        view.entries = entries.iter().map(StoredEntry::from).collect();
        view.decision = to_json(&details);
        // As a later load will see them: the client's copy of an original may differ in its cache markers.
        let as_stored = |entry: &Entry| match self.index_of(entry.last) {
            Some(at) if entry.kind == EntryKind::Original => self.tree.steps()[at].entry.clone(),
            _ => entry.clone(),
        };
        self.insert_view(&view, entries.iter().map(as_stored).collect(), details);
        self.session.newest_view = view.id;
        self.pending.views.push(view);
        self.session.newest_view
    }

    pub(super) fn insert_view(&mut self, view: &View, entries: Vec<Entry>, details: ViewDetails) {
        let parent = view.parent.and_then(|id| self.views.binary_search_by_key(&id, |view| view.id).ok());
        let mut end = match (parent, view.inherited) {
            (Some(parent), 1..) => {
                let parent = &self.views[parent];
                self.sent.ancestry(parent.end).nth(parent.details.messages.saturating_sub(view.inherited))
            }
            _ => None,
        };
        let adds_entries = !entries.is_empty();
        for entry in entries {
            let written = self.written_items(&entry);
            self.bytes += if entry.kind == EntryKind::Original { 0 } else { entry.message.memory() };
            // A stub that only lacks some items reads like the start of any conversation.
            let is_derived = entry.kind > EntryKind::Edited && (entry.kind != EntryKind::Stub || !written.is_empty());
            let at = self.sent.push(end, entry);
            self.sent.step_mut(at).is_derived = is_derived;
            for item in written {
                self.derived.entry(item).or_insert(at);
            }
            end = Some(at);
        }
        if let Some(step) = end.filter(|_| adds_entries).map(|at| self.sent.step_mut(at)) {
            // Originals that a repair left out at the end are covered too.
            step.covers = view.leaf;
            step.ends_view = true;
        }
        self.views.push(SentView { id: view.id, leaf: view.leaf, end, details });
    }

    fn written_items(&self, entry: &Entry) -> Vec<Fingerprint> {
        let sources = match entry.kind {
            EntryKind::Checkpoint | EntryKind::Repair | EntryKind::Stub | EntryKind::Recall => self.sources(entry),
            _ => return Vec::new(),
        };
        let theirs: FxHashSet<&Fingerprint> = sources.into_iter().flat_map(Message::fingerprints).collect();
        entry.message.fingerprints().iter().filter(|item| !theirs.contains(item)).copied().collect()
    }
}
