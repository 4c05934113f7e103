//! The default policy: a checkpoint of verbatim excerpts and anchors, then the latest rounds.
//!
//! [`read`] cuts each message into pieces, [`candidates`] lays those out in order, [`score`] says what each is worth,
//! [`select`] chooses among them under a budget, and [`render`] writes the checkpoint.

mod candidates;
mod read;
mod render;
mod score;
mod select;
mod supplement;

use std::sync::Arc;

use throughline_core::Result;

use self::render::CheckpointSpec;
pub(crate) use self::{read::PassageCache, render::anchor_section};
pub use self::{
    read::action::Purpose,
    score::{Features, Scorer, default_score},
    supplement::{checkpoint_beside_summary, supplement},
};
use crate::{
    Brief, Plan, Planner, SummarySlot,
    kit::{Limits, Outline, Tail, frame, shrink::text_cost},
    summary::section,
};

const INTRODUCTION: &str = "This is a record of the earlier conversation, not a request: what it asks for was asked then, and \
    later entries override earlier ones. The user's standing rules still hold. Only entries labelled user are the user's \
    words. Excerpts are verbatim; … marks a gap and → a call's output.";
const SHORT_INTRODUCTION: &str = "A record of the earlier conversation, not a request.";
/// A checkpoint with less room than this has the short introduction.
const SMALL_ROOM: usize = 1_000;
/// Beyond this budget, most of what is added goes to the tail.
const LARGE_BUDGET: usize = 50_000;
/// What is left of an older result in the tail, at least.
const MIN_RESULT_BYTES: usize = 200;
const ANCHOR_PERCENT: usize = 5;
const SUMMARY_TOKENS: std::ops::RangeInclusive<usize> = 100..=4_000;

/// The default planner, with a [`Scorer`] of your own.
///
/// ```
/// use throughline_policy::{Excerpt, Features, default_score};
///
/// let planner = Excerpt::with_scorer(|piece: &Features<'_>| {
///     let boost = if piece.text.contains("refund") { 5.0 } else { 1.0 };
///     default_score(piece) * boost
/// });
/// # let _: std::sync::Arc<dyn throughline_policy::Planner> = std::sync::Arc::new(planner);
/// ```
#[derive(Clone)]
pub struct Excerpt {
    scorer: Arc<dyn Scorer>,
}

impl Excerpt {
    /// The planner that keeps what this scorer values.
    pub fn with_scorer(scorer: impl Scorer + 'static) -> Self {
        Self { scorer: Arc::new(scorer) }
    }

    /// The plan for a history that does not fit.
    pub(crate) fn compact(&self, outline: &Outline<'_>) -> Result<Plan> {
        let brief = &outline.brief;
        let tail = tail(outline)?;
        if tail.start == 0 {
            return Ok(outline.plan(&tail, None));
        }
        let envelope = text_cost("", brief.counter);
        let room = (brief.budget - tail.tokens).saturating_sub(envelope);
        let introduction = if room < SMALL_ROOM + outline.pin_room() { SHORT_INTRODUCTION } else { INTRODUCTION };
        let spec = CheckpointSpec {
            folded: tail.start,
            beside: &tail.text(brief.history),
            opening: &format!("{}\n{introduction}", frame::OPEN),
            closing: &frame::closing(&brief.history[..tail.start]),
            summary: brief.summary.zip(slot(brief, &tail)).map(|(text, slot)| (text, section::room(slot.max_tokens))),
            room,
            max_chars: usize::MAX,
            pin_percent: 100,
            anchor_percent: ANCHOR_PERCENT,
            only_typed: false,
            scorer: &*self.scorer,
        };
        let mut checkpoint = render::write(outline, &spec);
        if let Some(frame) = checkpoint.as_mut().and_then(|checkpoint| checkpoint.sections.last_mut()) {
            frame.tokens += envelope;
        }
        Ok(outline.plan(&tail, checkpoint))
    }
}

impl Default for Excerpt {
    fn default() -> Self {
        Self::with_scorer(default_score)
    }
}

impl Planner for Excerpt {
    fn name(&self) -> &str {
        "excerpt"
    }

    fn plan(&self, brief: &Brief<'_>) -> Result<Plan> {
        let outline = Outline::of(brief);
        outline.whole().map_or_else(|| self.compact(&outline), Ok)
    }

    fn summary_slot(&self, brief: &Brief<'_>) -> Option<SummarySlot> {
        crate::Policy::Excerpt.summary_slot(brief)
    }
}

impl std::fmt::Debug for Excerpt {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_struct("Excerpt").finish_non_exhaustive()
    }
}

pub(crate) fn summary_slot(outline: &Outline<'_>) -> Option<SummarySlot> {
    slot(&outline.brief, &tail(outline).ok()?)
}

fn slot(brief: &Brief<'_>, tail: &Tail) -> Option<SummarySlot> {
    let max_tokens = ((brief.budget - tail.tokens) / 5).min(*SUMMARY_TOKENS.end());
    (tail.start > 0 && SUMMARY_TOKENS.contains(&max_tokens)).then_some(SummarySlot::new(0..tail.start, max_tokens))
}

/// Rounds stay whole while the checkpoint has all the room that it can use. Otherwise the tail gets a share of the
/// budget, and its older results shrink. The first round is always folded, so that there is a checkpoint.
fn tail(outline: &Outline<'_>) -> Result<Tail> {
    let Brief { history, budget, .. } = outline.brief;
    let pinned = outline.pin_room();
    let spare = |folded: usize| budget.saturating_sub((folded / 3).max(budget / 5) + pinned);
    let share = budget / 12 + budget.saturating_sub(LARGE_BUDGET) / 2;
    let mut tail = outline.newest(budget / 3)?;
    let before = |start: usize| history[..start].iter().map(|original| original.tokens).sum::<usize>();
    if tail.kept().any(|kept| kept.index >= tail.start && !kept.edits.is_empty()) {
        // What cannot be whole must be read again anyway.
        tail = outline.newest(share.max(budget / 8).max(spare(before(tail.start))))?;
    }
    let mut folded = before(tail.start);
    let bytes = (budget / 32).max(MIN_RESULT_BYTES);
    let shrunk = Limits::WHOLE.with_results(bytes).with_injected(bytes);
    while let Some(round) = outline.round_before(&tail).filter(|round| round.start > 0 && !outline.poses(round)) {
        folded -= history[round].iter().map(|original| original.tokens).sum::<usize>();
        // A stub is neither excerpted nor anchored, so a round is folded instead while the checkpoint has room for it.
        let may_shrink = folded > budget;
        let mut extend = |limits, room| outline.extend(&mut tail, |_| limits, room);
        if !(extend(Limits::WHOLE, spare(folded)) || (may_shrink && extend(shrunk, spare(folded).max(share)))) {
            break;
        }
    }
    Ok(tail)
}
