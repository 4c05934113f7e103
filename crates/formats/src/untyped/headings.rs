//! Text that a heading or a marker line gives away.

use std::ops::Range;

use throughline_core::Text;

use super::{FETCHED, LONGEST_TYPED_MATERIAL, MATERIAL, Words, Writer, open_lines};

const LONGEST_HEADING: usize = 80;
const MOST_WORDS: usize = 5;
const RUNNERS: &[&str] = &["tool", "function", "action", "execution"];
const OUTPUTS: &[&str] = &["result", "output", "response", "returned", "observation"];
const TIMERS: &[&str] = &["cron", "heartbeat", "scheduled", "periodic", "automated"];
const QUESTIONS: &[&str] = &["question", "query"];

/// A line's heading: what stands before its colon or in its brackets, or all of it after `#`.
struct Heading {
    words: Words,
    /// Whether nothing follows it on its line.
    is_alone: bool,
}

impl Heading {
    fn of(line: &str) -> Option<Self> {
        let closing = if line.starts_with('[') { ']' } else { ':' };
        let (heading, rest) = line.split_once(closing).or(line.starts_with('#').then_some((line, "")))?;
        if heading.len() > LONGEST_HEADING {
            return None;
        }
        let words = Words::of(heading);
        (words.0.len() <= MOST_WORDS).then(|| Self { words, is_alone: !rest.contains(char::is_alphanumeric) })
    }

    fn is_of_observation(&self) -> bool {
        let words = &self.words;
        let is_labelled = words.0 == ["observation"];
        is_labelled
            || (words.starts_with(RUNNERS) && words.has(OUTPUTS))
            || (words.starts_with(OUTPUTS) && words.has(RUNNERS))
    }
}

/// What the first lines of a text announce: an observation, a timer's prompt, or a block of data about the message.
pub(super) fn opening(text: &str) -> Option<(Range<usize>, Writer)> {
    let whole = 0..text.len();
    let first = text.trim_start().lines().next()?;
    let heading = Heading::of(first);
    // Some agents name the call before its observation.
    let names_call = heading.as_ref().is_some_and(|heading| heading.words.0 == ["call", "id"]);
    if names_call || heading.as_ref().is_some_and(Heading::is_of_observation) {
        return Some((whole, Writer::Tool));
    }
    if is_timers(first, text) {
        return Some((whole, Writer::Host));
    }
    let mut end = 0;
    while let Some(length) = metadata(&text[end..]) {
        end += length;
    }
    (end > 0).then_some((0..end, Writer::Host))
}

/// A clock alone proves nothing, since applications add one to what a person typed too.
fn is_timers(first_line: &str, text: &str) -> bool {
    let start = &first_line[..first_line.floor_char_boundary(LONGEST_HEADING)];
    let is_clock = |line: &str| Heading::of(line).is_some_and(|heading| heading.words.ends_with(&["time", "now"]));
    let has_clock = || text.trim_end().lines().rev().take(2).any(is_clock);
    // A person goes on with what they have scheduled, while a timer only names itself.
    let name = Words::of(start.split(['.', ':', ']', '!']).next().unwrap_or_default());
    let is_name = name.0.len() <= 3 && name.starts_with(TIMERS);
    (start.starts_with('[') && name.starts_with(TIMERS)) || ((is_name || start.contains("HEARTBEAT")) && has_clock())
}

/// The length of a fenced block whose heading calls it metadata.
fn metadata(text: &str) -> Option<usize> {
    let (line, rest) = text.trim_start().split_once('\n')?;
    Heading::of(line).filter(|heading| heading.is_alone && heading.words.has(&["metadata"]))?;
    let (_, after) = rest.strip_prefix("```")?.split_once("\n```")?;
    Some(text.len() - after.len())
}

/// What stands between lines such as `--- Attached files ---` and `--- End ---`, which may be in different blocks.
pub(super) fn between_markers(text: &Text, is_enclosed: &mut bool, has_more_blocks: bool) -> Vec<Range<usize>> {
    let mut found = Vec::new();
    let mut opened = is_enclosed.then_some(0);
    let mut from = 0;
    let mut open_lines = open_lines(text);
    loop {
        if let Some(start) = opened {
            // A file's own code fences must not hide the end.
            let mut end = start;
            let mut lines = text.text[start..].split_inclusive('\n').inspect(|line| end += line.len());
            if !lines.any(|line| marker(line.trim()).is_some_and(|words| words.starts_with(&["end"]))) {
                // Without an end, only an opening that is a block of its own shows a program's hand.
                *is_enclosed |= has_more_blocks && text.text.trim().lines().count() == 1;
                found.extend(is_enclosed.then_some(start..end));
                return found;
            }
            found.push(start..end);
            *is_enclosed = false;
            from = end;
        }
        let opens = |words: Words| !words.starts_with(&["end"]) && (words.has(MATERIAL) || words.has(FETCHED));
        opened = open_lines.find(|&(start, line)| start >= from && marker(line).is_some_and(opens)).map(|it| it.0);
        if opened.is_none() {
            return found;
        }
    }
}

fn marker(line: &str) -> Option<Words> {
    let is_marker = ["---", "===", "<<<"].iter().any(|rule| line.starts_with(rule)) && line.ends_with(['-', '=', '>']);
    is_marker.then(|| Words::of(line))
}

/// The documents in a prompt that a template has filled with them and with a question.
pub(super) fn beside_question(text: &Text) -> Option<Range<usize>> {
    let lines: Vec<_> = open_lines(text).collect();
    let headed = |&(start, line): &(usize, &str)| Some((start, Heading::of(line)?));
    let headings: Vec<(usize, Heading)> = lines.iter().filter_map(headed).collect();
    let question = headings.iter().rfind(|(_, heading)| heading.words.ends_with(QUESTIONS)).map(|(start, _)| *start);
    // No person ends on the label of the answer.
    let is_template =
        lines.last().and_then(headed).is_some_and(|(_, last)| last.is_alone && last.words.ends_with(&["answer"]));
    let heads_material = |Heading { words, is_alone }: &Heading| {
        (*is_alone || is_template) && words.0.len() <= 3 && words.ends_with(MATERIAL)
    };
    let material = headings.iter().find(|(_, heading)| heads_material(heading));
    let range = match (material, question) {
        (Some(&(start, _)), Some(question)) if start < question => start..question,
        (Some(&(start, _)), Some(_)) => start..text.text.len(),
        (None, Some(question)) if is_template => 0..question,
        (Some((start, heading)), None) if *start > 0 && heading.words.starts_with(&["retrieved", "relevant"]) => {
            *start..text.text.len()
        }
        _ => return None,
    };
    (is_template || range.len() > LONGEST_TYPED_MATERIAL).then_some(range)
}
