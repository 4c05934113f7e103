//! The checkpoint's own words, and how other text is kept from posing as them.
//!
//! Only the frame starts a line in the first column. Quoted text is indented, and loses the bracket of anything in it
//! that looks like a label or a tag of the frame.

use std::fmt::Write;

use throughline_core::{Message, Origin, Original, Reference};

pub(crate) const OPEN: &str = "<history-checkpoint>";
pub(crate) const CLOSE: &str = "</history-checkpoint>";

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

/// The smallest checkpoint: one line, after the section of the pins if there are any.
pub(crate) fn note(archived: &[Original], fate: &str, pins: &str) -> String {
    format!("{OPEN}{pins}{}{}{CLOSE}", if pins.is_empty() { "" } else { "\n" }, footer(archived, fate))
}

/// What is left out and how to get it. It names one number, so that it is no longer for less of a history.
pub(crate) fn footer(folded: &[Original], fate: &str) -> String {
    let last = folded.last().map(|original| original.reference).unwrap_or_default();
    format!(
        r#"Messages up to #{last} are archived and {fate}. Find them with history_search {{"query": "..."}}; read one with history_read {{"reference": {last}}}."#
    )
}

/// Appends text that is not ours: indented, and without the opening bracket of whatever looks like a label, a tag of ours
/// or of a host, or a special token of a chat template.
pub fn quote(out: &mut String, text: &str) {
    for (at, character) in text.char_indices() {
        let rest = || &text[at + character.len_utf8()..];
        match character {
            '\r' if rest().starts_with('\n') => {}
            '\n' | '\r' | '\u{b}' | '\u{c}' | '\u{85}' | '\u{2028}' | '\u{2029}' => out.push_str("\n "),
            '[' if is_label(rest()) => out.push('('),
            '<' if is_tag(rest()) => out.push('‹'),
            _ if character.is_control() && character != '\t' => {}
            _ => out.push(character),
        }
    }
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
    let fits =
        |line: &String| Some(used + count(line)).filter(|&tokens| tokens <= room).map(|tokens| used = tokens).is_some();
    titled(title, lines.into_iter().filter(fits).collect())
}

/// Lines under their title. Empty if they are.
pub(crate) fn titled(title: &str, lines: String) -> String {
    if lines.is_empty() { lines } else { format!("{title}{lines}") }
}

/// The letters and a few signs at the start of a text, without what could disguise them.
fn significant(text: &str) -> String {
    let counts = |character: &char| character.is_ascii_alphabetic() || "[]<>#|-".contains(*character);
    text.chars().take(64).filter(counts).take(20).map(|letter| letter.to_ascii_lowercase()).collect()
}

/// The labels of a checkpoint's entries, of a search's hits, and of pins in either.
fn is_label(after_bracket: &str) -> bool {
    let start = significant(after_bracket);
    let Some(name) = start.strip_prefix('#') else {
        return start.starts_with("pinby") || (start.starts_with("pin") && start.contains("bythe"));
    };
    let mut marks = after_bracket.chars().take(64).filter(char::is_ascii_graphic).skip(1).peekable();
    let is_numbered = marks.peek().is_some_and(char::is_ascii_digit)
        && marks.find(|mark| !mark.is_ascii_digit()).is_some_and(|mark| mark.is_ascii_alphabetic());
    is_numbered || Origin::ALL.iter().any(|origin| name.starts_with(origin.name()))
}

/// Our own tags, the hosts' reminders, and the special tokens of chat templates.
fn is_tag(after_bracket: &str) -> bool {
    let name = significant(after_bracket);
    after_bracket.starts_with('|')
        || ["history-", "system-", "system>", "user>"].iter().any(|tag| name.starts_with(tag))
}
