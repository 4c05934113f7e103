use rustc_hash::FxHashSet;
use throughline_core::{Entry, EntryKind, Message, Reference, Result, Session, View};

use super::{References, branch::Branch};
use crate::{
    Engine,
    session::{
        ledger::Ledger,
        lineage::{Ancestor, holder_of},
    },
};

/// What the model that searches can see already, and what it may find.
#[derive(Default)]
pub(crate) struct VisibleText {
    /// The end of its branch.
    pub leaf: Reference,
    /// The originals on its branch, where that is known.
    pub branch: Option<Branch>,
    /// Whether it may find what is on other branches.
    pub admits_rewound: bool,
    /// The only originals that it asks about, if it names some.
    pub range: Option<References>,
    /// The checkpoint, and other text of ours that it sees.
    pub shown: String,
    /// The originals that it sees whole.
    whole: FxHashSet<Reference>,
    /// It also sees all that came after this original.
    since: Option<Reference>,
}

impl VisibleText {
    /// From a list that is about to be sent.
    pub fn of_entries(ledger: &Ledger, leaf: Reference, entries: &[Entry]) -> Self {
        let branch = Some(Branch::of(ledger.branch(leaf).map(|step| step.entry.last)));
        let mut visible = Self { leaf, branch, ..Self::default() };
        entries.iter().for_each(|entry| visible.add(entry.kind, entry.first, entry.last, Some(&entry.message)));
        visible
    }

    /// From a host's own compaction: it sees `shown`, and all on its branch that came after `since`.
    pub fn of_all_after(since: Reference, branch: Branch, shown: String) -> Self {
        Self { branch: Some(branch), shown, since: Some(since), ..Self::default() }
    }

    fn add(&mut self, kind: EntryKind, first: Reference, last: Reference, message: Option<&Message>) {
        if matches!(kind, EntryKind::Original | EntryKind::Edited | EntryKind::Recall) {
            self.whole.extend((first.0..=last.0).map(Reference));
        }
        for (text, _) in message
            .filter(|_| matches!(kind, EntryKind::Checkpoint | EntryKind::Recall))
            .into_iter()
            .flat_map(Message::texts)
        {
            self.shown.extend([text, "\n"]);
        }
    }

    pub fn is_on_branch(&self, reference: Reference) -> bool {
        self.branch.as_ref().is_none_or(|branch| branch.contains(reference))
    }

    pub fn admits(&self, reference: Reference) -> bool {
        let is_in_range = self.range.as_ref().is_none_or(|range| range.contains(reference));
        is_in_range && (self.admits_rewound || self.is_on_branch(reference))
    }

    pub fn sees(&self, reference: Reference) -> bool {
        (self.whole.contains(&reference) || self.since.is_some_and(|since| reference > since))
            && self.is_on_branch(reference)
    }
}

impl Engine {
    /// From the store, reading no more than the latest compaction.
    pub(crate) async fn visible(&self, session: &Session, lineage: &[Ancestor], branch: Branch) -> Result<VisibleText> {
        let mut visible = VisibleText { branch: Some(branch), ..VisibleText::default() };
        let holder = session.compaction.and_then(|id| Some((id, holder_of(lineage, id)?)));
        let Some((id, holder)) = holder else { return Ok(visible) };
        // Its last message may have had a note that the client has taken off since.
        let is_in_use = |view: &View| {
            let checkpoint = view.entries.iter().find(|entry| entry.kind == EntryKind::Checkpoint);
            visible.is_on_branch(view.leaf)
                || checkpoint.is_some_and(|checkpoint| visible.is_on_branch(checkpoint.last))
        };
        if let Some(view) = self.store.views(holder, id..=id).await?.pop().filter(is_in_use) {
            visible.since = Some(view.leaf);
            for entry in &view.entries {
                let raw =
                    entry.raw.as_ref().filter(|_| entry.kind > EntryKind::Edited && entry.kind != EntryKind::Stub);
                let message = raw.map(|raw| self.codec.parse(view.format, raw)).transpose()?;
                visible.add(entry.kind, entry.first, entry.last, message.as_ref());
            }
        }
        Ok(visible)
    }
}
