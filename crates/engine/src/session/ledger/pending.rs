//! The changes that are not committed yet.

use rayon::prelude::*;
use throughline_core::{Commit, Mark, Node, Record, Session, View};
use throughline_policy::Memo;

use super::{Ledger, Step};
use crate::{archive::records, session::lineage::Ancestor};

/// From this many bytes of memory on, a commit is a whole long history that came at once.
const LARGE_COMMIT: usize = 64 << 20;
/// Fewer are not worth another thread.
const NODES_PER_THREAD: usize = 2_048;

/// How far the ledger agrees with the store.
pub(super) struct Saved {
    session: Session,
    tree: usize,
    sent: usize,
    views: usize,
    bytes: usize,
}

#[derive(Default)]
pub(super) struct Pending {
    pub views: Vec<View>,
    records: Vec<Record>,
    marks: Vec<Mark>,
}

impl Saved {
    /// Of a ledger that holds nothing yet.
    pub fn nothing(session: Session) -> Self {
        Self { session, tree: 0, sent: 0, views: 0, bytes: 0 }
    }
}

impl Ledger {
    pub fn add_record(&mut self, record: Record) {
        self.pending.records.push(record);
    }

    pub fn add_marks(&mut self, marks: Vec<Mark>) {
        self.pending.marks.extend(marks);
    }

    /// A commit copies its originals. The memo, which is larger still and only a cache, gives way to a large one.
    pub fn make_room_for_commit(&mut self) {
        if self.bytes - self.saved.bytes >= LARGE_COMMIT {
            self.memo = Memo::default();
        }
    }

    /// The pending changes, or `None` where the store has them all.
    pub fn commit(&self, counter: &str, now: u64) -> Option<Commit> {
        if self.session == self.saved.session && self.session.revision > 0 && self.pending.records.is_empty() {
            return None;
        }
        let mut commit = Commit::after(self.session.clone());
        commit.session.updated = now;
        let steps = self.tree.steps();
        let node = |step: &Step| Node::of(step.entry.last, self.parent_of(step), &step.entry.message);
        // On the planner's threads, whose allocator can use again what `make_room_for_commit` has freed.
        commit.nodes = steps[self.saved.tree..].par_iter().with_min_len(NODES_PER_THREAD).map(node).collect();
        commit.views.clone_from(&self.pending.views);
        commit.marks.clone_from(&self.pending.marks);
        commit.records.clone_from(&self.pending.records);
        let unsaved = steps.iter().filter(|step| !step.is_count_saved);
        let counts: Vec<_> = unsaved.filter_map(|step| Some((step.entry.last, *step.tokens.get()?))).collect();
        if !counts.is_empty() {
            let key = format!("{}{}", records::counts_prefix(counter), commit.session.revision);
            commit.records.push(records::record(key, &counts));
        }
        Some(commit)
    }

    /// Notes that the store now holds all that is in memory, as `session`.
    pub fn mark_saved(&mut self, session: Session) {
        let tree = self.tree.steps().len();
        let sent = self.sent.steps().len();
        self.saved = Saved { session: session.clone(), tree, sent, views: self.views.len(), bytes: self.bytes };
        for step in self.tree.steps_mut() {
            step.is_count_saved = step.tokens.get().is_some();
        }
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
