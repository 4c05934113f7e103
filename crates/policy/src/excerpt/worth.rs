//! How much a piece matters, before asking whether it says anything new.

use throughline_core::Origin;

use super::{
    action::Purpose,
    board::{Board, Source},
    split::Piece,
    words::{Term, Traits},
};

/// A message with more than this of code and logs holds a paste.
const PASTE_BYTES: usize = 600;

/// The worth of each folded piece.
pub(super) struct Worth {
    pub of: Vec<f32>,
    /// Whether the user typed it, as against pasted it.
    pub is_typed: Vec<bool>,
}

impl Worth {
    pub fn new(board: &Board<'_>, focus: &[Term], has_summary: bool) -> Self {
        let mut worth = Self { of: Vec::with_capacity(board.pieces()), is_typed: Vec::with_capacity(board.pieces()) };
        let oldest = board.sources.first().map_or(0, |source| source.age).max(1) as f32;
        for source in &board.sources[..board.folded] {
            let pieces = &source.passage.pieces;
            let is_pasted =
                |piece: &Piece| !piece.traits.has(Traits::PROSE) || piece.traits.has(Traits::ROUTINE | Traits::CODE);
            let pasted = || pieces.list.iter().filter(|piece| is_pasted(piece)).map(|piece| pieces.text(piece).len());
            let has_paste = source.origin() == Origin::User && pasted().sum::<usize>() > PASTE_BYTES;
            let recency = 1.0 + k!(RECENCY, 0.2) * (1.0 - source.age as f32 / oldest);
            let summarized = if has_summary && source.origin() == Origin::Assistant { 0.6 } else { 1.0 };
            let whole =
                of_source(board, source) * recency * summarized * (1.0 + on_focus(board, pieces.all_terms(), focus));
            for (at, piece) in pieces.list.iter().enumerate() {
                let from_end = pieces.list.len() - 1 - at;
                let is_edge = (at == 0 || from_end == 0) && pieces.text(piece).len() < 200;
                let is_typed = source.origin() == Origin::User && !(has_paste && is_pasted(piece) && !is_edge);
                let own = match source.origin() {
                    Origin::User if is_typed => of_typed(piece.traits),
                    Origin::Assistant => of_said(piece.traits, at),
                    Origin::Injected => of_injected(piece.traits),
                    Origin::Call if at == 0 => of_headline(source) / board.repeats(piece).powf(k!(HEAD_REP, 0.2)),
                    _ => of_output(board, piece, at, from_end),
                };
                worth.of.push(whole * own * (1.0 + 8.0 * on_focus(board, pieces.terms(piece), focus)));
                worth.is_typed.push(is_typed);
            }
        }
        worth
    }
}

/// The share of the focus that these terms hold, by rarity.
fn on_focus(board: &Board<'_>, terms: &[Term], focus: &[Term]) -> f32 {
    let (held, all) = focus.iter().fold((0.0, f32::EPSILON), |(held, all), term| {
        let rarity = board.rarity(*term);
        (if terms.contains(term) { held + rarity } else { held }, all + rarity)
    });
    held / all
}

/// What is said briefly is said for a reason, so worth falls with a passage's length.
fn of_source(board: &Board<'_>, source: &Source<'_>) -> f32 {
    let brevity = |power: f32| (1.0 + source.passage.bytes as f32 / 400.0).powf(-power);
    let failed = source.partner.is_some_and(|partner| board.sources[partner].passage.failed);
    match (source.origin(), source.purpose) {
        (Origin::User, _) => 2.0 * brevity(0.4),
        (Origin::Assistant, _) => {
            k!(SAID, 1.6) * brevity(k!(SAID_LEN, 0.15)) * if source.is_answer { k!(ANSWER, 1.1) } else { 1.0 }
        }
        (Origin::Injected, _) => k!(INJ, 0.7) * brevity(0.2),
        (_, Some(Purpose::Recall | Purpose::Plan)) => 0.0,
        (Origin::Call, Some(Purpose::Write)) if failed => 0.0,
        (Origin::Call, Some(Purpose::Write)) => k!(WRITE, 0.8) * brevity(k!(WRITE_LEN, 0.25)),
        (Origin::Call, Some(Purpose::Other)) => k!(OTHERCALL, 0.9) * brevity(k!(CALL_LEN, 0.25)),
        (Origin::Call, _) => k!(RUNCALL, 1.2) * brevity(k!(CALL_LEN, 0.25)),
        (_, purpose) => {
            let by_purpose = match purpose {
                Some(Purpose::Look) => k!(R_LOOK, 0.7),
                Some(Purpose::Write) if !source.passage.failed => 0.0,
                Some(Purpose::Run) => k!(R_RUN, 1.4),
                Some(Purpose::Test) => k!(R_TEST, 1.3),
                _ => k!(R_OTHER, 1.1),
            };
            by_purpose * brevity(k!(R_LEN, 0.3)) * if source.passage.failed { k!(R_FAILED, 1.2) } else { 1.0 }
        }
    }
}

fn product(traits: Traits, factors: &[(Traits, f32)]) -> f32 {
    factors.iter().filter(|(which, _)| traits.has(*which)).map(|(_, factor)| factor).product()
}

/// This decides only when not all that the user typed can stay.
fn of_typed(traits: Traits) -> f32 {
    product(traits, &[(Traits::RULE, 6.0), (Traits::VALUE, 3.0), (Traits::REVISION, 1.5), (Traits::QUESTION, 0.4)])
}

fn of_said(traits: Traits, at: usize) -> f32 {
    let factors = [
        (Traits::VALUE, k!(S_VALUE, 1.2)),
        (Traits::REASON | Traits::FAILURE, k!(S_REASON, 1.2)),
        (Traits::REVISION, k!(S_REVISION, 1.3)),
        (Traits::NARRATION, k!(S_NARR, 0.8)),
        (Traits::QUESTION, k!(S_QUESTION, 0.7)),
        (Traits::FENCED, k!(S_FENCED, 0.6)),
        (Traits::HEADING, 0.3),
    ];
    product(traits, &factors) * if at == 0 { k!(S_FIRST, 1.1) } else { 1.0 }
}

fn of_injected(traits: Traits) -> f32 {
    product(traits, &[(Traits::RULE, 1.8), (Traits::HEADING | Traits::CODE | Traits::FENCED, 0.3)])
}

fn of_headline(source: &Source<'_>) -> f32 {
    match source.purpose {
        Some(Purpose::Look) => k!(H_LOOK, 0.5),
        Some(Purpose::Write) => 0.5,
        _ => k!(H_RUN, 1.0),
    }
}

fn of_output(board: &Board<'_>, piece: &Piece, at: usize, from_end: usize) -> f32 {
    let factors = [
        (Traits::FAILURE, k!(O_FAIL, 1.5)),
        (Traits::OUTCOME, k!(O_OUTCOME, 1.3)),
        (Traits::VALUE, k!(O_VALUE, 1.3)),
        (Traits::PROSE, k!(O_PROSE, 1.1)),
        (Traits::CODE, k!(O_CODE, 0.6)),
        (Traits::ROUTINE, k!(O_ROUTINE, 0.4)),
        (Traits::HEADING, 0.6),
        (Traits::RUNS_ON, k!(O_RUNSON, 0.7)),
    ];
    let place = 1.0 + k!(O_TOP, 0.3) / (1.0 + at as f32 / 3.0) + k!(O_END, 0.3) / (1.0 + from_end as f32 / 3.0);
    product(piece.traits, &factors) * place / board.repeats(piece).powf(k!(O_REP, 0.3))
}
