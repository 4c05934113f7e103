//! A query's terms, what each is worth, and where they stand in a text.

use rustc_hash::FxHashMap;

use throughline_core::words::{is_unspaced, names};

use crate::{
    analysis::{Analyzer, BACKWARDS, backwards, composed, may_be_compound},
    numbers::{self, is_day},
};

/// Of a pasted page, only the start is a query.
const MAX_TERMS: usize = 128;
const MAX_QUERY: usize = 16 << 10;

// What a term weighs, where a plain word weighs 1.
const STOP_WORD: f32 = 0.1;
const LONE_CHARACTER: f32 = 0.3;
const WHOLE_NAME: f32 = 0.8;
const PART_OF_NAME: f32 = 0.7;
const OTHER_FORM: f32 = 0.5;
/// Below 1, since a rare word of a question is often rare by chance: the history says it in other words.
const RARITY_POWER: f32 = 0.7;

/// A shorter word ends too many others by chance.
const LAST_PART_LETTERS: usize = 4;
/// The least that a compound has before its last part, and that part without its ending.
const STEM_BYTES: usize = 3;

/// English function words. Rarity alone would overrate them, since code and logs seldom hold them.
const STOP_WORDS: &str = "a about after again all also am an and any are as at be because been before being both but by \
    can could did do does doing during each for from had has have having he her here him his how i if in into is it its \
    just me more most my no nor not of off on once only or other our out over own s same she should so some such t than \
    that the their them then there these they this those through to too under until up very was we were what when where \
    which while who whom whose why will with would you your";

pub(super) struct Term {
    pub text: String,
    /// Whether it stands for every term that begins with it.
    pub is_start: bool,
    /// For a word that may be the last part of a compound: that word [`backwards`].
    pub ending: Option<String>,
    weight: f32,
    /// Its inverse document frequency.
    rarity: f32,
    /// Whether no passage has it.
    pub is_absent: bool,
}

impl Term {
    pub fn new(text: String, weight: f32) -> Self {
        Self { text, is_start: false, ending: None, weight, rarity: 0.0, is_absent: false }
    }

    /// Notes that `having` of all `passages` have it.
    pub fn found_in(&mut self, having: usize, passages: usize) {
        self.is_absent = having == 0;
        self.rarity = ((passages as f32 + 1.0) / (having as f32 + 0.5)).ln();
    }

    /// What it adds to a score.
    pub fn worth(&self) -> f32 {
        self.weight * self.rarity.powf(RARITY_POWER)
    }

    /// How unlikely a passage is to have it by chance, in nats.
    pub fn surprise(&self) -> f32 {
        self.weight * self.rarity
    }

    /// Whether a passage that has nothing else of the query is a match.
    pub fn suffices(&self) -> bool {
        self.weight > LONE_CHARACTER
    }

    /// Stands in for a word that no passage has: all that begins nearly as it does, which covers the endings of
    /// languages without a stemmer, and a word or hash typed in part.
    pub fn widened(&self) -> Option<Self> {
        let letters = self.text.chars().count();
        let is_word = self.text.chars().all(char::is_alphabetic);
        let kept = if is_word { letters.saturating_sub(3).max(5) } else { letters };
        let text = self.text.chars().take(kept).collect();
        let wider = Self { is_start: true, ending: self.ending.clone(), ..Self::new(text, OTHER_FORM) };
        (letters >= 5 && self.suffices()).then_some(wider)
    }

    /// Whether a passage's term is of a compound that ends in it.
    pub fn ends(&self, term: &str) -> bool {
        let first_part = self.ending.as_deref().and_then(|ending| term.strip_prefix(ending));
        first_part.is_some_and(|first_part| first_part.len() >= STEM_BYTES)
    }

    fn is(&self, term: &str) -> bool {
        term == self.text || (self.is_start && term.starts_with(&self.text)) || self.ends(term)
    }
}

