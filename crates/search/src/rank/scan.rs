//! The first stage: every admitted passage of an archive is scored from the postings alone.

use std::cell::LazyCell;

use throughline_core::{Origin, Query, Reference};

use super::{Indexed, terms::Term};
use crate::{
    analyzed::tool_term,
    schema::{Shape, Source, TermsOf},
    snapshot::{Place, Posting},
};

// BM25's constants. A passage's usual length is fixed rather than measured, so that archives compare.
const SATURATION: f32 = 0.5;
const LENGTH_WEIGHT: f32 = 0.4;
const USUAL_LENGTH: f32 = 90.0;

// What a term counts for, in occurrences, when it stands in the passage's call, in its request, or close by.
const IN_CALL: f32 = 0.5;
const IN_REQUEST: f32 = 0.1;
const NEARBY: f32 = 0.2;
/// What it counts for as the last part of a compound.
const IN_COMPOUND: f32 = 0.5;
/// What is left of `NEARBY` with each passage further away.
const FADING: f32 = 0.85;
/// How many passages away any of it is left.
const NEARBY_REACH: usize = 28;
/// What a term counts for from that far before its passage to that far after it.
const AROUND: [f32; 2 * NEARBY_REACH + 1] = {
    let mut around = [NEARBY; _];
    let mut distance = 1;
    while distance <= NEARBY_REACH {
        let left = around[NEARBY_REACH + distance - 1] * FADING;
        around[NEARBY_REACH - distance] = left;
        around[NEARBY_REACH + distance] = left;
        distance += 1;
    }
    around
};

/// A passage is worth less the longer its text is: one of the 100 passages of a dump, 0.44 of a short message.
const BULK_POWER: f32 = -0.18;
/// For the user's words, when the query names the user.
const NAMED_ORIGIN: f32 = 1.3;
/// A query with this many terms, some of them slight, is a question rather than a look-up.
const QUESTION_TERMS: usize = 5;

/// The answer to a question is among this many next passages.
const ANSWER_REACH: usize = 400;

fn prior(source: Source) -> f32 {
    match source {
        Source::User | Source::Assistant => 1.1,
        Source::Call | Source::Tool => 1.0,
        Source::Injected | Source::Instruction => 0.9,
        Source::Reasoning => 0.7,
    }
}

/// An archive's passages, as one searcher may see them.
pub(super) struct Passages<'a> {
    pub indexed: &'a Indexed,
    pub rows: Vec<Row>,
}

#[derive(Clone, Copy)]
pub(super) struct Row {
    pub shape: Shape,
    pub admitted: bool,
    pub in_view: bool,
}

/// A passage that matches.
#[derive(Clone, Copy)]
pub(super) struct Scored {
    pub passage: usize,
    /// How well its words match.
    pub relevance: f32,
    /// How likely such a passage is to be wanted, whatever its words.
    pub prior: f32,
}

impl<'a> Passages<'a> {
    pub fn of(indexed: &'a Indexed, query: &Query) -> tantivy::Result<Self> {
        let mut rows = Vec::with_capacity(indexed.snapshot.places.len());
        let mut known = Reference::default();
        let mut admitted = false;
        let mut in_view = false;
        for &Place { reference, shape, .. } in &indexed.snapshot.places {
            if reference != known {
                known = reference;
                admitted = indexed.archive.admits(reference);
                in_view = indexed.archive.in_view(reference);
            }
            let is_wanted = query.origin.is_none_or(|wanted| wanted == shape.source().origin());
            rows.push(Row { shape, admitted: admitted && is_wanted, in_view });
        }
        let mut passages = Self { indexed, rows };
        if let Some(tool) = &query.tool {
            let of_tool: Vec<_> = passages.texts_having(TermsOf::Call, &Term::new(tool_term(tool), 1.0))?.collect();
            passages.rows.iter_mut().for_each(|row| row.admitted = false);
            of_tool.into_iter().for_each(|passage| passages.rows[passage].admitted = true);
        }
        Ok(passages)
    }

