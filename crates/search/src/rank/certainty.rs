//! How sure it is that a query means a passage, on a scale that holds across queries.

use super::terms::{Match, Term};

/// A match is telling at this many times the surprise that singles out one passage among all.
const TELLING: f32 = 1.5;
/// A term that is in view points to the archive less, and one that no passage has is missed less.
const IN_VIEW: f32 = 0.5;
const ABSENT: f32 = 0.5;

pub(super) struct Certainty {
    /// For each term: its share of the query, and of a telling match.
    shares: Vec<(f32, f32)>,
}

impl Certainty {
    pub fn new(terms: &[Term], shown: &str, passages: usize) -> Self {
        let whole: f32 = terms.iter().map(|term| term.surprise() * if term.is_absent { ABSENT } else { 1.0 }).sum();
        let telling = TELLING * (passages as f32 + 1.0).ln();
        let shown = shown.to_ascii_lowercase();
        let shares = |term: &Term| {
            let novelty = if shown.contains(&term.text) { IN_VIEW } else { 1.0 };
            (term.surprise() / whole, term.surprise() * novelty / telling)
        };
        Self { shares: terms.iter().map(shares).collect() }
    }

    /// High where much of the query matched, and that is unlikely to be chance.
    pub fn of(&self, matches: &[Match]) -> f32 {
        let matched =
            self.shares.iter().enumerate().filter(|(term, _)| matches.iter().any(|found| found.term == *term));
        let (of_query, of_telling) =
            matched.fold((0.0_f32, 0.0_f32), |sum, (_, share)| (sum.0 + share.0, sum.1 + share.1));
        of_query.min(1.0).sqrt() * of_telling.min(1.0)
    }
}
