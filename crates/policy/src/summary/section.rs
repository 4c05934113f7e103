//! A summary's place in a checkpoint.

use throughline_core::{quote, redact, text};

use crate::Brief;

/// The title, and the indentation of its lines.
const FRAME_TOKENS: usize = 20;

/// The most that the section takes for a summary of `max_tokens`.
pub(crate) fn room(max_tokens: usize) -> usize {
    max_tokens * 11 / 10 + FRAME_TOKENS
}

/// The section, cut to its room by whole lines where it can be. Empty if the brief has no summary.
pub(crate) fn write(brief: &Brief<'_>, room: usize) -> String {
    let text = redact(brief.summary.unwrap_or_default().trim());
    let mut kept = text::head(&text, room.saturating_mul(8));
    while !kept.is_empty() {
        let mut section = title(brief);
        quote(&mut section, kept.trim_end());
        section.push_str(if kept.len() < text.len() { " …" } else { "" });
        let tokens = brief.counter.count(&section);
        if tokens <= room {
            return section;
        }
        kept = text::head(kept, kept.len() * room / tokens);
    }
    String::new()
}

fn title(brief: &Brief<'_>) -> String {
    match brief.note_reaches {
        Some(last) => format!(
            "\n## The model's own hand-over note, up to #{last}. It may be wrong, and what came later overrides it\n "
        ),
        None => "\n## A model's summary of the same history, which may be wrong\n ".to_owned(),
    }
}
