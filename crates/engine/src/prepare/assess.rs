//! The budget, and whether a draft must be compacted.
//!
//! Under a trigger, a compaction must also leave the agent room to go on. Call *the room* what the window has left
//! beside what is in force.
//!
//! - The default budget takes at most half of the room, and a `--budget` at most three quarters.
//! - It also takes at most half of what `--compact-at` leaves, or a small size would never be worth a compaction.
//! - A long request makes the default budget grow. If you paste a 20K-token file into a 200K window, it grows from 25K
//!   to 32.5K, so that 12.5K remains for the history. It still takes at most half of the room.
//! - Results that the model has not read yet stay whole, and so does all that came after a hand-over note. With 30K
//!   tokens of them, the default budget grows from 25K to 50K. For them it may take two thirds of the room, and in a
//!   plugin three fifths of the size before. If they would fill over three quarters of that, or of a `--budget`, they
//!   are cut, and say so.
//! - If the default budget cannot be met, it grows to 90% of the room rather than stop the agent. A `--budget` that
//!   cannot be met is an error.

use throughline_core::{Entry, EntryKind, Reference, Role};
use throughline_policy::{CompactAt, Decision, Gate, Situation, Trigger, Verdict, media::has_media, rot_score};

use super::{
    draft::Draft,
    in_force,
    inputs::Inputs,
    media,
    window::{TokenRatio, logged_reports, window},
};
use crate::{
    compact::is_near,
    session::ledger::{Measured, SentView},
};

/// A decision, with the sizes that follow from it in our own count.
pub(super) struct Assessment {
    pub decision: Decision,
    /// What a compaction aims for.
    pub budget: usize,
    /// The part of it that is left for the past.
    pub room: usize,
    /// What a default budget may grow to for the newest messages. The window then holds the reply and further steps.
    pub ceiling: usize,
    /// Whether it is time to ask for a note.
    pub is_near: bool,
    /// The most that is still worth trying when that cannot be met.
    pub last_resort: usize,
    /// The latest usage that holds for the draft.
    pub measured: Option<Measured>,
}

/// `chosen` is the user's budget, if that is to hold.
pub(super) fn assess(inputs: &Inputs, draft: &Draft, chosen: Option<usize>) -> Assessment {
    let window = window(inputs);
    let ratio = TokenRatio::of(&inputs.observed);
    let in_force = in_force::tokens(inputs, draft);
    let fixed = inputs.fixed + in_force;

    let overflow = inputs.observed.feedback.overflow.filter(|_| draft.extends);
    let limit = overflow.and_then(|overflow| overflow.window).map_or(window, |named| named.min(window));
    let mut room = ratio.ours(limit).saturating_sub(fixed);
    // Where pictures can go, the text need not shrink for their sake.
    if overflow.is_some() || (media::was_refused(inputs, draft) && !has_media(&draft.entries)) {
        room = room.min(draft.tokens().saturating_sub(in_force));
    }
    let budget = budget(inputs, draft, chosen, fixed, room);

    let measured = measured(inputs, draft);
    let since = draft.compacted_at.unwrap_or_default();
    let mut now = Situation::default();
    now.tokens = providers_count(inputs, draft, measured);
    now.window = window;
    now.compact_at = inputs.request.settings.compact_at;
    now.fixed = ratio.theirs(fixed);
    now.target = ratio.theirs(budget);
    now.rot = rot_score(&draft.entries[draft.entries.partition_point(|entry| entry.last <= since)..]);
    now.overflowed = overflow.is_some();
    now.carried = ratio.theirs(carried(draft, since, budget.saturating_sub(inputs.fixed)));
    now.idle = last_request_time(inputs, draft).map(|time| inputs.time.saturating_sub(time));
    // Finding the terms takes a pass over the whole request.
    if inputs.request.settings.trigger == Some(Trigger::Economy) {
        now.cache = inputs.codec.cache_terms(&inputs.request.transcript);
    }

    let messages = draft.entries.iter().map(|entry| &entry.message);
    Assessment {
        decision: decision(inputs, draft, &now, budget),
        budget,
        room: budget.saturating_sub(fixed),
        ceiling: fixed + room / 3 * 2,
        is_near: is_near(now, messages.zip(draft.sizes.iter().copied()), &inputs.request.settings),
        last_resort: fixed + room / 10 * 9,
        measured,
    }
}

