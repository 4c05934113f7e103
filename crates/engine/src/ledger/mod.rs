//! A session in memory: its tree of originals, its views, and the changes that are not committed yet.

mod cache;
mod load;
mod stamp;
mod trie;

use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};
use throughline_core::{
    Commit, Entry, EntryKind, Format, Mark, Message, Node, Original, Record, Reference, Session, StoredEntry,
    TokenCounter, View, ViewId,
    internal::{Fingerprint, to_json},
};
use throughline_policy::Memo;

pub(crate) use cache::{Held, Ledgers};
pub(crate) use load::{Ancestor, parse_node};
pub(crate) use stamp::{Measured, Stamp};
pub(crate) use trie::{Step, Trie};

/// Below this many uncounted messages, a second thread costs more than it saves.
const PARALLEL_COUNT_FROM: usize = 16;

/// A view, as a place in the trie of what was sent.
pub(crate) struct Sent {
    pub id: ViewId,
    pub leaf: Reference,
    pub end: Option<usize>,
    pub stamp: Stamp,
}

pub(crate) struct Ledger {
    /// The session with the pending changes.
    pub session: Session,
    /// Oldest first, the session itself last.
    pub lineage: Vec<Ancestor>,
    pub tree: Trie,
    pub sent: Trie,
    pub views: Vec<Sent>,
    pub memo: Memo,
    /// The size of the instructions and tools, by their record's key.
    pub fixed: Option<(String, usize)>,
    /// The reference before the first node. It is not 0 where an ancestor was forgotten.
    base: u64,
    /// The items that we wrote ourselves, each with the step of `sent` that holds it.
    derived: FxHashMap<Fingerprint, usize>,
    bytes: usize,
    saved: Saved,
    pending: Pending,
}

/// How far the ledger agrees with the store.
struct Saved {
    session: Session,
    tree: usize,
    sent: usize,
    views: usize,
    bytes: usize,
}

#[derive(Default)]
struct Pending {
    views: Vec<View>,
    records: Vec<Record>,
    marks: Vec<Mark>,
    counts: Vec<(Reference, usize)>,
}

impl Ledger {
    fn empty(session: Session, lineage: Vec<Ancestor>) -> Self {
        Self {
            saved: Saved { session: session.clone(), tree: 0, sent: 0, views: 0, bytes: 0 },
            session,
            lineage,
            tree: Trie::default(),
            sent: Trie::default(),
            views: Vec::new(),
            memo: Memo::default(),
            fixed: None,
            base: 0,
            derived: FxHashMap::default(),
            bytes: 0,
            pending: Pending::default(),
        }
    }

    /// The step of `tree` that holds this original.
    pub fn index_of(&self, reference: Reference) -> Option<usize> {
        let at = usize::try_from(reference.0.checked_sub(self.base + 1)?).ok()?;
        (at < self.tree.steps().len()).then_some(at)
    }

    /// The originals from a root to `leaf`.
    pub fn branch(&self, leaf: Reference) -> impl DoubleEndedIterator<Item = &Step> {
        self.tree.path(self.index_of(leaf)).into_iter().map(|at| &self.tree.steps()[at])
    }

    /// The originals that an entry stands for, oldest first.
    pub fn sources(&self, entry: &Entry) -> Vec<&Message> {
        let ancestors = self.tree.ancestry(self.index_of(entry.last)).map(|at| &self.tree.steps()[at].entry);
        let mut sources: Vec<_> =
            ancestors.take_while(|node| node.last >= entry.first).map(|node| &node.message).collect();
        sources.reverse();
        sources
    }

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

    /// The branch to `leaf`, each message with its size.
    pub fn originals(&mut self, leaf: Reference, counter: &dyn TokenCounter) -> Vec<Original> {
        self.count(self.tree.path(self.index_of(leaf)), counter);
        let original = |step: &Step| Original::new(step.entry.last, step.entry.message.clone(), step.size(counter));
        self.branch(leaf).map(original).collect()
    }

    /// Counts the originals among `entries` that were never counted.
    pub fn count_originals(&mut self, entries: &[Entry], counter: &dyn TokenCounter) {
        let originals = entries.iter().filter(|entry| entry.kind == EntryKind::Original);
        self.count(originals.filter_map(|entry| self.index_of(entry.last)).collect(), counter);
    }

