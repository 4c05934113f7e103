use std::sync::OnceLock;

use throughline_core::{Entry, Reference};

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
        at
    }

    pub fn truncate(&mut self, len: usize) {
        for at in (len..self.steps.len()).rev() {
            self.children_mut(self.steps[at].parent).pop();
        }
        self.steps.truncate(len);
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
