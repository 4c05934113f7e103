//! Which of the user's words hold beyond their turn. A request is carried out and is then past; a rule or a fact is not.

use rustc_hash::FxHashSet;
use throughline_core::Origin;

use super::{
    candidates::{Candidates, Source},
    read::{
        LONG_MESSAGE_BYTES, Traits,
        pieces::Piece,
        words::{Term, TermFilter},
    },
};

/// What the agent does about a request, it begins within this many passages.
const RESPONSE_SOURCES: usize = 24;
/// A word this rare tells what a sentence is about.
const TELLING_RARITY: f32 = 0.3;
const FEWEST_WORDS: usize = 5;

/// The ids of the pieces that do.
pub(super) fn find(candidates: &Candidates<'_>) -> FxHashSet<usize> {
    let mut standing = FxHashSet::default();
    let folded = candidates.sources[..candidates.folded].iter().enumerate();
    for (at, source) in folded.filter(|(_, source)| source.origin() == Origin::User) {
        let is_short = source.passage.bytes <= LONG_MESSAGE_BYTES;
        let response = if is_short { response(candidates, at) } else { FxHashSet::default() };
        let pieces = source.ids.clone().zip(source.pieces());
        standing.extend(pieces.filter(|(_, piece)| stands(candidates, source, piece, &response)).map(|(id, _)| id));
    }
    standing
}

fn stands(candidates: &Candidates<'_>, source: &Source<'_>, piece: &Piece, response: &FxHashSet<Term>) -> bool {
    let traits = piece.traits;
    if !traits.has(Traits::TYPED) || traits.has(Traits::QUESTION) {
        return false;
    }
    // In a paste or a plan, only what is worded as a rule stands.
    if source.passage.bytes > LONG_MESSAGE_BYTES {
        return traits.has(Traits::RULE);
    }
    let is_fact = traits.has(Traits::STATEMENT) && traits.has(Traits::VALUE | Traits::OWN);
    traits.has(Traits::RULE) || is_fact || is_for_later(candidates, source.passage.pieces.terms(piece), response)
}

/// Whether the agent took up none of what a sentence is about, which works in any language.
fn is_for_later(candidates: &Candidates<'_>, terms: &[Term], response: &FxHashSet<Term>) -> bool {
    let telling = terms.iter().filter(|term| candidates.rarity(**term) >= TELLING_RARITY);
    let taken_up = telling.clone().filter(|term| response.contains(term)).count();
    terms.len() >= FEWEST_WORDS && telling.count() >= 2 + 3 * taken_up
}

/// A source's words that the calls and replies after it hold, and a few others of theirs.
fn response(candidates: &Candidates<'_>, source: usize) -> FxHashSet<Term> {
    let later = candidates.sources[source + 1..].iter().take(RESPONSE_SOURCES);
    let own = later.filter(|source| matches!(source.origin(), Origin::Call | Origin::Assistant));
    let said = TermFilter::of(candidates.sources[source].passage.pieces.all_terms());
    own.flat_map(|source| source.passage.pieces.all_terms()).copied().filter(|term| said.may_hold(*term)).collect()
}
