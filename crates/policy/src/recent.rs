//! The policies that keep only recent rounds.

use throughline_core::Result;

use crate::{Plan, shrink::Limits, tail::Outline};

const UNMASKED_RESULTS: usize = 10;

/// The newest whole rounds.
pub(crate) fn tail(outline: &Outline<'_>) -> Result<Plan> {
    let room = outline.tail_room();
    let mut tail = outline.newest(room)?;
    while outline.round_before(&tail).is_some_and(|round| outline.extend(&mut tail, round, |_| Limits::WHOLE, room)) {}
    Ok(outline.plan(&tail, None))
}

/// The last results; older ones, and those that are too large, become stubs; then the oldest rounds go.
pub(crate) fn mask(outline: &Outline<'_>) -> Result<Plan> {
    let room = outline.tail_room();
    let mut tail = outline.newest(room)?;
    let history = outline.brief.history.iter().enumerate().rev();
    let mut holders = history.flat_map(|(index, original)| original.message.results().map(move |_| index));
    let unmasked_from = holders.nth(UNMASKED_RESULTS - 1).unwrap_or(0);
    let masked = Limits { results: Some(0), ..Limits::WHOLE };
    let by_age = |index| if index < unmasked_from { masked } else { Limits::WHOLE };
    while outline.round_before(&tail).is_some_and(|round| {
        outline.extend(&mut tail, round.clone(), by_age, room) || outline.extend(&mut tail, round, |_| masked, room)
    }) {}
    Ok(outline.plan(&tail, None))
}
