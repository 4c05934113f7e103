//! How records read: each on a line, and many alike as a table.

use indexmap::IndexMap;

use crate::excerpt::{read::Traits, timeline::Timeline, tuning};

/// The fields that are shown of a record, its id first.
struct Record<'a>(Vec<&'a str>);

impl Record<'_> {
    fn fields(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|field| key_and_value(field))
    }

    /// Whether the two can be rows of one table.
    fn is_like(&self, other: &Self) -> bool {
        let has_bar = self.0.iter().chain(&other.0).any(|field| field.contains('|'));
        key_and_value(self.0[0]).0 == key_and_value(other.0[0]).0 && !has_bar
    }

    /// A cell for each column, and then the other fields with their keys.
    fn row(&self, columns: &[&str]) -> String {
        let cell = |column: &&str| self.fields().find(|(key, _)| key == column).map_or("…", |(_, value)| value);
        let others = self.0.iter().copied().filter(|field| !columns.contains(&key_and_value(field).0));
        columns.iter().map(cell).chain(others).collect::<Vec<_>>().join(" | ")
    }
}

pub(super) fn key_and_value(field: &str) -> (&str, &str) {
    field.split_once(": ").unwrap_or(("", field))
}

/// The lines for these fields, which start with a record's id.
pub(super) fn of(fields: &[usize], timeline: &Timeline<'_>) -> String {
    let of_records = fields.chunk_by(|_, next| !timeline.piece(*next).traits.has(Traits::RECORD));
    let records: Vec<_> = of_records.map(|ids| Record(ids.iter().map(|id| timeline.text(*id)).collect())).collect();
    let mut lines = Vec::new();
    for alike in records.chunk_by(Record::is_like) {
        if alike.len() < tuning::FEW {
            lines.extend(alike.iter().map(|record| record.0.join(", ")));
        } else {
            let columns = columns(alike);
            lines.push(columns.join(" | ") + ":");
            lines.extend(alike.iter().map(|record| record.row(&columns)));
        }
    }
    lines.join("\n")
}

/// The keys that over half of the records have.
fn columns<'a>(records: &'a [Record<'_>]) -> Vec<&'a str> {
    let mut counts = IndexMap::<&str, usize>::new();
    records.iter().flat_map(Record::fields).for_each(|(key, _)| *counts.entry(key).or_default() += 1);
    counts.into_iter().filter(|(_, count)| count * 2 > records.len()).map(|(key, _)| key).collect()
}
