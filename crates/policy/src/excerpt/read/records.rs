//! Cutting JSON by its structure: a piece for each record's id, and one for each of its fields, which needs the id.

use std::borrow::Cow;

use indexmap::IndexMap;
use rustc_hash::FxHashSet;
use serde_json::value::RawValue;
use throughline_core::redact;

use super::{
    Traits, html,
    pieces::{Field, Pieces},
    split::{Layout, split},
    words::{self, Term},
};
use crate::{Cues, excerpt::tuning};

/// How the keys end that tell a record from others, the surest first.
const ID_ENDINGS: &[&[&str]] =
    &[&["id", "number", "sku", "key", "identifier"], &["code", "email", "name", "title", "subject", "path", "url"]];
/// The keys that say what a record is about, the surest first.
const SUBJECT_KEYS: &[&str] = &["name", "title", "subject", "label"];

/// A value of JSON, one level deep. Numbers stay as they were written.
enum Node<'a> {
    Object(IndexMap<String, &'a RawValue>),
    List(Vec<&'a RawValue>),
    Scalar(Cow<'a, str>),
}

impl<'a> Node<'a> {
    fn of(raw: &'a RawValue, depth: usize) -> Self {
        let text = raw.get();
        let parsed = match text.as_bytes().first() {
            Some(b'{') if depth < tuning::MAX_JSON_DEPTH => serde_json::from_str(text).map(Self::Object),
            Some(b'[') if depth < tuning::MAX_JSON_DEPTH => serde_json::from_str(text).map(Self::List),
            Some(b'"') => serde_json::from_str::<String>(text).map(|text| Self::Scalar(text.into())),
            _ => Ok(Self::Scalar(text.into())),
        };
        parsed.unwrap_or(Self::Scalar(text.into()))
    }
}

/// Where a record stands.
#[derive(Clone)]
struct Place {
    /// The keys that lead to it from the record around it.
    path: String,
    /// The id of that record.
    parent: Option<u32>,
    /// What tells it from a record with the same id elsewhere. `None` for the one record of a result.
    scope: Option<Term>,
    depth: usize,
}

/// What a record holds.
#[derive(Default)]
struct Contents<'a> {
    fields: Vec<(String, String)>,
    texts: Vec<(String, String)>,
    records: Vec<(String, &'a RawValue)>,
    /// The rows of a sheet, each with its cells under the names of their columns.
    rows: Vec<Vec<(String, String)>>,
}

struct Cutter<'a> {
    pieces: &'a mut Pieces,
    cues: &'a Cues,
    call: Term,
}

/// Appends the pieces of a redacted text if it is JSON, and says whether it was. `call` stands for the call behind it.
pub(super) fn split_json(pieces: &mut Pieces, text: &str, call: Term, cues: &Cues) -> bool {
    Cutter { pieces, cues, call }.document(text, &Place { path: String::new(), parent: None, scope: None, depth: 0 })
}

impl Cutter<'_> {
    /// One value, or several after each other.
    fn document(&mut self, text: &str, place: &Place) -> bool {
        if !text.trim_start().starts_with(['{', '[']) {
            return false;
        }
        let values: Result<Vec<&RawValue>, _> = serde_json::Deserializer::from_str(text).into_iter().collect();
        let Ok(values) = values else { return false };
        let scope = place.scope.or((values.len() > 1).then_some(self.call));
        for value in values {
            self.record(value, &Place { scope, depth: place.depth + 1, ..place.clone() });
        }
        true
    }

    /// Whether no more is read, which it notes.
    fn is_full(&mut self) -> bool {
        let is_full = self.pieces.list.len() > tuning::MAX_FIELDS;
        self.pieces.is_partial |= is_full;
        is_full
    }

    fn record(&mut self, value: &RawValue, place: &Place) {
        if self.is_full() {
            return;
        }
        let mut contents = Contents::default();
        contents.add(String::new(), value, place.depth);
        // A block of MCP's content is only its text.
        contents.fields.retain(|(key, value)| (key.as_str(), value.as_str()) != ("type", "text"));

        let mut inner = Place { scope: place.scope.or(Some(self.call)), depth: place.depth + 1, ..place.clone() };
        if let Some(id) = self.fields(contents.fields, place) {
            inner.path.clear();
            inner.parent = Some(id);
            inner.scope = self.pieces.list[id as usize].field.map(|field| field.record);
        }
        for row in contents.rows {
            if self.is_full() {
                break;
            }
            self.fields(row, &inner);
        }
        for (key, text) in contents.texts {
            self.text(&key, &text, &inner);
        }
        let mut seen = FxHashSet::default();
        for (key, value) in contents.records {
            if !seen.insert((key.clone(), value.get())) {
                self.pieces.is_partial = true;
                continue;
            }
            self.record(value, &Place { path: joined(&inner.path, &key), ..inner.clone() });
        }
    }

    /// Appends a record's fields, its id first, and gives the index of that.
    fn fields(&mut self, mut fields: Vec<(String, String)>, place: &Place) -> Option<u32> {
        let rank = |key: &str| {
            let name = key.to_ascii_lowercase();
            let by_ending = ID_ENDINGS.iter().position(|endings| endings.iter().any(|ending| ends_in(key, ending)));
            (by_ending.unwrap_or(ID_ENDINGS.len()), key.contains('.'), name != "id")
        };
        let at = (0..fields.len()).min_by_key(|&at| rank(&fields[at].0))?;
        if place.scope.is_none() && rank(&fields[at].0).0 == ID_ENDINGS.len() {
            // The call says what the one record of its result is about.
            for (key, value) in fields.into_iter().take(tuning::MAX_FIELDS) {
                self.field(&key, &value, self.call, place.parent, Traits::empty());
            }
            return None;
        }
        let (key, value) = fields.remove(at);
        // Only a true id makes two calls' results the same record.
        let scope = place.scope.or((rank(&key).0 > 0).then_some(self.call));
        let key = joined(&place.path, &key);
        let record = Term::of_all(scope.iter().chain(&words::terms(&format!("{key} {value}"))));
        let id = self.field(&key, &value, record, place.parent, Traits::RECORD);
        // An id says nothing without its subject, so each other field needs both.
        let subject = SUBJECT_KEYS.iter().find_map(|wanted| fields.iter().position(|(key, _)| key == wanted));
        let parent = match subject.map(|at| fields.remove(at)) {
            Some((key, value)) => self.field(&key, &value, record, Some(id), Traits::SUBJECT),
            None => id,
        };
        for (key, value) in fields.into_iter().take(tuning::MAX_FIELDS) {
            self.field(&key, &value, record, Some(parent), Traits::empty());
        }
        Some(id)
    }

    fn field(&mut self, key: &str, value: &str, record: Term, parent: Option<u32>, traits: Traits) -> u32 {
        let key = &key[..key.floor_char_boundary(tuning::LINE_BYTES)];
        let line = format!("{key}: {value}");
        // Decoding may have uncovered a secret.
        let line = redact(&line);
        let is_ignored = self.cues.ignores(&line);
        let at = self.pieces.push(&line, parent, traits | Traits::FILLER.when(is_ignored));
        let key = words::terms(key);
        let piece = &mut self.pieces.list[at as usize];
        piece.field = Some(Field { record, key_terms: key.len() as u8 });
        piece.template = Term::of_all(&key);
        piece.lead = piece.template;
        at
    }

    /// A long string: JSON again, a page, or lines.
    fn text(&mut self, key: &str, text: &str, place: &Place) {
        let text = redact(text);
        if place.depth < tuning::MAX_JSON_DEPTH && self.document(&text, place) {
            return;
        }
        let lead = self.pieces.push(&format!("{key}:"), place.parent, Traits::FILLER);
        let text = if html::is_page(&text) { redact(&html::text_of(&text)).into_owned().into() } else { text };
        split(self.pieces, &text, Layout::Output, self.cues);
        for piece in &mut self.pieces.list[lead as usize + 1..] {
            piece.parent.get_or_insert(lead);
        }
    }
}

