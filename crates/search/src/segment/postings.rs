//! Writes which passages have each term. tantivy's own writer would split and look up every term again.

use tantivy::{DocId, Segment, postings::InvertedIndexSerializer, schema::Field};

use super::entry::Entries;

/// Writes the dictionary and the postings of a segment that has no such files yet.
pub(super) fn write(entries: &Entries, segment: &Segment, field: Field) -> tantivy::Result<()> {
    let postings = Postings::of(entries);
    let occurrences = entries.list.iter().map(|entry| entry.terms.len() as u64).sum();
    let mut files = InvertedIndexSerializer::open(segment)?;
    let mut serializer = files.new_field(field, occurrences, None)?;
    for id in entries.vocabulary.sorted() {
        let of_term = postings.of_term(id.index());
        // A word of a call or a request may be in no passage's own text.
        if of_term.is_empty() {
            continue;
        }
        serializer.new_term(entries.vocabulary.term(id).as_bytes(), of_term.len() as u32, true)?;
        of_term.iter().for_each(|posting| serializer.write_doc(posting.passage, posting.count, &[]));
        serializer.close_term()?;
    }
    serializer.close()?;
    Ok(files.close()?)
}

#[derive(Clone, Copy)]
struct Posting {
    passage: DocId,
    count: u32,
}

/// The postings of one term after another.
struct Postings {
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
    fn of(entries: &Entries) -> Self {
        let mut tallies = vec![Tally::starting_at(0); entries.vocabulary.len()];
        for (passage, entry) in (0..).zip(&entries.list) {
            entry.terms.iter().for_each(|id| tallies[id.index()].add(passage));
        }

        // Counting again, each from where the term before it ends, gives every posting its place.
        let mut total = 0;
        for tally in &mut tallies {
            let counted = std::mem::replace(tally, Tally::starting_at(total));
            total += counted.total;
        }
        let mut list = vec![Posting { passage: DocId::MAX, count: 0 }; total as usize];
        for (passage, entry) in (0..).zip(&entries.list) {
            for id in &entry.terms {
                let tally = &mut tallies[id.index()];
                tally.add(passage);
                let posting = &mut list[tally.total as usize - 1];
                *posting = Posting { passage, count: posting.count + 1 };
            }
        }
        Self { list, tallies }
    }

    fn of_term(&self, term: usize) -> &[Posting] {
        let start = term.checked_sub(1).map_or(0, |previous| self.tallies[previous].total);
        &self.list[start as usize..self.tallies[term].total as usize]
    }
}
