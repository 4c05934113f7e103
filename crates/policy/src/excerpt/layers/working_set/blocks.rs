//! Which lines of the views stay. A view stays whole where there is room. Otherwise it is cut between blocks, and those
//! go first that were not spoken of.

use std::{fmt::Write, ops::Range};

use rustc_hash::{FxHashMap, FxHashSet};
use throughline_core::{Origin, redact};

use super::{
    entry,
    views::{Doubt, View, telling_lines, without_numbers},
};
use crate::excerpt::{
    layers::{Context, room::fitted},
    paths,
    read::{
        action::Purpose,
        words::{self, Term},
    },
    timeline::Timeline,
    tuning,
};

const GAP: &str = "…\n";
/// A label, and the notes after a title.
const LABEL_TOKENS: usize = 16;

struct Block {
    view: usize,
    bytes: Range<usize>,
    worth: f32,
    tokens: usize,
}

/// The entries for the best blocks that fit in `room` tokens, and that `beside` does not show.
pub(super) fn write(context: &Context<'_>, views: &[View], beside: &str, room: usize) -> String {
    let latest = Latest::of(context.timeline);
    let worths: Vec<_> = views.iter().map(|view| latest.worth_of_view(view)).collect();
    let safe = |view: &View| context.brief.cues.without_ignored(&redact(&view.text)).into_owned();
    let texts: Vec<_> = views.iter().map(safe).collect();
    let mut blocks = Vec::new();
    for (at, text) in texts.iter().enumerate() {
        blocks.extend(cut(text).into_iter().map(|bytes| {
            let worth = worths[at] * latest.worth_of_lines(&text[bytes.clone()], context.timeline);
            Block { view: at, bytes, worth, tokens: 0 }
        }));
    }
    blocks.retain(|block| block.worth >= tuning::LEAST_BLOCK);
    blocks.sort_by(|a, b| b.worth.total_cmp(&a.worth).then(b.view.cmp(&a.view)));

    let count = |text: &str| context.brief.counter.count(text);
    let unnumbered = without_numbers(&format!("1\t\n2\t\n{beside}")).0;
    let mut shown: FxHashSet<_> = telling_lines(&unnumbered).collect();
    let mut has_title = vec![false; views.len()];
    let mut chosen = Vec::new();
    let mut left = room;
    let mut misfits = 0;
    for block in blocks {
        let text = &texts[block.view][block.bytes.clone()];
        if misfits > tuning::MAX_MISFITS || telling_lines(text).all(|line| shown.contains(line)) {
            continue;
        }
        let title = if has_title[block.view] { 0 } else { count(&views[block.view].title) + LABEL_TOKENS };
        let tokens = count(&text.replace('\n', "\n ")) + title;
        if tokens > left {
            misfits += 1;
            continue;
        }
        left -= tokens;
        has_title[block.view] = true;
        shown.extend(telling_lines(text));
        chosen.push(Block { tokens, ..block });
    }
    fitted(
        &mut chosen,
        room,
        context.brief.counter,
        |block| block.tokens,
        |chosen| entries(context, chosen, views, &texts),
    )
}

/// A block ends at the first blank line after a few, and at the latest after the most.
fn cut(text: &str) -> Vec<Range<usize>> {
    let mut blocks = Vec::new();
    let mut block = 0..0;
    let mut lines = 0;
    for line in text.split_inclusive('\n') {
        block.end += line.len();
        lines += 1;
        let is_full = lines >= tuning::BLOCK_LINES || block.len() > tuning::LONG_BYTES;
        if is_full || (lines >= tuning::MANY && line.trim().is_empty()) {
            blocks.push(block.clone());
            block.start = block.end;
            lines = 0;
        }
    }
    match blocks.last_mut() {
        Some(last) if lines < tuning::MANY => last.end = block.end,
        _ => blocks.push(block),
    }
    blocks
}

/// The words and files that the latest messages name.
struct Latest {
    /// Each word and pair of words, with how recent it is, from 0 to 1.
    words: FxHashMap<Term, f32>,
    text: String,
}

impl Latest {
    fn of(timeline: &Timeline<'_>) -> Self {
        let mut latest = Self { words: FxHashMap::default(), text: String::new() };
        for source in timeline.sources.iter().filter(|source| source.age < tuning::LATEST_STEPS) {
            let points_ahead = match source.origin() {
                Origin::User | Origin::Assistant => true,
                Origin::Call => source.purpose() == Some(Purpose::Look),
                Origin::Tool => source.failed() || source.purpose() == Some(Purpose::Run),
                _ => false,
            };
            if !points_ahead {
                continue;
            }
            let terms = source.passage.pieces.all_terms();
            for term in terms.iter().copied().chain(terms.windows(2).map(Term::of_all)) {
                latest.words.insert(term, recency(source.age));
            }
            latest.text.push_str(source.passage.pieces.all_text());
        }
        latest
    }

    fn worth_of_view(&self, view: &View) -> f32 {
        let kind = if view.files.is_empty() { tuning::SEARCH_VIEW } else { 1.0 };
        let is_named = view.files.iter().any(|file| self.text.contains(paths::file_name(file)));
        recency(view.age) * kind * if is_named { tuning::FILE_NAMED } else { 1.0 }
    }

    fn worth_of_lines(&self, lines: &str, timeline: &Timeline<'_>) -> f32 {
        let mut counted = FxHashSet::default();
        let mut named = 0.0;
        for pair in words::terms(lines).windows(2) {
            for term in [pair[0], Term::of_all(pair)] {
                let recency = self.words.get(&term).filter(|_| counted.insert(term));
                named += recency.map_or(0.0, |recency| recency * timeline.rarity(pair[0]));
            }
        }
        1.0 + tuning::BLOCK_NAMED * named / (1.0 + named)
    }
}

fn recency(age: usize) -> f32 {
    1.0 / (1.0 + age as f32 / tuning::VIEW_HALF_LIFE)
}

fn entries(context: &Context<'_>, chosen: &[Block], views: &[View], texts: &[String]) -> String {
    let mut in_order: Vec<_> = chosen.iter().collect();
    in_order.sort_by_key(|block| (block.view, block.bytes.start));
    let mut entries = String::new();
    for blocks in in_order.chunk_by(|a, b| a.view == b.view) {
        let view = &views[blocks[0].view];
        let text = &texts[blocks[0].view];
        let mut body = String::new();
        let mut end = 0;
        for block in blocks {
            body.extend([if block.bytes.start > end { GAP } else { "" }, &text[block.bytes.clone()]]);
            end = block.bytes.end;
        }
        body.push_str(if end < text.len() { GAP } else { "" });
        entries += &entry(view.reference, view.origin, &title(context, view), body.trim_end());
    }
    entries
}

fn title(context: &Context<'_>, view: &View) -> String {
    let mut title = view.title.clone();
    if let Some(edit) = view.edited_at {
        let _ = write!(title, " (with the edits up to #{edit})");
    }
    let _ = match view.doubt {
        Some(Doubt::Changed(call)) => write!(title, " (may have changed at #{call})"),
        Some(Doubt::BranchLeft(call)) => write!(title, " (from a branch that may have been left at #{call})"),
        None => Ok(()),
    };
    let is_outside =
        |folder: &str| view.files.iter().any(|file| paths::is_absolute(file) && !paths::is_within(file, folder));
    if context.place.current().is_some_and(is_outside) {
        title.push_str(" (outside the folder of the latest commands)");
    }
    title
}