impl<'a> Contents<'a> {
    /// Sorts a value in. An object within a record adds its fields to that, unless it is a record itself.
    fn add(&mut self, key: String, value: &'a RawValue, depth: usize) {
        match Node::of(value, depth) {
            Node::Scalar(text) if matches!(&*text, "" | "null") => {}
            Node::Scalar(text) => self.add_scalar(key, text.into_owned()),
            Node::List(values) => {
                if let Some(rows) = sheet(&values) {
                    return self.rows.extend(rows);
                }
                let (records, scalars): (Vec<_>, Vec<_>) =
                    values.into_iter().partition(|value| value.get().starts_with(['{', '[']));
                self.records.extend(records.into_iter().map(|record| (key.clone(), record)));
                self.add_list(key, &scalars);
            }
            Node::Object(fields) => {
                for (name, value) in fields {
                    // In a map from ids to records, the key is the id.
                    let is_record =
                        value.get().starts_with('{') && name.contains(|letter: char| letter.is_ascii_digit());
                    if is_record && value.get().contains(&format!("\"{name}\"")) {
                        self.records.push((key.clone(), value));
                    } else if is_record {
                        self.records.push((joined(&key, &name), value));
                    } else {
                        self.add(joined(&key, &name), value, depth + 1);
                    }
                }
            }
        }
    }

