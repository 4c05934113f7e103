use throughline_core::{Reference, text};

use crate::ToolNames;

/// Shortens a text to about `max_bytes`: its head, a note, and its tail. The note says how much is missing and which
/// call returns it. `None` when the text fits, or is no longer than the note.
///
/// The result is within `max_bytes` unless the note alone, about 100 bytes, is longer.
pub fn clip(text: &str, max_bytes: usize, reference: Reference, tools: &ToolNames) -> Option<String> {
    if text.len() <= max_bytes {
        return None;
    }
    let note = |lines: usize, bytes: usize, offset: usize| {
        let plural = if lines == 1 { "" } else { "s" };
        tools.gap(&format!("{lines} line{plural}, {bytes} bytes left out"), reference, offset)
    };
    let lines = text.lines().count();
    let room = max_bytes.saturating_sub(note(lines, text.len(), lines).len() + 2);
    let head = text::head(text, room / 2);
    let tail = text::tail(&text[head.len()..], room - head.len());
    let missing = &text[head.len()..text.len() - tail.len()];
    let note = note(missing.lines().count(), missing.len(), head.matches('\n').count());
    let parts = [head.strip_suffix('\n').unwrap_or(head), &note, tail];
    let clipped = parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n");
    (clipped.len() < text.len()).then_some(clipped)
}
