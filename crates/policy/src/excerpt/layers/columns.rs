//! A line whose shape stands once in each of many results, with other values, is what they were fetched for: a price, a
//! final score, a status. Such a column is kept for all of them or for none.

use indexmap::IndexMap;
use rustc_hash::{FxHashMap, FxHashSet};
use throughline_core::Origin;

use crate::excerpt::{
    read::{Traits, action::Purpose, words::Term},
    score::Relevance,
    timeline::{Source, Timeline},
    tuning,
};

/// The ids of the pieces of each column that is worth its room, the best first.
pub(super) fn find(timeline: &Timeline<'_>, relevance: &Relevance, scores: &[f32]) -> Vec<Vec<usize>> {
    // The values that calls with a short answer, which most likely act, were last given.
    let mut acted_on = FxHashMap::default();
    for (at, call) in timeline.sources.iter().enumerate().filter(|(_, source)| source.origin() == Origin::Call) {
        if timeline.partner(call).is_some_and(|result| result.passage.bytes <= tuning::ROW_BYTES)
            && call.purpose() == Some(Purpose::Other)
        {
            acted_on.extend(call.headline_terms().iter().filter(|term| term.is_value()).map(|term| (*term, at)));
        }
    }
    let is_dealt_with = |id: &usize| {
        let call = timeline.partner(timeline.source(*id)).map(Source::headline_terms).unwrap_or_default();
        let is_acted_on =
            |term: &Term| timeline.rarity(*term) >= tuning::RARE && acted_on.get(term) > Some(&timeline.owner(*id));
        call.iter().any(is_acted_on)
            && !relevance.is_used(timeline.owner(*id), &timeline.source(*id).passage.pieces, timeline.piece(*id))
    };
    let mut kinds = IndexMap::<&str, Vec<&Source<'_>>>::new();
    for (at, result) in timeline.folded().filter(|(_, source)| source.origin() == Origin::Tool && source.is_current()) {
        let Some(action) = result.action else { continue };
        let is_overtaken = timeline.sources[timeline.entry(at)].repeated_by.is_some() || result.changed_at.is_some();
        let is_fetched = matches!(action.purpose, Purpose::Run | Purpose::Other | Purpose::Look);
        if is_fetched && !is_overtaken && result.ids.clone().any(|id| scores[id] > 0.0) {
            kinds.entry(&action.kind).or_default().push(result);
        }
    }
    let mut ranked = Vec::new();
    for results in kinds.values() {
        let columns = of_results(timeline, results);
        // Results with dozens of columns were not fetched for each of them.
        let crowding = (columns.len() as f32).sqrt();
        // In a listing, the request's words stand in every row, and so point at none.
        let asked_for = |id: usize| {
            relevance.on_request(timeline.owner(id), &timeline.source(id).passage.pieces, timeline.piece(id))
        };
        let is_asked_line = |id: &usize| timeline.piece(*id).field.is_none() && asked_for(*id) > 0.0;
        let is_listing = |result: &&Source<'_>| {
            result.ids.clone().filter(is_asked_line).count() * 2 > result.ids.len().max(tuning::MANY * 2)
        };
        if results.iter().all(is_listing) {
            continue;
        }
        for ids in columns {
            let coverage = ids.len() as f32 / results.len() as f32;
            let worth =
                ids.iter().map(|&id| worth(timeline, id, crowding, asked_for(id))).sum::<f32>() / ids.len() as f32;
            ranked.push((worth * coverage, ids.into_iter().filter(|id| worth > 1.0 || !is_dealt_with(id)).collect()));
        }
    }
    ranked.retain(|(worth, _)| *worth >= tuning::LEAST_COLUMN);
    ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
    ranked.into_iter().map(|(_, ids)| ids).collect()
}

fn of_results(timeline: &Timeline<'_>, results: &[&Source<'_>]) -> Vec<Vec<usize>> {
    let mut shapes = IndexMap::<Term, Vec<usize>>::new();
    for result in results {
        let call = timeline.partner(result).map(Source::headline_terms).unwrap_or_default();
        for (id, piece) in result.ids.clone().zip(result.pieces()) {
            // A page names what it is about, and so does the call that fetched it.
            let is_own =
                |term: &&Term| !term.is_value() && timeline.rarity(**term) >= tuning::RARE && call.contains(term);
            let words = timeline.terms(id).iter().filter(|term| !term.is_value() && !is_own(term));
            let shape =
                if piece.field.is_some() { piece.template } else { Term::of_all(words.take(tuning::LEAD_WORDS)) };
            if !piece.traits.has(Traits::CODE | Traits::ROUTINE | Traits::FILLER | Traits::HEADING) {
                shapes.entry(shape).or_default().push(id);
            }
        }
    }
    let is_column = |ids: &Vec<usize>| {
        let holders = ids.chunk_by(|a, b| timeline.owner(*a) == timeline.owner(*b)).count();
        let wordings: FxHashSet<_> = ids.iter().map(|&id| timeline.piece(id).wording).collect();
        holders > tuning::FEW && ids.len() - holders <= holders / tuning::MANY && wordings.len() > 1
    };
    shapes.into_values().filter(is_column).collect()
}

fn worth(timeline: &Timeline<'_>, id: usize, crowding: f32, asked_for: f32) -> f32 {
    let source = timeline.source(id);
    let piece = timeline.piece(id);
    let call = timeline.partner(source).map(Source::headline_terms).unwrap_or_default();
    let own = source.passage.pieces.key_and_value(piece).map_or(timeline.terms(id), |(_, value)| value);
    let only_echoes = own.iter().all(|term| call.contains(term))
        || own.len() <= 2 && piece.field.is_none() && !piece.traits.has(Traits::VALUE);
    if only_echoes {
        return 0.0;
    }
    let opacity = if piece.traits.has(Traits::HASH | Traits::LINK) { tuning::WEAK } else { 1.0 };
    opacity / crowding + asked_for
}
