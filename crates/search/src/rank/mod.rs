//! Ranking. Statistics are taken over the admitted passages of all archives at once, so a score depends on neither
//! segments nor on how far an index has come.
//!
//! Each text is cut into passages of at most 600 bytes, between lines where it can be.
//!
//! 1. **Every passage is scored** by BM25 from the index alone. A term also counts for a part where it stands in the
//!    passage's call, in the user's request behind it, or in the passages around it. So a question finds a reply that
//!    shares none of its words. English function words count a tenth.
//! 2. **Priors** favour short texts over long dumps, and dialogue over tool traffic, injected text and reasoning, in
//!    that order. A query with the word `user` favours what the user typed.
//! 3. **The best are read** together with their neighbours, to find the window where the query is densest. Terms in the
//!    query's order add to the score, and the whole query word for word doubles it. A passage that is in view, in the
//!    checkpoint or the tail, loses 60%.
//! 4. **Hits are chosen one by one.** A near copy of a better hit drops back but stays, since it may differ in the
//!    value that matters. An exact copy goes. Of equals the later comes first. Windows narrow from 460 to 320 bytes, so
//!    that more fit. A question of the user's among the first five is followed by its answer.
//!
//! The weights were set on four of the evaluation's eight transcripts, and a mechanism was kept only if it also held on
//! the other four. These did not: widening the query from the best hits, matching abbreviations by prefix, a score for
//! proximity beyond adjacent words, and favouring the ends of long results.

mod candidate;
mod certainty;
mod scan;
mod seen;
mod terms;
mod window;

use std::sync::Arc;

use candidate::Reader;
use rayon::prelude::*;
use scan::{Passages, Scored};
use terms::{Matcher, Term};
use throughline_core::{Archive, Hit, Query};

use crate::snapshot::Snapshot;

/// From how many archives on it pays to start threads.
const PARALLEL_FROM: usize = 8;
/// How many passages are read beyond the hits that were asked for.
const SPARE_CANDIDATES: usize = 32;

/// An archive, with an index of all of it.
pub(crate) struct Indexed {
    pub archive: Arc<dyn Archive>,
    pub snapshot: Snapshot,
}

/// Does the same for each archive, on all cores where there are many.
pub(crate) fn each<'a, A: Sync, T: Send>(archives: &'a [A], work: impl Fn(&'a A) -> T + Sync + Send) -> Vec<T> {
    if archives.len() < PARALLEL_FROM {
        archives.iter().map(work).collect()
    } else {
        archives.par_iter().map(work).collect()
    }
}

pub(crate) fn search(archives: &[Indexed], query: &Query) -> tantivy::Result<Vec<Hit>> {
    let archives = each(archives, |indexed| Passages::of(indexed, query));
    let archives = archives.into_iter().collect::<tantivy::Result<Vec<_>>>()?;
    let passages = archives.iter().flat_map(|archive| &archive.rows).filter(|row| row.admitted).count();
    let terms = weighed(&query.text, passages, |term| {
        each(&archives, |archive| archive.having(term)).into_iter().sum::<tantivy::Result<_>>()
    })?;

    let wanted = query.limit.saturating_add(SPARE_CANDIDATES);
    let mut best = Vec::new();
    for found in each(&archives, |archive| best_in(archive, &terms, wanted)) {
        best.extend(found?);
    }
    let mut best = best_of(best, wanted);
    if best.is_empty() {
        return Ok(Vec::new());
    }
    best.sort_by_cached_key(age);
    let mut reader = Reader::new(query, &terms, passages);
    let candidates = best.into_iter().map(|(archive, scored)| reader.read(archive, scored));
    Ok(candidate::choose(candidates.collect::<tantivy::Result<_>>()?, query.limit))
}

/// The indices of the texts that match, best first.
pub(crate) fn loose(texts: &[&str], query: &str) -> Vec<usize> {
    let has = |term: &Term| {
        let mut matcher = Matcher::new(std::slice::from_ref(term));
        texts.iter().map(|text| !matcher.matches(text).is_empty()).collect::<Vec<_>>()
    };
    let count = |term: &Term| Ok::<_, std::convert::Infallible>(has(term).into_iter().filter(|&has| has).count());
    let Ok(terms) = weighed(query, texts.len(), count);
    let mut scores = vec![0.0; texts.len()];
    for term in terms.iter().filter(|term| term.suffices()) {
        scores.iter_mut().zip(has(term)).filter(|&(_, has)| has).for_each(|(score, _)| *score += term.worth());
    }
    let mut matching: Vec<_> = (0..texts.len()).filter(|&at| scores[at] > 0.0).collect();
    matching.sort_by(|&a, &b| f32::total_cmp(&scores[b], &scores[a]));
    matching
}

/// The terms of a query, given how many of the `passages` have each.
fn weighed<E>(query: &str, passages: usize, having: impl Fn(&Term) -> Result<usize, E>) -> Result<Vec<Term>, E> {
    let mut terms = terms::parse(query);
    for term in &mut terms {
        let mut count = having(term)?;
        if let Some(wider) = term.widened().filter(|_| count == 0) {
            count = having(&wider)?;
            if count > 0 {
                *term = wider;
            }
        }
        term.found_in(count, passages);
    }
    Ok(terms)
}

type Found<'a, 'b> = (&'b Passages<'a>, Scored);

/// Holds only the passages that may still be among the best, since most of a long history match a question.
fn best_in<'a, 'b>(archive: &'b Passages<'a>, terms: &[Term], wanted: usize) -> tantivy::Result<Vec<Found<'a, 'b>>> {
    let mut best = Vec::new();
    let mut least = f32::NEG_INFINITY;
    archive.score(terms, |scored| {
        if score(&(archive, scored)) < least {
            return;
        }
        best.push((archive, scored));
        if best.len() / 2 > wanted {
            best = best_of(std::mem::take(&mut best), wanted);
            least = best.iter().map(score).fold(f32::INFINITY, f32::min);
        }
    })?;
    Ok(best_of(best, wanted))
}

fn score((archive, scored): &Found<'_, '_>) -> f32 {
    scored.relevance * scored.prior * candidate::unseen(archive.rows[scored.passage].in_view.into())
}

/// Of equal scores the newer wins, since it may correct the older.
fn best_of<'a, 'b>(mut found: Vec<Found<'a, 'b>>, wanted: usize) -> Vec<Found<'a, 'b>> {
    if found.len() > wanted {
        found.select_nth_unstable_by(wanted, |a, b| score(b).total_cmp(&score(a)).then_with(|| age(b).cmp(&age(a))));
        found.truncate(wanted);
    }
    found
}

/// References run on through a lineage, so this is the order of time within one.
fn age((archive, scored): &Found<'_, '_>) -> impl Ord + use<> {
    let Indexed { archive, snapshot } = archive.indexed;
    (snapshot.places[scored.passage].reference, archive.id(), scored.passage)
}
