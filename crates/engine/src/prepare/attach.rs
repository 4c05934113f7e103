//! Automatic recall's place in a request.

use throughline_core::{Edit, EntryKind, Result, Role};

use super::{Work, draft::Draft};
use crate::recovery::Sight;

impl Work {
    /// What the user typed in the list's last message, if recall is on and no request has carried that message yet.
    pub(super) fn new_prompt(&self) -> Option<String> {
        let last = self.aligned.mirror.last().filter(|last| last.kind <= EntryKind::Edited)?;
        let is_new = self.previous().is_none_or(|view| view.leaf < last.last);
        let typed: Vec<&str> = last.message.typed().collect();
        (self.request.settings.recall && is_new && !typed.is_empty()).then(|| typed.join("\n"))
    }

    /// Attaches what the new prompt points to, if something is out of view and the request stays within `limit`.
    pub(super) async fn attach_recall(&mut self, draft: &mut Draft, limit: usize) -> Result<()> {
        let is_prompt =
            |last: &&throughline_core::Entry| last.message.role() == Role::User && last.last == self.aligned.leaf;
        let (Some(prompt), Some(last)) = (self.new_prompt(), draft.entries.last().filter(is_prompt)) else {
            return Ok(());
        };
        if draft.compacted_at.is_none() && !draft.entries.iter().any(|entry| entry.kind == EntryKind::Stub) {
            return Ok(());
        }
        if !draft.sections.is_empty() && !self.request.dry_run {
            // What this compaction folded may not be in the store yet, where the index reads it.
            self.engine.save(&mut self.ledger, self.time).await?;
        }
        let sight = Sight::of_entries(&self.ledger, self.aligned.leaf, &draft.entries);
        let Some(passages) = self.engine.recall_for(&self.ledger.lineage, sight, &prompt).await? else { return Ok(()) };
        let Some(message) = self.engine.codec.edit(&last.message, &[Edit::Append(passages)]) else { return Ok(()) };
        let at = draft.entries.len() - 1;
        let added = self.engine.counter.message(&message).saturating_sub(draft.sizes[at]);
        if self.fixed + draft.tokens() + added <= limit {
            let entry = &mut draft.entries[at];
            (entry.kind, entry.message) = (entry.kind.max(EntryKind::Recall), message);
            (draft.recalled, draft.inherited) = (added, draft.inherited.min(at));
            draft.sizes[at] += added;
        }
        Ok(())
    }
}
