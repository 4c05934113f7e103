//! Tells, from a user-role text alone, which parts a host put there.
//!
//! Hosts put text into the user's role: reminders, command wrappers and their output, environment and AGENTS.md text,
//! skill bodies, notifications, summaries. These are known by their tags and opening words, so they stay known after a
//! conversion. So are checkpoints and recalled passages from another archive. A tag counts only at the start of a line,
//! and only if it is closed. A slash command's arguments are the user's, and the prompt that follows them is not.
//!
//! Text that only its log or its role marks as the host's, such as the body of a custom slash command, gets an opening
//! line that says so when it changes format.

use std::ops::Range;

use throughline_core::{HOSTS_WORDS, Item, Text};
use throughline_hosts::wordings;

use crate::effects::is_project_reminder;

/// Starts every text that a repair or a conversion adds.
pub(crate) const OUR_NOTICE: &str = "[throughline: ";
/// Starts a tool's result that a conversion had to put into the user's role.
pub(crate) const LATE_RESULT: &str = "[throughline: a tool reported this later]";

/// How the project's instructions start, where they are no element.
pub(crate) const AGENTS_FILE: &str = "# AGENTS.md instructions";
const AGENTS_FILE_END: &str = "</INSTRUCTIONS>";
const SUMMARY_END: &str = "--- END OF CONTEXT SUMMARY";
const OUR_ELEMENTS: [&str; 2] = ["history-checkpoint", "history-recall"];

pub(crate) fn is_summary(text: &str) -> bool {
    wordings::opens(text, |it| it.summaries)
}

/// The byte ranges that a host wrote, ascending and apart.
pub(crate) fn ranges(text: &str) -> Vec<Range<usize>> {
    let mut from = leading(text);
    let mut found: Vec<_> = (from > 0).then_some(0..from).into_iter().collect();
    let mut unclosed = Vec::new();
    while let Some(open) = text[from..].find('<').map(|at| from + at) {
        from = open + 1;
        let Some(name) = element_at(&text[from..]).filter(|name| !unclosed.contains(name)) else { continue };
        // In the middle of a line it is the user who speaks of a tag.
        let before = text[..open].trim_end_matches([' ', '\t']);
        if !(before.is_empty() || before.ends_with('\n') || found.last().is_some_and(|last| last.end == before.len())) {
            continue;
        }
        let Some(closing) = closing_tag(text, from, name) else {
            unclosed.push(name);
            continue;
        };
        from = closing.end;
        if is_around_typed(name) {
            found.extend([open..open + name.len() + 2, closing]);
        } else {
            found.push(open..from);
        }
    }
    found.dedup_by(|next, last| (last.end >= next.start).then(|| last.end = next.end).is_some());
    found
}

/// Marks the prompt of each command among the items of one user message.
pub(crate) fn mark_command_prompts(items: &mut [Item]) {
    let mut follows_command = false;
    for item in items {
        let Item::Text(text) = item else { continue };
        if follows_command {
            text.injected = std::iter::once(0..text.text.len()).collect();
        }
        follows_command = wordings::command_called(&text.text).is_some();
    }
}

/// The elements that a host put into a text, each with its name. What stands inside another notice is not one.
pub(crate) fn elements(text: &Text) -> Vec<(&'static str, Range<usize>)> {
    let mut found = Vec::new();
    for range in &text.injected {
        let Some(known) = text.text.get(..range.end) else { continue };
        let mut from = range.start;
        while let Some((name, element)) = next_element(known, from) {
            from = element.end;
            found.push((name, element));
        }
    }
    found
}

fn next_element(text: &str, from: usize) -> Option<(&'static str, Range<usize>)> {
    let rest = text[from..].trim_start();
    let start = text.len() - rest.len();
    if rest.starts_with(AGENTS_FILE) {
        return Some((AGENTS_FILE, start..agents_file_end(text).max(start + AGENTS_FILE.len())));
    }
    let name = element_at(rest.strip_prefix('<')?)?;
    Some((name, start..closing_tag(text, start, name)?.end))
}

/// The tag that closes an element whose opening tag is at `from`.
fn closing_tag(text: &str, from: usize, name: &str) -> Option<Range<usize>> {
    let tag = format!("</{name}>");
    let mut start = from + text[from..].find(&tag)?;
    // A notice can quote its own tag, in backticks.
    while text[start + tag.len()..].starts_with('`')
        && let Some(next) = text[start + tag.len()..].find(&tag)
    {
        start += tag.len() + next;
    }
    // The project's instructions can speak of the tag, so they end at the last one before the next element.
    if name == "system-reminder" && is_project_reminder(&text[from..start]) {
        let next = text[start..].find("\n<system-reminder>").map_or(text.len(), |at| start + at);
        start += text[start..next].rfind(&format!("\n{tag}")).map_or(0, |at| at + 1);
    }
    Some(start..start + tag.len())
}

/// The instructions can speak of the tag, so they end at the last one.
fn agents_file_end(text: &str) -> usize {
    text.rfind(AGENTS_FILE_END).map_or(text.len(), |at| at + AGENTS_FILE_END.len())
}

/// Where a notice that opens the text ends.
fn leading(text: &str) -> usize {
    let start = text.trim_start();
    let is_remark = wordings::all(|it| it.remarks).any(|remark| remark == start);
    let is_marked = start.starts_with(LATE_RESULT) || start.starts_with(HOSTS_WORDS);
    if is_remark || is_marked || wordings::opens(start, |it| it.notices) {
        return text.len();
    }
    if start.starts_with(AGENTS_FILE) {
        return agents_file_end(text);
    }
    let mut prefaces = wordings::all(|it| it.prefaces).chain([(OUR_NOTICE, "]")]);
    let end = prefaces.find(|(opening, _)| start.starts_with(opening)).map(|(_, end)| end);
    let Some(end) = end.or_else(|| is_summary(text).then_some(SUMMARY_END)) else { return 0 };
    text.find(end).and_then(|at| Some(at + text[at..].find('\n')?)).unwrap_or(text.len())
}

fn element_at(text: &str) -> Option<&'static str> {
    let opens = |name: &&str| {
        let rest = text.strip_prefix(*name).unwrap_or_default();
        rest.starts_with('>') || (rest.starts_with(' ') && !is_around_typed(name))
    };
    wordings::all(|it| it.elements).chain(wordings::all(|it| it.around_typed)).chain(OUR_ELEMENTS).find(opens)
}

fn is_around_typed(name: &str) -> bool {
    wordings::all(|it| it.around_typed).any(|known| known == name)
}
