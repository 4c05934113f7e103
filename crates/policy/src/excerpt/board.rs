//! A whole history laid out for choosing: its passages in order, what answers what, and how common each word is.

use std::ops::Range;

use rustc_hash::FxHashMap;
use throughline_core::{Origin, Place, Reference};

use super::{
    action::Purpose,
    digest::{Digest, Passage},
    pieces::Piece,
    words::Term,
};
use crate::tail::Outline;

/// Of calls and results longer than this, only the newest are candidates, which bounds the time for a long history.
/// The older ones would not be chosen.
const LONG_BYTES: usize = 1_000;
/// How many pieces of them are candidates, beyond one for each token of the budget.
const LONG_PIECES: usize = 15_000;
/// A tool's own header is within this many lines of the top.
const HEADER_LINES: usize = 8;

/// A passage in its place.
pub(super) struct Source<'a> {
    pub passage: &'a Passage,
    pub reference: Reference,
    /// The ids of its pieces that are candidates.
    pub ids: Range<usize>,
    /// The result of a call, or the call of a result.
    pub partner: Option<usize>,
    /// What the call was for.
    pub purpose: Option<Purpose>,
    /// How many calls and requests came after it.
    pub age: usize,
    /// For a command, the next result in which the same one did not fail.
    pub worked_at: Option<Reference>,
}

impl<'a> Source<'a> {
    pub fn origin(&self) -> Origin {
        self.passage.origin
    }

    /// Its pieces that are candidates.
    pub fn pieces(&self) -> &'a [Piece] {
        &self.passage.pieces.list[..self.ids.len()]
    }
}

/// Sources are known by their index, and pieces by an id. Both ascend with time.
pub(super) struct Board<'a> {
    pub sources: Vec<Source<'a>>,
    /// How many of the sources the checkpoint stands for.
    pub folded: usize,
    /// For each piece of those, its source.
    owners: Vec<u32>,
    /// How many passages hold each term, each wording of a line, and each template of one.
    terms: Spread,
    wordings: Spread,
    templates: Spread,
    /// A term's rarity, by how many passages hold it.
    rarity: Vec<f32>,
}

impl<'a> Board<'a> {
    /// The history, of which the first `folded` messages are folded.
    pub fn new(outline: &Outline<'_>, digests: &'a [Digest], folded: usize) -> Self {
        let sources = sources(outline, digests);
        let folded = digests[..folded].iter().map(|digest| digest.len()).sum();
        let owners =
            (0..).zip(&sources[..folded]).flat_map(|(at, source)| source.ids.clone().map(move |_| at)).collect();
        let (mut terms, mut wordings, mut templates) = (Spread::new(), Spread::new(), Spread::new());
        for (source, stamp) in sources.iter().zip((1..=u16::MAX).cycle()) {
            for piece in source.pieces() {
                source.passage.pieces.terms(piece).iter().for_each(|term| terms.add(*term, stamp));
                wordings.add(piece.wording, stamp);
                templates.add(piece.template, stamp);
            }
        }
        let passages = sources.len().min(usize::from(u16::MAX));
        // A short history is too small a sample to call its words common.
        let all = passages as f32 + 20.0;
        let rarity = (0..=passages).map(|spread| ((all / (spread as f32 + 1.0)).ln() / all.ln()).powi(2)).collect();
        Self { sources, folded, owners, terms, wordings, templates, rarity }
    }

    /// How many pieces are folded.
    pub fn pieces(&self) -> usize {
        self.owners.len()
    }

    pub fn owner(&self, id: usize) -> usize {
        self.owners[id] as usize
    }

    pub fn source(&self, id: usize) -> &Source<'a> {
        &self.sources[self.owner(id)]
    }

    pub fn piece(&self, id: usize) -> &'a Piece {
        let source = self.source(id);
        &source.passage.pieces.list[id - source.ids.start]
    }

    pub fn text(&self, id: usize) -> &'a str {
        self.source(id).passage.pieces.text(self.piece(id))
    }

    pub fn terms(&self, id: usize) -> &'a [Term] {
        self.source(id).passage.pieces.terms(self.piece(id))
    }

    /// From 0 for a word that is everywhere to 1 for one that is nowhere.
    pub fn rarity(&self, term: Term) -> f32 {
        self.rarity[usize::from(self.terms.of(term))]
    }

    /// How many passages hold this very line.
    pub fn copies(&self, piece: &Piece) -> f32 {
        f32::from(self.wordings.of(piece.wording))
    }

    /// How many passages hold a line like this one.
    pub fn repeats(&self, piece: &Piece) -> f32 {
        f32::from(self.templates.of(piece.template))
    }

    /// Whether a tool prints a line like this one over much of what it returns.
    pub fn is_boilerplate(&self, source: &Source<'_>, at: usize) -> bool {
        let often = (self.sources.len() / 16).clamp(12, 60) as f32;
        source.origin() == Origin::Tool && at < HEADER_LINES && self.repeats(&source.pieces()[at]) > often
    }

    /// The source whose label stands over this one: a result stands under its call.
    pub fn entry(&self, source: usize) -> usize {
        self.sources[source].partner.filter(|_| self.sources[source].origin() == Origin::Tool).unwrap_or(source)
    }
}

fn sources<'a>(outline: &Outline<'_>, digests: &'a [Digest]) -> Vec<Source<'a>> {
    let (mut sources, mut starts) = (Vec::new(), Vec::new());
    for (original, digest) in outline.brief.history.iter().zip(digests) {
        starts.push(sources.len());
        sources.extend(digest.iter().map(|passage| {
            let (ids, purpose) = (0..passage.pieces.list.len(), passage.action.as_ref().map(|action| action.purpose));
            Source { passage, reference: original.reference, ids, partner: None, purpose, age: 0, worked_at: None }
        }));
    }
    // A message's calls and results follow its texts, in the order of their items.
    let find = |place: Place| {
        starts[place.message] + digests[place.message].partition_point(|passage| passage.item < Some(place.item))
    };
    for (call, result) in
        outline.pairing.exchanges.iter().filter_map(|pair| Some((find(pair.call), find(pair.result?))))
    {
        sources[call].partner = Some(result);
        (sources[result].partner, sources[result].purpose) = (Some(call), sources[call].purpose);
    }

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

    // A focus can make anything worth choosing.
    let mut long_pieces =
        if outline.brief.focus.is_some() { usize::MAX } else { outline.brief.budget.saturating_add(LONG_PIECES) };
    let mut age = 0;
    for source in sources.iter_mut().rev() {
        source.age = age;
        age += usize::from(matches!(source.origin(), Origin::Call | Origin::User));
        if source.passage.item.is_some() && source.passage.bytes > LONG_BYTES {
            if long_pieces == 0 {
                source.ids.end = usize::from(source.origin() == Origin::Call);
            }
            long_pieces = long_pieces.saturating_sub(source.ids.len());
        }
    }
    let mut next = 0;
    for source in &mut sources {
        source.ids = next..next + source.ids.len();
        next = source.ids.end;
    }
    sources
}

/// For each term, how many passages hold it, and the stamp of the last one.
struct Spread(Vec<[u16; 2]>);

impl Spread {
    fn new() -> Self {
        Self(vec![[0; 2]; Term::SLOTS])
    }

    fn add(&mut self, term: Term, stamp: u16) {
        let [count, last] = &mut self.0[term.slot()];
        *count = count.saturating_add(u16::from(*last != stamp));
        *last = stamp;
    }

    fn of(&self, term: Term) -> u16 {
        self.0[term.slot()][0]
    }
}
