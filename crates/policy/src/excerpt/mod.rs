//! The default policy: a checkpoint of verbatim excerpts and anchors, then the latest rounds.

mod action;
mod anchors;
mod board;
mod checkpoint;
mod choose;
mod digest;
mod entries;
mod names;
mod needs;
mod pieces;
mod room;
mod seen;
mod shape;
mod split;
mod state;
mod supplement;
mod words;
mod worth;

use throughline_core::Result;

use self::checkpoint::Order;
pub use self::supplement::{checkpoint_beside_summary, supplement};
pub(crate) use self::{checkpoint::anchor_section, digest::Digests};
use crate::{
    Brief, Plan, SummarySlot, frame,
    shrink::{Limits, text_cost},
    summary::section,
    tail::{Outline, Tail},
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

pub(crate) fn plan(outline: &Outline<'_>) -> Result<Plan> {
    let (brief, tail) = (&outline.brief, tail(outline)?);
    if tail.start == 0 {
        return Ok(outline.plan(&tail, None));
    }
    let envelope = text_cost("", brief.counter);
    let room = (brief.budget - tail.tokens).saturating_sub(envelope);
    let introduction = if room < SMALL_ROOM + outline.pin_room() { SHORT_INTRODUCTION } else { INTRODUCTION };
    let footer = frame::footer(&brief.history[..tail.start], "mostly left out here");
    let order = Order {
        folded: tail.start,
        beside: &tail.text(brief.history),
        frame: [&format!("{}\n{introduction}", frame::OPEN), &format!("\n{footer}\n{}", frame::CLOSE)],
        summary: brief.summary.zip(slot(brief, &tail)).map(|(text, slot)| (text, section::room(slot.max_tokens))),
        room,
        max_chars: usize::MAX,
        pin_percent: 100,
        anchor_percent: ANCHOR_PERCENT,
        only_typed: false,
    };
    let checkpoint = checkpoint::write(outline, &order).map(|(text, mut sections)| {
        sections.last_mut().into_iter().for_each(|frame| frame.tokens += envelope);
        (text, sections)
    });
    Ok(outline.plan(&tail, checkpoint))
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
    let shrunk = Limits { results: Some(bytes), injected: bytes, ..Limits::WHOLE };
    while let Some(round) = outline.round_before(&tail).filter(|round| round.start > 0 && !outline.poses(round)) {
        folded -= history[round.clone()].iter().map(|original| original.tokens).sum::<usize>();
        // A stub is neither excerpted nor anchored, so a round is folded instead while the checkpoint has room for it.
        let may_shrink = folded > budget;
        let mut extend = |limits, room| outline.extend(&mut tail, round.clone(), |_| limits, room);
        if !(extend(Limits::WHOLE, spare(folded)) || (may_shrink && extend(shrunk, spare(folded).max(share)))) {
            break;
        }
    }
    Ok(tail)
}
