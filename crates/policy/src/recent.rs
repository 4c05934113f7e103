//! The policies that keep only recent rounds.

use throughline_core::Result;

use crate::{
    Plan,
    kit::{Limits, Outline},
};

const UNMASKED_RESULTS: usize = 10;
const MASKED: Limits = Limits::WHOLE.with_results(0);

/// The newest whole rounds.
pub(crate) fn tail(outline: &Outline<'_>) -> Result<Plan> {
    let room = outline.tail_room();
    let mut tail = outline.newest(room)?;
    while outline.extend(&mut tail, |_| Limits::WHOLE, room) {}
    Ok(outline.plan(&tail, None))
}

/// The last results; older ones, and those that are too large, become stubs; then the oldest rounds go.
pub(crate) fn mask(outline: &Outline<'_>) -> Result<Plan> {
    let newest_first = outline.brief.history.iter().enumerate().rev();
    let mut holders = newest_first.flat_map(|(index, original)| original.message.results().map(move |_| index));
    let unmasked_from = holders.nth(UNMASKED_RESULTS - 1).unwrap_or(0);
    let by_age = |index| if index < unmasked_from { MASKED } else { Limits::WHOLE };

    let room = outline.tail_room();
    let mut tail = outline.newest(room)?;
    while outline.extend(&mut tail, by_age, room) || outline.extend(&mut tail, |_| MASKED, room) {}
    Ok(outline.plan(&tail, None))
}
