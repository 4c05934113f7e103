//! Writes which passages have each term. tantivy's own writer would split and look up every term again.

use tantivy::{DocId, Segment, postings::InvertedIndexSerializer, schema::Field};

use super::entry::Entries;

/// Writes the dictionary and the postings of a segment that has no such files yet.
pub(super) fn write(entries: &Entries, segment: &Segment, field: Field) -> tantivy::Result<()> {
    let holders = Holders::of(entries);
    let mut files = InvertedIndexSerializer::open(segment)?;
    let mut serializer = files.new_field(field, holders.passages.len() as u64, None)?;
    for id in entries.vocabulary.sorted() {
        let by_passage = holders.of_term(id.index()).chunk_by(|one, next| one == next);
        let passages = by_passage.clone().count() as u32;
        // A term of a call or a request may be in no passage's own text.
        if passages == 0 {
            continue;
        }
        serializer.new_term(entries.vocabulary.term(id).as_bytes(), passages, true)?;
        by_passage.for_each(|repeats| serializer.write_doc(repeats[0], repeats.len() as u32, &[]));
        serializer.close_term()?;
    }
    serializer.close()?;
    Ok(files.close()?)
}

/// The passage of each occurrence of a term, term after term.
struct Holders {
    passages: Vec<DocId>,
    /// Where each term's end.
    ends: Vec<usize>,
}

impl Holders {
    /// By a counting sort, which keeps each term's passages ascending.
    fn of(entries: &Entries) -> Self {
        let mut places = vec![0; entries.vocabulary.len()];
        for id in entries.list.iter().flat_map(|entry| &entry.terms) {
            places[id.index()] += 1;
        }
        let mut total = 0;
        for place in &mut places {
            let count = std::mem::replace(place, total);
            total += count;
        }
        let mut passages = vec![0; total];
        for (passage, entry) in (0..).zip(&entries.list) {
            for id in &entry.terms {
                passages[places[id.index()]] = passage;
                places[id.index()] += 1;
            }
        }
        Self { passages, ends: places }
    }

    fn of_term(&self, term: usize) -> &[DocId] {
        let start = term.checked_sub(1).map_or(0, |previous| self.ends[previous]);
        &self.passages[start..self.ends[term]]
    }
}