/// What a compaction aims for, where `fixed` tokens cannot shrink and the window has `room` for more.
fn budget(inputs: &Inputs, draft: &Draft, chosen: Option<usize>, fixed: usize, room: usize) -> usize {
    let settings = &inputs.request.settings;
    let wanted = chosen.unwrap_or_else(|| inputs.planner.default_budget(fixed, window(inputs)));
    if settings.trigger.is_none() {
        return wanted;
    }
    if chosen.is_some() {
        return wanted.min(fixed + room / 4 * 3);
    }
    let wanted = half_way_to_chosen_size(inputs, fixed).map_or(wanted, |half_way| wanted.min(half_way));
    // A long request must leave half of the usual room to the history.
    let with_request = fixed.midpoint(wanted) + newest_request(inputs, draft);
    let ceiling = fixed + room / 2;
    wanted.max(with_request).min(ceiling)
}

/// `None` without `--compact-at`, or where what is in force nearly fills that size, so that it cannot be kept to.
fn half_way_to_chosen_size(inputs: &Inputs, fixed: usize) -> Option<usize> {
    const LEAST_ROOM: usize = 2_000;
    let size = match inputs.request.settings.compact_at? {
        CompactAt::Tokens(size) => size,
        CompactAt::Percent(percent) => window(inputs) / 100 * percent,
        _ => return None,
    };
    let size = TokenRatio::of(&inputs.observed).ours(size);
    (size >= fixed + LEAST_ROOM).then(|| fixed.midpoint(size))
}

/// The draft's size as the provider will count it: its last figure, and an estimate of what came since.
fn providers_count(inputs: &Inputs, draft: &Draft, measured: Option<Measured>) -> usize {
    let ratio = TokenRatio::of(&inputs.observed);
    let estimate = ratio.theirs(inputs.fixed + draft.tokens());
    let from = |then: Measured| (then.reported + estimate).saturating_sub(ratio.theirs(then.counted));
    let host_has_compacted = !inputs.request.transcript.host_summaries.is_empty();
    let may_be_cut = inputs.observed.learned.is_some_and(|learned| learned.cuts_silently);
    match (measured, logged_usage(inputs, draft)) {
        (Some(measured), _) if may_be_cut => from(measured).max(estimate),
        (Some(measured), _) => from(measured),
        // The host measured what was left after its own compaction, but the log stands for the whole history.
        (None, Some(logged)) if host_has_compacted => from(logged).max(estimate),
        (None, Some(logged)) => from(logged),
        (None, None) => estimate,
    }
}

fn decision(inputs: &Inputs, draft: &Draft, now: &Situation, budget: usize) -> Decision {
    let settings = &inputs.request.settings;
    if inputs.request.resumes() {
        return now.decision(Verdict::Healthy, Gate::None, "the request resumes a reply, so it cannot change");
    }
    if media::was_refused(inputs, draft) {
        return now.decision(Verdict::Compact, Gate::Overflow, "the provider refused the last request as too large");
    }
    let mut decision = match settings.trigger {
        Some(trigger) => trigger.decide(now, &settings.prices),
        None if inputs.fixed + draft.tokens() > budget => {
            now.decision(Verdict::Compact, Gate::Budget, "the history is over the budget")
        }
        None => now.decision(Verdict::Healthy, Gate::None, "the history is within the budget"),
    };
    if decision.verdict != Verdict::Compact && media::is_over_limit(inputs, draft) {
        let reason = "the request has more pictures, pages or bytes than its provider takes, or than are to be kept";
        decision = now.decision(Verdict::Compact, Gate::Media, reason);
    }
    if decision.verdict == Verdict::Compact && settings.trigger.is_some() && is_retry(inputs, draft) {
        return now.decision(
            Verdict::Advise,
            decision.gate,
            "a compaction is due, but a retry must send the same bytes",
        );
    }
    decision
}

