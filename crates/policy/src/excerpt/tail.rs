//! How many of the latest rounds stay as messages.

use throughline_core::{Origin, Original, Result};

use super::{layers::part_of, tuning};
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
    let Brief { history, budget, .. } = outline.brief;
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
        folded -= tokens(&history[round]);
        if !outline.extend(&mut tail, |_| Limits::WHOLE, spare(folded).max(share)) {
            break;
        }
    }
    Ok(tail)
}

fn tokens(messages: &[Original]) -> usize {
    messages.iter().map(|original| original.tokens).sum()
}
