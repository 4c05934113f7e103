//! Tagged blocks that no known host writes.

use std::ops::Range;

use throughline_core::Text;

use super::{FETCHED, LONGEST_TYPED_MATERIAL, MATERIAL, Words, Writer, open_lines};

/// Words for what a person asks. Such an element is theirs, whoever put the tags around it.
const ASKED: &[&str] = &[
    "task", "question", "query", "request", "prompt", "input", "message", "goal", "objective", "instruction", "rule",
    "requirement", "constraint", "criteria", "guideline", "format", "style", "example", "feedback", "answer",
];
/// Words for what a host reports.
const REPORTED: &[&str] = &[
    "system", "environment", "workspace", "editor", "ide", "session", "runtime", "metadata", "reminder", "notice",
    "notification", "available", "recommended", "current", "hint", "plugin",
];
/// Each costs a pass over the rest of the text.
const MOST_UNCLOSED: usize = 16;

struct Element {
    range: Range<usize>,
    name: Words,
    has_attributes: bool,
}

pub(super) fn find(text: &Text) -> Vec<(Range<usize>, Writer)> {
    let (elements, has_other_words) = outermost(text);
    // A host sends its blocks by themselves, and gives them names that markup does not have.
    let are_hosts = !has_other_words && elements.iter().all(|it| it.name.0.len() > 1 && !it.name.has(ASKED));
    let judge = |element: Element| {
        let writer = element.writer().or(are_hosts.then_some(Writer::Host))?;
        Some((element.range, writer))
    };
    elements.into_iter().filter_map(judge).collect()
}

impl Element {
    /// As far as its name and size tell.
    fn writer(&self) -> Option<Writer> {
        let name = &self.name;
        let is_compound = name.0.len() > 1;
        let is_supplied = is_compound || self.has_attributes || self.range.len() > LONGEST_TYPED_MATERIAL;
        if name.ends_with(ASKED) && !name.starts_with(&["system", "reminder", "tool"]) {
            None
        } else if is_compound && name.has(REPORTED) {
            Some(Writer::Host)
        } else if name.has(&["observation"]) || (name.has(FETCHED) && is_supplied) {
            Some(Writer::Tool)
        } else {
            let names_its_source = self.has_attributes && name.has(&["file", "document", "doc"]);
            let is_long = self.range.len() > LONGEST_TYPED_MATERIAL;
            (name.has(MATERIAL) && (names_its_source || is_long)).then_some(Writer::Tool)
        }
    }
}

/// The closed elements that start a line and stand in no other, and whether anything stands beside them.
fn outermost(text: &Text) -> (Vec<Element>, bool) {
    let mut elements: Vec<Element> = Vec::new();
    let mut has_other_words = text.text.trim_start().starts_with("```");
    let mut unclosed = 0;
    let mut read = 0;
    for (start, line) in open_lines(text) {
        // An element can end within a line, and another follow it there.
        let end = start + line.len();
        read = read.max(start);
        while read < end {
            read = end - text.text[read..end].trim_start().len();
            let Some((name, has_attributes)) = opening_tag(&text.text[read..end]).filter(|_| unclosed < MOST_UNCLOSED)
            else {
                has_other_words = true;
                break;
            };
            let closing = format!("</{name}>");
            let Some(length) = text.text[read..].find(&closing) else {
                unclosed += 1;
                has_other_words = true;
                break;
            };
            let range = read..read + length + closing.len();
            read = range.end;
            elements.push(Element { range, name: Words::of(name), has_attributes });
        }
    }
    (elements, has_other_words)
}

/// The name of the tag that starts a line, and whether it has attributes.
fn opening_tag(line: &str) -> Option<(&str, bool)> {
    let tag = line.strip_prefix('<').filter(|tag| tag.starts_with(char::is_alphabetic))?;
    let (name, rest) = tag.split_at(tag.find(|letter: char| !letter.is_alphanumeric() && !"_-".contains(letter))?);
    rest.starts_with(['>', ' ']).then(|| (name, rest.starts_with(' ')))
}
