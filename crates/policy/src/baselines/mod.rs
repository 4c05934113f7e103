//! Other compactors' designs, inside our frame and our promises.
//!
//! Without `--budget`, each takes its own size, at most half of the window. In a smaller budget its parts shrink in
//! proportion. A summary gets up to 5% of the window, from 2K to 10K tokens.
//!
//! - `lean`: After Hermes: a summary with a log; 2K tokens of anchors; 6K of the user's latest messages, each up to
//!   4,000 bytes; a tail of 2.5% of the window, from 10K to 25K, in which results over 1,500 bytes become stubs after
//!   six rounds.
//! - `legacy`: The first three messages; a summary of the middle; a tail of 20% of the `threshold` trigger, and of 20
//!   messages at least. Older results over 200 bytes are cleared, also for the model.
//! - `handoff`: After Codex: 20K tokens of the user's latest messages, and a summary.
//!
//! They differ from their originals where Throughline's promises require it. They share its frame, pins, prompt,
//! grounding and anchor ranking; they cut only between rounds; and `handoff` also keeps the newest request and round.

mod checkpoint;
mod sizes;

use throughline_core::{Result, SummaryStyle, rounds};

use self::sizes::Sizes;
pub(crate) use self::sizes::natural_size;
use crate::{
    Excerpt, Part, Plan, Section, SummarySlot,
    kit::{
        Limits, Outline, Tail,
        shrink::{Kept, shrink},
    },
    summary::section,
};

/// `lean` keeps the results of this many rounds whole, and of older ones only short results.
const LEAN_WHOLE_ROUNDS: usize = 6;
const LEAN_RESULT_BYTES: usize = 1_500;
const LEGACY_HEAD_MESSAGES: usize = 3;
const LEGACY_TAIL_MESSAGES: usize = 20;
const LEGACY_RESULT_BYTES: usize = 200;
/// Less room than this holds no useful summary.
const MIN_SUMMARY_TOKENS: usize = 100;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Baseline {
    Lean,
    Legacy,
    Handoff,
}

/// The messages that stay, whatever the summary says.
struct Cut {
    head: Vec<Kept>,
    tail: Tail,
    sizes: Sizes,
    /// The room for the checkpoint.
    room: usize,
    /// The part of it that is for the pins.
    pin_room: usize,
}

/// A design that rests on a summary gives way to `excerpt` where there is none.
pub(crate) fn plan(baseline: Baseline, outline: &Outline<'_>) -> Result<Plan> {
    let cut = Cut::of(baseline, outline)?;
    let summary_room = cut.slot(baseline).map_or(0, |slot| section::room(slot.max_tokens));
    let has_summary = outline.brief.summary.is_some() && summary_room > 0;
    if !has_summary && baseline != Baseline::Lean {
        return Excerpt::default().compact(outline);
    }
    let checkpoint = checkpoint::write(baseline, outline, &cut, summary_room);
    let mut plan = outline.plan(&cut.tail, checkpoint);
    if !cut.head.is_empty() {
        plan.parts.retain(|part| !matches!(part, Part::Kept { index, .. } if *index < cut.head.len()));
        plan.sections.insert(0, Section::new("head", tokens(&cut.head)));
        plan.parts.splice(..0, cut.head.into_iter().map(|kept| Part::Kept { index: kept.index, edits: kept.edits }));
    }
    Ok(plan)
}

pub(crate) fn summary_slot(baseline: Baseline, outline: &Outline<'_>) -> Option<SummarySlot> {
    Cut::of(baseline, outline).ok()?.slot(baseline)
}

