//! A passage as the index takes it: its terms, what ranking knows of it, and what a hit shows.

use serde::{Deserialize, Serialize};
use throughline_core::{Document, Passage, Reference, internal::day_of};

use crate::{analysis::Analyzer, source::Source};

/// Where a term stands. Zones share one field, since each field costs a small segment milliseconds.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Zone {
    /// In the passage itself.
    Body,
    /// In the call that its text is in or answers. Only a text's first passage has these.
    Call,
    /// In the user's request behind its text, likewise.
    Request,
}

impl Zone {
    /// What its terms begin with. No word does.
    pub(super) fn mark(self) -> &'static str {
        match self {
            Self::Body => "",
            Self::Call => "(",
            Self::Request => "?",
        }
    }

    fn line(self, text: &str, analyzer: &mut Analyzer) -> String {
        analyzer.line(text).split_inclusive(' ').flat_map(|term| [self.mark(), term]).collect()
    }
}

/// What ranking knows of a passage without loading it.
#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(into = "u64", from = "u64")]
pub(crate) struct Shape {
    pub source: Source,
    /// Whether it goes on from the passage before it.
    pub continues: bool,
    /// How many terms it has.
    pub length: u32,
    /// Whether the user asks something in it.
    pub asks: bool,
}

impl From<Shape> for u64 {
    fn from(Shape { source, continues, length, asks }: Shape) -> Self {
        Self::from(length) << 5 | Self::from(asks) << 4 | Self::from(continues) << 3 | source as Self
    }
}

impl From<u64> for Shape {
    fn from(bits: u64) -> Self {
        let source = Source::ALL[(bits & 7) as usize % Source::ALL.len()];
        Self { source, continues: bits & 8 != 0, asks: bits & 16 != 0, length: (bits >> 5) as u32 }
    }
}

/// What is stored of a passage.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Stored {
    pub text: String,
    pub call: String,
    pub time: Option<u64>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Entry {
    pub reference: Reference,
    pub shape: Shape,
    /// The terms of all zones, each followed by a space.
    pub terms: String,
    pub stored: Stored,
}

/// The passages of these documents, in order.
pub(super) fn entries(documents: &[Document]) -> Vec<Entry> {
    let mut entries = Vec::new();
    let mut analyzer = Analyzer::default();
    for turn in documents.chunk_by(|one, next| one.request == next.request) {
        let request = Zone::Request.line(&turn[0].request_line().unwrap_or_default(), &mut analyzer);
        for document in turn {
            let passages = document.passages().into_iter();
            entries.extend(passages.map(|passage| entry(document, passage, &request, &mut analyzer)));
        }
    }
    entries
}

/// `request` holds the terms of the user's request behind the passage.
fn entry(document: &Document, passage: Passage, request: &str, analyzer: &mut Analyzer) -> Entry {
    let source = Source::of(&passage);
    let Passage { text, call, continues, .. } = passage;
    let call = call.unwrap_or_default();
    let mut terms = analyzer.line(&text);
    let length = memchr::memchr_iter(b' ', terms.as_bytes()).count() as u32;

    if !continues {
        terms += &Zone::Call.line(&call, analyzer);
    }
    if !continues && source != Source::User {
        terms += request;
    }
    let time = document.message.provenance().time;
    if let Some(day) = time.and_then(day_of) {
        // Whole, since its parts would match every number like them.
        terms.extend(analyzer.terms(&day).split_inclusive(' ').next());
    }
    let asks = source == Source::User && text.contains(['?', '？', '؟']);
    let shape = Shape { source, continues, length, asks };
    Entry { reference: document.reference, shape, terms, stored: Stored { text, call, time } }
}
