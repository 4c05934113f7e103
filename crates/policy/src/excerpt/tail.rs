//! How many of the latest rounds stay as messages.

use throughline_core::{Original, Result, ToolResult};

use super::{
    read::action,
    score::{LatestShares, WEIGHTS, part_of},
};
use crate::{
    Brief,
    kit::{Limits, Outline, Tail},
};

/// Beyond this budget, most of what is added goes to the tail.
const LARGE_BUDGET: usize = 50_000;
/// A shorter view of a file is not worth a note in its place.
const SHORT_VIEW_TOKENS: usize = 400;

/// In the middle of a turn the agent goes on from its last steps. After its answer, the next request may be about anything.
fn latest_shares(outline: &Outline<'_>) -> &'static LatestShares {
    if outline.has_answered() { &WEIGHTS.after_answer } else { &WEIGHTS.in_turn }
}

/// What the tail leaves of the room for the latest work, and at least a third of that.
pub(super) fn working_room(outline: &Outline<'_>, tail: &Tail) -> usize {
    let room = part_of(outline.brief.budget, latest_shares(outline).working);
    room.saturating_sub(tail.tokens).max(room / 3)
}

/// The tail gets a share of the budget, and more while the checkpoint has all the room that it can use.
pub(super) fn of(outline: &Outline<'_>) -> Result<Tail> {
    let Brief { history, budget, focus, .. } = outline.brief;
    let pinned = outline.pin_room();
    let spare = |folded: usize| budget.saturating_sub((folded / 3).max(budget / 5) + pinned);
    let share = part_of(budget, latest_shares(outline).tail) + budget.saturating_sub(LARGE_BUDGET) / 2;
    let share = share.min(outline.tail_room());

    let mut tail = outline.newest(part_of(budget, WEIGHTS.share.newest))?;
    if tail.kept().any(|kept| kept.index >= tail.start && !kept.edits.is_empty()) {
        // What cannot be whole is shorter in the working set.
        tail = outline.newest((share / 2).max(spare(tokens(&history[..tail.start]))))?;
    }
    let mut folded = tokens(&history[..tail.start]);
    while let Some(round) = outline.round_before(&tail).filter(|_| outline.may_extend(&tail, 0)) {
        let round = &history[round];
        folded -= tokens(round);
        let room = spare(folded).max(share);
        let room_for_files = spare(folded).max(part_of(share, WEIGHTS.share.files_in_tail));
        // The working set has an older view of a file, up to date and without its line numbers.
        let without_files = |index: usize| {
            // A focus can ask for any line of it, and only what is folded is excerpted.
            let has_stand_in = focus.is_none() && is_long_view(&history[index], round);
            if has_stand_in { Limits::WHOLE.with_results(0) } else { Limits::WHOLE }
        };
        if !outline.extend(&mut tail, |_| Limits::WHOLE, room_for_files)
            && !outline.extend(&mut tail, without_files, room)
        {
            break;
        }
    }
    Ok(tail)
}

/// Adds whole rounds while the tail is within `room` tokens, and says whether it added any.
pub(super) fn grow(outline: &Outline<'_>, tail: &mut Tail, room: usize) -> bool {
    let start = tail.start;
    while outline.may_extend(tail, 0) && outline.extend(tail, |_| Limits::WHOLE, room) {}
    tail.start < start
}

fn tokens(messages: &[Original]) -> usize {
    messages.iter().map(|original| original.tokens).sum()
}

/// Whether a message's results are long, and nothing but the text of files.
fn is_long_view(original: &Original, round: &[Original]) -> bool {
    let prints_file = |result: &ToolResult| {
        let call = round.iter().flat_map(|original| original.message.calls()).find(|call| result.answers(call));
        call.is_some_and(|call| action::read(call).action.prints_files())
    };
    original.tokens > SHORT_VIEW_TOKENS && original.message.results().all(prints_file)
}