    /// The admitted passages with a compound that ends in the term, ascending.
    fn with_compound(&self, term: &Term) -> tantivy::Result<Vec<usize>> {
        let snapshot = &self.indexed.snapshot;
        let mut found = Vec::new();
        let Some(ending) = &term.ending else { return Ok(found) };
        for compound in snapshot.terms_from(ending)?.iter().filter(|compound| term.ends(compound)) {
            snapshot.postings(TermsOf::Body, compound, |posting| found.push(posting.passage as usize))?;
        }
        found.retain(|&passage| self.rows[passage].admitted);
        found.sort_unstable();
        found.dedup();
        Ok(found)
    }

    /// How many admitted passages have the term.
    pub fn having(&self, term: &Term) -> tantivy::Result<usize> {
        if term.is_start {
            return Ok(self.postings(TermsOf::Body, term)?.len());
        }
        let mut having = 0;
        self.indexed.snapshot.postings(TermsOf::Body, &term.text, |posting| {
            having += usize::from(self.rows[posting.passage as usize].admitted)
        })?;
        Ok(having)
    }

    /// The admitted passages that have the term, ascending, each with how often it does.
    fn postings(&self, of: TermsOf, term: &Term) -> tantivy::Result<Vec<Posting>> {
        let snapshot = &self.indexed.snapshot;
        let mut found = Vec::new();
        if !term.is_start {
            snapshot.postings(of, &term.text, |posting| found.push(posting))?;
        } else if of == TermsOf::Body {
            for form in snapshot.terms_from(&term.text)? {
                snapshot.postings(of, &form, |posting| found.push(Posting { count: 1, ..posting }))?;
            }
        }
        found.retain(|posting| self.rows[posting.passage as usize].admitted);
        found.sort_by_key(|posting| posting.passage);
        found.dedup();
        Ok(found)
    }

    /// All passages of the texts whose first passage has the term.
    fn texts_having(&self, of: TermsOf, term: &Term) -> tantivy::Result<impl Iterator<Item = usize>> {
        let rest = |first: usize| self.rows[first + 1..].iter().take_while(|row| row.shape.continues()).count();
        let firsts = self.postings(of, term)?.into_iter().map(|posting| posting.passage as usize);
        Ok(firsts.flat_map(move |first| first..first + 1 + rest(first)))
    }

    /// BM25, in which a term also counts for a part where it stands around the passage rather than in it. Visits the
    /// passages that match, in order.
    pub fn score(&self, terms: &[Term], mut visit: impl FnMut(Scored)) -> tantivy::Result<()> {
        let length = self.rows.len();
        let mut relevance = vec![0.0_f32; length];
        let mut matches = vec![false; length];
        let mut counts = vec![0.0_f32; length];
        let mut is_near = vec![false; length];
        for term in terms {
            let own = self.postings(TermsOf::Body, term)?;
            let compounds = self.with_compound(term)?;
            if own.is_empty() && compounds.is_empty() {
                continue;
            }
            spread(&own, &mut counts);
            if term.suffices() {
                is_near.iter_mut().zip(&counts).for_each(|(is_near, &count)| *is_near |= count > NEARBY / 2.0);
            }
            for Posting { passage, count } in own {
                let passage = passage as usize;
                let relative_length = f32::from(self.rows[passage].shape.length()) / USUAL_LENGTH;
                counts[passage] += count as f32 / (1.0 - LENGTH_WEIGHT + LENGTH_WEIGHT * relative_length);
                matches[passage] |= term.suffices();
            }
            for passage in compounds {
                counts[passage] += IN_COMPOUND;
                matches[passage] |= term.suffices();
            }
            for passage in self.texts_having(TermsOf::Call, term)? {
                counts[passage] += IN_CALL;
                matches[passage] |= term.suffices();
            }
            for passage in self.texts_having(TermsOf::Request, term)? {
                counts[passage] += IN_REQUEST;
            }
            let worth = term.worth() * (SATURATION + 1.0);
            for (relevance, count) in relevance.iter_mut().zip(&mut counts) {
                *relevance += worth * *count / (*count + SATURATION);
                *count = 0.0;
            }
        }

        let names_user = terms.iter().any(|term| term.text == Origin::User.name());
        let is_question = terms.iter().any(|term| !term.suffices()) && terms.len() >= QUESTION_TERMS;
        let mut start = 0;
        for text in self.rows.chunk_by(|_, next| next.shape.continues()) {
            let source = text[0].shape.source();
            let named = if names_user && source == Source::User { NAMED_ORIGIN } else { 1.0 };
            let prior = LazyCell::new(|| prior(source) * named * (text.len() as f32).powf(BULK_POWER));
            // A reply need not repeat the words of what it answers.
            let is_said = || matches!(source, Source::User | Source::Assistant) || self.ends_turn(start);
            let may_reply = is_question && text[0].admitted && is_said();
            let matching = (start..start + text.len()).filter(|&at| matches[at] || may_reply && is_near[at]);
            matching.for_each(|passage| visit(Scored { passage, relevance: relevance[passage], prior: *prior }));
            start += text.len();
        }
        Ok(())
    }

