//! What texts put in force: system turns, and what hosts put into the user's messages.

use std::ops::Range;

use throughline_core::{
    Text, digest,
    effects::{Directive, DirectiveKind, Span},
};
use throughline_hosts::wordings::{self, opens};

use crate::{injected, json::Object};

const REMINDER: &str = "system-reminder";
/// A longer text is no reading of a clock or a counter.
const LONGEST_READING: usize = 400;

/// The text of a system or developer turn.
pub(super) fn of_turn(at: usize, text: &Text, turn: &Object<'_>) -> Option<Directive> {
    let whole = text.text.trim();
    let words = inside(whole, REMINDER).unwrap_or(whole);
    if words.is_empty() || opens(words, |it| it.events) {
        return None;
    }
    // A host joins what it has to say into one text, so a nudge can have something lasting after it.
    let is_nudge = words.split("\n\n").all(|paragraph| opens(paragraph, |it| it.nudges));
    if is_nudge || turn.word("clear_at") == "next_user_message" {
        return Some(Directive::new(DirectiveKind::Passing, Some(at), Vec::new()));
    }
    let setting = wordings::all(|it| it.setting_elements).find(|name| inside(words, name).is_some());
    let subject = setting.map_or_else(|| subject_of(words), str::to_owned);
    let is_setting = setting.is_some() || is_standing(words);
    let kind = if is_setting { DirectiveKind::Setting } else { DirectiveKind::Turn };
    let mut directive = Directive::new(kind, Some(at), vec![subject]);
    directive.template = template(words);
    Some(directive)
}

/// A text in the user's role. Only what the host put there counts.
pub(super) fn of_user_text(at: usize, text: &Text) -> Vec<Directive> {
    let mut directives = Vec::new();
    for (name, element) in injected::elements(text) {
        for (kind, subject, own) in of_element(name, &text.text[element.clone()]) {
            let mut directive = Directive::new(kind, Some(at), vec![subject]);
            let own = element.start + own.start..element.start + own.end;
            directive.span = Some(Span { own, element: element.clone() });
            directives.push(directive);
        }
    }
    directives
}

/// Each directive in an element, with its subject and its place there.
fn of_element(name: &str, element: &str) -> Vec<(DirectiveKind, String, Range<usize>)> {
    let whole = |kind, subject: &str| vec![(kind, subject.to_owned(), 0..element.len())];
    let words = inside(element, name).unwrap_or_default();
    match name {
        injected::AGENTS_FILE => whole(DirectiveKind::Project, element.lines().next().unwrap_or_default()),
        _ if wordings::all(|it| it.project_elements).any(|known| known == name) => whole(DirectiveKind::Project, name),
        // An update may name only what changed, so it replaces only one with the same fields.
        "environment_context" => whole(DirectiveKind::Setting, &tags(words)),
        REMINDER if is_project_reminder(words) => files(element),
        REMINDER if is_standing(words) => whole(DirectiveKind::Turn, &subject_of(words)),
        REMINDER if opens(words, |it| it.nudges) => whole(DirectiveKind::Passing, ""),
        _ => Vec::new(),
    }
}

/// Whether a reminder's words are the project's instructions.
pub(crate) fn is_project_reminder(words: &str) -> bool {
    words.lines().any(|line| line.trim_end() == "# claudeMd" || file_named_by(line).is_some())
}

/// The opening words of a reminder, then each file in it. A later reminder can replace one file and leave the others.
fn files(element: &str) -> Vec<(DirectiveKind, String, Range<usize>)> {
    let body = REMINDER.len() + "<>".len()..element.rfind("</").unwrap_or(element.len());
    let mut starts = Vec::new();
    let mut offset = body.start;
    for line in element[body.clone()].split_inclusive('\n') {
        starts.extend(file_named_by(line).map(|path| (offset, format!("file {path}"))));
        offset += line.len();
    }
    let opening = element[body.start..starts.first().map_or(body.end, |(start, _)| *start)].trim();
    if starts.is_empty() {
        starts.push((body.start, "claudeMd".to_owned()));
    } else if !opening.is_empty() {
        starts.insert(0, (body.start, digest(opening)));
    }
    let ends: Vec<usize> = starts.iter().skip(1).map(|(start, _)| *start).chain([body.end]).collect();
    starts.into_iter().zip(ends).map(|((start, subject), end)| (DirectiveKind::Project, subject, start..end)).collect()
}

fn file_named_by(line: &str) -> Option<&str> {
    let rest = wordings::all(|it| it.file_headings)
        .find_map(|heading| line.strip_prefix(heading))?
        .trim_end()
        .trim_end_matches(':');
    match rest.rsplit_once(" (").filter(|_| rest.ends_with(')')) {
        Some((path, note)) => (path.ends_with(".md") || note.contains("instructions")).then_some(path),
        None => rest.ends_with(".md").then_some(rest),
    }
}

/// Where we cannot tell what a text settles, only an equal one replaces it.
fn subject_of(words: &str) -> String {
    if opens(words, |it| it.plan_mode) { "plan mode".to_owned() } else { digest(words) }
}

fn template(words: &str) -> Option<String> {
    let is_digit = |character: char| character.is_ascii_digit();
    let is_reading = words.len() <= LONGEST_READING && words.contains(is_digit);
    is_reading.then(|| words.replace(|character| is_digit(character) || matches!(character, ',' | '.'), ""))
}

/// The names of the elements in a text, in order.
fn tags(text: &str) -> String {
    text.split("</").skip(1).filter_map(|rest| rest.split('>').next()).collect::<Vec<_>>().join(" ")
}

/// What stands between the tags, if the text is one element of this name.
fn inside<'a>(text: &'a str, name: &str) -> Option<&'a str> {
    let rest = text.strip_prefix('<')?.strip_prefix(name)?.strip_prefix('>')?;
    Some(rest.strip_suffix('>')?.strip_suffix(name)?.strip_suffix("</")?.trim())
}

fn is_standing(words: &str) -> bool {
    opens(words, |it| it.plan_mode) || opens(words, |it| it.standing_reminders)
}
