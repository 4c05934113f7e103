//! The words, and pairs of words, that are in view.

use crate::excerpt::{
    read::words::{self, Term},
    score::WEIGHTS,
};

const PAIR_BITS: usize = 1 << 22;

pub(crate) struct SeenWords {
    terms: Vec<bool>,
    pairs: Vec<u64>,
}

impl SeenWords {
    pub fn of(text: &str) -> Self {
        let mut seen = Self { terms: vec![false; Term::SLOTS], pairs: vec![0; PAIR_BITS / 64] };
        text.lines().for_each(|line| seen.add(&words::terms(line)));
        seen
    }

    pub fn add(&mut self, terms: &[Term]) {
        for (at, term) in terms.iter().enumerate() {
            let pair = pair(terms, at);
            self.terms[term.slot()] = true;
            self.pairs[pair / 64] |= 1 << (pair % 64);
        }
    }

    /// The weight of what is new in these terms, and the weight of them all, which is never 0.
    pub fn news(&self, terms: &[Term], weight: impl Fn(Term) -> f32) -> (f32, f32) {
        let mut news = 0.0;
        let mut all = f32::EPSILON;
        for (at, &term) in terms.iter().enumerate() {
            let pair = pair(terms, at);
            let weight = weight(term);
            let novelty = match self.terms[term.slot()] {
                true if self.pairs[pair / 64] >> (pair % 64) & 1 == 1 => WEIGHTS.novelty.known_pair,
                true => WEIGHTS.novelty.known_word,
                false => 1.0,
            };
            news += weight * novelty;
            all += weight;
        }
        (news, all)
    }
}

/// The bit for a term with the one before it, or for the first with the one after.
fn pair(terms: &[Term], at: usize) -> usize {
    let first = at.saturating_sub(1);
    terms[first].then(terms[(first + 1).min(terms.len() - 1)]).bit(PAIR_BITS)
}
