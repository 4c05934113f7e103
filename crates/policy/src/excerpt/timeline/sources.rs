//! The passages of a history, each with what the others say about it.

use std::ops::Range;

use rustc_hash::FxHashMap;
use throughline_core::{Call, Item, Origin, Original, Place, Reference, ToolOutcome, ToolResult};

use crate::{
    excerpt::{
        paths,
        read::{
            Passage, Passages, Traits,
            action::{Action, Purpose},
            has_clock,
            pieces::Piece,
            words::Term,
        },
        tuning,
    },
    kit::Outline,
    outcome,
};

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
    /// For a call and for its result, what the call does and what became of it.
    pub action: Option<&'a Action>,
    pub outcome: ToolOutcome,
    /// How many calls and requests came after it.
    pub age: usize,
    /// How many of those were requests.
    pub requests_after: usize,
    /// How many tokens of the history came after it.
    pub tokens_after: usize,
    /// For what a call printed of a file, the next call that may have changed the file.
    pub changed_at: Option<Reference>,
    /// For a call, the newest later one that is the same. So for a prompt that is sent again and again.
    pub repeated_by: Option<usize>,
    /// For the newest copy of such a prompt, how many there are. Else 1.
    pub times_sent: usize,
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

    pub fn purpose(&self) -> Option<Purpose> {
        self.action.map(|action| action.purpose)
    }

    pub fn failed(&self) -> bool {
        self.outcome == ToolOutcome::Failed
    }

    /// Whether the user typed it, this once or a few times.
    pub fn is_request(&self) -> bool {
        self.origin() == Origin::User && self.repeated_by.is_none() && self.times_sent == 1
    }

    /// Whether it may still bear on the work in hand.
    pub fn is_current(&self) -> bool {
        self.tokens_after < tuning::CURRENT_TOKENS || self.requests_after < tuning::FEW
    }

    pub fn is_old(&self) -> bool {
        self.tokens_after > tuning::OLD_TOKENS
    }

    /// The text of each of its pieces.
    pub fn lines(&self) -> impl DoubleEndedIterator<Item = (&'a str, &'a Piece)> + Clone + use<'a> {
        let pieces = &self.passage.pieces;
        pieces.list.iter().map(|piece| (pieces.text(piece), piece))
    }

    /// For a call, the start of it in a line.
    pub fn headline(&self) -> &'a str {
        self.lines().next().map_or("", |(line, _)| line)
    }

    pub fn headline_terms(&self) -> &'a [Term] {
        self.passage.pieces.terms_of_first(self.passage.pieces.list.len().min(1))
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
    let mut sources = Vec::new();
    let mut starts = Vec::new();
    let mut tokens_after: usize = outline.brief.history.iter().map(|original| original.tokens).sum();
    for (message, (original, of_message)) in outline.brief.history.iter().zip(passages).enumerate() {
        tokens_after -= original.tokens;
        starts.push(sources.len());
        sources.extend(of_message.iter().map(|passage| Source {
            passage,
            original,
            message,
            reference: original.reference,
            ids: 0..passage.pieces.list.len(),
            partner: None,
            action: passage.action.as_ref(),
            outcome: passage.outcome,
            age: 0,
            requests_after: 0,
            tokens_after,
            changed_at: None,
            repeated_by: None,
            times_sent: 1,
        }));
    }
    // A message's calls and results follow its texts, in the order of their items.
    let find = |place: Place| {
        starts[place.message] + passages[place.message].partition_point(|passage| passage.item < Some(place.item))
    };
    for exchange in &outline.pairing.exchanges {
        if let Some(result) = exchange.result {
            pair(&mut sources, find(exchange.call), find(result));
        }
    }
    note_repeated_calls(&mut sources);
    note_repeated_prompts(&mut sources);
    note_changes(&mut sources);
    number(&mut sources, outline);
    sources
}

