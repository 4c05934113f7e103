//! The originals on one branch of a session's tree.

use std::ops::RangeInclusive;

use throughline_core::Reference;

/// Ascending runs of references. A branch has one more run for each fork that it passes, however long it is.
#[derive(Debug, Default)]
pub(crate) struct Branch(Vec<RangeInclusive<Reference>>);

impl Branch {
    /// `leaf` and all that comes before it. `forks` has the first original and each that does not follow the one before
    /// it, with their parents, ascending.
    pub fn to(leaf: Reference, forks: &[(Reference, Reference)]) -> Self {
        let mut runs = Vec::new();
        let mut last = leaf;
        for &(first, parent) in forks.iter().rev() {
            if first <= last {
                runs.push(first..=last);
                last = if parent < first { parent } else { Reference(0) };
            }
        }
        // What it goes on from: nothing, or an original of a session that was forgotten.
        runs.push(last..=last);
        runs.reverse();
        Self(runs)
    }

    /// These references, which ascend.
    pub fn of(references: impl Iterator<Item = Reference>) -> Self {
        let mut runs = Vec::<RangeInclusive<Reference>>::new();
        for reference in references {
            match runs.last_mut() {
                Some(run) if run.end().0 + 1 == reference.0 => *run = *run.start()..=reference,
                _ => runs.push(reference..=reference),
            }
        }
        Self(runs)
    }

    /// Its oldest original.
    pub fn root(&self) -> Option<Reference> {
        self.0.iter().map(|run| *run.start()).find(|start| start.0 > 0)
    }

    /// The same, after the part of `earlier` that comes before its root.
    pub fn after(mut self, earlier: Self) -> Self {
        let Some(root) = self.root() else { return self };
        let before = earlier.0.into_iter().filter(|run| *run.start() < root);
        self.0.retain(|run| *run.start() >= root);
        self.0.splice(0..0, before.map(|run| *run.start()..=Reference(run.end().0.min(root.0 - 1))));
        self
    }

    pub fn contains(&self, reference: Reference) -> bool {
        let at = self.0.partition_point(|run| *run.end() < reference);
        self.0.get(at).is_some_and(|run| run.contains(&reference))
    }

    /// Drops its newest original, if it is this one.
    pub fn remove_leaf(&mut self, leaf: Reference) {
        if let Some(run) = self.0.pop_if(|run| *run.end() == leaf)
            && *run.start() < leaf
        {
            self.0.push(*run.start()..=Reference(leaf.0 - 1));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn members(branch: &Branch) -> Vec<u64> {
        (1..9).filter(|&number| branch.contains(Reference(number))).collect()
    }

    #[test]
    fn a_branch_leaves_out_what_a_fork_abandoned() {
        let links = [(1, 0), (5, 2), (7, 4)];
        let links = links.map(|(reference, parent)| (Reference(reference), Reference(parent)));
        assert_eq!(members(&Branch::to(Reference(7), &links)), [1, 2, 3, 4, 7]);

        let mut branch = Branch::to(Reference(6), &links);
        assert_eq!(members(&branch), [1, 2, 5, 6]);
        for leaf in [6, 5, 1] {
            branch.remove_leaf(Reference(leaf));
        }
        assert_eq!(members(&branch), [1, 2]);
    }
}
