//! What is kept of a model's summary.
//!
//! | A summary that | Is |
//! |---|---|
//! | Is cut off, says nothing outside its headings, is no smaller than its source, or is over three times its room | Refused |
//! | Has a line with a path, symbol, id, number or quotation that is nowhere in the source | Kept without that line |
//! | Has a rule that no message of the user's or the host's bears out | Kept without that line |
//! | Is somewhat over its room | Cut at the end of its longest section |
//! | Holds a secret, or imitates the checkpoint's frame | Redacted and quoted |
//!
//! Grounding compares words. It removes a correct number that the model computed, and keeps a false sentence made of
//! true names. Of 376 lines in three summaries that Claude Code wrote for real sessions, it removed 7. An unquoted rule
//! passes if one paragraph shares most of its words and also forbids where the rule does; that test knows English only.
//! The user's own words stand in the excerpts whatever the summary says.

use throughline_core::{
    Error, ErrorKind, Original, Result, Summary, SummaryRequest, SummaryStyle, TokenCounter, redact,
};

use super::{claims, evidence::Evidence};

/// A summary with fewer letters outside its headings says nothing.
const MIN_LETTERS: usize = 16;
/// A summary over its room by more than this factor is not worth trimming.
const MAX_EXCESS: usize = 3;
const MAX_TITLE_WORDS: usize = 5;
const HEADINGS: &[&str] = &["goal", "constraints", "rules", "progress", "decisions", "files", "open work", "log"];
const NOTHING: &[&str] = &["", "none ", "none stated ", "none yet ", "nothing ", "n a "];

/// A summary that is safe to show.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Vetted {
    /// What is left of it, redacted.
    pub text: String,
    /// How many lines went because the source does not bear them out.
    pub ungrounded: usize,
    /// How many lines went for lack of room.
    pub trimmed: usize,
}

struct Line<'a> {
    text: &'a str,
    /// What it says apart from any heading.
    said: &'a str,
    section: usize,
    among_rules: bool,
}

/// Checks the answer to `request`, whose history is `region`. It removes each line with a name, number, quotation or
/// rule that the region does not hold, and fails with [`ErrorKind::Model`] if the summary is cut off, empty, or no
/// smaller than its source. A note keeps its numbers, since the agent may have computed them.
pub fn vet_summary(
    summary: &Summary,
    request: &SummaryRequest,
    region: &[Original],
    counter: &dyn TokenCounter,
) -> Result<Vetted> {
    let refuse = |why: String| Err(Error::new(ErrorKind::Model, why));
    if summary.cut_off {
        return refuse("the summary was cut off".into());
    }
    let text = redact(summary.text.trim());
    let size = |texts: &[String]| texts.iter().map(|text| counter.count(text)).sum::<usize>();
    // An earlier summary that is rewritten to take in a little new text may come out somewhat longer.
    let tokens = counter.count(&text);
    let source = size(&request.rounds) + size(&request.earlier) * 5 / 4;
    let is_note = request.style == SummaryStyle::Note;
    if tokens >= source && !is_note {
        return refuse(format!("the summary, at {tokens} tokens, is not smaller than its source"));
    }
    if tokens > request.max_tokens.saturating_mul(MAX_EXCESS) {
        return refuse(format!("the summary takes {tokens} tokens, but there is room for {}", request.max_tokens));
    }
    let mut lines = lines(&text);
    if !says_something(&lines) {
        return refuse("the summary is empty".into());
    }
    let mut evidence = Evidence::of(region, request.focus.as_deref());
    evidence.trusts_numbers = is_note;
    let written = lines.len();
    lines.retain(|line| evidence.bears_out(claims::body(line.text), false));
    lines.retain(|line| !line.among_rules || is_blank(line) || evidence.bears_out(line.said, true));
    let grounded = lines.len();
    if !says_something(&lines) {
        return refuse(format!("the history bears out none of the summary's {} lines", written - grounded));
    }
    trim(&mut lines, request.max_tokens, counter);
    let text = lines.iter().map(|line| line.text).collect::<Vec<_>>().join("\n");
    Ok(Vetted { text, ungrounded: written - grounded, trimmed: grounded - lines.len() })
}

fn lines(text: &str) -> Vec<Line<'_>> {
    let mut section = 0;
    let mut among_rules = false;
    let line = |text| {
        let (title, said) = heading(text).unzip();
        if let Some(title) = title {
            section += 1;
            among_rules = title.contains("constraint") || title.contains("rules");
        } else if opens_with_label(text) {
            among_rules = false;
        }
        Line { text, said: said.unwrap_or_else(|| claims::body(text)), section, among_rules }
    };
    text.lines().map(str::trim_end).filter(|text| !text.is_empty()).map(line).collect()
}

/// The wording of a line's heading, if it has one, and what follows it on the line.
fn heading(line: &str) -> Option<(String, &str)> {
    let (title, rest) = line.split_once(':').unwrap_or((line, ""));
    let words = claims::wording(claims::body(title).split('(').next().unwrap_or_default());
    let is_marked = line.trim_start_matches('#').starts_with(' ') && line.starts_with('#');
    let is_bold = line.starts_with("**") && rest.trim_matches(['*', ' ']).is_empty();
    let is_short = words.split_whitespace().count() <= MAX_TITLE_WORDS;
    let is_known = HEADINGS.contains(&words.trim_end());
    ((is_marked || is_bold) && is_short || is_known).then(|| (words, rest.trim_start_matches(['*', ' '])))
}

/// Whether a line that is no item of a list starts as "Next step:" does. A note has headings of its own choosing.
fn opens_with_label(line: &str) -> bool {
    let label = line.split(':').next().unwrap_or_default().trim_start_matches("**");
    let is_marked = line.contains(':') || label == label.to_uppercase();
    is_marked && label.starts_with(char::is_uppercase) && label.split_whitespace().count() <= MAX_TITLE_WORDS
}

fn is_blank(line: &Line<'_>) -> bool {
    NOTHING.contains(&claims::wording(line.said).as_str())
}

fn says_something(lines: &[Line<'_>]) -> bool {
    let said = lines.iter().filter(|line| !is_blank(line)).flat_map(|line| line.said.chars());
    said.filter(|letter| letter.is_alphanumeric()).nth(MIN_LETTERS - 1).is_some()
}

/// Takes lines from the end of the longest section, so that the last sections are not the first to go.
fn trim(lines: &mut Vec<Line<'_>>, room: usize, counter: &dyn TokenCounter) {
    let mut costs: Vec<_> = lines.iter().map(|line| counter.count(line.text) + 1).collect();
    let mut sections = vec![(0, 0); lines.last().map_or(0, |last| last.section + 1)];
    for (line, cost) in lines.iter().zip(&costs).filter(|(line, _)| !line.said.is_empty()) {
        sections[line.section] = (sections[line.section].0 + cost, sections[line.section].1 + 1);
    }
    let mut total: usize = costs.iter().sum();
    while total > room
        && let Some(longest) = (0..sections.len()).filter(|&at| sections[at].1 > 1).max_by_key(|&at| sections[at].0)
        && let Some(last) = lines.iter().rposition(|line| line.section == longest && !line.said.is_empty())
    {
        lines.remove(last);
        let cost = costs.remove(last);
        sections[longest] = (sections[longest].0 - cost, sections[longest].1 - 1);
        total -= cost;
    }
}