    /// Whether a call starts at this passage after which only the user speaks, so that it was the agent's answer.
    fn ends_turn(&self, passage: usize) -> bool {
        if self.rows[passage].shape.source() != Source::Call {
            return false;
        }
        let later = self.rows[passage + 1..].iter().take(ANSWER_REACH).filter(|row| !row.shape.continues());
        let mut sources = later.map(|row| row.shape.source());
        sources.find(|source| !matches!(source.origin(), Origin::Tool | Origin::Injected)) == Some(Source::User)
    }

    /// For a question of the user's, the start of the model's first text in that turn that does not lead up to a call, or
    /// else of the call that ends the turn.
    pub fn answer_to(&self, question: usize) -> Option<usize> {
        let later = self.rows.iter().enumerate().skip(question + 1).take(ANSWER_REACH);
        let mut texts = later.filter(|(_, row)| row.admitted && !row.shape.continues()).peekable();
        while let Some((at, row)) = texts.next_if(|(_, row)| row.shape.source() != Source::User) {
            let leads_to_call = texts.peek().is_some_and(|(_, next)| next.shape.source() == Source::Call);
            if (row.shape.source() == Source::Assistant && !leads_to_call) || self.ends_turn(at) {
                return Some(at);
            }
        }
        None
    }
}

/// Gives each passage what is left of the nearest one that has the term.
fn spread(having: &[Posting], counts: &mut [f32]) {
    let mut passages = having.iter().map(|posting| posting.passage as usize).peekable();
    let mut given = 0;
    while let Some(passage) = passages.next() {
        let nearer_to_next = passages.peek().map_or(counts.len(), |next| passage.midpoint(*next) + 1);
        let start = passage.saturating_sub(NEARBY_REACH).max(given);
        given = nearer_to_next.min(passage + NEARBY_REACH + 1);
        counts[start..given].copy_from_slice(&AROUND[NEARBY_REACH + start - passage..NEARBY_REACH + given - passage]);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_passage_gets_what_is_left_of_the_nearest_one() {
        let having = [3, 4, 9, 60, 150, 199];
        let mut counts = [0.0; 200];
        spread(&having.map(|passage| Posting { passage, count: 1 }), &mut counts);
        for (passage, count) in (0..).zip(counts) {
            let distance = having.iter().map(|other| other.abs_diff(passage)).min().unwrap();
            let expected = if distance <= 28 { NEARBY * FADING.powi(distance as i32) } else { 0.0 };
            assert!((count - expected).abs() < 1e-6, "passage {passage}");
        }
    }
}
