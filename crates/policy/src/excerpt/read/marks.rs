//! What a piece shows only beside the others of its text: whether the user typed it, whether it is one of a series, and
//! whether it is filler.

use rustc_hash::FxHashMap;
use throughline_core::Origin;

use super::{
    Traits, hints,
    pieces::{Piece, Pieces},
    shape::is_noise,
    words::Term,
};
use crate::{Cues, excerpt::tuning};

/// Completes the traits of a text's pieces, and counts their siblings.
pub(crate) fn mark(pieces: &mut Pieces, origin: Origin, cues: &Cues) {
    for at in 0..pieces.list.len() {
        let piece = &pieces.list[at];
        let text = pieces.text(piece);
        let mut traits = Traits::RULE.when(cues.marks_rule(text))
            | Traits::REVISION.when(cues.marks_correction(text))
            | Traits::USERS_ANCHOR.when(cues.anchors_in(text).next().is_some())
            | Traits::FILLER.when(says_nothing(pieces, at, origin));
        if origin == Origin::User && piece.traits.has(Traits::PROSE) && piece.offset() < tuning::TYPED_BYTES {
            traits |= hints::of_other_languages(text);
        }
        pieces.list[at].traits |= traits;
    }
    if origin == Origin::User {
        mark_typed(&mut pieces.list);
    }
    mark_series(&mut pieces.list);
}

/// A host opens its summary with a line of advice to the model. Its start is enough to say what follows.
pub(crate) fn mark_preface(pieces: &mut [Piece]) {
    let Some(second_line) = (1..pieces.len()).find(|&at| !pieces[at].traits.has(Traits::RUNS_ON)) else { return };
    pieces[1..second_line].iter_mut().for_each(|piece| piece.traits |= Traits::FILLER);
}

/// Marks what the user typed rather than pasted.
fn mark_typed(pieces: &mut [Piece]) {
    let bytes: usize = pieces.iter().map(Piece::bytes).sum();
    let looks_pasted =
        |piece: &Piece| !piece.traits.has(Traits::PROSE) || piece.traits.has(Traits::ROUTINE | Traits::CODE);
    let pasted_bytes: usize = pieces.iter().filter(|piece| looks_pasted(piece)).map(Piece::bytes).sum();
    let last = pieces.len().saturating_sub(1);
    for (at, piece) in pieces.iter_mut().enumerate() {
        let is_remark = piece.traits.has(Traits::RULE) || at == 0 || at == last;
        let is_amid = piece.offset() > tuning::TYPED_BYTES && bytes - piece.offset() > tuning::LONG_BYTES;
        let is_pasted = is_amid || (pasted_bytes > tuning::SHORT_BYTES && looks_pasted(piece));
        piece.traits |= Traits::TYPED.when(is_remark || !is_pasted);
    }
}

/// Of the lines that one template printed, the first and the last stand for the rest. In a log, so do the outliers.
fn mark_series(pieces: &mut [Piece]) {
    let mut leads = FxHashMap::<Term, u32>::default();
    let mut series = FxHashMap::<Term, Vec<usize>>::default();
    for (at, piece) in pieces.iter().enumerate() {
        *leads.entry(piece.lead).or_default() += 1;
        if piece.field.is_none() && piece.traits.has(Traits::VALUE | Traits::ROUTINE) {
            series.entry(piece.template).or_default().push(at);
        }
    }
    let is_routine = |piece: &Piece| piece.traits.has(Traits::ROUTINE) && !piece.traits.has(Traits::FAILURE);
    let routine = pieces.iter().filter(|piece| is_routine(piece)).count();
    let in_series: usize = series.values().map(Vec::len).filter(|&lines| lines > tuning::FEW).sum();
    for (at, piece) in pieces.iter_mut().enumerate() {
        piece.siblings = leads[&piece.lead];
        let alike = series.get(&piece.template).map_or(&[][..], Vec::as_slice);
        let is_amid = alike.len() > tuning::FEW && alike[0] < at && at < alike[alike.len() - 1];
        let is_outlier = alike.len() <= tuning::FEW && in_series > routine / 2;
        let is_log_line = is_routine(piece) && routine > tuning::MANY && !is_outlier;
        if piece.traits.contains(Traits::ROUTINE | Traits::FAILURE) && !is_amid {
            // What went wrong is what a log is read for.
            piece.traits -= Traits::ROUTINE;
            piece.siblings = piece.siblings.min(alike.len().isqrt().max(1) as u32);
        }
        piece.traits |= Traits::AMID_SERIES.when(is_amid);
        piece.traits |= Traits::FILLER.when(is_log_line || (is_amid && piece.traits.has(Traits::ROUTINE)));
    }
}

/// Whether a piece is not worth even spare room.
fn says_nothing(pieces: &Pieces, at: usize, origin: Origin) -> bool {
    let piece = &pieces.list[at];
    let text = pieces.text(piece);
    let facts = Traits::VALUE | Traits::FAILURE;
    match origin {
        Origin::Assistant => {
            !piece.traits.has(facts | Traits::LINK | Traits::LITERAL | Traits::REASON | Traits::REVISION)
                && piece.traits.has(Traits::NARRATION)
                && only_announces(text)
        }
        Origin::Injected => {
            let line_start =
                pieces.list[..=at].iter().rev().take(tuning::FEW).find(|it| !it.traits.has(Traits::RUNS_ON));
            line_start.is_some_and(|first| pieces.text(first).starts_with('<')) && !piece.traits.has(facts)
        }
        Origin::Tool | Origin::Call if piece.field.is_none() => {
            let is_statistic = text.ends_with(['+', '-']) && text.contains(" | ");
            let is_scrap = piece.traits.has(Traits::CODE)
                && !piece.traits.has(Traits::VALUE)
                && pieces.terms(piece).len() <= tuning::FEW;
            is_statistic || is_scrap || text.starts_with("import ") || is_noise(text)
        }
        _ => false,
    }
}

/// Whether "let me" follows a few words at most, which deny nothing.
fn only_announces(text: &str) -> bool {
    let before = text.split_once("Let me ").or_else(|| text.split_once("let me ")).map(|(before, _)| before);
    before.is_some_and(|before| {
        before.split_whitespace().count() <= tuning::TERSE_WORDS && !before.contains("n't") && !before.contains(" not ")
    })
}
