//! What a client does to its own history: it compacts it, or rewrites it.

use throughline_core::{Entry, EntryKind, Pin, Reference};
use throughline_policy::{
    Brief,
    internal::{InForce, Scope, checkpoint_beside_summary},
};

use super::{
    compact::alternates,
    draft::{Draft, finish_anew},
    inputs::Inputs,
    window::window,
};
use crate::session::align::{Resumed, holds_providers_summary};

/// What is added to a client's own summary takes at most this part of the window, and this many tokens.
const SUPPLEMENT_SHARE: usize = 16;
const SUPPLEMENT_TOKENS: usize = 6_000;

/// One edit is the user's doing. After this many in a row it is the client's habit.
const HABIT: u8 = 3;
const COST_OF_REWRITES: &str = "the client changes an early message in every request, so each one is archived again, \
    compacted anew, and misses the provider's cache; put what changes, such as the time, into the newest message";

/// Whether the client has compacted by itself, and no request of ours has followed yet.
pub(super) fn has_just_compacted(inputs: &Inputs) -> bool {
    inputs.request.settings.trigger.is_some() && !inputs.request.resumes() && summarized_through(inputs).is_some()
}

fn summarized_through(inputs: &Inputs) -> Option<Reference> {
    match inputs.previous()?.details.resumed? {
        Resumed::Summarized(through) => Some(through),
        Resumed::FromLog(_) => None,
    }
}

/// The draft after a checkpoint with what the client's summary left out: pins, the state and the user's rules.
pub(super) fn supplemented(inputs: &Inputs, draft: Draft, limit: usize, pins: &[Pin]) -> Draft {
    let through = summarized_through(inputs).unwrap_or_default();
    let room = limit.saturating_sub(inputs.fixed + draft.tokens());
    let budget = (window(inputs) / SUPPLEMENT_SHARE).min(SUPPLEMENT_TOKENS).min(room);
    let mut entries = draft.entries;
    // Nothing may stand before a provider's own summary.
    if !entries.first().is_some_and(|first| holds_providers_summary(&first.message)) {
        let text = supplement(inputs, through, &entries, budget, pins);
        let message = inputs.codec.user_text(inputs.request.format(), &text);
        entries.insert(0, Entry::new(EntryKind::Checkpoint, through, message));
    }
    let must_alternate = alternates(&inputs.request.transcript.messages);
    let supplemented = finish_anew(inputs, entries, None, must_alternate);
    Draft { capped: draft.capped, ..supplemented }
}

fn supplement(inputs: &Inputs, through: Reference, beside: &[Entry], budget: usize, pins: &[Pin]) -> String {
    let counter = &*inputs.counter;
    let history = inputs.ledger.originals(through, counter);
    let past = InForce::of(&history, &Scope::default(), counter).past();
    let mut brief = Brief::new(&past.history, budget, counter);
    brief.pins = pins;
    brief.cues = &inputs.request.settings.cues;
    brief.memo = Some(&inputs.ledger.memo);
    let in_view: Vec<&str> = beside.iter().flat_map(|entry| entry.message.texts()).map(|(text, _)| text).collect();
    checkpoint_beside_summary(&brief, &in_view.join("\n"))
}

/// The requests in a row that changed an early message.
pub(super) struct Rewrites {
    /// See [`ViewDetails::rewrites`](crate::session::ledger::ViewDetails::rewrites).
    pub count: Option<u8>,
    /// What that costs. The user is told once.
    pub note: Option<&'static str>,
}

pub(super) fn rewrites(inputs: &Inputs) -> Rewrites {
    let in_this_session = inputs.ledger.views.last().and_then(|view| view.details.rewrites);
    let elsewhere = inputs.observed.rewrites_elsewhere;
    let before = in_this_session.max(elsewhere).unwrap_or(0);
    if before >= HABIT {
        return Rewrites { count: Some(HABIT), note: None };
    }
    let is_rewrite = inputs.aligned.rewrites || elsewhere.is_some();
    let count = is_rewrite.then_some(before + 1);
    Rewrites { count, note: (count == Some(HABIT)).then_some(COST_OF_REWRITES) }
}
