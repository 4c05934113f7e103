//! What is in force in a request's history.

use std::collections::BTreeSet;

use throughline_core::{Original, Reference, Transcript};
use throughline_policy::in_force::Scope;

use super::{draft::Draft, inputs::Inputs, window::window};
use crate::{
    compact::{Carried, in_force},
    session::preamble,
};

pub(super) fn carried<'a>(inputs: &'a Inputs, history: &[Original]) -> Carried<'a> {
    let mut scope = scope(&inputs.request.transcript);
    scope.dropped = dropped_by_client(inputs, history);
    Carried { fixed: inputs.fixed, scope }
}

fn scope(transcript: &Transcript) -> Scope<'_> {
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
fn dropped_by_client(inputs: &Inputs, history: &[Original]) -> BTreeSet<Reference> {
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
    let (in_force, _) = in_force(&history, &scope(&inputs.request.transcript), window(inputs), &*inputs.counter);
    in_force.tokens()
}
