//! Finds, by its shape, text in the user's role that no person typed. `injected` has the wordings of known hosts.
//!
//! To lose a person's words is worse than to keep a program's among them, so where the shape leaves doubt, the text is
//! theirs. Each message is judged alone, and so reads the same in every history.
//!
//! - An observation: A tool's, to its end. `Observation:`, `Tool result:`, `<tool_response>`.
//! - Retrieved documents: A tool's; the question beside them is the user's. `<search_results>`; over 500 bytes in
//!   `<context>`, or under `Sources:` beside `Question:`.
//! - A pasted file: A tool's. `<file path="…">`, or from `--- Attached files ---` to `--- End ---`.
//! - A tagged block that stands alone, or is named for a host's state: Injected. `<suggested_apps>`, `<workspaceInfo>`.
//! - A timer's prompt that names itself: Injected. `[cron:…]`; `Scheduled check.` above a line with the time.
//!
//! All else is the user's: markup, code fences, elements such as `<task>` and `<rules>`, and a text that they pasted.
//! If your application adds documents to a prompt, put them in `<retrieved_documents>`.

mod elements;
mod headings;

use std::ops::Range;

use throughline_core::{Item, Text};

/// Words for what a program gave. A person seldom heads a text with one.
const FETCHED: &[&str] = &["observation", "retrieved", "retrieval", "search", "tool", "attached", "attachment"];
/// Words for material, which a person also types.
const MATERIAL: &[&str] = &[
    "context", "document", "doc", "source", "passage", "chunk", "snippet", "excerpt", "knowledge", "reference",
    "referenced", "evidence", "memory", "memories", "file", "content", "result", "output", "response",
];
/// Material below this size may well be a person's own background to their request.
const LONGEST_TYPED_MATERIAL: usize = 500;

/// Who wrote a part, if not the user.
#[derive(Clone, Copy, PartialEq)]
enum Writer {
    Host,
    Tool,
}

/// Marks such text in the items of one user message.
pub(crate) fn mark(items: &mut [Item]) {
    let count = items.len();
    let mut is_enclosed = false;
    for (at, item) in items.iter_mut().enumerate() {
        let Item::Text(text) = item else { continue };
        for range in headings::between_markers(text, &mut is_enclosed, at + 1 < count) {
            claim(text, range, Writer::Tool);
        }
        if let Some((range, writer)) = headings::opening(&text.text) {
            claim(text, range, writer);
        }
        for (range, writer) in elements::find(text) {
            claim(text, range, writer);
        }
        if let Some(range) = headings::beside_question(text) {
            claim(text, range, Writer::Tool);
        }
    }
}

/// Marks what is not yet marked within a range.
fn claim(text: &mut Text, range: Range<usize>, writer: Writer) {
    let mut from = range.start;
    let mut at = text.injected.partition_point(|known| known.end <= from);
    while from < range.end {
        let next = text.injected.get(at).cloned().unwrap_or(range.end..range.end);
        let free = from..next.start.min(range.end);
        if !free.is_empty() {
            if writer == Writer::Tool {
                let place = text.fetched.partition_point(|known| known.start < from);
                text.fetched.insert(place, free.clone());
            }
            text.injected.insert(at, free);
            at += 1;
        }
        from = next.end;
        at += 1;
    }
}

/// The lines that still count as typed and stand outside code fences, trimmed, each with its offset.
fn open_lines(text: &Text) -> impl Iterator<Item = (usize, &str)> {
    let mut end = 0;
    let mut is_fenced = false;
    text.text.split_inclusive('\n').filter_map(move |line| {
        end += line.len();
        let start = end - line.trim_start().len();
        let next_known = text.injected.get(text.injected.partition_point(|known| known.end <= start));
        if line.trim().is_empty() || next_known.is_some_and(|known| known.start <= start) {
            return None;
        }
        is_fenced ^= line.matches("```").count() % 2 == 1;
        (!is_fenced).then(|| (start, line.trim()))
    })
}

/// The words of a heading or a name, in lower case.
struct Words(Vec<String>);

impl Words {
    fn of(name: &str) -> Self {
        let mut spaced = String::new();
        let mut follows_small = false;
        for letter in name.chars() {
            if follows_small && letter.is_uppercase() {
                spaced.push(' ');
            }
            spaced.push(if letter.is_alphabetic() { letter.to_ascii_lowercase() } else { ' ' });
            follows_small = letter.is_lowercase();
        }
        Self(spaced.split_whitespace().map(str::to_owned).collect())
    }

    fn has(&self, any: &[&str]) -> bool {
        self.0.iter().any(|word| is_among(word, any))
    }

    fn starts_with(&self, any: &[&str]) -> bool {
        self.0.first().is_some_and(|word| is_among(word, any))
    }

    fn ends_with(&self, any: &[&str]) -> bool {
        self.0.last().is_some_and(|word| is_among(word, any))
    }
}

fn is_among(word: &str, any: &[&str]) -> bool {
    any.contains(&word) || word.strip_suffix('s').is_some_and(|singular| any.contains(&singular))
}
