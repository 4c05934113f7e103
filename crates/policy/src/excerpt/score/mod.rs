//! How much a piece matters for each of its tokens, before asking whether it says anything new.

mod features;
mod relevance;
mod weights;

use rayon::prelude::*;
use throughline_core::Origin;

pub use self::features::Features;
use self::relevance::Relevance;
pub(crate) use self::weights::{LatestShares, WEIGHTS, part_of};
use super::{
    candidates::{Candidates, PARALLEL_FROM},
    read::{action::Purpose, words::Term},
};

/// Keeps sums of scores finite.
const MAX_SCORE: f32 = 1e12;

/// Says how much a piece is worth keeping. Any function from [`Features`] to a number is one.
pub trait Scorer: Send + Sync {
    /// Its worth for each of its tokens. An ordinary line has about 1, and one with 0 is never chosen for its own sake.
    fn score(&self, piece: &Features<'_>) -> f32;
}

impl<F: Fn(&Features<'_>) -> f32 + Send + Sync> Scorer for F {
    fn score(&self, piece: &Features<'_>) -> f32 {
        self(piece)
    }
}

/// The score of each folded piece.
pub(super) fn of_pieces(
    candidates: &Candidates<'_>,
    scorer: &dyn Scorer,
    focus: &[Term],
    beside_summary: bool,
) -> Vec<f32> {
    let relevance = Relevance::of(candidates);
    let of_source = |source: usize| {
        let pieces = features::of_source(candidates, &relevance, source, focus, beside_summary);
        pieces.map(|piece| scorer.score(&piece)).map(|score| if score > 0.0 { score.min(MAX_SCORE) } else { 0.0 })
    };
    let weighed: Vec<_> = (0..candidates.folded).filter(|&at| !candidates.sources[at].ids.is_empty()).collect();
    if candidates.sources.len() < PARALLEL_FROM {
        weighed.into_iter().flat_map(of_source).collect()
    } else {
        weighed.into_par_iter().flat_map_iter(of_source).collect()
    }
}

/// The built-in [`Scorer`]: a product of factors for the kind of text, the line's own words, and its place.
///
/// ```
/// use throughline_core::Origin;
/// use throughline_policy::{Features, default_score};
///
/// let score = |line| default_score(&Features::of_line(line, Origin::Tool));
/// assert!(score("error: expected 10.05, got 10.04") > score("Building the package"));
/// ```
pub fn default_score(piece: &Features<'_>) -> f32 {
    let place = &WEIGHTS.place;
    let summarized =
        product([(piece.beside_summary && piece.origin == Origin::Assistant, WEIGHTS.said.beside_summary)]);
    let of_whole_text = of_source(piece) * of_age(piece) * summarized * (1.0 + piece.source_on_focus);
    let own = of_whole_text * of_words(piece) * (1.0 + place.on_focus * piece.on_focus);
    if piece.is_typed || piece.is_field {
        return own;
    }
    // Where the user asks for a thing from many sources, the lines that hold it look alike.
    let asked_for = piece.on_request.max(piece.on_focus);
    if piece.is_boilerplate && asked_for == 0.0 {
        return 0.0;
    }
    // A line that comes up again and again matters. One of many from a template does not.
    let copies = piece.copies as f32;
    let variants = (piece.look_alikes as f32 / copies).max(1.0);
    let dilution = if asked_for == 0.0 { variants } else { variants.powf(1.0 - asked_for) };
    let salience = (copies.min(place.max_copies) / dilution).sqrt();
    own * salience * (1.0 + piece.named_by_call) * (1.0 + place.on_request * piece.on_request.powi(2))
}

/// Detail thins with age. What the user said for good does not.
fn of_age(piece: &Features<'_>) -> f32 {
    let place = &WEIGHTS.place;
    if piece.is_standing {
        return 1.0 + place.recency;
    }
    let recency = 1.0 + place.recency / (1.0 + piece.age as f32 / place.recency_steps);
    let latest = 1.0 + place.latest / (1.0 + (piece.age as f32 / place.latest_steps).powi(2));
    let fading = place.faded + (1.0 - place.faded) / (1.0 + (piece.tokens_after as f32 / place.fading_tokens).powi(8));
    recency * latest * fading
}

/// The factor for the kind of text that a piece is in.
fn of_source(piece: &Features<'_>) -> f32 {
    let weights = &WEIGHTS.source;
    let brevity = (1.0 + piece.source_bytes as f32 / weights.brevity_bytes).powf(weights.brevity_power);
    match (piece.origin, piece.purpose) {
        (Origin::User, _) if piece.source_is_terse => weights.terse_reply,
        (Origin::User, _) => weights.user * brevity,
        (Origin::Assistant, _) => weights.assistant,
        (Origin::Injected, _) if piece.source_is_checkpoint => weights.foreign_checkpoint,
        (Origin::Injected, _) => weights.injected * brevity.sqrt(),
        (_, Some(Purpose::Recall | Purpose::Plan)) => 0.0,
        // Of an edit that worked, only what it wrote is news. Of one that failed, only why.
        (origin, Some(Purpose::Write)) if piece.call_failed == (origin == Origin::Call) => 0.0,
        (Origin::Call, Some(Purpose::Look)) => weights.looking_call * brevity,
        (Origin::Call, Some(Purpose::Write)) => weights.writing_call * brevity,
        (Origin::Call, _) => weights.other_call * brevity,
        (_, Some(Purpose::Look | Purpose::Write)) => weights.file_content * brevity,
        _ if piece.call_failed && piece.worked_later => weights.mended_command * brevity,
        (_, Some(Purpose::Run | Purpose::Test)) if piece.call_failed => weights.failed_command * brevity,
        (_, Some(Purpose::Run | Purpose::Test)) => weights.command * brevity,
        _ => weights.other_result * brevity,
    }
}

/// The factor for a piece's own words, and their place in their text.
fn of_words(piece: &Features<'_>) -> f32 {
    // One line of many alike says little.
    let crowding = (piece.siblings as f32).cbrt();
    if piece.is_typed {
        return of_typed(piece) / crowding;
    }
    if piece.is_filler {
        return 0.0;
    }
    if piece.is_field {
        return of_field(piece);
    }
    let general = of_any_line(piece) / crowding;
    let depth = 1.0 + piece.offset as f32 / WEIGHTS.place.depth_bytes;
    match piece.origin {
        Origin::Assistant => general * of_said(piece) / depth.sqrt(),
        Origin::Injected => general * of_injected(piece),
        _ => {
            // An output also ends with what matters.
            let ending = 1.0 + 1.0 / (3 + piece.pieces_after) as f32;
            general * product([(piece.runs_on, WEIGHTS.line.runs_on)]) * ending / depth.sqrt().sqrt()
        }
    }
}

fn of_any_line(piece: &Features<'_>) -> f32 {
    let weights = &WEIGHTS.line;
    product([
        (piece.has_value, weights.value),
        (piece.has_several_values, weights.several_values),
        (piece.has_hash, weights.hash),
        (piece.has_path, weights.path),
        (piece.has_link, weights.link),
        (piece.has_literal, weights.literal),
        (piece.tells_failure, weights.failure),
        (piece.tells_outcome, weights.outcome),
        (piece.tells_reason, weights.reason),
        (piece.is_heading, weights.heading),
        (piece.is_lead_in, weights.lead_in),
        (piece.is_routine, weights.routine),
        (piece.is_code && piece.origin != Origin::Assistant, weights.code),
        (piece.is_outdated, weights.outdated),
        (piece.has_users_anchor, weights.users_anchor),
    ])
}

fn of_field(piece: &Features<'_>) -> f32 {
    let weights = &WEIGHTS.field;
    product([
        (true, weights.any),
        (piece.is_replaced, 0.0),
        (piece.is_record_id, weights.id),
        (piece.has_value, weights.value),
        (piece.has_hash || piece.has_link, weights.opaque),
        (piece.is_asked_for, weights.asked_for),
        (piece.is_used, weights.used),
        (piece.is_key_used, weights.key_used),
        (piece.tells_failure || piece.tells_outcome, weights.verdict),
        (piece.has_users_anchor, WEIGHTS.line.users_anchor),
    ])
}

fn of_typed(piece: &Features<'_>) -> f32 {
    let weights = &WEIGHTS.typed;
    product([
        (piece.is_rule, weights.rule),
        (piece.has_value, weights.value),
        (piece.is_correction, weights.correction),
        (piece.is_question, weights.question),
    ])
}

fn of_said(piece: &Features<'_>) -> f32 {
    let weights = &WEIGHTS.said;
    product([
        (piece.is_correction, weights.correction),
        (piece.is_narration, weights.narration),
        (piece.is_question, weights.question),
        (piece.is_fenced, weights.fenced),
    ])
}

fn of_injected(piece: &Features<'_>) -> f32 {
    let weights = &WEIGHTS.injected;
    product([(piece.is_rule, weights.rule), (piece.is_code, weights.code), (piece.is_fenced, weights.fenced)])
}

/// The product of the factors that apply.
fn product<const N: usize>(factors: [(bool, f32); N]) -> f32 {
    factors.into_iter().filter(|(applies, _)| *applies).map(|(_, factor)| factor).product()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rule_that_the_user_typed_outweighs_their_question() {
        let score = |line| default_score(&Features::of_line(line, Origin::User));
        assert!(score("Never push to the main branch.") > 5.0 * score("What does the main branch hold?"));
    }

    #[test]
    fn of_an_edit_the_call_counts_if_it_worked_and_the_result_if_it_failed() {
        let counts = |origin, call_failed| {
            let line = Features::of_line("total = 10", origin);
            default_score(&Features { purpose: Some(Purpose::Write), call_failed, ..line }) > 0.0
        };
        assert_eq!([counts(Origin::Call, false), counts(Origin::Tool, false)], [true, false]);
        assert_eq!([counts(Origin::Call, true), counts(Origin::Tool, true)], [false, true]);
    }
}