fn pair(sources: &mut [Source<'_>], call: usize, result: usize) {
    let is_edit = sources[call].purpose() == Some(Purpose::Write);
    if is_edit
        && sources[result].outcome == ToolOutcome::Unknown
        && sources[result].result().is_some_and(outcome::confirms_edit)
    {
        sources[result].outcome = ToolOutcome::Worked;
    }
    sources[call].partner = Some(result);
    sources[call].outcome = sources[result].outcome;
    sources[result].partner = Some(call);
    sources[result].action = sources[call].action;
}

fn note_repeated_calls(sources: &mut [Source<'_>]) {
    let mut newest = FxHashMap::default();
    for (at, source) in sources.iter_mut().enumerate().rev() {
        // The words of a look or an edit do not tell which lines it is about.
        if source.origin() == Origin::Call && matches!(source.purpose(), Some(Purpose::Run | Purpose::Other)) {
            let folder = source.action.and_then(|action| action.folder.as_deref());
            let newest = *newest.entry((folder, source.passage.pieces.all_text())).or_insert(at);
            source.repeated_by = (newest != at).then_some(newest);
        }
    }
}

/// A timer sends the same prompt again and again, with another time in it.
fn note_repeated_prompts(sources: &mut [Source<'_>]) {
    let mut copies = FxHashMap::<Term, Vec<usize>>::default();
    let mut was_asked = false;
    for (at, source) in sources.iter().enumerate() {
        // Each "yes" agrees to something else.
        let is_answer = source.passage.answers || (was_asked && source.passage.pieces.is_terse());
        if source.origin() == Origin::User && !is_answer && !source.passage.pieces.all_terms().is_empty() {
            let is_one_line = source.passage.pieces.list.len() == 1;
            let words = source.lines().filter_map(|(line, piece)| match has_clock(line) {
                true => is_one_line.then_some(&piece.template),
                false => Some(&piece.wording),
            });
            copies.entry(Term::of_all(words)).or_default().push(at);
        }
        if source.origin() != Origin::Injected {
            was_asked = source.lines().any(|(_, piece)| piece.traits.has(Traits::QUESTION));
        }
    }
    copies.remove(&Term::of_all([]));
    for copies in copies.values().filter(|copies| copies.len() > tuning::MANY) {
        let Some((&newest, earlier)) = copies.split_last() else { continue };
        sources[newest].times_sent = copies.len();
        earlier.iter().for_each(|&at| sources[at].repeated_by = Some(newest));
    }
}

fn note_changes(sources: &mut [Source<'_>]) {
    let mut changes: FxHashMap<&str, Vec<(&str, Reference)>> = FxHashMap::default();
    for at in (0..sources.len()).rev() {
        let Some((action, result)) = sources[at].passage.action.as_ref().zip(sources[at].partner) else { continue };
        let next_change = |path: &String| {
            let mut namesakes = changes.get(paths::file_name(path))?.iter().rev();
            namesakes.find(|(changed, _)| paths::may_be_same(changed, path)).map(|(_, at)| *at)
        };
        sources[result].changed_at = action.viewed.iter().filter_map(next_change).min();
        for path in action.changed.iter().filter(|_| !sources[at].failed()) {
            changes.entry(paths::file_name(path)).or_default().push((path, sources[at].reference));
        }
    }
}

/// Gives the sources their ages, and their pieces ids. Of the long calls and results only the newest are candidates,
/// which bounds the time for a long history. The older ones would not be chosen.
fn number(sources: &mut [Source<'_>], outline: &Outline<'_>) {
    // A focus can make anything worth choosing.
    let mut long_pieces = match outline.brief.focus {
        Some(_) => usize::MAX,
        None => outline.brief.budget.saturating_add(tuning::MAX_CANDIDATES),
    };
    let mut age = 0;
    let mut requests_after = 0;
    for source in sources.iter_mut().rev() {
        source.age = age;
        source.requests_after = requests_after;
        age += usize::from(source.origin() == Origin::Call || source.is_request());
        requests_after += usize::from(source.is_request() && !source.passage.pieces.is_terse());
        let is_long = source.passage.item.is_some() && source.passage.bytes > tuning::LONG_BYTES / 2;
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
