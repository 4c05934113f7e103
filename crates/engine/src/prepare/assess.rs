//! The window, the budget, and whether a draft must be compacted.

use throughline_core::{Entry, EntryKind, Reference, Role};
use throughline_policy::{
    DEFAULT_WINDOW, Decision, Gate, Situation, Verdict, internal::window_holding, rot_score, window_of,
};

use super::{Work, draft::Draft};
use crate::{
    ledger::{Measured, Sent, Stamp},
    model::{Learned, is_plausible},
};

/// A decision, with the sizes that follow from it in our own count.
pub(super) struct Assessment {
    pub decision: Decision,
    /// What a compaction aims for.
    pub budget: usize,
    /// The part of it that is left for the past.
    pub room: usize,
    /// The most that is still worth trying when that cannot be met.
    pub last_resort: usize,
    /// The latest usage that holds for the draft.
    pub measured: Option<Measured>,
}

impl Work {
    /// The user's setting, else one observed, else a well-known model's; but no more than the client would let it fill.
    pub(super) fn window(&self) -> usize {
        let transcript = &self.request.transcript;
        let assumed = || {
            let listed = transcript.model.as_deref().and_then(window_of).unwrap_or(DEFAULT_WINDOW);
            let logged = transcript.messages.iter().filter_map(|message| message.provenance().usage);
            let earlier = self.previous().and_then(|view| view.stamp.measured).map(|measured| measured.reported);
            let accepted =
                logged.chain(self.feedback.usage).map(|usage| usage.input).chain(earlier).filter(is_plausible).max();
            accepted.filter(|&accepted| accepted > listed).map_or(listed, window_holding)
        };
        let settings = &self.request.settings;
        let observed = transcript.window.or(self.learned.map(|learned| learned.window)).or(self.model.logged_window);
        let usable = || observed.unwrap_or_else(assumed).min(settings.client_window.unwrap_or(usize::MAX));
        settings.window.unwrap_or_else(usable).max(1)
    }

    /// What the session's last overflow taught, while that holds.
    pub(super) fn learned_window(&self) -> Option<Learned> {
        let is_of_model = |stamp: &&Stamp| stamp.model == self.request.transcript.model;
        let refused = self.previous().map(|view| &view.stamp).filter(is_of_model).zip(self.feedback.overflow);
        let new = refused.and_then(|(stamp, overflow)| Learned::of(overflow, stamp, self.model));
        let earlier = || self.ledger.views.iter().map(|view| &view.stamp).rfind(is_of_model)?.learned;
        new.or_else(earlier).filter(|learned| learned.holds(self.time, self.feedback.usage))
    }

    /// The provider's count over ours.
    fn ratio(&self) -> f64 {
        let from_overflow = self.learned.and_then(|learned| learned.ratio);
        let is_newer = self.feedback.overflow.is_some();
        from_overflow.filter(|_| is_newer).or(self.model.ratio).or(from_overflow).unwrap_or(1.0)
    }

    /// Whether the previous request was this very one, and nothing since has shown that it must change. What we
    /// attached to it, or time itself, must not tip the trigger.
    fn is_retry(&self, draft: &Draft) -> bool {
        let settings = &self.request.settings;
        let is_same = |view: &Sent| {
            view.leaf == self.aligned.leaf
                && view.stamp.messages == draft.inherited
                && view.stamp.tokens == self.fixed + draft.tokens()
                && view.stamp.model == self.request.transcript.model
                && view.stamp.settings == Some(settings.name())
        };
        let is_unanswered = self.feedback.usage.is_none() || settings.repeats_are_retries;
        self.previous().is_some_and(is_same) && is_unanswered && self.feedback.overflow.is_none()
    }

    /// The most characters of a new result: in a small window, about a quarter of it.
    pub(super) fn cap(&self) -> Option<usize> {
        self.request.settings.result_cap.map(|cap| cap.min(self.window()))
    }

