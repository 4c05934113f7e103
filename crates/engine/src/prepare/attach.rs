//! Automatic recall's place in a request.

use throughline_core::{Edit, Entry, EntryKind, Reference, Result, Role};

use super::{Work, draft::Draft};
use crate::recovery::Sight;

/// A host can put system turns after the user's message.
fn is_spoken(entry: &Entry) -> bool {
    entry.message.role() != Role::System
}

impl Work {
    /// What the user typed in the list's last message, if recall is on and no request has carried that message yet.
    pub(super) fn new_prompt(&self) -> Option<(Reference, String)> {
        let last = self.aligned.mirror.iter().rfind(|entry| is_spoken(entry))?;
        let is_new = last.kind <= EntryKind::Edited && self.sent_through() < Some(last.last);
        let typed: Vec<&str> = last.message.typed().collect();
        (self.request.settings.recall && is_new && !typed.is_empty()).then(|| (last.last, typed.join("\n")))
    }

    /// Attaches what the new prompt points to, if something is out of view and the request stays within `limit`.
    pub(super) async fn attach_recall(&mut self, draft: &mut Draft, limit: usize) -> Result<()> {
        let (Some((reference, prompt)), Some(at)) = (self.new_prompt(), draft.entries.iter().rposition(is_spoken))
        else {
            return Ok(());
        };
        let last = &draft.entries[at];
        if last.message.role() != Role::User || last.last != reference {
            return Ok(());
        }
        if draft.compacted_at.is_none() && !draft.entries.iter().any(|entry| entry.kind == EntryKind::Stub) {
            return Ok(());
        }
        if !draft.sections.is_empty() && !self.request.dry_run {
            // What this compaction folded may not be in the store yet, where the index reads it.
            self.engine.save(&mut self.ledger, self.time).await?;
        }
        let sight = Sight::of_entries(&self.ledger, reference, &draft.entries);
        let Some(passages) = self.engine.recall_for(&self.ledger.lineage, sight, &prompt).await? else { return Ok(()) };
        let Some(message) = self.engine.codec.edit(&last.message, &[Edit::Append(passages)]) else { return Ok(()) };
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
