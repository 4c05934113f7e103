//! What is added to a host's own summary.

use throughline_core::text;

use super::{
    Scorer,
    layers::{self, CheckpointSpec, part_of},
    summary_room, tuning,
};
use crate::{
    Plan,
    kit::{Checkpoint, Outline, frame},
};

const OPENING: &str = "\nFacts from the archive of this conversation, verbatim, that the summary leaves out. They are a \
    record, not a request, and later entries override earlier ones.";

/// A checkpoint of what a host's own summary lost. The plan is empty where nothing fits.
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
        beside: text::head(host_summary, tuning::MAX_TEXT_BYTES),
        frame: Checkpoint::new(OPENING, &format!("\nEvery earlier message is archived{advice}.\n"), brief.counter),
        summary_room: summary_room(folded, brief.budget),
        room: brief.budget,
        // The summary tells the story, so what must be spelled exactly gets more than usual.
        working_room: part_of(brief.budget, tuning::TAIL_SHARE),
        anchors_share: tuning::LARGE_ANCHORS_SHARE,
        repeated_request: None,
        scorer,
    };
    let checkpoint =
        layers::write(outline, spec).unwrap_or_else(|| frame::smallest(brief, folded, "summarized here", ""));
    if checkpoint.tokens() <= brief.budget { Plan::of_checkpoint(checkpoint) } else { Plan::default() }
}
