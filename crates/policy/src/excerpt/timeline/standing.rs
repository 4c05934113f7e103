//! Which of the user's words hold beyond their turn. A request is carried out and is then past; a rule or a fact is not.

use rustc_hash::FxHashSet;
use throughline_core::Origin;

use super::{Source, Timeline};
use crate::excerpt::{
    read::{Traits, words::Term},
    tuning,
};

/// The ids of the pieces that do.
pub(super) fn find(timeline: &Timeline<'_>) -> FxHashSet<usize> {
    let mut standing = FxHashSet::default();
    for (at, source) in timeline.folded().filter(|(_, source)| source.is_request()) {
        // In a paste or a plan, only what is worded as a rule stands.
        let is_long = source.passage.bytes > tuning::LONG_BYTES;
        let response = if is_long { FxHashSet::default() } else { response(timeline, at) };
        for (id, piece) in source.ids.clone().zip(source.pieces()) {
            let is_statement = piece.traits.has(Traits::TYPED) && !piece.traits.has(Traits::QUESTION);
            let is_fact = || {
                piece.traits.has(Traits::REVISION | Traits::PERSONAL)
                    || is_for_later(timeline, source.passage.pieces.terms(piece), &response)
            };
            if is_statement && (piece.traits.has(Traits::RULE) || (!is_long && is_fact())) {
                standing.insert(id);
            }
        }
    }
    standing
}

/// Whether the agent took up next to none of what a sentence is about, which works in any language.
fn is_for_later(timeline: &Timeline<'_>, terms: &[Term], response: &FxHashSet<Term>) -> bool {
    let telling = terms.iter().filter(|term| timeline.rarity(**term) >= tuning::RARE);
    let taken_up = telling.clone().filter(|term| response.contains(term)).count();
    terms.len() > tuning::TERSE_WORDS && telling.count() >= 2 + tuning::FEW * taken_up
}

/// The words of the work that followed a request. A brief reply that only echoes it is no work.
fn response(timeline: &Timeline<'_>, request: usize) -> FxHashSet<Term> {
    let echo_bytes = timeline.sources[request].passage.bytes + tuning::LINE_BYTES;
    let is_work = |source: &&Source<'_>| match source.origin() {
        Origin::Call => true,
        origin => origin == Origin::Assistant && source.passage.bytes > echo_bytes,
    };
    let turn = timeline.sources[request + 1..].iter().take_while(|source| !source.is_request());
    turn.filter(is_work)
        .take(tuning::LATEST_STEPS)
        .flat_map(|source| source.passage.pieces.all_terms())
        .copied()
        .collect()
}
