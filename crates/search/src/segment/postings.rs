//! From the terms of each passage to the passages of each term.

use tantivy::DocId;

use super::vocabulary::TermId;

/// A passage that has a term, and how often it does.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Posting {
    pub passage: DocId,
    pub count: u32,
}

/// The postings of one term after another.
pub(super) struct Postings {
    list: Vec<Posting>,
    tallies: Vec<Tally>,
}

/// Counts the passages that have a term.
#[derive(Clone, Copy)]
struct Tally {
    total: u32,
    last_passage: DocId,
}

impl Tally {
    fn starting_at(total: u32) -> Self {
        Self { total, last_passage: DocId::MAX }
    }

    fn add(&mut self, passage: DocId) {
        self.total += u32::from(self.last_passage != passage);
        self.last_passage = passage;
    }
}

impl Postings {
    /// By a counting sort, which keeps each term's passages ascending.
    pub fn of<'a>(passages: impl Iterator<Item = &'a [TermId]> + Clone, distinct_terms: usize) -> Self {
        let mut tallies = vec![Tally::starting_at(0); distinct_terms];
        for (passage, terms) in (0..).zip(passages.clone()) {
            terms.iter().for_each(|id| tallies[id.index()].add(passage));
        }

        // Counting again, each from where the term before it ends, gives every posting its place.
        let mut total = 0;
        for tally in &mut tallies {
            let counted = std::mem::replace(tally, Tally::starting_at(total));
            total += counted.total;
        }
        let mut list = vec![Posting { passage: DocId::MAX, count: 0 }; total as usize];
        for (passage, terms) in (0..).zip(passages) {
            for id in terms {
                let tally = &mut tallies[id.index()];
                tally.add(passage);
                let posting = &mut list[tally.total as usize - 1];
                *posting = Posting { passage, count: posting.count + 1 };
            }
        }
        Self { list, tallies }
    }

    pub fn of_term(&self, id: TermId) -> &[Posting] {
        let start = id.index().checked_sub(1).map_or(0, |previous| self.tallies[previous].total);
        &self.list[start as usize..self.tallies[id.index()].total as usize]
    }
}
