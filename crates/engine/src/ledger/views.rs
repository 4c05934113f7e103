//! What was sent, as paths in a trie of its own.

use rustc_hash::FxHashSet;
use throughline_core::{
    Entry, EntryKind, Format, Message, Reference, StoredEntry, View, ViewId,
    internal::{Fingerprint, to_json},
};

use super::{Ledger, Stamp, Step};

/// A view, as a place in the trie of what was sent.
pub(crate) struct Sent {
    pub id: ViewId,
    pub leaf: Reference,
    pub end: Option<usize>,
    pub stamp: Stamp,
}

impl Ledger {
    /// The entry of ours that holds this item, if we wrote the item.
    pub fn author_of(&self, item: &Fingerprint) -> Option<&Entry> {
        self.derived.get(item).map(|&at| &self.sent.steps()[at].entry)
    }

    /// The steps of a view, in order.
    pub fn steps_of(&self, view: &Sent) -> Vec<&Step> {
        self.sent.path(view.end).into_iter().map(|at| &self.sent.steps()[at]).collect()
    }

    /// The index of the view that a request ending at `leaf` goes on from: the newest of those that cover most of it.
    pub fn view_before(&self, leaf: Reference) -> Option<usize> {
        let mut on_branch = vec![false; self.tree.steps().len()];
        self.tree.ancestry(self.index_of(leaf)).for_each(|at| on_branch[at] = true);
        let covers = |&view: &usize| self.index_of(self.views[view].leaf).is_some_and(|at| on_branch[at]);
        (0..self.views.len()).filter(covers).max_by_key(|&view| self.views[view].leaf)
    }

    /// Adds a view of the first `inherited` entries of `parent`, then `entries`.
    pub fn add_view(
        &mut self,
        (parent, inherited): (Option<ViewId>, usize),
        entries: &[Entry],
        (leaf, format): (Reference, Format),
        stamp: Stamp,
    ) -> ViewId {
        let mut view = View::new(ViewId(self.session.newest_view.0 + 1), leaf, format);
        (view.parent, view.inherited) = (parent, inherited);
        view.entries = entries.iter().map(StoredEntry::from).collect();
        view.decision = to_json(&stamp);
        // As a later load will see them: the client's copy of an original may differ in its cache markers.
        let as_stored = |entry: &Entry| match self.index_of(entry.last) {
            Some(at) if entry.kind == EntryKind::Original => self.tree.steps()[at].entry.clone(),
            _ => entry.clone(),
        };
        self.insert_view(&view, entries.iter().map(as_stored).collect(), stamp);
        self.session.newest_view = view.id;
        self.pending.views.push(view);
        self.session.newest_view
    }

    pub(super) fn insert_view(&mut self, view: &View, entries: Vec<Entry>, stamp: Stamp) {
        let parent = view.parent.and_then(|id| self.views.binary_search_by_key(&id, |view| view.id).ok());
        let mut end = match (parent, view.inherited) {
            (Some(parent), 1..) => {
                let parent = &self.views[parent];
                self.sent.ancestry(parent.end).nth(parent.stamp.messages.saturating_sub(view.inherited))
            }
            _ => None,
        };
        let adds_entries = !entries.is_empty();
        for entry in entries {
            let written = self.written_items(&entry);
            self.bytes += if entry.kind == EntryKind::Original { 0 } else { entry.message.raw().len() };
            let at = self.sent.push(end, entry);
            for item in written {
                self.derived.entry(item).or_insert(at);
            }
            end = Some(at);
        }
        if let Some(step) = end.filter(|_| adds_entries).map(|at| self.sent.step_mut(at)) {
            // Originals that a repair left out at the end are covered too.
            (step.covers, step.ends_view) = (view.leaf, true);
        }
        self.views.push(Sent { id: view.id, leaf: view.leaf, end, stamp });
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