    fn add_list(&mut self, key: String, scalars: &[&RawValue]) {
        let text_of = |value: &&RawValue| match Node::of(value, tuning::MAX_JSON_DEPTH) {
            Node::Scalar(text) => text.into_owned(),
            _ => String::new(),
        };
        let texts: Vec<_> = scalars.iter().map(text_of).collect();
        let is_long = texts.iter().map(String::len).sum::<usize>() > tuning::PIECE_BYTES;
        if is_long {
            self.add_scalar(key, texts.join("\n"));
        } else if !texts.is_empty() {
            self.add_scalar(key, format!("[{}]", texts.join(", ")));
        }
    }

    fn add_scalar(&mut self, key: String, text: String) {
        let key = if key.is_empty() { "value".into() } else { key };
        let is_text = text.len() > tuning::PIECE_BYTES
            || text.contains('\n')
            || text.starts_with("{\"")
            || text.starts_with("[{");
        if is_text { self.texts.push((key, text)) } else { self.fields.push((key, text)) }
    }
}

/// The rows of a list of lists whose first one names the columns: it has only words, while others have numbers.
fn sheet(lists: &[&RawValue]) -> Option<Vec<Vec<(String, String)>>> {
    let cells = |list: &&RawValue| {
        let Node::List(values) = Node::of(list, 0) else { return None };
        let cell = |value| match Node::of(value, 0) {
            Node::Scalar(text) if text.len() <= tuning::PIECE_BYTES => Some(text.replace('\n', " ")),
            _ => None,
        };
        values.into_iter().map(cell).collect::<Option<Vec<_>>>()
    };
    let rows: Vec<_> = lists.iter().map(cells).collect::<Option<_>>()?;
    let (names, rows) = rows.split_first()?;
    let is_header = names.iter().all(|name| name.starts_with(char::is_alphabetic))
        && rows.iter().all(|row| row.len() <= names.len())
        && rows.iter().flatten().any(|cell| cell.starts_with(|first: char| first.is_ascii_digit()));
    let named =
        |row: &Vec<String>| names.iter().cloned().zip(row.clone()).filter(|(_, cell)| !cell.is_empty()).collect();
    is_header.then(|| rows.iter().map(named).collect())
}

fn joined(path: &str, key: &str) -> String {
    [path, key].into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(".")
}

/// Whether a key's last word is this one: `order_id` and `orderId` end in `id`, and `paid` does not.
fn ends_in(key: &str, word: &str) -> bool {
    let Some((before, last)) = key.len().checked_sub(word.len()).and_then(|at| key.split_at_checked(at)) else {
        return false;
    };
    last.eq_ignore_ascii_case(word) && (last.starts_with(char::is_uppercase) || !before.ends_with(char::is_alphabetic))
}
