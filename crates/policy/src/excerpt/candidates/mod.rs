//! A whole history laid out for choosing: its passages in order, what answers what, and how common each word is.

mod sources;

use rustc_hash::FxHashSet;
use throughline_core::Origin;

pub(crate) use self::sources::{Source, file_name, is_same_file};
use super::read::{Passages, action::Action, pieces::Piece, words::Term};
use crate::kit::Outline;

/// A tool's own header is within this many lines of the top.
const HEADER_LINES: usize = 8;
const NO_PASSAGE: u16 = u16::MAX;
/// From this many sources on, it pays to weigh them on all cores.
pub(super) const PARALLEL_FROM: usize = 4_096;

/// Sources are known by their index, and pieces by an id. Both ascend with time.
pub(crate) struct Candidates<'a> {
    pub sources: Vec<Source<'a>>,
    /// How many of the sources the checkpoint stands for.
    pub folded: usize,
    /// For each piece of those, its source.
    owners: Vec<u32>,
    /// How many passages hold each term, each wording of a line, and each template of one.
    terms: Frequencies,
    wordings: Frequencies,
    templates: Frequencies,
    /// A term's rarity, by how many passages hold it.
    rarity: Vec<f32>,
    /// The pieces in which the user states a rule or a fact.
    standing: FxHashSet<usize>,
}

impl<'a> Candidates<'a> {
    /// The history, of which the first `folded` messages are folded.
    pub fn new(outline: &Outline<'a>, passages: &'a [Passages], folded: usize) -> Self {
        let sources = sources::of(outline, passages);
        let folded = passages[..folded].iter().map(|of_message| of_message.len()).sum();
        let owners =
            (0..).zip(&sources[..folded]).flat_map(|(at, source)| source.ids.clone().map(move |_| at)).collect();
        let of_terms = |tally: &mut Tally| tally.count(&sources, Source::terms);
        let of_lines = |tally: &mut Tally| {
            let wordings = tally.count(&sources, |source| source.pieces().iter().map(|piece| piece.wording));
            (wordings, tally.count(&sources, |source| source.pieces().iter().map(|piece| piece.template)))
        };
        let mut tally = Tally::default();
        let (terms, (wordings, templates)) = if sources.len() < PARALLEL_FROM {
            (of_terms(&mut tally), of_lines(&mut tally))
        } else {
            rayon::join(|| of_terms(&mut tally), || of_lines(&mut Tally::default()))
        };
        let most = sources.len().min(usize::from(u16::MAX));
        // A short history is too small a sample to call its words common.
        let all = most as f32 + 20.0;
        let rarity = (0..=most).map(|holders| ((all / (holders as f32 + 1.0)).ln() / all.ln()).powi(2)).collect();
        let standing = FxHashSet::default();
        let candidates = Self { sources, folded, owners, terms, wordings, templates, rarity, standing };
        Self { standing: super::standing::find(&candidates), ..candidates }
    }

    pub fn is_standing(&self, id: usize) -> bool {
        self.standing.contains(&id)
    }

    /// Every call with what it does, oldest first.
    pub fn actions(&self) -> impl DoubleEndedIterator<Item = (&Source<'a>, &'a Action)> {
        self.sources.iter().filter_map(|source| Some((source, source.action()?)))
    }

    /// The result of a call, or the call of a result.
    pub fn partner(&self, source: &Source<'_>) -> Option<&Source<'a>> {
        Some(&self.sources[source.partner?])
    }

    /// Whether a call has a result that tells of no failure.
    pub fn succeeded(&self, call: &Source<'_>) -> bool {
        self.partner(call).is_some_and(|result| !result.passage.failed)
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
    pub fn copies(&self, piece: &Piece) -> usize {
        usize::from(self.wordings.of(piece.wording))
    }

    /// How many passages hold a line like this one.
    pub fn look_alikes(&self, piece: &Piece) -> usize {
        usize::from(self.templates.of(piece.template))
    }

    /// Whether a tool prints a line like this one over much of what it returns.
    pub fn is_boilerplate(&self, source: &Source<'_>, at: usize) -> bool {
        let often = (self.sources.len() / 16).clamp(12, 60);
        source.origin() == Origin::Tool && at < HEADER_LINES && self.look_alikes(&source.pieces()[at]) > often
    }

    /// The source whose label stands over this one: a result stands under its call.
    pub fn entry(&self, source: usize) -> usize {
        self.sources[source].partner.filter(|_| self.sources[source].origin() == Origin::Tool).unwrap_or(source)
    }
}

/// For each term, how many passages hold it. Scoring looks it up at random, so it is kept small.
struct Frequencies(Vec<u16>);

impl Frequencies {
    fn of(&self, term: Term) -> u16 {
        self.0[term.slot()]
    }
}

/// Counts them.
#[derive(Default)]
struct Tally(Vec<Count>);

#[derive(Clone, Copy)]
struct Count {
    passages: u16,
    /// The number of the last one, so that none counts twice.
    last: u16,
}

impl Tally {
    fn count<'a, T: Iterator<Item = Term>>(
        &mut self,
        sources: &[Source<'a>],
        terms_of: impl Fn(&Source<'a>) -> T,
    ) -> Frequencies {
        self.0.clear();
        self.0.resize(Term::SLOTS, Count { passages: 0, last: NO_PASSAGE });
        for (source, number) in sources.iter().zip((0..NO_PASSAGE).cycle()) {
            terms_of(source).for_each(|term| {
                let count = &mut self.0[term.slot()];
                count.passages = count.passages.saturating_add(u16::from(count.last != number));
                count.last = number;
            });
        }
        Frequencies(self.0.iter().map(|count| count.passages).collect())
    }
}
