//! The terms of a segment by number. Most words of a history are repeats, and cost one look-up.

use rustc_hash::FxHashMap;
use throughline_core::internal::words::{names, stretches};

use super::Zone;
use crate::{
    analysis::Analyzer,
    word_map::{MAX_REMEMBERED, WordMap},
};

/// Terms are numbered from 0, as they first appear.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct TermId(u32);

impl TermId {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// Distinct terms.
#[derive(Default)]
pub(super) struct Vocabulary {
    ids: WordMap<TermId>,
    /// All terms without a gap, and where each ends.
    text: String,
    ends: Vec<usize>,
}

impl Vocabulary {
    /// Adds the term if it is new.
    fn id(&mut self, term: &str) -> TermId {
        self.ids.get(term).unwrap_or_else(|| {
            let id = TermId(self.ends.len() as u32);
            self.ids.insert(term, id);
            self.text.push_str(term);
            self.ends.push(self.text.len());
            id
        })
    }

    pub fn term(&self, id: TermId) -> &str {
        let start = id.index().checked_sub(1).map_or(0, |previous| self.ends[previous]);
        &self.text[start..self.ends[id.index()]]
    }

    pub fn len(&self) -> usize {
        self.ends.len()
    }

    /// In the order of their terms' bytes.
    pub fn sorted(&self) -> impl Iterator<Item = TermId> {
        // Most comparisons are settled by the first bytes, as a number.
        let start = |id: TermId| {
            let padded = self.term(id).bytes().chain(std::iter::repeat(0)).take(size_of::<u64>());
            padded.fold(0_u64, |number, byte| number << 8 | u64::from(byte))
        };
        let mut ids: Vec<_> = (0..self.len() as u32).map(TermId).map(|id| (start(id), id)).collect();
        ids.sort_unstable_by(|a, b| a.0.cmp(&b.0).then_with(|| self.term(a.1).cmp(self.term(b.1))));
        ids.into_iter().map(|(_, id)| id)
    }
}

/// Where some terms start and end in [`Numberer::remembered`].
type Place = (u32, u32);

/// Turns texts into the numbers of their terms.
#[derive(Default)]
pub(super) struct Numberer {
    vocabulary: Vocabulary,
    analyzer: Analyzer,
    /// Stretches in ASCII are remembered whole. Of others, such as a sentence in Chinese, the names are.
    stretches: WordMap<Place>,
    names: WordMap<Place>,
    remembered: Vec<TermId>,
    marked: FxHashMap<(Zone, TermId), TermId>,
}

impl Numberer {
    /// Appends the terms of a passage's own text.
    pub fn push_body(&mut self, text: &str, terms: &mut Vec<TermId>) {
        for stretch in stretches(text) {
            match self.stretches.get_at(text, stretch.clone()) {
                Some(known) => self.push_remembered(known, terms),
                None => self.push_new(&text[stretch], terms),
            }
        }
    }

    /// The same for a text in a zone around a passage.
    pub fn push_marked(&mut self, zone: Zone, text: &str, terms: &mut Vec<TermId>) {
        let start = terms.len();
        self.push_body(text, terms);
        for id in &mut terms[start..] {
            let mark = || self.vocabulary.id(&zone.marked(self.vocabulary.term(*id)));
            *id = *self.marked.entry((zone, *id)).or_insert_with(mark);
        }
    }

    pub fn into_vocabulary(self) -> Vocabulary {
        self.vocabulary
    }

    #[inline]
    fn push_remembered(&self, (start, end): Place, terms: &mut Vec<TermId>) {
        match &self.remembered[start as usize..end as usize] {
            [only] => terms.push(*only),
            several => terms.extend_from_slice(several),
        }
    }

    fn push_new(&mut self, stretch: &str, terms: &mut Vec<TermId>) {
        if self.stretches.len() + self.names.len() >= MAX_REMEMBERED {
            self.stretches = WordMap::default();
            self.names = WordMap::default();
            self.remembered.clear();
        }
        if stretch.is_ascii() {
            let place = self.analyze(names(stretch).map(|(_, name)| name));
            self.stretches.insert(stretch, place);
            return self.push_remembered(place, terms);
        }
        for (_, name) in names(stretch) {
            let place = self.names.get(name).unwrap_or_else(|| {
                let place = self.analyze([name]);
                self.names.insert(name, place);
                place
            });
            self.push_remembered(place, terms);
        }
    }

    fn analyze<'a>(&mut self, names: impl IntoIterator<Item = &'a str>) -> Place {
        let start = self.remembered.len() as u32;
        for name in names {
            let terms = self.analyzer.terms(name).split_ascii_whitespace();
            self.remembered.extend(terms.map(|term| self.vocabulary.id(term)));
        }
        (start, self.remembered.len() as u32)
    }
}