    pub(super) fn assess(&self, draft: &Draft) -> Assessment {
        let settings = &self.request.settings;
        let window = self.window();
        let in_force = self.tokens_in_force(draft);
        let fixed = self.fixed + in_force;
        let ratio = self.ratio();
        let theirs = |ours: usize| (ours as f64 * ratio) as usize;
        let counted = self.fixed + draft.tokens();
        let from = |Measured { reported, counted: then }| (reported + theirs(counted)).saturating_sub(theirs(then));
        let measured = self.measured(draft);
        let tokens = match (measured, self.logged_usage(draft)) {
            (Some(measured), _) => from(measured),
            // The host measured what was left after its own compaction, but the log stands for the whole history.
            (None, Some(logged)) if !self.request.transcript.host_summaries.is_empty() => {
                from(logged).max(theirs(counted))
            }
            (None, Some(logged)) => from(logged),
            (None, None) => theirs(counted),
        };
        let overflow = self.feedback.overflow.filter(|_| draft.extends);
        let limit = overflow.and_then(|overflow| overflow.window).map_or(window, |named| named.min(window));
        let mut room = ((limit as f64 / ratio) as usize).saturating_sub(fixed);
        if overflow.is_some() {
            room = room.min(draft.tokens().saturating_sub(in_force));
        }
        let wanted = settings.budget.unwrap_or_else(|| settings.policy.default_budget(fixed, window));
        let budget = match (settings.trigger, settings.budget) {
            (None, _) => wanted,
            (Some(_), Some(_)) => wanted.min(fixed + room / 4 * 3),
            // The newest request is kept whole, and must leave half of the usual room to all that came before it.
            (Some(_), None) => wanted.max(fixed.midpoint(wanted) + self.newest_request(draft)).min(fixed + room / 2),
        };
        let since = draft.compacted_at.unwrap_or_default();
        let mut now = Situation::default();
        (now.tokens, now.window, now.fixed, now.target) = (tokens, window, theirs(fixed), theirs(budget));
        now.rot = rot_score(&draft.entries[draft.entries.partition_point(|entry| entry.last <= since)..]);
        now.overflowed = overflow.is_some();
        now.carried = theirs(carried(draft, since, budget.saturating_sub(self.fixed)));
        now.idle = self.last_request_time(draft).map(|time| self.time.saturating_sub(time));
        let decision = match settings.trigger {
            Some(trigger) => match trigger.decide(&now, &settings.prices) {
                due if due.verdict == Verdict::Compact && self.is_retry(draft) => {
                    now.decision(Verdict::Advise, due.gate, "a compaction is due, but a retry must send the same bytes")
                }
                decision => decision,
            },
            None if counted > budget => now.decision(Verdict::Compact, Gate::Budget, "the history is over the budget"),
            None => now.decision(Verdict::Healthy, Gate::None, "the history is within the budget"),
        };
        Assessment {
            decision,
            budget,
            room: budget.saturating_sub(fixed),
            last_resort: fixed + room / 10 * 9,
            measured,
        }
    }

    /// Usage belongs to the request that it measured, so a compaction leaves it behind.
    fn measured(&self, draft: &Draft) -> Option<Measured> {
        let stamp = &self.previous().filter(|_| draft.extends)?.stamp;
        let reported = self.feedback.usage.map(|usage| usage.input);
        let measured = reported.map(|reported| Measured { reported, counted: stamp.tokens }).or(stamp.measured);
        measured.filter(|_| stamp.model == self.request.transcript.model)
    }

    /// The last usage in a log, unless the host or we compacted after it.
    fn logged_usage(&self, draft: &Draft) -> Option<Measured> {
        let transcript = &self.request.transcript;
        let since = transcript.host_summaries.last().map_or(0, |summary| summary.after);
        let (usage, reply) = self.aligned.mirror.get(since..)?.iter().rev().find_map(|entry| {
            entry
                .message
                .provenance()
                .usage
                .filter(|usage| is_plausible(&usage.input))
                .map(|usage| (usage, entry.first))
        })?;
        let before = draft.entries.iter().zip(&draft.sizes).filter(|(entry, _)| entry.last < reply);
        let counted = self.fixed + before.map(|(_, size)| size).sum::<usize>();
        draft.compacted_at.is_none().then_some(Measured { reported: usage.input, counted })
    }

    fn last_request_time(&self, draft: &Draft) -> Option<u64> {
        let replies = self.request.transcript.messages.iter().rev().filter(|message| message.role() == Role::Assistant);
        let logged = replies.take(1).find_map(|message| message.provenance().time);
        self.previous().filter(|_| draft.extends).map(|view| view.stamp.time).max(logged)
    }

    /// The size of the last message that the user typed, without a checkpoint or instructions that it holds.
    fn newest_request(&self, draft: &Draft) -> usize {
        let is_typed = |entry: &Entry| entry.message.typed().next().is_some();
        let Some(at) = draft.entries.iter().rposition(is_typed) else { return 0 };
        let Entry { kind, message, .. } = &draft.entries[at];
        if *kind == EntryKind::Checkpoint || !message.effects().directives.is_empty() {
            message.typed().map(|text| self.engine.counter.count(text)).sum()
        } else {
            draft.sizes[at]
        }
    }
}

/// The tokens above `target` that each request since the compaction at `since` carried, this one included.
fn carried(draft: &Draft, since: Reference, target: usize) -> usize {
    let (mut size, mut carried, mut replying) = (0_usize, 0, false);
    for (entry, tokens) in draft.entries.iter().zip(&draft.sizes) {
        let was_replying = std::mem::replace(&mut replying, entry.message.role() == Role::Assistant);
        if replying && !was_replying && entry.first > since {
            carried += size.saturating_sub(target);
        }
        size += tokens;
    }
    carried + size.saturating_sub(target)
}
