//! A session in memory: its tree of originals, its views, and the changes that are not committed yet.

mod cache;
mod details;
mod end;
mod load;
mod pending;
mod sizes;
mod trie;
mod views;

pub(crate) use cache::{Ledgers, LockedLedger};
pub(crate) use details::{Measured, ViewDetails};
pub(crate) use load::{Linked, parse_nodes};
use pending::{Pending, Saved};
use rustc_hash::FxHashMap;
use throughline_core::{Entry, EntryKind, Fingerprint, Message, Reference, Role, Session};
use throughline_policy::Memo;
pub(crate) use trie::{Step, Trie};
pub(crate) use views::{NewView, Previous, SentView};

use crate::session::lineage::Ancestor;

pub(crate) struct Ledger {
    /// The session with the pending changes.
    pub session: Session,
    /// Oldest first, the session itself last.
    pub lineage: Vec<Ancestor>,
    pub tree: Trie,
    pub sent: Trie,
    pub views: Vec<SentView>,
    pub memo: Memo,
    /// The size of the instructions and tools, by their record's key and the tools that are loaded.
    pub fixed: Option<(String, usize)>,
    /// While a live request is taken in: its time, which new originals get unless they have one.
    pub arrival: Option<u64>,
    /// The reference before the first node. It is not 0 where an ancestor was forgotten.
    base: u64,
    /// The items that we wrote ourselves, each with the step of `sent` that holds it.
    derived: FxHashMap<Fingerprint, usize>,
    /// The memory of its messages.
    bytes: usize,
    saved: Saved,
    pending: Pending,
}

pub(crate) fn is_identified_reply(message: &Message) -> bool {
    message.role() == Role::Assistant && !message.fingerprints().is_empty()
}

impl Ledger {
    fn empty(session: Session, lineage: Vec<Ancestor>) -> Self {
        Self {
            saved: Saved::nothing(session.clone()),
            session,
            lineage,
            tree: Trie::default(),
            sent: Trie::default(),
            views: Vec::new(),
            memo: Memo::default(),
            fixed: None,
            arrival: None,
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

    /// The original before this one of `tree`, or 0.
    fn parent_of(&self, step: &Step) -> Reference {
        step.parent.map_or(Reference(0), |at| self.tree.steps()[at].entry.last)
    }

    /// The replies on the current branch that have an identity, the newest first.
    pub fn replies(&self) -> impl Iterator<Item = &Entry> {
        let upwards = self.tree.ancestry(self.index_of(self.session.leaf)).map(|at| &self.tree.steps()[at].entry);
        upwards.filter(|entry| is_identified_reply(&entry.message))
    }

    /// The originals that an entry stands for, oldest first.
    pub fn sources(&self, entry: &Entry) -> Vec<&Message> {
        let ancestors = self.tree.ancestry(self.index_of(entry.last)).map(|at| &self.tree.steps()[at].entry);
        let mut sources: Vec<_> =
            ancestors.take_while(|node| node.last >= entry.first).map(|node| &node.message).collect();
        sources.reverse();
        sources
    }

    /// Adds an original after `parent`.
    pub fn append(&mut self, parent: Reference, mut message: Message) -> Reference {
        if self.arrival.is_some() && message.provenance().time.is_none() {
            let mut provenance = message.provenance().clone();
            provenance.time = self.arrival;
            message = message.with_provenance(provenance);
        }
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
        self.bytes += message.memory();
        self.tree.push(self.index_of(parent), Entry::new(EntryKind::Original, reference, message));
    }
}
