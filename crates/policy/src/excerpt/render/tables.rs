//! How records read: each on a line, and many alike as a table.

use std::borrow::Cow;

use super::entries::Entries;
use crate::excerpt::{candidates::Candidates, read::Traits};

/// Fewer records than this are shorter with their keys.
const TABLE_ROWS: usize = 3;

struct Record<'a> {
    fields: Vec<Cow<'a, str>>,
}

impl Record<'_> {
    fn keys(&self) -> impl Iterator<Item = &str> {
        self.fields.iter().map(|field| field.split_once(": ").map_or("", |(key, _)| key))
    }

    fn values(&self) -> impl Iterator<Item = &str> {
        self.fields.iter().map(|field| field.split_once(": ").map_or(&**field, |(_, value)| value))
    }

    /// Whether the two can be rows of one table.
    fn is_like(&self, other: &Self) -> bool {
        self.keys().eq(other.keys()) && !self.fields.iter().chain(&other.fields).any(|field| field.contains('|'))
    }
}

/// Appends these fields, which start with a record's id.
pub(super) fn write(out: &mut String, fields: &[usize], candidates: &Candidates<'_>, entries: &Entries<'_>) {
    let of_records = fields.chunk_by(|_, next| !candidates.piece(*next).traits.has(Traits::RECORD));
    let records: Vec<_> =
        of_records.map(|ids| Record { fields: ids.iter().map(|id| entries.text(*id)).collect() }).collect();
    let mut lines = Vec::new();
    for alike in records.chunk_by(Record::is_like) {
        if alike.len() < TABLE_ROWS {
            lines.extend(alike.iter().map(|record| record.fields.join(", ")));
        } else {
            lines.push(alike[0].keys().collect::<Vec<_>>().join(" | ") + ":");
            lines.extend(alike.iter().map(|record| record.values().collect::<Vec<_>>().join(" | ")));
        }
    }
    out.push_str(&lines.join("\n"));
}
