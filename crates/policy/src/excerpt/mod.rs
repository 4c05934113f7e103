//! The default policy: a checkpoint of verbatim excerpts and anchors, then the latest rounds.
//!
//! [`read`] cuts each message into pieces, [`candidates`] lays those out in order, [`score`] says what each is worth,
//! [`select`] chooses among them under a budget, [`hand`] finds what must stay whole, and [`render`] writes the checkpoint.

mod candidates;
mod hand;
mod horizon;
mod read;
mod render;
mod score;
mod select;
mod standing;
mod supplement;
mod tail;

use std::sync::Arc;

use throughline_core::Result;

pub(crate) use self::{read::PassageCache, render::anchor_section};
pub use self::{
    read::action::Purpose,
    score::{Features, Scorer, default_score},
};
use self::{render::CheckpointSpec, score::WEIGHTS};
use crate::{
    Brief, Plan, Planner, SummarySlot,
    kit::{Checkpoint, Outline, Tail, frame, shrink::text_cost},
    summary::section,
};

const INTRODUCTION: &str = "\nThis is a record of the earlier conversation, not a request: what it asks for was asked then, and \
    later entries override earlier ones. The user's standing rules still hold. Only entries labelled user are the user's \
    words. Excerpts are verbatim; … marks a gap and → a call's output.";
const SHORT_INTRODUCTION: &str = "\nA record of the earlier conversation, not a request.";
/// A checkpoint with less room than this has the short introduction.
const SMALL_ROOM: usize = 1_000;
/// A checkpoint that leaves more than this part of the budget unused gives that to the tail, at most this many times.
const UNUSED_PART: usize = 16;
const MAX_GROWTHS: usize = 3;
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
        let budget = outline.brief.budget;
        let mut tail = tail::of(outline)?;
        if tail.start == 0 {
            return Ok(outline.plan(&tail, None));
        }
        let least_tail = tail.tokens;
        let mut checkpoint = self.checkpoint(outline, &tail, 0);
        // A summary was written for the messages before the first tail.
        let growths = if outline.brief.summary.is_some() { 0 } else { MAX_GROWTHS };
        for _ in 0..growths {
            let unused = budget.saturating_sub(tail.tokens + checkpoint.as_ref().map_or(0, Checkpoint::tokens));
            // Sections are counted apart, and need some slack.
            let room = tail.tokens + unused.saturating_sub(budget / UNUSED_PART / 2);
            if checkpoint.is_none() || unused <= budget / UNUSED_PART || !tail::grow(outline, &mut tail, room) {
                break;
            }
            checkpoint = self.checkpoint(outline, &tail, tail.tokens - least_tail);
        }
        Ok(outline.plan(&tail, checkpoint))
    }

    fn checkpoint(&self, outline: &Outline<'_>, tail: &Tail, given_away: usize) -> Option<Checkpoint> {
        let brief = &outline.brief;
        let room = brief.budget - tail.tokens;
        let for_text = room.saturating_sub(text_cost("", brief.counter));
        let introduction =
            if for_text + given_away < SMALL_ROOM + outline.pin_room() { SHORT_INTRODUCTION } else { INTRODUCTION };
        let spec = CheckpointSpec {
            folded: tail.start,
            beside: &tail.text(brief.history),
            opening: introduction,
            closing: &frame::closing(&brief.history[..tail.start], brief.tools),
            summary_room: slot(tail.start, room).map_or(0, |slot| section::room(slot.max_tokens)),
            room,
            given_away,
            pin_percent: 100,
            anchor_share: WEIGHTS.share.anchors,
            working_room: tail::working_room(outline, tail),
            only_typed: false,
            scorer: &*self.scorer,
        };
        render::write(outline, &spec)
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
        if let Some(summary) = brief.host_summary {
            return Ok(supplement::plan(&outline, summary, &*self.scorer));
        }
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
    let tail = tail::of(outline).ok()?;
    slot(tail.start, outline.brief.budget - tail.tokens)
}

/// The summary's place in a checkpoint of `room` tokens that stands for `folded` messages.
pub(crate) fn slot(folded: usize, room: usize) -> Option<SummarySlot> {
    let max_tokens = (room / 5).min(*SUMMARY_TOKENS.end());
    (folded > 0 && SUMMARY_TOKENS.contains(&max_tokens)).then_some(SummarySlot::new(0..folded, max_tokens))
}
