//! What the rest of a history says about a piece of a result: whether it was asked for, used, or replaced.

use rustc_hash::{FxHashMap, FxHashSet};
use throughline_core::Origin;

use crate::excerpt::{
    read::{
        Traits,
        pieces::{Piece, Pieces},
        words::{self, Term},
    },
    timeline::{Source, Timeline},
    tuning,
};

const PLAIN_WORDS: &[&str] = &[
    "all", "also", "and", "any", "are", "but", "can", "could", "each", "for", "from", "has", "have", "how", "its",
    "let", "like", "not", "now", "one", "please", "should", "that", "the", "then", "there", "this", "want", "was",
    "what", "when", "which", "will", "with", "would", "you", "your",
];

pub(crate) struct Relevance {
    /// The words of each request that is not old, by its source.
    requests: Vec<(usize, FxHashSet<Term>)>,
    /// For each word and pair of words, the last call that holds it. Empty where there are no records.
    last_passed: FxHashMap<Term, usize>,
    /// For each field of each record, the last source that gives it.
    last_given: FxHashMap<(Term, Term), usize>,
}

impl Relevance {
    pub fn of(timeline: &Timeline<'_>) -> Self {
        let sources = || timeline.sources.iter().enumerate();
        let asks = |source: &Source<'_>| source.is_request() && (source.is_current() || !source.is_old());
        let requests = sources().filter(|(_, source)| asks(source)).map(|(at, source)| (at, request_words(source)));
        let mut relevance = Self {
            // A bare "yes" or "continue" leaves the request before it in place.
            requests: requests.filter(|(_, words)| words.len() > 1).collect(),
            last_passed: FxHashMap::default(),
            last_given: FxHashMap::default(),
        };

        let has_records = |source: &Source<'_>| !source.ids.is_empty() && source.passage.pieces.has_records();
        let with_records: Vec<_> = sources().filter(|(_, source)| has_records(source)).collect();
        let first = with_records.first().map_or(usize::MAX, |(at, _)| *at);
        for (at, call) in sources().skip(first).filter(|(_, source)| source.origin() == Origin::Call) {
            let terms = call.passage.pieces.all_terms();
            let terms = &terms[..terms.len().min(tuning::LINE_BYTES)];
            let pairs = terms.windows(2).map(Term::of_all);
            relevance.last_passed.extend(terms.iter().copied().chain(pairs).map(|term| (term, at)));
        }
        for (at, source) in with_records {
            for piece in source.pieces() {
                relevance.last_given.extend(piece.field.map(|field| ((field.record, piece.template), at)));
            }
        }
        relevance
    }

    /// How much a piece holds of the request that its source came after, or of the newest, from 0 to 1.
    pub fn on_request(&self, source: usize, pieces: &Pieces, piece: &Piece) -> f32 {
        let earlier = &self.requests[..self.requests.partition_point(|(at, _)| *at < source)];
        let Some((key, value)) = pieces.key_and_value(piece) else {
            let Some((_, request)) = earlier.last() else { return 0.0 };
            let terms = pieces.terms(piece);
            let is_shared = |(at, term): &(usize, &Term)| request.contains(term) && !terms[..*at].contains(term);
            // One word in common is chance, and a longer request has more of those.
            let shared = terms.iter().enumerate().filter(is_shared).count().saturating_sub(1);
            return (shared as f32 / (request.len() as f32 + 2.0).sqrt()).min(1.0);
        };
        let names_it = |(_, request): &(usize, FxHashSet<Term>)| {
            let is_named = |term: &Term| request.contains(term);
            key.last().is_some_and(is_named) || (!value.is_empty() && value.iter().all(is_named))
        };
        f32::from(earlier.last().into_iter().chain(self.requests.last()).any(names_it))
    }

    /// Whether a later call names this field, as one that changes a setting does, and gives it another value.
    pub fn is_used(&self, source: usize, pieces: &Pieces, piece: &Piece) -> bool {
        let Some((key, value)) = pieces.key_and_value(piece) else { return false };
        let is_named = match key {
            [word] => self.is_passed(source, *word),
            words => words.windows(2).all(|pair| self.is_passed(source, Term::of_all(pair))),
        };
        is_named && !value.iter().all(|term| term.is_value() && self.is_passed(source, *term))
    }

    /// Whether a call after this source holds the term.
    fn is_passed(&self, source: usize, term: Term) -> bool {
        self.last_passed.get(&term).is_some_and(|last| *last > source)
    }

    /// Whether a later result gives the same field of the same record.
    pub fn is_replaced(&self, source: usize, piece: &Piece) -> bool {
        let last = piece.field.and_then(|field| self.last_given.get(&(field.record, piece.template)));
        last.is_some_and(|last| *last > source)
    }
}

fn request_words(source: &Source<'_>) -> FxHashSet<Term> {
    let typed = source.lines().filter(|(_, piece)| piece.traits.has(Traits::TYPED));
    let all = typed.flat_map(|(line, _)| words::plain(line)).map(|(_, word)| word);
    let telling =
        all.filter(|word| word.len() > 2 && !PLAIN_WORDS.iter().any(|plain| plain.eq_ignore_ascii_case(word)));
    telling.take(tuning::REQUEST_WORDS).flat_map(words::terms).collect()
}