    /// The size of an entry, from the remembered count where it is an original.
    pub fn size_of(&self, entry: &Entry, counter: &dyn TokenCounter) -> usize {
        match self.index_of(entry.last) {
            Some(at) if entry.kind == EntryKind::Original => self.tree.steps()[at].size(counter),
            _ => counter.message(&entry.message),
        }
    }

    fn count(&mut self, mut steps: Vec<usize>, counter: &dyn TokenCounter) {
        let tree = self.tree.steps();
        steps.retain(|&at| tree[at].tokens.get().is_none());
        let count = |&at: &usize| (tree[at].entry.last, tree[at].size(counter));
        if steps.len() < PARALLEL_COUNT_FROM {
            self.pending.counts.extend(steps.iter().map(count));
        } else {
            self.pending.counts.par_extend(steps.par_iter().map(count));
        }
    }

    /// Adds an original after `parent`.
    pub fn append(&mut self, parent: Reference, message: Message) -> Reference {
        let reference = Reference(self.session.newest.0 + 1);
        self.insert_node(reference, parent, message);
        self.session.newest = reference;
        self.session.messages += 1;
        reference
    }

    fn insert_node(&mut self, reference: Reference, parent: Reference, message: Message) {
        if self.tree.steps().is_empty() {
            self.base = reference.0 - 1;
        }
        self.bytes += message.raw().len();
        self.tree.push(self.index_of(parent), Entry::new(EntryKind::Original, reference, message));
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

    fn insert_view(&mut self, view: &View, entries: Vec<Entry>, stamp: Stamp) {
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

    pub fn add_record(&mut self, record: Record) {
        self.pending.records.push(record);
    }

    pub fn add_marks(&mut self, marks: Vec<Mark>) {
        self.pending.marks.extend(marks);
    }

    /// The pending changes, or `None` where the store has them all.
    pub fn commit(&self, counter: &str, now: u64) -> Option<Commit> {
        if self.session == self.saved.session && self.session.revision > 0 && self.pending.records.is_empty() {
            return None;
        }
        let mut commit = Commit::after(self.session.clone());
        commit.session.updated = now;
        let steps = self.tree.steps();
        let node = |step: &Step| {
            let parent = step.parent.map_or(Reference::default(), |at| steps[at].entry.last);
            Node::of(step.entry.last, parent, &step.entry.message)
        };
        commit.nodes = steps[self.saved.tree..].iter().map(node).collect();
        commit.views.clone_from(&self.pending.views);
        commit.marks.clone_from(&self.pending.marks);
        commit.records.clone_from(&self.pending.records);
        if !self.pending.counts.is_empty() {
            let key = format!("{}{}", counts_prefix(counter), commit.session.revision);
            commit.records.push(Record::new(key, to_json(&self.pending.counts)));
        }
        Some(commit)
    }

    /// Notes that the store now holds all that is in memory, as `session`.
    pub fn mark_saved(&mut self, session: Session) {
        let (tree, sent) = (self.tree.steps().len(), self.sent.steps().len());
        self.saved = Saved { session: session.clone(), tree, sent, views: self.views.len(), bytes: self.bytes };
        if let Some(own) = self.lineage.last_mut() {
            *own = Ancestor::whole(&session);
        }
        self.session = session;
        self.pending = Pending::default();
    }

    /// Drops what was never committed: a dry run, a conflict, a cancelled request.
    pub fn discard_pending(&mut self) {
        if self.sent.steps().len() > self.saved.sent {
            self.derived.retain(|_, at| *at < self.saved.sent);
        }
        if self.tree.steps().len() > self.saved.tree {
            // Their references will name other messages.
            self.memo = Memo::default();
        }
        self.tree.truncate(self.saved.tree);
        self.sent.truncate(self.saved.sent);
        self.views.truncate(self.saved.views);
        self.bytes = self.saved.bytes;
        self.session = self.saved.session.clone();
        self.pending = Pending::default();
    }
}

impl Step {
    pub fn size(&self, counter: &dyn TokenCounter) -> usize {
        *self.tokens.get_or_init(|| counter.message(&self.entry.message))
    }
}

fn counts_prefix(counter: &str) -> String {
    format!("tokens/{counter}/")
}
