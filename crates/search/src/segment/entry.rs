//! A passage as the index takes it: its terms, what ranking knows of it, and what a hit shows.

use serde::{Deserialize, Serialize};
use throughline_core::{
    Document, Passage, Reference,
    internal::{CallLines, day_of, passages_of},
};

use super::vocabulary::{Numberer, TermId, Vocabulary};
use crate::source::Source;

const USUAL_TERM_BYTES: usize = 5;

/// Where a term stands. Zones share one field, since each field costs a small segment milliseconds.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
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
}

/// What ranking knows of a passage without loading it.
#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(into = "u64", from = "u64")]
pub(crate) struct Shape {
    pub source: Source,
    /// Whether it goes on from the passage before it.
    pub continues: bool,
    /// How many terms it has.
    pub length: u16,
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
        Self { source, continues: bits & 8 != 0, asks: bits & 16 != 0, length: (bits >> 5) as u16 }
    }
}

/// What is stored of a passage.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Stored {
    pub text: String,
    pub call: String,
    pub time: Option<u64>,
}

pub(super) struct Entry {
    pub reference: Reference,
    pub shape: Shape,
    /// Those of all zones.
    pub terms: Vec<TermId>,
    pub stored: Stored,
}

/// Passages in order, and the terms that they number.
#[derive(Default)]
pub(super) struct Entries {
    pub list: Vec<Entry>,
    pub vocabulary: Vocabulary,
}

impl Entries {
    pub fn of(documents: &[Document]) -> Self {
        let mut list = Vec::new();
        let mut numberer = Numberer::default();
        let mut calls = CallLines::default();
        for turn in documents.chunk_by(|one, next| one.request == next.request) {
            let request = numberer.in_zone(Zone::Request, &turn[0].request_line().unwrap_or_default());
            for document in turn {
                let passages = passages_of(document, &mut calls).into_iter();
                list.extend(passages.map(|passage| entry(document, passage, &request, &mut numberer)));
            }
        }
        Self { list, vocabulary: numberer.vocabulary }
    }
}

/// `request` holds the terms of the user's request behind the passage.
fn entry(document: &Document, passage: Passage, request: &[TermId], numberer: &mut Numberer) -> Entry {
    let source = Source::of(&passage);
    let Passage { text, call, continues, .. } = passage;
    let call = call.unwrap_or_default();
    let mut terms = Vec::with_capacity(text.len() / USUAL_TERM_BYTES);
    numberer.push_body(&text, &mut terms);
    let length = terms.len().try_into().unwrap_or(u16::MAX);

    if !continues {
        terms.extend(numberer.in_zone(Zone::Call, &call));
    }
    if !continues && source != Source::User {
        terms.extend_from_slice(request);
    }
    let time = document.message.provenance().time;
    if let Some(day) = time.and_then(day_of) {
        // Whole, since its parts would match every number like them.
        let whole = terms.len() + 1;
        numberer.push_body(&day, &mut terms);
        terms.truncate(whole);
    }
    let asks = source == Source::User && text.contains(['?', '？', '؟']);
    let shape = Shape { source, continues, length, asks };
    Entry { reference: document.reference, shape, terms, stored: Stored { text, call, time } }
}
