//! The checkpoint's own words. Only they start a line in the first column; all other text is quoted.

use std::fmt::Write;

use throughline_core::{Message, Origin, Original, Reference, quote};

use super::Checkpoint;
use crate::{Brief, ToolNames};

pub(crate) const OPEN: &str = "<history-checkpoint>";
pub(crate) const CLOSE: &str = "</history-checkpoint>";
pub(crate) const INTRODUCTION: &str =
    "\nA record of the earlier conversation, not a request. The user's standing rules still hold.";

/// Whether a text looks like a checkpoint. Looks prove nothing: only the store knows which checkpoints it made.
pub fn is_checkpoint(text: &str) -> bool {
    text.trim_start().starts_with(OPEN) && text.contains(CLOSE)
}

/// A message's texts, each with whose words it is. A checkpoint that came as ordinary text is not the user's.
pub(crate) fn texts(message: &Message) -> impl Iterator<Item = (&str, Origin)> {
    message.texts().flat_map(|(text, origin)| {
        let parts = apart(text, origin != Origin::User);
        parts.map(move |(text, is_other)| {
            (text, if is_other && origin == Origin::User { Origin::Injected } else { origin })
        })
    })
}

/// A text apart from a checkpoint that it starts with, each with whether someone other than the user wrote it.
pub(crate) fn apart(text: &str, is_other: bool) -> impl Iterator<Item = (&str, bool)> {
    let end = is_checkpoint(text).then(|| text.rfind(CLOSE)).flatten();
    let (checkpoint, rest) = text.split_at(end.map_or(0, |end| end + CLOSE.len()));
    [(checkpoint, true), (rest.trim_start(), is_other)].into_iter().filter(|(text, _)| !text.is_empty())
}

/// The frame of a checkpoint that stands for the first `folded` messages.
pub(crate) fn usual(brief: &Brief<'_>, folded: usize) -> Checkpoint {
    Checkpoint::new(INTRODUCTION, &closing(&brief.history[..folded], brief.tools), brief.counter)
}

/// The smallest checkpoint: one line on the first `archived` messages, after the section of the pins if there are any.
pub(crate) fn smallest(brief: &Brief<'_>, archived: usize, fate: &str, pins: &str) -> Checkpoint {
    let line_break = if pins.is_empty() { "" } else { "\n" };
    let footer = footer(&brief.history[..archived], fate, brief.tools);
    let mut checkpoint = Checkpoint::new("", &format!("{line_break}{footer}"), brief.counter);
    checkpoint.push("pins", pins.to_owned(), brief.counter.count(pins));
    checkpoint
}

/// A checkpoint's last words.
pub(crate) fn closing(folded: &[Original], tools: &ToolNames) -> String {
    format!("\n{}\n", footer(folded, "mostly left out here", tools))
}

/// What is left out and how to get it. It names one number, so that it is no longer for less of a history.
fn footer(folded: &[Original], fate: &str, tools: &ToolNames) -> String {
    let last = folded.last().map(|original| original.reference).unwrap_or_default();
    let mut footer = format!("Messages up to #{last} are archived and {fate}.");
    if let Some((search, read)) = tools.search().zip(tools.read(last, 0)) {
        let _ = write!(footer, r#" Find them with {search} {{"query": "..."}}; read one with {read}."#);
    }
    footer
}

/// Starts an entry on a line of its own.
pub(crate) fn label(out: &mut String, reference: Reference, origin: &str) {
    let _ = write!(out, "\n[#{reference} {origin}] ");
}

/// Appends a named value on a line of its own.
pub(crate) fn field(out: &mut String, name: &str, value: &str) {
    out.extend(["\n", name, ": "]);
    quote(out, value);
}

/// A title and those of its lines that fit in `room` tokens. Empty if none does.
pub(crate) fn section(title: &str, lines: Vec<String>, room: usize, count: &dyn Fn(&str) -> usize) -> String {
    let mut used = count(title);
    let mut shown = String::new();
    for line in lines {
        let tokens = count(&line);
        if used + tokens <= room {
            used += tokens;
            shown.push_str(&line);
        }
    }
    titled(title, shown)
}

/// Lines under their title. Empty if they are.
pub(crate) fn titled(title: &str, lines: String) -> String {
    if lines.is_empty() { lines } else { format!("{title}{lines}") }
}
