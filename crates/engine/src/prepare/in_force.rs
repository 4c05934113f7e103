//! What is in force in a request's history.

use std::collections::BTreeSet;

use throughline_core::{Original, Reference, TokenCounter, Transcript};
use throughline_policy::internal::{InForce, Scope};

use super::{draft::Draft, inputs::Inputs, window::window};
use crate::session::preamble;

/// What a compaction must carry, and how many older system turns were given up: those that recur, and those that
/// would take over half of the window.
pub(super) fn select<'a>(
    history: &'a [Original],
    scope: &Scope<'_>,
    window: usize,
    counter: &'a dyn TokenCounter,
) -> (InForce<'a>, usize) {
    let mut in_force = InForce::of(history, scope, counter);
    let dropped = in_force.drop_recurring_turns() + in_force.drop_old_turns(window / 2);
    (in_force, dropped)
}

pub(super) fn scope(transcript: &Transcript) -> Scope<'_> {
    let mut scope = Scope::default();
    scope.is_log = transcript.host.is_some();
    scope.instructions = &transcript.preamble.instructions;
    scope
}

/// The current branch, without what the request has among its instructions.
pub(super) fn history(inputs: &Inputs) -> Vec<Original> {
    let mut history = inputs.ledger.originals(inputs.aligned.leaf, &*inputs.counter);
    let is_instruction = |original: &&Original| preamble::stands_for(&inputs.request.transcript, &original.message);
    history.drain(..history.iter().take_while(is_instruction).count());
    history
}

/// The originals before the client's own last summary that it no longer sends.
pub(super) fn dropped_by_client(inputs: &Inputs, history: &[Original]) -> BTreeSet<Reference> {
    let summary = history.iter().rposition(|original| original.message.effects().is_client_summary);
    let mut dropped: BTreeSet<_> = history[..summary.unwrap_or(0)].iter().map(|it| it.reference).collect();
    for entry in &inputs.aligned.client_list {
        dropped.remove(&entry.last);
    }
    dropped
}

/// The tokens of a draft that a compaction would carry.
pub(super) fn tokens(inputs: &Inputs, draft: &Draft) -> usize {
    let sized = draft.entries.iter().zip(&draft.sizes);
    let history: Vec<_> = sized.map(|(entry, size)| Original::new(entry.last, entry.message.clone(), *size)).collect();
    let (in_force, _) = select(&history, &scope(&inputs.request.transcript), window(inputs), &*inputs.counter);
    in_force.tokens()
}