/// Whether the previous request was this very one, and nothing since has shown that it must change. What we
/// attached to it, or time itself, must not tip the trigger.
fn is_retry(inputs: &Inputs, draft: &Draft) -> bool {
    let settings = &inputs.request.settings;
    let is_same = |view: &SentView| {
        view.leaf == inputs.aligned.leaf
            && view.details.messages == draft.inherited
            && view.details.tokens == inputs.fixed + draft.tokens()
            && view.details.model == inputs.request.transcript.model
            && view.details.settings == Some(settings.name())
    };
    let is_unanswered = inputs.observed.feedback.usage.is_none() || settings.repeats_are_retries;
    inputs.previous().is_some_and(is_same) && is_unanswered && inputs.observed.feedback.overflow.is_none()
}

/// Usage belongs to the request that it measured, so a compaction leaves it behind.
fn measured(inputs: &Inputs, draft: &Draft) -> Option<Measured> {
    let details = &inputs.previous().filter(|_| draft.extends)?.details;
    let reported = inputs.observed.feedback.usage.map(|usage| usage.input);
    let measured = reported.map(|reported| Measured { reported, counted: details.tokens }).or(details.measured);
    measured.filter(|_| details.model == inputs.request.transcript.model)
}

/// The last usage in a log, unless the host or we compacted after it.
fn logged_usage(inputs: &Inputs, draft: &Draft) -> Option<Measured> {
    let transcript = &inputs.request.transcript;
    let since = transcript.host_summaries.last().map_or(0, |summary| summary.after);
    let (usage, reply) = logged_reports(inputs.aligned.client_list.get(since..)?).next_back()?;
    let before = draft.entries.iter().zip(&draft.sizes).filter(|(entry, _)| entry.last < reply);
    let counted = inputs.fixed + before.map(|(_, size)| size).sum::<usize>();
    draft.compacted_at.is_none().then_some(Measured { reported: usage.input, counted })
}

fn last_request_time(inputs: &Inputs, draft: &Draft) -> Option<u64> {
    let replies = inputs.request.transcript.messages.iter().rev().filter(|message| message.role() == Role::Assistant);
    let logged = replies.take(1).find_map(|message| message.provenance().time);
    inputs.previous().filter(|_| draft.extends).map(|view| view.details.time).max(logged)
}

/// The size of the last message that the user typed, without a checkpoint or instructions that it holds.
fn newest_request(inputs: &Inputs, draft: &Draft) -> usize {
    let is_typed = |entry: &Entry| entry.message.typed().next().is_some();
    let Some(at) = draft.entries.iter().rposition(is_typed) else { return 0 };
    let Entry { kind, message, .. } = &draft.entries[at];
    if *kind == EntryKind::Checkpoint || !message.effects().directives.is_empty() {
        message.typed().map(|text| inputs.counter.count(text)).sum()
    } else {
        draft.sizes[at]
    }
}

/// The tokens above `target` that each request since the compaction at `since` carried, this one included.
fn carried(draft: &Draft, since: Reference, target: usize) -> usize {
    let mut size = 0_usize;
    let mut carried = 0;
    let mut replying = false;
    for (entry, tokens) in draft.entries.iter().zip(&draft.sizes) {
        let was_replying = std::mem::replace(&mut replying, entry.message.role() == Role::Assistant);
        if replying && !was_replying && entry.first > since {
            carried += size.saturating_sub(target);
        }
        size += tokens;
    }
    carried + size.saturating_sub(target)
}
