//! How much a piece matters for each of its tokens, before asking whether it says anything new.

mod features;
mod relevance;

use throughline_core::Origin;

pub use self::features::Features;
pub(super) use self::relevance::Relevance;
use super::{
    read::{Traits, action::Purpose, words::Term},
    timeline::Timeline,
    tuning,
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
    timeline: &Timeline<'_>,
    relevance: &Relevance,
    scorer: &dyn Scorer,
    focus: &[Term],
) -> Vec<f32> {
    let pieces = (0..timeline.folded).flat_map(|source| features::of_source(timeline, relevance, source, focus));
    pieces.map(|piece| scorer.score(&piece)).map(|score| if score > 0.0 { score.min(MAX_SCORE) } else { 0.0 }).collect()
}

/// The built-in [`Scorer`]: a product of factors for the kind of text, its age, and the line's own words.
///
/// ```
/// use throughline_core::Origin;
/// use throughline_policy::{Features, default_score};
///
/// let score = |line| default_score(&Features::of_line(line, Origin::Tool));
/// assert!(score("error: expected 10.05, got 10.04") > score("Building the package"));
/// ```
pub fn default_score(piece: &Features<'_>) -> f32 {
    // A record's id comes with the fields that it names.
    let is_lone_id = piece.traits.has(Traits::RECORD) && piece.siblings > 1 && piece.on_request + piece.on_focus == 0.0;
    if piece.is_replaced || is_lone_id || (piece.traits.has(Traits::FILLER) && !piece.is_typed) {
        return 0.0;
    }
    let own = match () {
        () if piece.is_typed => of_typed(piece),
        () if piece.is_field => of_field(piece),
        () => of_line(piece),
    };
    of_source(piece) * of_age(piece) * own * (1.0 + tuning::ON_FOCUS * piece.on_focus)
}

fn of_source(piece: &Features<'_>) -> f32 {
    // A short text is read whole and a long one skimmed, so worth falls with length.
    let brevity = (1.0 + piece.source_bytes as f32 / tuning::BREVITY_BYTES).powf(-tuning::BREVITY_POWER);
    match (piece.origin, piece.purpose) {
        (Origin::Assistant, _) => tuning::DIALOGUE,
        (Origin::User, _) => tuning::DIALOGUE * brevity,
        (Origin::Injected, _) if piece.is_in_summary => tuning::DIALOGUE,
        (Origin::Injected, _) => tuning::WEAK * brevity.sqrt(),
        (_, Some(Purpose::Repeat)) | (Origin::Call, Some(Purpose::Look)) => 0.0,
        // Of an edit that worked, only what it wrote is news. Of one that failed, only why.
        (origin, Some(Purpose::Write)) if piece.call_failed == (origin == Origin::Call) => 0.0,
        (Origin::Call, _) | (_, Some(Purpose::Look | Purpose::Write)) => brevity,
        _ => tuning::RESULT * brevity,
    }
}

/// Detail thins with age. What the user said for good does not.
fn of_age(piece: &Features<'_>) -> f32 {
    if piece.is_standing {
        return 1.0 + tuning::RECENT;
    }
    let recency = 1.0 + tuning::RECENT / (1.0 + piece.age as f32 / tuning::RECENT_STEPS as f32);
    let fading = 1.0 / (1.0 + (piece.tokens_after as f32 / tuning::FADING_TOKENS).powi(8));
    recency * fading.max(tuning::FADED)
}

/// This decides only when not all that the user typed can stay.
fn of_typed(piece: &Features<'_>) -> f32 {
    let factors = [
        (piece.traits.has(Traits::RULE), tuning::TYPED_RULE),
        (piece.traits.has(Traits::VALUE | Traits::PERSONAL | Traits::REVISION), tuning::TYPED_FACT),
        (piece.traits.has(Traits::QUESTION), tuning::WEAK),
    ];
    product(factors) / (piece.siblings as f32).cbrt()
}

fn of_field(piece: &Features<'_>) -> f32 {
    let traits = piece.traits;
    let is_opaque = traits.has(Traits::HASH | Traits::LINK);
    let factors = [
        (is_opaque, tuning::WEAK),
        (piece.is_used, tuning::FIELD_USED),
        (traits.has(Traits::FAILURE | Traits::USERS_ANCHOR), tuning::TELLING),
    ];
    // What the user asks for from many records is no less wanted for being in them all.
    let asked_for = piece.on_request > 0.0;
    let crowding =
        if asked_for { 1.0 / tuning::FIELD_ASKED_FOR } else { ((piece.siblings * piece.look_alikes) as f32).sqrt() };
    tuning::FIELD * product(factors) / crowding
}

fn of_line(piece: &Features<'_>) -> f32 {
    let has = |traits| piece.traits.has(traits);
    let asked_for = piece.on_request.max(piece.on_focus);
    let factors = [
        (has(Traits::VALUE), tuning::VALUE),
        (has(Traits::VALUES), tuning::TELLING),
        (has(Traits::HASH | Traits::USERS_ANCHOR), tuning::TELLING),
        (has(Traits::LITERAL | Traits::LINK), tuning::TELLING),
        (has(Traits::FAILURE), tuning::TELLING),
        (has(Traits::OUTCOME | Traits::REASON | Traits::REVISION), tuning::TELLING),
        (has(Traits::HEADING), tuning::WEAK),
        (piece.is_stock && !has(Traits::FAILURE | Traits::OUTCOME), tuning::STOCK),
        (has(Traits::ROUTINE) || (has(Traits::AMID_SERIES) && asked_for == 0.0), tuning::WEAK),
        (piece.origin == Origin::Assistant && has(Traits::NARRATION | Traits::QUESTION), tuning::NARRATION),
    ];
    // Texts lead with what matters.
    let depth = match piece.origin {
        Origin::Assistant => (1.0 + piece.offset as f32 / tuning::BREVITY_BYTES).sqrt(),
        _ => (1.0 + piece.offset as f32 / tuning::BREVITY_BYTES).sqrt().sqrt(),
    };
    // A line that comes up again and again matters. One of many from a template does not, unless it was asked for.
    let variants = (piece.look_alikes as f32 / piece.copies as f32).max(1.0);
    let salience = (piece.copies.min(tuning::MANY) as f32 / variants.powf(1.0 - asked_for)).sqrt();
    product(factors) * salience / (piece.siblings as f32).powf(tuning::SIBLINGS) / depth
        * (1.0 + tuning::ON_REQUEST * piece.on_request)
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
