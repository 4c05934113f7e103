//! How many of the latest rounds stay as messages.

use throughline_core::{Origin, Original, Result, ToolResult};

use super::{layers::part_of, read::action, tuning};
use crate::{
    Brief,
    kit::{Limits, Outline, Tail},
};

/// The most that the files in hand may take. With the tail they are the latest work.
pub(super) fn working_room(outline: &Outline<'_>, tail: &Tail) -> usize {
    let is_asked = outline.brief.history.last().is_some_and(|last| last.message.origin() != Origin::Assistant);
    let share = match (outline.has_answered(), is_asked) {
        (false, _) => tuning::WORKING_SHARE,
        (true, true) => tuning::ASKED_WORKING_SHARE,
        (true, false) => tuning::ANSWERED_SHARE,
    };
    let room = part_of(outline.brief.budget, share);
    room.saturating_sub(tail.tokens).max(room / 3)
}

/// What the model has not read, and then the rounds before it: within a share of the budget, or beyond that while the
/// checkpoint has room for a third of what it stands for.
pub(super) fn of(outline: &Outline<'_>) -> Result<Tail> {
    let Brief { history, budget, focus, cues, .. } = outline.brief;
    let pinned = outline.pin_room();
    let spare = |folded: usize| budget.saturating_sub((folded / 3).max(budget / 5) + pinned);
    // In the middle of a turn the agent goes on from its last steps. After its answer, the next request may be about anything.
    let share = part_of(budget, if outline.has_answered() { tuning::ANSWERED_SHARE } else { tuning::TAIL_SHARE });
    let share = share.min(outline.tail_room());

    let mut tail = outline.newest(part_of(budget, tuning::UNREAD_SHARE))?;
    if tail.kept().any(|kept| kept.index >= tail.start && !kept.edits.is_empty()) {
        // What cannot be whole is shorter in the working set.
        tail = outline.newest((share / 2).max(spare(tokens(&history[..tail.start]))))?;
    }
    let mut folded = tokens(&history[..tail.start]);
    while let Some(round) = outline.round_before(&tail).filter(|_| outline.may_extend(&tail, 0)) {
        let round = &history[round];
        folded -= tokens(round);
        let room = spare(folded).max(share);
        let room_for_files = spare(folded).max(part_of(share, tuning::FILES_IN_TAIL));
        let prints_file = |result: &ToolResult| {
            let call = round.iter().flat_map(|original| original.message.calls()).find(|call| result.answers(call));
            result.text.len() > tuning::LONG_BYTES && call.is_some_and(|call| action::read(call, cues).action.prints_files())
        };
        // The working set has an older view of a file, up to date and without its line numbers.
        let without_files = |index: usize| {
            // A focus can ask for any line of it, and only what is folded is excerpted.
            let has_stand_in = focus.is_none() && history[index].message.results().all(prints_file);
            if has_stand_in { Limits::WHOLE.with_results(0) } else { Limits::WHOLE }
        };
        if !outline.extend(&mut tail, |_| Limits::WHOLE, room_for_files) && !outline.extend(&mut tail, without_files, room) {
            break;
        }
    }
    Ok(tail)
}

fn tokens(messages: &[Original]) -> usize {
    messages.iter().map(|original| original.tokens).sum()
}
