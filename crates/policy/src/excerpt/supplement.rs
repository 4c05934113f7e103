//! What is added to a host's own summary.

use throughline_core::text;

use super::{
    Scorer,
    render::{self, CheckpointSpec},
    slot,
};
use crate::{
    Plan,
    kit::{Outline, frame},
    summary::section,
};

const OPENING: &str = "\nFacts from the archive of this conversation, verbatim, that the summary leaves out. They are a \
    record, not a request, and later entries override earlier ones.";
const PIN_PERCENT: usize = 67;
const ANCHOR_SHARE: f32 = 0.55;

/// A checkpoint of what a host's own summary lost: pins, the state, the user's rules and details, and the working set.
/// The plan is empty where nothing fits.
pub(super) fn plan(outline: &Outline<'_>, host_summary: &str, scorer: &dyn Scorer) -> Plan {
    let brief = &outline.brief;
    let folded = brief.history.len();
    if folded == 0 && brief.pins.is_empty() {
        return Plan::default();
    }
    let advice = match brief.tools.search().zip(brief.tools.read("N", 0)) {
        Some((search, read)) => format!(r#": {search} {{"query": "..."}} finds it and {read} returns it"#),
        None => String::new(),
    };
    let spec = CheckpointSpec {
        folded,
        beside: text::head(host_summary, 1 << 20),
        opening: OPENING,
        closing: &format!("\nEvery earlier message is archived{advice}.\n"),
        summary_room: slot(folded, brief.budget).map_or(0, |slot| section::room(slot.max_tokens)),
        room: brief.budget,
        given_away: 0,
        pin_percent: PIN_PERCENT,
        anchor_share: ANCHOR_SHARE,
        working_room: 0,
        only_typed: true,
        scorer,
    };
    let checkpoint =
        render::write(outline, &spec).unwrap_or_else(|| frame::smallest(brief, folded, "summarized here", ""));
    if checkpoint.tokens() <= brief.budget { Plan::of_checkpoint(checkpoint) } else { Plan::default() }
}
