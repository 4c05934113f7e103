//! What a client does to its own history: it compacts it, or rewrites it.

use throughline_core::{Entry, EntryKind, Pin, Reference};
use throughline_policy::{
    Brief,
    internal::{InForce, Scope, checkpoint_beside_summary},
};

use super::{Work, draft::Draft};
use crate::align::holds_providers_summary;

/// What is added to a client's own summary takes at most this part of the window, and this many tokens.
const SUPPLEMENT_SHARE: usize = 16;
const SUPPLEMENT_TOKENS: usize = 6_000;

/// One edit is the user's doing. After this many in a row it is the client's habit.
const HABIT: u8 = 3;
const COST_OF_REWRITES: &str = "the client changes an early message in every request, so each one is archived again, \
    compacted anew, and misses the provider's cache; put what changes, such as the time, into the newest message";

impl Work {
    /// Whether the client has compacted by itself, and no request of ours has followed yet.
    pub(super) fn follows_client_compaction(&self) -> bool {
        self.request.settings.trigger.is_some() && self.summarized_through().is_some()
    }

    fn summarized_through(&self) -> Option<Reference> {
        self.previous()?.stamp.client_compacted
    }

    /// The draft after a checkpoint with what the client's summary left out: pins, the state and the user's rules.
    pub(super) fn supplemented(&mut self, draft: Draft, limit: usize, pins: &[Pin]) -> Draft {
        let through = self.summarized_through().unwrap_or_default();
        let room = limit.saturating_sub(self.fixed + draft.tokens());
        let budget = (self.window() / SUPPLEMENT_SHARE).min(SUPPLEMENT_TOKENS).min(room);
        let mut entries = draft.entries;
        // Nothing may stand before a provider's own summary.
        if !entries.first().is_some_and(|first| holds_providers_summary(&first.message)) {
            let text = self.supplement(through, &entries, budget, pins);
            let message = self.engine.codec.user_text(self.request.format(), &text);
            entries.insert(0, Entry::new(EntryKind::Checkpoint, through, message));
        }
        let must_alternate = super::compact::alternates(&self.request.transcript.messages);
        let supplemented = self.finish_anew(entries, None, must_alternate);
        Draft { capped: draft.capped, ..supplemented }
    }

    fn supplement(&mut self, through: Reference, beside: &[Entry], budget: usize, pins: &[Pin]) -> String {
        let counter = &*self.engine.counter;
        let history = self.ledger.originals(through, counter);
        let past = InForce::of(&history, &Scope::default(), counter).past();
        let mut brief = Brief::new(&past.history, budget, counter);
        brief.pins = pins;
        brief.memo = Some(&self.ledger.memo);
        let in_view: Vec<&str> = beside.iter().flat_map(|entry| entry.message.texts()).map(|(text, _)| text).collect();
        checkpoint_beside_summary(&brief, &in_view.join("\n"))
    }

    /// Counts the requests in a row that changed an early message, and says once what that costs. `in_other_sessions` is
    /// the count so far where each of them began a session.
    pub(super) fn count_rewrites(&mut self, in_other_sessions: Option<u8>) {
        let in_this_session = self.ledger.views.last().and_then(|view| view.stamp.rewrites);
        let before = in_this_session.max(in_other_sessions).unwrap_or(0);
        let is_rewrite = self.aligned.rewrites || in_other_sessions.is_some();
        self.rewrites = if before >= HABIT { Some(HABIT) } else { is_rewrite.then_some(before + 1) };
        if before < HABIT && self.rewrites == Some(HABIT) {
            self.notes.push(COST_OF_REWRITES.to_owned());
        }
    }
}
