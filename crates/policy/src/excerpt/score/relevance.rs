//! What the rest of a history says about a piece: whether it was asked for, used, or replaced.

use rustc_hash::{FxHashMap, FxHashSet};
use throughline_core::Origin;

use crate::excerpt::{
    candidates::{Candidates, Source},
    read::{
        Traits,
        pieces::Piece,
        words::{self, Term},
    },
};

/// A request is known by this many of its first words.
const REQUEST_WORDS: usize = 40;
const PLAIN_WORDS: &[&str] = &[
    "all", "also", "and", "any", "are", "but", "can", "could", "each", "for", "from", "has", "have", "how", "its",
    "let", "like", "not", "now", "one", "please", "should", "that", "the", "then", "there", "this", "want", "was",
    "what", "when", "which", "will", "with", "would", "you", "your",
];

pub(crate) struct Relevance {
    /// The words of each request that counts, by its source.
    requests: Vec<(usize, Vec<Term>)>,
    /// For each word, the last call, reply or request that holds it. Empty where there are no records.
    last_named: FxHashMap<Term, usize>,
    /// The keys of fields whose values were used.
    used_keys: FxHashSet<Term>,
    /// For each field of each record, the last source that gives it.
    last_given: FxHashMap<(Term, Term), usize>,
}

impl Relevance {
    pub fn of(candidates: &Candidates<'_>) -> Self {
        let sources = || candidates.sources.iter().enumerate();
        let typed = sources().rev().filter(|(_, source)| source.origin() == Origin::User);
        let worded = typed.map(|(at, source)| (at, request_words(source)));
        // A bare "yes" or "continue" leaves the request before it in place.
        let is_request =
            |(at, words): &(usize, Vec<Term>)| words.len() > 1 || !candidates.sources[*at].passage.pieces.is_terse();
        // Only results are weighed against a request, and the oldest of a long history have no candidates.
        let is_weighed = |source: &Source<'_>| source.origin() == Origin::Tool && !source.ids.is_empty();
        let first_result = candidates.sources.iter().position(is_weighed).unwrap_or(usize::MAX);
        let mut requests = Vec::new();
        for (at, words) in worded.filter(is_request) {
            requests.push((at, words));
            if at < first_result {
                break;
            }
        }
        requests.reverse();
        let mut relevance = Self {
            requests,
            last_named: FxHashMap::default(),
            used_keys: FxHashSet::default(),
            last_given: FxHashMap::default(),
        };

        let has_records = |source: &Source<'_>| !source.ids.is_empty() && source.passage.pieces.has_records();
        let with_records: Vec<_> = sources().filter(|(_, source)| has_records(source)).collect();
        let first = with_records.first().map_or(usize::MAX, |(at, _)| *at);
        for (at, source) in sources().skip(first).filter(|(_, source)| is_said(source)) {
            relevance.last_named.extend(source.passage.pieces.all_terms().iter().map(|term| (*term, at)));
        }
        for (at, source) in with_records {
            for piece in source.pieces() {
                let Some((field, (key, value))) = piece.field.zip(source.passage.pieces.key_and_value(piece)) else {
                    continue;
                };
                relevance.last_given.insert((field.record, Term::of_all(key)), at);
                if value.iter().any(|term| term.is_value()) && relevance.is_used(at, value) {
                    relevance.used_keys.extend(key.last());
                }
            }
        }
        relevance
    }

    /// The words of the request that a source came after.
    pub fn request_before(&self, source: usize) -> &[Term] {
        let earlier = &self.requests[..self.requests.partition_point(|(at, _)| *at < source)];
        earlier.last().map_or(&[], |(_, words)| words)
    }

    /// Whether that request or the newest names a field's key or its value.
    pub fn is_asked_for(&self, source: usize, key: &[Term], value: &[Term]) -> bool {
        [self.request_before(source), self.request_before(usize::MAX)].into_iter().any(|request| {
            let is_named = |term: &Term| request.contains(term);
            key.last().is_some_and(is_named) || (!value.is_empty() && value.iter().all(is_named))
        })
    }

    /// Whether the agent or the user named a field's value later.
    pub fn is_used(&self, source: usize, value: &[Term]) -> bool {
        !value.is_empty() && value.iter().all(|term| self.last_named.get(term).is_some_and(|last| *last > source))
    }

    /// Whether they used this field of any record.
    pub fn is_key_used(&self, key: &[Term]) -> bool {
        key.last().is_some_and(|term| self.used_keys.contains(term))
    }

    /// Whether a later result gives the same field of the same record.
    pub fn is_replaced(&self, source: usize, piece: &Piece, key: &[Term]) -> bool {
        let last = piece.field.and_then(|field| self.last_given.get(&(field.record, Term::of_all(key))));
        last.is_some_and(|last| *last > source)
    }
}

fn is_said(source: &Source<'_>) -> bool {
    matches!(source.origin(), Origin::Call | Origin::Assistant | Origin::User)
}

fn request_words(source: &Source<'_>) -> Vec<Term> {
    let typed = source.lines().filter(|(_, piece)| piece.traits.has(Traits::TYPED));
    let all = typed.flat_map(|(line, _)| words::plain(line)).map(|(_, word)| word);
    let telling =
        all.filter(|word| word.len() > 2 && !PLAIN_WORDS.iter().any(|plain| plain.eq_ignore_ascii_case(word)));
    let mut terms: Vec<_> = telling.take(REQUEST_WORDS).flat_map(words::terms).collect();
    terms.sort_unstable();
    terms.dedup();
    terms
}
