use throughline_core::{Reference, text};

/// Shortens a text to about `max_bytes`: its head, a note, and its tail. The note says how much is missing and which
/// `history_read` call returns it. `None` when the text fits, or is no longer than the note.
///
/// The result is within `max_bytes` unless the note alone, about 100 bytes, is longer.
pub fn clip(text: &str, max_bytes: usize, reference: Reference) -> Option<String> {
    if text.len() <= max_bytes {
        return None;
    }
    let lines = text.lines().count();
    let room = max_bytes.saturating_sub(note(lines, text.len(), reference, lines).len() + 2);
    let head = text::head(text, room / 2);
    let tail = text::tail(&text[head.len()..], room - head.len());
    let missing = &text[head.len()..text.len() - tail.len()];
    let note = note(missing.lines().count(), missing.len(), reference, head.matches('\n').count());
    let parts = [head.strip_suffix('\n').unwrap_or(head), &note, tail];
    let clipped = parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n");
    (clipped.len() < text.len()).then_some(clipped)
}

fn note(lines: usize, bytes: usize, reference: Reference, offset: usize) -> String {
    let plural = if lines == 1 { "" } else { "s" };
    format!("[{lines} line{plural}, {bytes} bytes left out: {}]", read_call(reference, offset))
}

/// The exact call that reads an original from this line on.
pub(crate) fn read_call(reference: Reference, offset: usize) -> String {
    match offset {
        0 => format!(r#"history_read {{"reference": {reference}}}"#),
        _ => format!(r#"history_read {{"reference": {reference}, "offset": {offset}}}"#),
    }
}
