//! What a session that we compacted was billed, beside what its host alone would have sent.

use throughline_core::{Reference, Transcript};
use throughline_engine::{Gate, Inspection};
use throughline_policy::Situation;

use super::{Assumptions, Bill, requests::Requests, simulation::cached};

/// One request.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Comparison {
    /// The first message of its reply.
    pub reply: Reference,
    /// When, in seconds since 1970.
    pub time: Option<u64>,
    /// What the provider reported.
    pub billed: Bill,
    /// What it would have reported without us.
    pub alone: Bill,
}

/// Each request whose usage is archived.
///
/// Alone, the host's context would have grown on to its limit. It would then have asked its model for a summary, and
/// been as small as ours was made. Our own notes are no requests, and the caller must add them.
pub fn against_host_alone(session: &Inspection, assumptions: &Assumptions) -> Vec<Comparison> {
    let originals = &session.originals;
    let Some(newest) = originals.last() else { return Vec::new() };
    let mut log = Transcript::new(newest.message.format(), originals.iter().map(|it| it.message.clone()).collect());
    let mut early = Vec::new();
    let mut asked = Vec::new();
    let mut limit = assumptions.agents_limit.unwrap_or(usize::MAX);
    for compaction in session.requests.iter().filter(|request| !request.sections.is_empty()) {
        let after = originals.partition_point(|original| original.reference <= compaction.leaf);
        log.host_summaries.push(throughline_core::HostSummary::new(after, ""));
        if compaction.decision.gate == Gate::Budget {
            asked.push(after);
        } else {
            early.push(after);
            // No host waits until its window is quite full.
            limit = limit.min(compaction.decision.window / 100 * 85);
        }
    }
    let Some(requests) = Requests::of(&log) else { return Vec::new() };

    let mut alone = Situation::default();
    alone.fixed = requests.fixed;
    alone.cache = assumptions.prices.over(requests.cache);
    let mut comparisons: Vec<Comparison> = Vec::new();
    let mut messages_before = 0;
    for request in &requests.all {
        let size = request.usage.input;
        let is_just_before = |after: &usize| (messages_before + 1..=request.messages).contains(after);
        let is_early = early.iter().any(is_just_before);
        let size_before = alone.tokens;
        let is_as_billed = !is_early && request.follows_host_compaction;
        if is_early {
            alone.target = size;
        }
        alone.tokens = if is_as_billed || comparisons.is_empty() {
            size
        } else {
            alone.tokens.saturating_add_signed(request.growth)
        };
        let is_compacted = alone.tokens >= limit && alone.tokens > size;
        if is_compacted {
            alone.tokens = alone.target;
        }
        alone.idle = comparisons.last().and_then(|before| Some(request.time?.saturating_sub(before.time?)));

        let billed = Bill::as_logged(request, assumptions);
        let read = cached(request, &alone, is_compacted);
        let simulated = Bill::of(request, alone.tokens, read, is_compacted, assumptions);
        let mut bill = if alone.tokens == size && !is_compacted { billed } else { simulated };
        if is_compacted || asked.iter().any(is_just_before) {
            bill += Bill::of_hand_over(size_before, assumptions);
        }
        let reply = originals[request.messages].reference;
        comparisons.push(Comparison { reply, time: request.time, billed, alone: bill });
        messages_before = request.messages;
    }
    comparisons
}
