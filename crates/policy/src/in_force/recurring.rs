//! System turns that come with every request, as retrieved passages do. They are context for one answer, not standing
//! instructions, and would fill any window.

use std::collections::{BTreeMap, BTreeSet};

use throughline_core::{Original, Role};

/// From this many requests in a row on, turns recur.
const RECURS_FROM: usize = 3;
/// A shorter turn costs little, and is more likely an instruction.
const MIN_TOKENS: usize = 50;
/// Turns that share this many first words come from one template.
const OPENING_WORDS: usize = 2;
/// Among turns without a template, one that is this many times shorter than usual is something else.
const OUTLIER_RATIO: usize = 4;

#[derive(Clone, Copy)]
struct Turn {
    /// Its index in the history.
    index: usize,
    /// The number of the request that brought it.
    request: usize,
    tokens: usize,
}

/// Of the system turns at these indexes, those that recur, but for the first and the newest request's of each series.
pub(super) fn superseded(history: &[Original], indexes: &BTreeSet<usize>) -> Vec<usize> {
    let mut by_opening: BTreeMap<String, Vec<Turn>> = BTreeMap::new();
    for turn in turns(history, indexes).into_iter().filter(|turn| turn.tokens >= MIN_TOKENS) {
        by_opening.entry(opening(&history[turn.index])).or_default().push(turn);
    }
    let (mut all_series, others): (Vec<_>, Vec<_>) = by_opening.into_values().partition(|turns| recurs(turns));

    let mut others = others.concat();
    others.sort_by_key(|turn| turn.index);
    let alike = without_outliers(&others);
    if recurs(&alike) {
        all_series.push(alike);
    }

    let mut superseded = Vec::new();
    for series in &all_series {
        if let [_, between @ .., _] = &by_request(series)[..] {
            superseded.extend(between.concat().iter().map(|turn| turn.index));
        }
    }
    superseded
}

/// A request counts if the user speaks in it or it has a turn, so the rounds of tools between two prompts do not.
fn turns(history: &[Original], indexes: &BTreeSet<usize>) -> Vec<Turn> {
    let mut turns = Vec::new();
    let mut request = 0;
    let mut counts = false;
    for (index, Original { message, tokens, .. }) in history.iter().enumerate() {
        if message.role() == Role::Assistant {
            request += usize::from(std::mem::take(&mut counts));
        } else if indexes.contains(&index) {
            turns.push(Turn { index, request, tokens: *tokens });
            counts = true;
        } else {
            counts |= message.typed().next().is_some();
        }
    }
    turns
}

fn opening(turn: &Original) -> String {
    let text = turn.message.texts().next().map_or("", |(text, _)| text);
    let words = text.split(|character: char| !character.is_alphabetic()).filter(|word| !word.is_empty());
    words.take(OPENING_WORDS).collect()
}

fn by_request(turns: &[Turn]) -> Vec<&[Turn]> {
    turns.chunk_by(|one, next| one.request == next.request).collect()
}

/// Retrieval finds nothing now and then, so a single request without a turn does not end a row.
fn recurs(turns: &[Turn]) -> bool {
    let requests: Vec<usize> = by_request(turns).iter().map(|turns| turns[0].request).collect();
    requests.chunk_by(|one, next| next - one <= 2).any(|row| row.len() >= RECURS_FROM)
}

/// Without the turns that may be one-off instructions among the others: those that are far shorter, and all those of a
/// request that has several where few requests do.
fn without_outliers(turns: &[Turn]) -> Vec<Turn> {
    let mut sizes: Vec<usize> = turns.iter().map(|turn| turn.tokens).collect();
    sizes.sort_unstable();
    let usual_size = sizes.get(sizes.len() / 2).copied().unwrap_or(0);
    let long: Vec<Turn> = turns.iter().filter(|turn| turn.tokens * OUTLIER_RATIO >= usual_size).copied().collect();

    let mut requests = by_request(&long);
    let with_several = requests.iter().filter(|turns| turns.len() > 1).count();
    if with_several * OUTLIER_RATIO <= requests.len() {
        requests.retain(|turns| turns.len() == 1);
    }
    requests.concat()
}
