//! The shape of a session's tree. It is noted now and then, so that recall need not read every link at every prompt.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use throughline_core::{ArchiveId, RecordScope, Reference, Result, Session};

use super::branch::Branch;
use crate::{Engine, archive::records, session::lineage::Ancestor};

/// The note is brought up to date when it is this many originals behind.
const MAX_BEHIND: u64 = 256;
const PATIENCE: Duration = Duration::from_millis(200);

/// An archive's tree up to an original. Links never change, so a note of any age holds.
#[derive(Default, Serialize, Deserialize)]
struct Forks {
    through: Reference,
    /// The first original and each that does not follow the one before it, with their parents, ascending.
    links: Vec<(Reference, Reference)>,
}

impl Forks {
    fn extend(&mut self, later_links: Vec<(Reference, Reference)>) {
        for (reference, parent) in later_links {
            let follows = !self.links.is_empty() && parent == self.through && reference.0 == parent.0 + 1;
            if !follows {
                self.links.push((reference, parent));
            }
            self.through = reference;
        }
    }
}

impl Engine {
    /// `leaf` and all that comes before it.
    pub(crate) async fn ancestors(&self, lineage: &[Ancestor], leaf: Reference) -> Result<Branch> {
        let mut links = Vec::new();
        let mut newest = Reference(0);
        for ancestor in lineage {
            let mut forks = self.noted_forks(ancestor.archive).await?;
            forks.extend(self.store.links_after(ancestor.archive, forks.through).await?);
            links.extend(forks.links.into_iter().filter(|(reference, _)| *reference <= ancestor.newest));
            newest = newest.max(forks.through.min(ancestor.newest));
        }
        Ok(Branch::to(leaf, if leaf <= newest { &links } else { &[] }))
    }

    /// What the model at `leaf` may find: its ancestors, and what they inherit.
    pub(crate) async fn branch_at(&self, lineage: &[Ancestor], leaf: Reference) -> Result<Branch> {
        self.with_inherited(lineage, self.ancestors(lineage, leaf).await?).await
    }

    /// A subagent's session begins with a root of its own. That branch also inherits the parent's current branch, as far
    /// as the parent had come by then. A later root, as after the history was cleared, inherits nothing.
    pub(super) async fn with_inherited(&self, lineage: &[Ancestor], mut branch: Branch) -> Result<Branch> {
        for (at, parent) in lineage.iter().enumerate().rev().skip(1) {
            if branch.root() == Some(Reference(parent.newest.0 + 1))
                && let Some(now) = self.store.session(&parent.key).await?
            {
                let its_lineage = [&lineage[..at], &[Ancestor::whole(&now)]].concat();
                branch = branch.after(self.ancestors(&its_lineage, now.leaf).await?);
            }
        }
        Ok(branch)
    }

    /// Notes the session's tree, if the last note is far behind.
    pub(crate) async fn note_forks(&self, session: &Session) -> Result<()> {
        if session.messages < MAX_BEHIND {
            return Ok(());
        }
        let mut forks = self.noted_forks(session.archive).await?;
        if session.newest.0 >= forks.through.0 + MAX_BEHIND {
            forks.extend(self.store.links_after(session.archive, forks.through).await?);
            let note = records::record(records::FORKS, &forks);
            let scope = RecordScope::Session(session.archive);
            // It only saves time, so recall goes on where the store is busy, full or read-only.
            let _ = tokio::time::timeout(PATIENCE, self.store.put_record(&scope, &note)).await;
        }
        Ok(())
    }

    async fn noted_forks(&self, archive: ArchiveId) -> Result<Forks> {
        Ok(self.recorded(&RecordScope::Session(archive), records::FORKS).await?.unwrap_or_default())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_first_link_and_forks_are_noted_wherever_the_note_ended() {
        let links =
            |pairs: &[(u64, u64)]| pairs.iter().map(|&(own, parent)| (Reference(own), Reference(parent))).collect();
        let all = [(3, 2), (4, 3), (5, 2), (6, 5), (7, 4), (8, 7)];
        for noted in 0..=all.len() {
            let mut forks = Forks::default();
            forks.extend(links(&all[..noted]));
            forks.extend(links(&all[noted..]));
            assert_eq!((forks.through, forks.links), (Reference(8), links(&[(3, 2), (5, 2), (7, 4)])));
        }
    }
}
