//! System turns that come with every request, as retrieved passages do. They are context for one answer, not standing
//! instructions, and would fill any window.

use std::collections::{BTreeMap, BTreeSet};

use throughline_core::{Original, Role};

/// Turns recur once this many requests in a row have brought one.
const LONG_ROW: usize = 6;
/// A row that still goes on needs only this many. One that ended so soon was more likely a few instructions.
const SHORT_ROW: usize = 3;
/// Retrieval finds nothing now and then, so a row goes on after a single request without a turn.
const MAX_STEP: usize = 2;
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
    let (turns, last_request) = turns(history, indexes);
    let mut by_opening: BTreeMap<String, Vec<Turn>> = BTreeMap::new();
    for turn in turns.into_iter().filter(|turn| turn.tokens >= MIN_TOKENS) {
        by_opening.entry(opening(&history[turn.index])).or_default().push(turn);
    }
    let (mut all_series, others): (Vec<_>, Vec<_>) =
        by_opening.into_values().partition(|turns| recurs(turns, last_request));

    let mut others = others.concat();
    others.sort_by_key(|turn| turn.index);
    let alike = without_outliers(&others);
    if recurs(&alike, last_request) {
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

/// The turns, and the number of the last request. A request counts if the user speaks in it or it has a turn, so the
/// rounds of tools between two prompts do not.
fn turns(history: &[Original], indexes: &BTreeSet<usize>) -> (Vec<Turn>, usize) {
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
    (turns, request)
}

fn opening(turn: &Original) -> String {
    let text = turn.message.texts().next().map_or("", |(text, _)| text);
    let words = text.split(|character: char| !character.is_alphabetic()).filter(|word| !word.is_empty());
    words.take(OPENING_WORDS).collect()
}

fn by_request(turns: &[Turn]) -> Vec<&[Turn]> {
    turns.chunk_by(|one, next| one.request == next.request).collect()
}

fn recurs(turns: &[Turn], last_request: usize) -> bool {
    let requests: Vec<usize> = by_request(turns).iter().map(|turns| turns[0].request).collect();
    requests.chunk_by(|one, next| next - one <= MAX_STEP).any(|row| {
        let goes_on = last_request - row[row.len() - 1] <= MAX_STEP;
        row.len() >= if goes_on { SHORT_ROW } else { LONG_ROW }
    })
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
