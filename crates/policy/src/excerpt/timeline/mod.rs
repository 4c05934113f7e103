//! A whole history laid out for choosing: its passages in order, what answers what, and how common each word is.

mod sources;
mod standing;

use rustc_hash::FxHashSet;
use throughline_core::Origin;

pub(crate) use self::sources::Source;
use super::{
    read::{Passages, action::Action, pieces::Piece, words::Term},
    tuning,
};
use crate::kit::Outline;

/// Sources are known by their index, and pieces by an id. Both ascend with time.
pub(crate) struct Timeline<'a> {
    pub sources: Vec<Source<'a>>,
    /// How many of the sources the checkpoint stands for.
    pub folded: usize,
    /// For each piece of those, its source.
    owners: Vec<u32>,
    /// The passages that hold each term, each wording of a line, and each template of one.
    terms: Holders,
    wordings: Holders,
    templates: Holders,
    /// The results of each kind that hold each term. Every one holds its kind's own term.
    in_results: Holders,
    /// A term's rarity, by how many passages hold it.
    rarity: Vec<f32>,
    /// The pieces in which the user states a rule or a fact.
    standing: FxHashSet<usize>,
}

impl<'a> Timeline<'a> {
    /// The history, of which the first `folded` messages are folded.
    pub fn new(outline: &Outline<'a>, passages: &'a [Passages], folded: usize) -> Self {
        let sources = sources::of(outline, passages);
        let folded = passages[..folded].iter().map(|of_message| of_message.len()).sum();
        let owners = (0..).zip(&sources[..folded]).flat_map(|(at, source)| source.ids.clone().map(move |_| at));
        // A short history is too small a sample to call its words common.
        let all = sources.len() as f32 + 20.0;
        let rarity = |holders: usize| ((all / (holders as f32 + 1.0)).ln() / all.ln()).powi(2);
        let timeline = Self {
            folded,
            owners: owners.collect(),
            terms: Holders::of(&sources, Source::terms),
            wordings: Holders::of(&sources, |source| source.pieces().iter().map(|piece| piece.wording)),
            templates: Holders::of(&sources, |source| source.pieces().iter().map(|piece| piece.template)),
            in_results: Holders::of(&sources, terms_within_kind),
            rarity: (0..=sources.len()).map(rarity).collect(),
            standing: FxHashSet::default(),
            sources,
        };
        Self { standing: standing::find(&timeline), ..timeline }
    }

    /// The sources that the checkpoint stands for, each with its index.
    pub fn folded(&self) -> impl DoubleEndedIterator<Item = (usize, &Source<'a>)> + Clone {
        self.sources[..self.folded].iter().enumerate()
    }

    /// Every call with what it does, oldest first.
    pub fn calls(&self) -> impl DoubleEndedIterator<Item = (&Source<'a>, &'a Action)> {
        self.sources.iter().filter_map(|source| Some((source, source.passage.action.as_ref()?)))
    }

    /// The result of a call, or the call of a result.
    pub fn partner(&self, source: &Source<'_>) -> Option<&Source<'a>> {
        Some(&self.sources[source.partner?])
    }

    /// The source whose label stands over this one: a result stands under its call.
    pub fn entry(&self, source: usize) -> usize {
        match self.sources[source] {
            Source { partner: Some(call), passage, .. } if passage.origin == Origin::Tool => call,
            _ => source,
        }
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

    pub fn is_standing(&self, id: usize) -> bool {
        self.standing.contains(&id)
    }

    /// From 0 for a word that is everywhere to 1 for one that is nowhere.
    pub fn rarity(&self, term: Term) -> f32 {
        self.rarity[self.terms.count(term)]
    }

    /// How many passages hold this very line.
    pub fn copies(&self, piece: &Piece) -> usize {
        self.wordings.count(piece.wording)
    }

    /// How many passages hold a line like this one.
    pub fn look_alikes(&self, piece: &Piece) -> usize {
        self.templates.count(piece.template)
    }

    /// Whether a line of a result has only words that most results of its kind have, as boilerplate and listings do.
    pub fn is_stock(&self, source: &Source<'_>, terms: &[Term]) -> bool {
        let Some(kind) = kind_of_result(source) else { return false };
        let results = self.in_results.count(kind);
        let is_usual = |term: &Term| self.in_results.count(kind.then(*term)) as f32 >= results as f32 * tuning::USUAL;
        results > tuning::FEW && terms.iter().filter(|term| !term.is_value()).all(is_usual)
    }

    /// Whether no passage before this source holds a line like this one.
    pub fn is_first_with(&self, source: usize, piece: &Piece) -> bool {
        self.templates.0[piece.template.slot()].first as usize == source
    }
}

fn terms_within_kind<'a>(source: &Source<'a>) -> impl Iterator<Item = Term> + use<'a> {
    let terms = kind_of_result(source).map(|kind| source.terms().map(move |term| kind.then(term)).chain([kind]));
    terms.into_iter().flatten()
}

fn kind_of_result(source: &Source<'_>) -> Option<Term> {
    let action = source.action.filter(|_| source.origin() == Origin::Tool && !source.ids.is_empty())?;
    Some(Term::of(action.kind.as_bytes()))
}

/// For each term, the passages that hold it.
struct Holders(Vec<Holder>);

#[derive(Clone, Copy, Default)]
struct Holder {
    count: u32,
    first: u32,
}

impl Holders {
    fn of<'a, T: Iterator<Item = Term>>(sources: &[Source<'a>], terms_of: impl Fn(&Source<'a>) -> T) -> Self {
        let mut holders = vec![Holder::default(); Term::SLOTS];
        for (at, source) in sources.iter().enumerate().rev() {
            for term in terms_of(source) {
                let holder = &mut holders[term.slot()];
                holder.count += u32::from(holder.count == 0 || holder.first != at as u32);
                holder.first = at as u32;
            }
        }
        Self(holders)
    }

    fn count(&self, term: Term) -> usize {
        self.0[term.slot()].count as usize
    }
}
