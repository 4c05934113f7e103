//! What is added to a host's own summary.

use throughline_core::text;

use super::{
    default_score,
    render::{self, CheckpointSpec},
};
use crate::{
    Brief,
    kit::{Outline, frame},
};

const PIN_PERCENT: usize = 67;

const ANCHOR_SHARE: f32 = 0.55;

/// What a host's own summary of `brief.history` lost: pins, the state, the user's rules and details, and the working
/// set. It is within both `brief.budget` tokens and `max_chars` characters, and empty where nothing fits.
pub fn supplement(brief: &Brief<'_>, host_summary: &str, max_chars: usize) -> String {
    let outline = Outline::of(brief);
    let opening = "Facts from the archive of this conversation, verbatim, that the summary leaves out. They are a record, not a request, and later entries override earlier ones.";
    let closing = r#"
Every earlier message is archived: history_search {"query": "..."} finds it and history_read {"reference": N} returns it."#;
    let mut spec = CheckpointSpec {
        folded: brief.history.len(),
        beside: text::head(host_summary, 1 << 20),
        opening,
        closing,
        summary: None,
        room: brief.budget.min(max_chars / 3),
        given_away: 0,
        max_chars,
        pin_percent: PIN_PERCENT,
        anchor_share: ANCHOR_SHARE,
        working_room: 0,
        only_typed: true,
        scorer: &default_score,
    };
    while !brief.history.is_empty() || !brief.pins.is_empty() {
        match render::write(&outline, &spec) {
            Some(checkpoint) => return checkpoint.text,
            // Pins and state are measured in tokens, and may still be too many characters.
            None if spec.room > 100 => spec.room /= 2,
            None => break,
        }
    }
    String::new()
}

/// The same as a checkpoint, for a request in which a client has put its own summary in place of `brief.history`.
pub fn checkpoint_beside_summary(brief: &Brief<'_>, summary: &str) -> String {
    match supplement(brief, summary, usize::MAX).as_str() {
        "" => frame::note(brief.history, "summarized here", ""),
        facts => format!("{}\n{facts}\n{}", frame::OPEN, frame::CLOSE),
    }
}
