//! The passages of a history, each with what the others say about it.

use std::ops::Range;

use rustc_hash::FxHashMap;
use throughline_core::{Call, Item, Origin, Original, Place, Reference, ToolResult};

use crate::{
    excerpt::read::{
        Passage, Passages,
        action::{Action, Purpose},
        pieces::Piece,
        words::Term,
    },
    kit::Outline,
};

/// Of calls and results longer than this, only the newest are candidates, which bounds the time for a long history.
/// The older ones would not be chosen.
const LONG_BYTES: usize = 1_000;
/// How many pieces of them are candidates, beyond one for each token of the budget.
const LONG_PIECES: usize = 15_000;

/// A passage in its place.
pub(crate) struct Source<'a> {
    pub passage: &'a Passage,
    pub original: &'a Original,
    /// The index of its message in the history.
    pub message: usize,
    pub reference: Reference,
    /// The ids of its pieces that are candidates.
    pub ids: Range<usize>,
    /// The result of a call, or the call of a result.
    pub partner: Option<usize>,
    /// What the call was for.
    pub purpose: Option<Purpose>,
    /// How many calls and requests came after it.
    pub age: usize,
    /// How many tokens of the history came after it.
    pub tokens_after: usize,
    /// For what a call printed of a file, the next call that changed the file.
    pub changed_at: Option<Reference>,
    /// For a command, the next result in which the same one did not fail.
    pub worked_at: Option<Reference>,
}

impl<'a> Source<'a> {
    pub fn origin(&self) -> Origin {
        self.passage.origin
    }

    fn item(&self) -> Option<&'a Item> {
        self.original.message.items().get(self.passage.item?)
    }

    pub fn call(&self) -> Option<&'a Call> {
        if let Item::Call(call) = self.item()? { Some(call) } else { None }
    }

    pub fn result(&self) -> Option<&'a ToolResult> {
        if let Item::Result(result) = self.item()? { Some(result) } else { None }
    }

    pub fn action(&self) -> Option<&'a Action> {
        self.passage.action.as_ref()
    }

    /// The text of each of its pieces.
    pub fn lines(&self) -> impl DoubleEndedIterator<Item = (&'a str, &'a Piece)> + use<'a> {
        let pieces = &self.passage.pieces;
        pieces.list.iter().map(|piece| (pieces.text(piece), piece))
    }

    /// For a call, the start of it in a line.
    pub fn headline(&self) -> &'a str {
        self.lines().next().map_or("", |(line, _)| line)
    }

    /// The terms of its pieces that are candidates.
    pub fn terms(&self) -> impl Iterator<Item = Term> + use<'a> {
        self.passage.pieces.terms_of_first(self.ids.len()).iter().copied()
    }

    /// Its pieces that are candidates.
    pub fn pieces(&self) -> &'a [Piece] {
        &self.passage.pieces.list[..self.ids.len()]
    }
}

pub(super) fn of<'a>(outline: &Outline<'a>, passages: &'a [Passages]) -> Vec<Source<'a>> {
    let mut sources = Vec::with_capacity(passages.iter().map(|of_message| of_message.len()).sum());
    let mut starts = Vec::with_capacity(passages.len());
    let mut tokens_after: usize = outline.brief.history.iter().map(|original| original.tokens).sum();
    for (message, (original, of_message)) in outline.brief.history.iter().zip(passages).enumerate() {
        tokens_after -= original.tokens;
        starts.push(sources.len());
        sources.extend(of_message.iter().map(|passage| {
            let ids = 0..passage.pieces.list.len();
            let purpose = passage.action.as_ref().map(|action| action.purpose);
            Source {
                passage,
                original,
                message,
                reference: original.reference,
                ids,
                partner: None,
                purpose,
                age: 0,
                tokens_after,
                changed_at: None,
                worked_at: None,
            }
        }));
    }
    // A message's calls and results follow its texts, in the order of their items.
    let find = |place: Place| {
        starts[place.message] + passages[place.message].partition_point(|passage| passage.item < Some(place.item))
    };
    for (call, result) in
        outline.pairing.exchanges.iter().filter_map(|pair| Some((find(pair.call), find(pair.result?))))
    {
        sources[call].partner = Some(result);
        sources[result].purpose = sources[call].purpose;
        sources[result].partner = Some(call);
    }

    note_successes(&mut sources);
    note_changes(&mut sources);
    number(&mut sources, outline);
    sources
}

fn note_successes(sources: &mut [Source<'_>]) {
    let mut successes = FxHashMap::default();
    for at in (0..sources.len()).rev() {
        let Source { passage, partner, purpose, .. } = sources[at];
        if let (Origin::Call, Some(Purpose::Run | Purpose::Test), Some(result)) = (passage.origin, purpose, partner) {
            let command = Term::of_all(passage.pieces.all_terms());
            sources[at].worked_at = successes.get(&command).copied();
            if !sources[result].passage.failed {
                successes.insert(command, sources[result].reference);
            }
        }
    }
}

fn note_changes(sources: &mut [Source<'_>]) {
    let mut changes: FxHashMap<&str, Vec<(&str, Reference)>> = FxHashMap::default();
    for at in (0..sources.len()).rev() {
        let Some((action, result)) = sources[at].action().zip(sources[at].partner) else { continue };
        let next_change = |path: &String| {
            let namesakes = changes.get(file_name(path))?;
            namesakes.iter().rev().find(|(changed, _)| is_same_file(changed, path)).map(|(_, at)| *at)
        };
        sources[result].changed_at = action.viewed.iter().filter_map(next_change).min();
        for path in action.changed.iter().filter(|_| !sources[result].passage.failed) {
            changes.entry(file_name(path)).or_default().push((path, sources[at].reference));
        }
    }
}

pub(crate) fn file_name(path: &str) -> &str {
    path.rsplit(['/', '\\']).next().unwrap_or(path)
}

/// Whether two paths are the same, or one is the other from a folder further down.
pub(crate) fn is_same_file(one: &str, other: &str) -> bool {
    let ends_in = |long: &str, short: &str| {
        let before = long.strip_suffix(short.trim_start_matches("./"));
        before.is_some_and(|before| before.is_empty() || before.ends_with(['/', '\\']))
    };
    ends_in(one, other) || ends_in(other, one)
}

/// Gives the sources their ages, and their pieces ids.
fn number(sources: &mut [Source<'_>], outline: &Outline<'_>) {
    // A focus can make anything worth choosing.
    let mut long_pieces =
        if outline.brief.focus.is_some() { usize::MAX } else { outline.brief.budget.saturating_add(LONG_PIECES) };
    let mut age = 0;
    for source in sources.iter_mut().rev() {
        source.age = age;
        age += usize::from(matches!(source.origin(), Origin::Call | Origin::User));
        let is_long = source.passage.item.is_some() && source.passage.bytes > LONG_BYTES;
        if source.passage.is_thinned || (is_long && long_pieces == 0) {
            // A call's headline labels its result.
            source.ids.end = usize::from(source.origin() == Origin::Call);
        }
        if is_long {
            long_pieces = long_pieces.saturating_sub(source.ids.len());
        }
    }
    let mut next = 0;
    for source in sources {
        source.ids = next..next + source.ids.len();
        next = source.ids.end;
    }
}
