//! The pairs of words that are in view.

use rustc_hash::FxHashSet;

use crate::excerpt::read::words::{self, Term};

#[derive(Default)]
pub(crate) struct SeenWords(FxHashSet<Term>);

impl SeenWords {
    pub fn of(text: &str) -> Self {
        let mut seen = Self::default();
        text.lines().for_each(|line| seen.add(&words::terms(line)));
        seen
    }

    pub fn add(&mut self, terms: &[Term]) {
        self.0.extend((0..terms.len()).map(|at| pair(terms, at)));
    }

    /// The terms that are not in view beside the same neighbour.
    pub fn news<'t>(&self, terms: &'t [Term]) -> impl Iterator<Item = &'t Term> {
        terms.iter().enumerate().filter(|(at, _)| !self.0.contains(&pair(terms, *at))).map(|(_, term)| term)
    }
}

/// A term with the one before it, or the first with the one after.
fn pair(terms: &[Term], at: usize) -> Term {
    let first = at.saturating_sub(1);
    terms[first].then(terms[(first + 1).min(terms.len() - 1)])
}
