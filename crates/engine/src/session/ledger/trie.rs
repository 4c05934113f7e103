use std::{hash::BuildHasher, sync::OnceLock};

use rustc_hash::{FxBuildHasher, FxHashMap};
use throughline_core::{Entry, Message, Reference};

/// Of a step's children this many are always tried, the newest. Older ones are looked up by how they start, since a
/// log can be rewound to one place thousands of times.
const NEWEST_CHILDREN: usize = 64;

/// One message in a tree of lists that share their starts.
pub(crate) struct Step {
    pub entry: Entry,
    /// The newest original that the list up to here stands for.
    pub covers: Reference,
    /// Whether a view ends here.
    pub ends_view: bool,
    /// Whether it holds words that we wrote.
    pub is_derived: bool,
    pub tokens: OnceLock<usize>,
    /// Whether the store has that count.
    pub is_count_saved: bool,
    pub parent: Option<usize>,
    children: Vec<usize>,
}

/// The shape of both the originals and the views, so that one matcher serves both.
#[derive(Default)]
pub(crate) struct Trie {
    steps: Vec<Step>,
    roots: Vec<usize>,
    /// The steps that have too many newer siblings, by their [`opening`] with and without a host's id.
    older: FxHashMap<u64, Vec<usize>>,
}

/// A hash of a message's place and of how it starts.
fn opening(parent: Option<usize>, message: &Message, host_id: HostId<'_>) -> u64 {
    match message.fingerprints().first() {
        Some(first) => FxBuildHasher.hash_one((parent, host_id, first)),
        None => FxBuildHasher.hash_one((parent, host_id, message.raw())),
    }
}

#[derive(Hash)]
enum HostId<'a> {
    Is(Option<&'a str>),
    Any,
}

impl Trie {
    pub fn push(&mut self, parent: Option<usize>, entry: Entry) -> usize {
        let at = self.steps.len();
        let covers = parent.map_or(entry.last, |parent| self.steps[parent].covers.max(entry.last));
        self.steps.push(Step {
            entry,
            covers,
            ends_view: false,
            is_derived: false,
            tokens: OnceLock::new(),
            is_count_saved: false,
            parent,
            children: Vec::new(),
        });
        self.children_mut(parent).push(at);
        if let Some(&older) = self.children(parent).iter().nth_back(NEWEST_CHILDREN) {
            let message = &self.steps[older].entry.message;
            for host_id in [HostId::Is(message.provenance().host_id.as_deref()), HostId::Any] {
                self.older.entry(opening(parent, message, host_id)).or_default().push(older);
            }
        }
        at
    }

    pub fn truncate(&mut self, len: usize) {
        for at in (len..self.steps.len()).rev() {
            self.children_mut(self.steps[at].parent).pop();
        }
        self.steps.truncate(len);
        self.older.values_mut().for_each(|steps| steps.retain(|&at| at < len));
    }

    pub fn steps(&self) -> &[Step] {
        &self.steps
    }

    pub fn steps_mut(&mut self) -> &mut [Step] {
        &mut self.steps
    }

    pub fn step_mut(&mut self, at: usize) -> &mut Step {
        &mut self.steps[at]
    }

    /// The roots, for `None`.
    pub fn children(&self, of: Option<usize>) -> &[usize] {
        of.map_or(&self.roots, |at| &self.steps[at].children)
    }

    /// The children that a list can go on with, if this is its next message.
    pub fn candidates(
        &self,
        of: Option<usize>,
        next: Option<&Message>,
    ) -> impl DoubleEndedIterator<Item = usize> + use<'_> {
        let children = self.children(of);
        let (older, newest) = children.split_at(children.len().saturating_sub(NEWEST_CHILDREN));
        let mut found = Vec::new();
        if let Some(next) = next.filter(|_| !older.is_empty()) {
            // Messages with different ids never match, and one without an id can match any.
            let ids = match next.provenance().host_id.as_deref() {
                Some(id) => vec![HostId::Is(Some(id)), HostId::Is(None)],
                None => vec![HostId::Any],
            };
            found.extend(ids.into_iter().filter_map(|id| self.older.get(&opening(of, next, id))).flatten());
            found.retain(|&at: &usize| self.steps[at].parent == of);
        }
        found.into_iter().chain(newest.iter().copied())
    }

    /// `end`, then its parent, and so on.
    pub fn ancestry(&self, end: Option<usize>) -> impl Iterator<Item = usize> {
        std::iter::successors(end, |&at| self.steps[at].parent)
    }

    /// The steps from a root to `end`.
    pub fn path(&self, end: Option<usize>) -> Vec<usize> {
        let mut path: Vec<usize> = self.ancestry(end).collect();
        path.reverse();
        path
    }

    fn children_mut(&mut self, of: Option<usize>) -> &mut Vec<usize> {
        match of {
            Some(at) => &mut self.steps[at].children,
            None => &mut self.roots,
        }
    }
}
