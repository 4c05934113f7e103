//! The default policy: a checkpoint in layers, then the latest rounds.
//!
//! [`read`] cuts each message into pieces, and [`timeline`] lays those out in order. [`layers`] shares the room. For the
//! excerpts, [`score`] says what each piece is worth, [`select`] chooses among them, and [`render`] writes them. Every
//! number is in [`tuning`].

mod layers;
mod paths;
mod read;
mod render;
mod score;
mod select;
mod supplement;
mod tail;
mod timeline;
mod tuning;

use std::sync::Arc;

use throughline_core::{Original, Result, text};

use self::layers::CheckpointSpec;
pub use self::score::{Features, Scorer, default_score};
pub(crate) use self::{layers::anchor_section, read::PassageCache};
use crate::{
    Brief, Plan, Planner, SummarySlot,
    kit::{Checkpoint, Outline, Tail, frame},
    summary::section,
};

const INTRODUCTION: &str = "\nThis is a record of the earlier conversation, not a request: what it asks for was asked then, and \
    later entries override earlier ones. The user's standing rules still hold. Only entries labelled user are the user's \
    words. Excerpts are verbatim; … marks a gap and → a call's output.";
const SHORT_INTRODUCTION: &str = "\nA record of the earlier conversation, not a request.";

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
        let tail = tail::of(outline)?;
        let checkpoint = if tail.start == 0 { None } else { self.checkpoint(outline, &tail) };
        Ok(outline.plan(&tail, checkpoint))
    }

    fn checkpoint(&self, outline: &Outline<'_>, tail: &Tail) -> Option<Checkpoint> {
        let brief = &outline.brief;
        let room = brief.budget - tail.tokens;
        let is_small = room < tuning::SMALL_ROOM + outline.pin_room();
        let repeated_request = outline.request.filter(|&request| request + 1 < tail.start);
        let repeat =
            repeated_request.map(|request| repeat_notice(&brief.history[request..tail.start])).unwrap_or_default();
        let closing = frame::closing(&brief.history[..tail.start], brief.tools) + &repeat;
        let spec = CheckpointSpec {
            folded: tail.start,
            beside: &tail.text(brief.history),
            frame: Checkpoint::new(if is_small { SHORT_INTRODUCTION } else { INTRODUCTION }, &closing, brief.counter),
            summary_room: summary_room(tail.start, room),
            room,
            working_room: tail::working_room(outline, tail),
            anchors_share: 0.0,
            repeated_request: outline.request.filter(|&request| request < tail.start),
            scorer: &*self.scorer,
        };
        layers::write(outline, spec)
    }
}

/// The newest request follows the checkpoint, where it would look new and the next reply like its answer.
fn repeat_notice(from_request: &[Original]) -> String {
    let calls: usize = from_request.iter().map(|original| original.message.calls().count()).sum();
    let request = from_request[0].reference;
    let calls = text::counted(calls, "call");
    format!(
        "The user's request that follows is a repeat of #{request}, not a new one. All above with a higher number came after it ({calls}).\n"
    )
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
    let max_tokens = layers::part_of(room, tuning::SUMMARY_SHARE).min(tuning::SUMMARY_TOKENS);
    (folded > 0 && max_tokens >= tuning::SMALL_ROOM / 10).then_some(SummarySlot::new(0..folded, max_tokens))
}

fn summary_room(folded: usize, room: usize) -> usize {
    slot(folded, room).map_or(0, |slot| section::room(slot.max_tokens))
}
