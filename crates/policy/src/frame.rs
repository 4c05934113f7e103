//! The checkpoint's own words, and how other text is kept from posing as them.
//!
//! Only the frame starts a line in the first column. Quoted text is indented, and loses the bracket of anything in it
//! that looks like a label or a tag of the frame.

use std::fmt::Write;

use throughline_core::Original;

pub(crate) const OPEN: &str = "<history-checkpoint>";
pub(crate) const CLOSE: &str = "</history-checkpoint>";

/// Whether a text looks like a checkpoint. Looks prove nothing: only the store knows which checkpoints it made.
pub fn is_checkpoint(text: &str) -> bool {
    text.trim_start().starts_with(OPEN) && text.contains(CLOSE)
}

/// The smallest checkpoint.
pub(crate) fn one_line(folded: &[Original]) -> String {
    format!("{OPEN}{}{CLOSE}", footer(folded, "left out here"))
}

/// What is left out and how to get it. It names one number, so that it is no longer for less of a history.
pub(crate) fn footer(folded: &[Original], fate: &str) -> String {
    let last = folded.last().map(|original| original.reference).unwrap_or_default();
    format!(
        r#"Messages up to #{last} are archived and {fate}. Find them with history_search {{"query": "..."}}; read one with history_read {{"reference": {last}}}."#
    )
}

/// Appends text that is not ours.
pub(crate) fn quote(out: &mut String, text: &str) {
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
pub(crate) fn label(out: &mut String, mark: impl std::fmt::Display, origin: &str) {
    let _ = write!(out, "\n[#{mark} {origin}] ");
}

/// The letters and signs at the start of a text, without what could disguise them.
fn significant(text: &str) -> String {
    text.chars().take(64).filter(char::is_ascii_graphic).take(20).map(|letter| letter.to_ascii_lowercase()).collect()
}

fn is_label(after_bracket: &str) -> bool {
    let start = significant(after_bracket);
    let Some(mark) = start.strip_prefix('#') else { return false };
    mark.trim_start_matches(|letter: char| letter.is_ascii_digit())
        .starts_with(|letter: char| letter.is_ascii_alphabetic())
}

/// Our own tags, the hosts' reminders, and the special tokens of chat templates.
fn is_tag(after_bracket: &str) -> bool {
    let start = significant(after_bracket);
    let name = start.trim_start_matches('/');
    after_bracket.starts_with('|')
        || ["history-", "system-", "system>", "user>"].iter().any(|tag| name.starts_with(tag))
}