impl Cut {
    fn of(baseline: Baseline, outline: &Outline<'_>) -> Result<Self> {
        let pin_room = outline.pin_room();
        let budget = outline.brief.budget.saturating_sub(pin_room);
        let sizes = Sizes::of(baseline, outline.brief.window).within(budget);
        let mut tail = outline.least(sizes.tail)?;
        let spare = budget.saturating_sub(tail.tokens + sizes.checkpoint());
        let head = if baseline == Baseline::Legacy {
            head(outline, &tail, spare.min(sizes.head + sizes.reserve))
        } else {
            Vec::new()
        };
        match baseline {
            Baseline::Lean => lean_tail(outline, &mut tail, sizes.tail),
            Baseline::Legacy => {
                let most = budget.saturating_sub(tokens(&head) + sizes.checkpoint());
                legacy_tail(outline, &mut tail, head.len(), sizes.tail.min(most), most);
            }
            Baseline::Handoff => {}
        }
        Ok(Self { room: outline.brief.budget.saturating_sub(tail.tokens + tokens(&head)), pin_room, head, tail, sizes })
    }

    fn slot(&self, baseline: Baseline) -> Option<SummarySlot> {
        let region = self.head.len()..self.tail.start;
        let max_tokens = self.sizes.summary.min(self.room.saturating_sub(sizes::FRAME_TOKENS + self.pin_room) * 3 / 4);
        let style = match baseline {
            Baseline::Lean => SummaryStyle::WithLog,
            Baseline::Legacy => SummaryStyle::Structured,
            Baseline::Handoff => SummaryStyle::Handoff,
        };
        let max_result_bytes = (baseline == Baseline::Legacy).then_some(LEGACY_RESULT_BYTES);
        (!region.is_empty() && max_tokens >= MIN_SUMMARY_TOKENS).then_some(SummarySlot {
            region,
            max_tokens,
            style,
            max_result_bytes,
        })
    }
}

fn tokens(messages: &[Kept]) -> usize {
    messages.iter().map(|kept| kept.tokens).sum()
}

/// The first messages, to the end of their round, as far as they fit and leave something to summarize.
fn head(outline: &Outline<'_>, tail: &Tail, room: usize) -> Vec<Kept> {
    let history = outline.brief.history;
    let mut head = Vec::new();
    let limits = Limits { results: Some(LEGACY_RESULT_BYTES), ..Limits::WHOLE };
    for round in rounds(&history[..tail.start]).into_iter().take_while(|round| round.start < LEGACY_HEAD_MESSAGES) {
        let kept: Vec<_> = round.clone().map(|index| shrink(&outline.brief, index, limits)).collect();
        if round.end == tail.start || tokens(&head) + tokens(&kept) > room || outline.poses(&round) {
            break;
        }
        head.extend(kept);
    }
    head
}

fn lean_tail(outline: &Outline<'_>, tail: &mut Tail, room: usize) {
    let history = outline.brief.history;
    let has_results = |round: &std::ops::Range<usize>| {
        history[round.clone()].iter().any(|original| original.message.results().next().is_some())
    };
    let whole_from = rounds(history).into_iter().rev().filter(has_results).nth(LEAN_WHOLE_ROUNDS - 1);
    let whole_from = whole_from.map_or(0, |round| round.start);
    let limits = |index: usize| {
        let is_long = history[index].message.results().any(|result| result.text.len() > LEAN_RESULT_BYTES);
        if index < whole_from && is_long { Limits { results: Some(0), ..Limits::WHOLE } } else { Limits::WHOLE }
    };
    while outline.may_extend(tail, 0) && outline.extend(tail, limits, room) {}
}

/// Whole rounds up to `wanted` tokens. To reach its least number of messages it may take `most`, and clear results.
fn legacy_tail(outline: &Outline<'_>, tail: &mut Tail, head: usize, wanted: usize, most: usize) {
    let cleared = Limits { results: Some(LEGACY_RESULT_BYTES), ..Limits::WHOLE };
    while outline.may_extend(tail, head) {
        let is_short = outline.brief.history.len() - tail.start < LEGACY_TAIL_MESSAGES;
        let mut extend = |limits, room| outline.extend(tail, |_| limits, room);
        if !(extend(Limits::WHOLE, wanted)
            || is_short && (extend(Limits::WHOLE, wanted.midpoint(most)) || extend(cleared, most)))
        {
            break;
        }
    }
}
