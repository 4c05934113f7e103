//! Which part of a text is worth showing.

use std::ops::Range;

use super::terms::{Match, Term};

/// At this distance in bytes, a term counts half.
const RADIUS: f32 = 200.0;
const STEP: usize = 20;
/// How far a window grows to end with a line, a sentence or a word.
pub(super) const SLACK: usize = 60;

/// The place in `within` around which the most of the query stands. Without any of it, the start.
pub(super) fn focus(terms: &[Term], matches: &[Match], within: Range<usize>) -> usize {
    let worths: Vec<_> = terms.iter().map(Term::worth).collect();
    let mut best = (within.start, 0.0);
    let mut closeness = vec![0.0_f32; terms.len()];
    for centre in within.step_by(STEP) {
        for found in matches {
            let distance = found.at.abs_diff(centre) as f32 / RADIUS;
            closeness[found.term] = closeness[found.term].max(1.0 / (1.0 + distance * distance));
        }
        let worth: f32 = worths.iter().zip(&mut closeness).map(|(worth, close)| worth * std::mem::take(close)).sum();
        if worth > best.1 {
            best = (centre, worth);
        }
    }
    best.0
}

/// What the pairs of terms are worth that follow each other as they do in the query.
pub(super) fn in_order(terms: &[Term], matches: &[Match]) -> f32 {
    let mut is_followed = vec![false; terms.len()];
    for (at, first) in matches.iter().enumerate() {
        let mut next = matches[at + 1..].iter().take_while(|next| next.word <= first.word + 1);
        is_followed[first.term] |= next.any(|next| next.term == first.term + 1);
    }
    let pairs = terms.windows(2).zip(is_followed).filter(|&(_, is_followed)| is_followed);
    pairs.map(|(pair, _)| pair[0].worth().min(pair[1].worth())).sum()
}

/// About `width` bytes around `focus`, without blank edges.
pub(super) fn around(text: &str, focus: usize, width: usize) -> Range<usize> {
    let start = focus.saturating_sub(width * 9 / 20).min(text.len().saturating_sub(width));
    let end = text.ceil_char_boundary(start + width);
    let start = text.floor_char_boundary(start);
    let before = text.ceil_char_boundary(start.saturating_sub(SLACK))..start;
    let after = end..text.floor_char_boundary(end + SLACK);
    let breaks = ["\n", ". ", "。", " "];
    let back = |mark: &str| text[before.clone()].rfind(mark).map(|at| before.start + at + mark.len());
    let on = |mark: &str| text[after.clone()].find(mark).map(|at| after.start + at + mark.len());
    let start = if before.start == 0 { 0 } else { breaks.into_iter().find_map(back).unwrap_or(start) };
    let end = if after.end == text.len() { after.end } else { breaks.into_iter().find_map(on).unwrap_or(end) };
    let window = text[start..end].trim_end();
    start + window.len() - window.trim_start_matches(['\r', '\n']).len()..start + window.len()
}
