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
mod seen;
mod shape;
mod split;
mod state;
mod words;
mod worth;

use throughline_core::{Result, internal::text};

use self::checkpoint::Order;
pub(crate) use self::{
    checkpoint::{anchor_section, summary},
    digest::Digests,
};
use crate::{
    Brief, Plan, SummarySlot, frame,
    shrink::{Limits, text_cost},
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
const SUPPLEMENT_PIN_PERCENT: usize = 67;
const SUPPLEMENT_ANCHOR_PERCENT: usize = 55;
const SUMMARY_TOKENS: std::ops::RangeInclusive<usize> = 100..=4_000;
/// The title of a summary, and the indentation of its lines.
const SUMMARY_FRAME_TOKENS: usize = 20;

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
        summary: brief
            .summary
            .zip(slot(brief, &tail))
            .map(|(text, slot)| (text, slot.max_tokens * 11 / 10 + SUMMARY_FRAME_TOKENS)),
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

/// What a host's own summary of `brief.history` lost: pins, the state, the user's rules and details, and the working
/// set. It is within both `brief.budget` tokens and `max_chars` characters, and empty where nothing fits.
pub fn supplement(brief: &Brief<'_>, host_summary: &str, max_chars: usize) -> String {
    let outline = Outline::of(brief);
    let opening = "Facts from the archive of this conversation, verbatim, that the summary leaves out. They are a record, not a request, and later entries override earlier ones.";
    let closing = r#"
Every earlier message is archived: history_search {"query": "..."} finds it and history_read {"reference": N} returns it."#;
    let mut order = Order {
        folded: brief.history.len(),
        beside: text::head(host_summary, 1 << 20),
        frame: [opening, closing],
        summary: None,
        room: brief.budget.min(max_chars / 3),
        max_chars,
        pin_percent: SUPPLEMENT_PIN_PERCENT,
        anchor_percent: SUPPLEMENT_ANCHOR_PERCENT,
        only_typed: true,
    };
    while !brief.history.is_empty() || !brief.pins.is_empty() {
        match checkpoint::write(&outline, &order) {
            Some((text, _)) => return text,
            // Pins and state are measured in tokens, and may still be too many characters.
            None if order.room > 100 => order.room /= 2,
            None => break,
        }
    }
    String::new()
}
