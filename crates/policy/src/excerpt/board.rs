//! A whole history laid out for choosing: its passages in order, what answers what, and how common each word is.

use std::ops::Range;

use throughline_core::{Origin, Place, Reference};

use super::{
    action::Purpose,
    digest::{Digest, Passage},
    split::Piece,
    words::Term,
};
use crate::tail::Outline;

/// A passage in its place.
pub(super) struct Source<'a> {
    pub passage: &'a Passage,
    pub reference: Reference,
    /// The id of its first piece.
    pub first: usize,
    /// The result of a call, or the call of a result.
    pub partner: Option<usize>,
    /// What the call was for.
    pub purpose: Option<Purpose>,
    /// How many calls and requests came after it.
    pub age: usize,
    /// Whether the model ended a turn with it.
    pub is_answer: bool,
}

impl Source<'_> {
    pub fn origin(&self) -> Origin {
        self.passage.origin
    }

    pub fn ids(&self) -> Range<usize> {
        self.first..self.first + self.passage.pieces.list.len()
    }
}

/// Sources are known by their index, and pieces by an id. Both ascend with time.
pub(super) struct Board<'a> {
    pub sources: Vec<Source<'a>>,
    /// How many of the sources the checkpoint stands for.
    pub folded: usize,
    /// For each piece of those, its source.
    owners: Vec<u32>,
    /// For each term, how many passages hold it.
    spread: Vec<u16>,
    /// For each template of a line, how many results and calls hold it.
    templates: Vec<u16>,
    /// For each term, whether the user or the model has said it.
    spoken: Vec<bool>,
    rarity: Vec<f32>,
}

impl<'a> Board<'a> {
    /// The history, of which the first `folded` messages are folded.
    pub fn new(outline: &Outline<'_>, digests: &'a [Digest], folded: usize) -> Self {
        let (mut sources, mut starts, mut first) = (Vec::new(), Vec::new(), 0);
        for (original, digest) in outline.brief.history.iter().zip(digests) {
            starts.push(sources.len());
            for passage in digest.iter() {
                let (reference, purpose) = (original.reference, passage.action.as_ref().map(|action| action.purpose));
                sources.push(Source { passage, reference, first, partner: None, purpose, age: 0, is_answer: false });
                first += passage.pieces.list.len();
            }
        }
        // A message's calls and results follow its texts, in the order of their items.
        let find = |place: Place| {
            let is_before =
                |passage: &Passage| !matches!(passage.origin, Origin::Call | Origin::Tool) || passage.item < place.item;
            starts[place.message] + digests[place.message].partition_point(is_before)
        };
        for (call, result) in
            outline.pairing.exchanges.iter().filter_map(|pair| Some((find(pair.call), find(pair.result?))))
        {
            sources[call].partner = Some(result);
            (sources[result].partner, sources[result].purpose) = (Some(call), sources[call].purpose);
        }
        let (mut age, mut next) = (0, Origin::User);
        for source in sources.iter_mut().rev() {
            (source.age, source.is_answer) = (age, source.origin() == Origin::Assistant && next != Origin::Call);
            age += usize::from(matches!(source.origin(), Origin::Call | Origin::User));
            if matches!(source.origin(), Origin::Call | Origin::User) {
                next = source.origin();
            }
        }
        let folded = starts.get(folded).copied().unwrap_or(sources.len());
        let owners = (0..).zip(&sources[..folded]).flat_map(|(at, source)| source.ids().map(move |_| at)).collect();
        let spread = spread(&sources, |passage| passage.pieces.all_terms().iter().copied());
        let templates = self::spread(&sources, |passage| passage.pieces.list.iter().map(|piece| piece.template));
        let mut spoken = vec![false; Term::SLOTS];
        let dialogue = sources.iter().filter(|source| matches!(source.origin(), Origin::User | Origin::Assistant));
        dialogue.flat_map(|source| source.passage.pieces.all_terms()).for_each(|term| spoken[term.slot()] = true);
        let passages = sources.len().min(usize::from(u16::MAX));
        let scale = (passages as f32 + 2.0).ln();
        let rarity = (0..=passages)
            .map(|spread| ((passages as f32 + 2.0) / (spread as f32 + k!(DF_ADD, 1.0))).ln().max(0.01) / scale)
            .map(|r| r.powf(k!(IDF_POW, 1.5)))
            .collect();
        Self { sources, folded, owners, spread, templates, spoken, rarity }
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
        &source.passage.pieces.list[id - source.first]
    }

    pub fn text(&self, id: usize) -> &'a str {
        self.source(id).passage.pieces.text(self.piece(id))
    }

    pub fn terms(&self, id: usize) -> &'a [Term] {
        self.source(id).passage.pieces.terms(self.piece(id))
    }

    /// From 0 for a word that is everywhere to 1 for one that is nowhere.
    pub fn rarity(&self, term: Term) -> f32 {
        self.rarity[usize::from(self.spread[term.slot()])]
    }

    pub fn is_spoken(&self, term: Term) -> bool {
        self.spoken[term.slot()]
    }

    /// How many passages hold a line like this one.
    pub fn repeats(&self, piece: &Piece) -> f32 {
        f32::from(self.templates[piece.template.slot()])
    }

    /// The source whose label stands over this one: a result stands under its call.
    pub fn entry(&self, source: usize) -> usize {
        self.sources[source].partner.filter(|&call| call < source).unwrap_or(source)
    }
}

/// For each term, how many passages hold it.
fn spread<'a, I: Iterator<Item = Term>>(sources: &[Source<'a>], terms: impl Fn(&'a Passage) -> I) -> Vec<u16> {
    let mut slots = vec![(0_u16, 0_u16); Term::SLOTS];
    for (source, stamp) in sources.iter().zip((1..=u16::MAX).cycle()) {
        for term in terms(source.passage) {
            let (count, last) = &mut slots[term.slot()];
            *count = count.saturating_add(u16::from(*last != stamp));
            *last = stamp;
        }
    }
    slots.into_iter().map(|(count, _)| count).collect()
}
