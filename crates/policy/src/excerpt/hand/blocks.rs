//! Which lines of the views stay. A view stays whole where there is room. Otherwise it is cut between blocks, and those
//! go first that were neither edited nor spoken of.

use std::{fmt::Write, ops::Range};

use rustc_hash::{FxHashMap, FxHashSet};
use throughline_core::{Origin, redact, words::without_line_number};

use super::{
    Hand, entry,
    views::{View, telling_lines},
};
use crate::excerpt::{
    candidates::{Candidates, file_name},
    read::{
        NUMBER_SEPARATORS,
        action::Purpose,
        words::{self, Term},
    },
    score::WEIGHTS,
};

/// A block ends at the first blank line after the fewest lines, and at the latest after the most.
const BLOCK_LINES: Range<usize> = 8..30;
/// What the agent and the user said in this many of the newest steps points to the next one.
const LATEST_STEPS: usize = 12;
/// The search ends once this many blocks were too large for what is left.
const MAX_MISFITS: usize = 8;
const GAP: &str = "…\n";
const TITLE_TOKENS: usize = 24;

struct Block {
    view: usize,
    bytes: Range<usize>,
    worth: f32,
}

/// The entries for the best blocks that fit in `room` tokens.
pub(super) fn write(views: &[View<'_>], hand: &Hand<'_>, room: usize) -> String {
    let brief = &hand.outline.brief;
    let texts: Vec<_> = views.iter().map(|view| brief.cues.without_ignored(&redact(&view.text)).into_owned()).collect();
    let latest = Latest::of(hand.candidates);
    let mut blocks = Vec::new();
    for (at, (view, text)) in views.iter().zip(&texts).enumerate() {
        let ranges = cut(text);
        let of_view = worth_of_view(view, ranges.len(), &latest);
        blocks.extend(ranges.into_iter().map(|bytes| {
            let worth = of_view * worth_of_lines(view, &text[bytes.clone()], &latest, hand.candidates);
            Block { view: at, bytes, worth }
        }));
    }
    blocks.retain(|block| block.worth >= WEIGHTS.view.least);
    blocks.sort_by(|a, b| b.worth.total_cmp(&a.worth).then(b.view.cmp(&a.view)));

    let mut chosen = choose(blocks, views, &texts, hand, room);
    loop {
        let entries = entries(&chosen, views, &texts, hand);
        if brief.counter.count(&entries) <= room || chosen.pop().is_none() {
            return entries;
        }
    }
}

fn cut(text: &str) -> Vec<Range<usize>> {
    let mut blocks = Vec::new();
    let mut block = 0..0;
    let mut lines = 0;
    for line in text.split_inclusive('\n') {
        block.end += line.len();
        lines += 1;
        if lines >= BLOCK_LINES.end || (lines >= BLOCK_LINES.start && line.trim().is_empty()) {
            blocks.push(block.clone());
            block.start = block.end;
            lines = 0;
        }
    }
    match blocks.last_mut() {
        Some(last) if lines < BLOCK_LINES.start => last.end = block.end,
        _ => blocks.push(block),
    }
    blocks
}

/// The words and files that the latest messages name.
struct Latest {
    /// Each pair of words, with how recent it is, from 0 to 1.
    pairs: FxHashMap<Term, f32>,
    text: String,
}

impl Latest {
    fn of(candidates: &Candidates<'_>) -> Self {
        let mut latest = Self { pairs: FxHashMap::default(), text: String::new() };
        for source in candidates.sources.iter().filter(|source| source.age < LATEST_STEPS) {
            let points = match source.origin() {
                Origin::User | Origin::Assistant => true,
                Origin::Call => source.purpose == Some(Purpose::Look),
                Origin::Tool => source.passage.failed || source.purpose == Some(Purpose::Test),
                _ => false,
            };
            let recency = 1.0 / (1.0 + source.age as f32 / WEIGHTS.view.recency_steps);
            for (line, piece) in source.lines().filter(|_| points) {
                let terms = source.passage.pieces.terms(piece);
                latest.pairs.extend(terms.windows(2).map(|pair| (pair[0].then(pair[1]), recency)));
                latest.pairs.extend(terms.iter().map(|term| (*term, recency)));
                latest.text.extend((source.origin() != Origin::Call).then_some(line));
            }
        }
        latest
    }
}

fn worth_of_view(view: &View<'_>, blocks: usize, latest: &Latest) -> f32 {
    let weights = &WEIGHTS.view;
    let recency = 1.0 / (1.0 + view.age as f32 / weights.recency_steps);
    let kind = if view.files.is_empty() { weights.search } else { 1.0 };
    let is_named = view.files.iter().any(|file| latest.text.contains(file_name(file)));
    let named = if is_named { weights.file_named } else { 1.0 };
    recency * kind * named / (1.0 + blocks as f32 / weights.blocks)
}

fn worth_of_lines(view: &View<'_>, lines: &str, latest: &Latest, candidates: &Candidates<'_>) -> f32 {
    let weights = &WEIGHTS.view;
    let edits = view.written.iter().filter(|(written, _)| telling_lines(written).any(|line| lines.contains(line)));
    let since_edit = edits.map(|(_, age)| age.saturating_sub(view.age)).min();
    let edited = since_edit.map_or(0.0, |steps| weights.edited / (1.0 + steps as f32 / weights.recency_steps));

    let terms = words::terms(lines);
    let mut counted = FxHashSet::default();
    let mut named = 0.0;
    for pair in terms.windows(2) {
        let rarity = candidates.rarity(pair[0]);
        for term in [pair[0], pair[0].then(pair[1])] {
            named += latest.pairs.get(&term).filter(|_| counted.insert(term)).map_or(0.0, |recency| recency * rarity);
        }
    }
    (1.0 + edited) * (1.0 + weights.named * named / (1.0 + named))
}

/// The blocks that fit, best first, without those whose lines are in view already.
fn choose(blocks: Vec<Block>, views: &[View<'_>], texts: &[String], hand: &Hand<'_>, room: usize) -> Vec<Block> {
    let count = |text: &str| hand.outline.brief.counter.count(text);
    let beside = hand.beside.lines().map(|line| without_line_number(line, NUMBER_SEPARATORS).trim());
    let mut shown: FxHashSet<_> = beside.collect();
    let mut has_title = vec![false; views.len()];
    let mut chosen = Vec::new();
    let mut left = room;
    let mut misfits = 0;
    for block in blocks {
        let text = &texts[block.view][block.bytes.clone()];
        if telling_lines(text).all(|line| shown.contains(line)) {
            continue;
        }
        let title = if has_title[block.view] { 0 } else { count(&views[block.view].title) + TITLE_TOKENS };
        let tokens = count(&text.replace('\n', "\n ")) + title;
        if tokens > left {
            misfits += 1;
            if misfits > MAX_MISFITS {
                break;
            }
            continue;
        }
        left -= tokens;
        has_title[block.view] = true;
        shown.extend(telling_lines(text));
        chosen.push(block);
    }
    chosen
}

fn entries(chosen: &[Block], views: &[View<'_>], texts: &[String], hand: &Hand<'_>) -> String {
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
        entries += &entry(view.reference, view.origin, &title(view, hand), body.trim_end());
    }
    entries
}

fn title(view: &View<'_>, hand: &Hand<'_>) -> String {
    let mut title = hand.entries.shorten(&view.title).into_owned();
    if let Some(edit) = view.edited_at {
        let _ = write!(title, " (with the edits up to #{edit})");
    }
    if let Some(call) = view.doubted_at {
        let _ = write!(title, " (may have changed at #{call})");
    }
    title
}
