//! Ranking.

use std::sync::Arc;

use throughline_core::{Archive, Hit, Query};

use crate::{
    analysis::Analyzer,
    segment::{BODY, Segment},
};

/// From how many archives on all cores are used.
pub(crate) const PARALLEL_FROM: usize = 8;

/// An archive, with segments for all of it.
pub(crate) struct Indexed {
    pub archive: Arc<dyn Archive>,
    pub segments: Vec<Segment>,
}

pub(crate) fn search(archives: &[Indexed], query: &Query) -> tantivy::Result<Vec<Hit>> {
    let line = Analyzer::default().line(&query.text);
    let mut terms: Vec<_> = line.split_whitespace().collect();
    terms.sort_unstable();
    terms.dedup();
    let all: Vec<_> =
        archives.iter().flat_map(|it| it.segments.iter().map(move |segment| (&it.archive, segment))).collect();
    let admitted = |at: usize, passage| all[at].0.admits(all[at].1.reference(passage));
    let total: usize = (0..all.len()).map(|at| (0..all[at].1.len()).filter(|&it| admitted(at, it)).count()).sum();
    let mut scores = std::collections::BTreeMap::<_, f32>::new();
    for term in terms {
        let mut found = Vec::new();
        for (at, (_, segment)) in all.iter().enumerate() {
            segment.postings(BODY, term, |passage, count| {
                found.extend(admitted(at, passage).then_some((at, passage, count)))
            })?;
        }
        let rarity = (1.0 + (total as f32 - found.len() as f32 + 0.5) / (found.len() as f32 + 0.5)).ln();
        for (at, passage, count) in found {
            let norm = 0.6 + 0.6 * all[at].1.shape(passage).length as f32 / 80.0;
            *scores.entry((at, passage)).or_default() += rarity * count as f32 / (count as f32 + norm);
        }
    }
    let mut best: Vec<_> = scores.into_iter().collect();
    best.sort_by(|a, b| b.1.total_cmp(&a.1).then(b.0.cmp(&a.0)));
    let hit = |((at, passage), score): ((usize, u32), f32)| {
        let (archive, segment) = all[at];
        let text = segment.texts()?.get(passage)?.text;
        Ok(Hit::new(archive.id(), segment.reference(passage), segment.shape(passage).source.origin(), text, score))
    };
    best.into_iter().take(query.limit).map(hit).collect()
}