/// The distinct terms of a query, in its order.
pub(super) fn parse(query: &str) -> Vec<Term> {
    let mut terms = Vec::<Term>::new();
    let mut analyzer = Analyzer::default();
    let mut add = |term: Term| match terms.iter().position(|known| known.text == term.text) {
        Some(known) => terms[known].weight = terms[known].weight.max(term.weight),
        None if terms.len() < MAX_TERMS => terms.push(term),
        None => {}
    };
    let query = composed(&query[..query.floor_char_boundary(MAX_QUERY)]);
    let numbers = numbers::terms(&query);
    for (start, word) in names(&query) {
        // With spaces between them, the groups may as well be numbers of their own.
        let is_group = numbers.iter().any(|(number, _)| {
            number.contains(&start) && word.len() < number.len() && !query[number.clone()].contains(' ')
        });
        let is_stop_word = STOP_WORDS.split(' ').any(|stop| stop.eq_ignore_ascii_case(word));
        // The parts of a day would match any number like them.
        let parts = if is_day(word) { 1 } else { usize::MAX };
        let forwards = analyzer.terms(word).split_whitespace().filter(|term| !term.starts_with(BACKWARDS));
        let line: Vec<_> = forwards.take(parts).collect();
        let ending = if line.len() == 1 && !is_stop_word { ending_of(word) } else { None };
        for (at, &text) in line.iter().enumerate() {
            let weight = match (at, word.starts_with(is_unspaced)) {
                _ if is_stop_word => STOP_WORD,
                _ if is_group => LONE_CHARACTER,
                (0, true) => LONE_CHARACTER,
                (_, true) => 1.0,
                _ if line.len() == 1 => 1.0,
                (0, false) => WHOLE_NAME,
                (_, false) => PART_OF_NAME,
            };
            add(Term { ending: ending.clone(), ..Term::new(text.into(), weight) });
        }
    }
    for (_, number) in numbers {
        add(Term::new(number, 1.0));
    }
    // A query of nothing but slight terms means them.
    if !terms.iter().any(Term::suffices) {
        terms.iter_mut().for_each(|term| term.weight = OTHER_FORM);
    }
    terms
}

fn ending_of(word: &str) -> Option<String> {
    let is_word = word.chars().count() >= LAST_PART_LETTERS && word.chars().all(char::is_alphabetic);
    let ending = backwards(word);
    (is_word && ending.len() > STEM_BYTES).then_some(ending)
}

/// A term of the query in a text.
pub(super) struct Match {
    /// The byte in the middle of its word.
    pub at: usize,
    /// How many words come before it.
    pub word: usize,
    /// Its index among the query's terms.
    pub term: usize,
}

/// Finds a query's terms in texts.
pub(super) struct Matcher<'a> {
    terms: &'a [Term],
    analyzer: Analyzer,
    known: FxHashMap<Box<str>, Vec<usize>>,
}

impl<'a> Matcher<'a> {
    pub fn new(terms: &'a [Term]) -> Self {
        Self { terms, analyzer: Analyzer::default(), known: FxHashMap::default() }
    }

    pub fn matches(&mut self, given: &str) -> Vec<Match> {
        let text = composed(given);
        // A place need only be near, since it steers a window.
        let in_given = |at: usize| at * given.len() / text.len();
        let mut numbers = numbers::terms(&text).into_iter().peekable();
        let mut found = Vec::new();
        for (word, (start, letters)) in names(&text).enumerate() {
            let at = in_given(start + letters.len() / 2);
            while let Some((_, number)) = numbers.next_if(|(number, _)| number.start < start + letters.len()) {
                let term = self.terms.iter().position(|wanted| wanted.is(&number));
                found.extend(term.map(|term| Match { at, word, term }));
            }
            // Stemming is most of the work, and leaves the start of a plain word as it is.
            let is_plain = letters.len() > 5 && letters.bytes().all(|byte| byte.is_ascii_lowercase());
            let may_match =
                || may_be_compound(letters) || self.terms.iter().any(|term| term.text.starts_with(&letters[..2]));
            if is_plain && !may_match() {
                continue;
            }
            if !self.known.contains_key(letters) {
                let line = self.analyzer.terms(letters).split_whitespace();
                let terms = line.filter_map(|term| self.terms.iter().position(|wanted| wanted.is(term)));
                self.known.insert(letters.into(), terms.collect());
            }
            found.extend(self.known[letters].iter().map(|&term| Match { at, word, term }));
        }
        found
    }
}
