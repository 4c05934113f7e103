//! What the user is shown of a compaction.

use std::time::Duration;

use serde_json::{Value, json};
use throughline_engine::{HostCompaction, SummaryReport};

use crate::{output, overview::tokens};

/// A compaction as its plugin gets it, with a notice and a label.
pub fn with(compaction: &HostCompaction, tokens_before: Option<usize>, taken: Duration) -> Value {
    let after = tokens(compaction.hosts_own_tokens + compaction.tokens);
    let sizes = match tokens_before {
        Some(before) => format!("{} → {after}", tokens(before)),
        None => format!("to {after}"),
    };
    let time = match taken.as_millis() {
        short @ 0..2_000 => format!("{short} ms"),
        _ => format!("{} s", taken.as_secs()),
    };
    let cost = cost(compaction.summary.as_ref());
    json!({
        "checkpoint": compaction.checkpoint,
        "kept": compaction.kept,
        "notice": format!("Throughline compacted {sizes} tokens in {time}, {cost}. /throughline shows what it kept."),
        "label": format!("Throughline {sizes}"),
    })
}

fn cost(summary: Option<&SummaryReport>) -> String {
    match summary.filter(|summary| summary.is_note) {
        None => "with no model call".to_owned(),
        Some(note) if note.used => "with a hand-over note (one model call)".to_owned(),
        Some(note) => {
            let why = note.failure.as_deref().unwrap_or("it did not fit");
            format!("without the hand-over note (one model call; {})", output::one_line(why))
        }
    }
}
