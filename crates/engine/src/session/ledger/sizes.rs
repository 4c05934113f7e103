//! Sizes in tokens, for which each original is counted once, and in memory.

use rayon::prelude::*;
use throughline_core::{Entry, EntryKind, Original, Reference, TokenCounter};

use super::{Ledger, Step};

/// Below this many uncounted messages, a second thread costs more than it saves.
const PARALLEL_COUNT_FROM: usize = 16;

impl Step {
    pub fn size(&self, counter: &dyn TokenCounter) -> usize {
        *self.tokens.get_or_init(|| counter.message(&self.entry.message))
    }
}

impl Ledger {
    /// About how many bytes of memory it holds. Its lists may have twice the room that they need.
    pub fn memory(&self) -> usize {
        let steps = self.tree.steps().len() + self.sent.steps().len();
        self.bytes + 2 * (steps * size_of::<Step>() + size_of_val(&self.views[..])) + self.memo.memory()
    }

    /// The branch to `leaf`, each message with its size.
    pub fn originals(&self, leaf: Reference, counter: &dyn TokenCounter) -> Vec<Original> {
        self.count(self.tree.path(self.index_of(leaf)), counter);
        let original = |step: &Step| Original::new(step.entry.last, step.entry.message.clone(), step.size(counter));
        self.branch(leaf).map(original).collect()
    }

    /// Counts the originals among `entries` that were never counted.
    pub fn count_originals(&self, entries: &[Entry], counter: &dyn TokenCounter) {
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

    fn count(&self, mut steps: Vec<usize>, counter: &dyn TokenCounter) {
        let tree = self.tree.steps();
        steps.retain(|&at| tree[at].tokens.get().is_none());
        let count = |&at: &usize| {
            tree[at].size(counter);
        };
        if steps.len() < PARALLEL_COUNT_FROM { steps.iter().for_each(count) } else { steps.par_iter().for_each(count) }
    }
}
