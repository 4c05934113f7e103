//! A text as a list of candidates for excerpts.

use std::ops::Range;

use rustc_hash::{FxBuildHasher, FxHashMap};

use super::{
    Traits,
    words::{self, Term},
};

/// Lines that agree in this many bytes at their start are of a kind.
const SIBLING_BYTES: usize = 12;
const USUAL_PIECE_BYTES: usize = 32;
const USUAL_TERM_BYTES: usize = 5;

/// A candidate for an excerpt.
#[derive(Debug)]
pub(crate) struct Piece {
    text: Range<u32>,
    terms: Range<u32>,
    /// The piece without which this one would be misread.
    pub parent: Option<u32>,
    pub traits: Traits,
    /// Its words: the same for lines that repeat.
    pub wording: Term,
    /// Its words without its values: the same for lines that one template printed.
    pub template: Term,
    /// How many pieces of its text start as it does, itself included.
    pub siblings: u32,
    pub field: Option<Field>,
}

/// What is known of a piece that reads `key: value` and belongs to a record.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Field {
    /// The same for every copy of the record.
    pub record: Term,
    /// How many of the piece's terms are the key's.
    pub key_terms: u8,
}

impl Piece {
    pub fn bytes(&self) -> usize {
        self.text.len()
    }

    /// How many bytes of pieces come before it in its text.
    pub fn offset(&self) -> usize {
        self.text.start as usize
    }

    /// Its tokens, guessed without counting.
    pub fn guess(&self) -> f32 {
        (self.terms.len() as f32 * 1.2).max(self.text.len() as f32 / 5.0) + 1.0
    }
}

/// A text in pieces.
#[derive(Debug, Default)]
pub(crate) struct Pieces {
    pub list: Vec<Piece>,
    /// Whether the text goes on after the last piece.
    pub is_partial: bool,
    text: String,
    terms: Vec<Term>,
}

impl Pieces {
    pub fn memory(&self) -> usize {
        size_of_val(&self.list[..]) + self.text.capacity() + size_of_val(&self.terms[..])
    }

    /// No pieces yet, with room for those of a usual text of this length.
    pub fn with_room_for(bytes: usize) -> Self {
        Self {
            list: Vec::with_capacity(1 + bytes / USUAL_PIECE_BYTES),
            is_partial: false,
            text: String::with_capacity(bytes),
            terms: Vec::with_capacity(1 + bytes / USUAL_TERM_BYTES),
        }
    }

    pub fn text(&self, piece: &Piece) -> &str {
        &self.text[piece.text.start as usize..piece.text.end as usize]
    }

    pub fn terms(&self, piece: &Piece) -> &[Term] {
        &self.terms[piece.terms.start as usize..piece.terms.end as usize]
    }

    /// The terms of a field's key, and of its value.
    pub fn key_and_value(&self, piece: &Piece) -> Option<(&[Term], &[Term])> {
        self.terms(piece).split_at_checked(piece.field?.key_terms.into())
    }

    pub fn has_records(&self) -> bool {
        self.list.iter().take(2).any(|piece| piece.field.is_some())
    }

    /// Its lines without the keys of fields, which are the tool's and name nothing of the work.
    pub fn values(&self) -> String {
        let value = |piece: &Piece| {
            let text = self.text(piece);
            text.split_once(':')
                .filter(|_| piece.field.is_some() || text.ends_with(':'))
                .map_or(text, |(_, value)| value)
        };
        self.list.iter().flat_map(|piece| [value(piece), "\n"]).collect()
    }

    /// The terms of so many pieces.
    pub fn terms_of_first(&self, pieces: usize) -> &[Term] {
        &self.terms[..self.list[..pieces].last().map_or(0, |last| last.terms.end as usize)]
    }

    pub fn all_terms(&self) -> &[Term] {
        &self.terms
    }

    /// Whether it has too few words to mean anything alone.
    pub fn is_terse(&self) -> bool {
        self.terms.len() <= 4
    }

    /// Appends one piece, and gives its index.
    pub fn push(&mut self, text: &str, parent: Option<u32>, traits: Traits) -> u32 {
        let start = self.text.len() as u32;
        let first_term = self.terms.len();
        let traits = traits | words::scan(text, &mut self.terms);
        self.text.push_str(text);
        let own = &self.terms[first_term..];
        let wording = Term::of_all(own);
        let template = Term::of_all(own.iter().filter(|term| !term.is_value()));
        let text = start..self.text.len() as u32;
        let terms = first_term as u32..self.terms.len() as u32;
        self.list.push(Piece { text, terms, parent, traits, wording, template, siblings: 1, field: None });
        self.list.len() as u32 - 1
    }

    /// Gives back the room that was taken for more pieces.
    pub fn shrink_to_fit(&mut self) {
        self.list.shrink_to_fit();
        self.text.shrink_to_fit();
        self.terms.shrink_to_fit();
    }

    /// Drops all pieces but the `first` and the `last` ones.
    pub fn keep_ends(&mut self, first: usize, last: usize) {
        if self.list.len() <= first + last {
            return;
        }
        let mut ends = Self { is_partial: true, ..Self::default() };
        for piece in self.list[..first].iter().chain(&self.list[self.list.len() - last..]) {
            let at = ends.push(self.text(piece), None, piece.traits);
            ends.list[at as usize].field = piece.field;
        }
        ends.shrink_to_fit();
        *self = ends;
    }

    /// For each piece, how many start as it does.
    pub fn siblings(&self) -> Vec<u32> {
        let mut counts = FxHashMap::<Start, u32>::with_capacity_and_hasher(self.list.len(), FxBuildHasher);
        let starts: Vec<_> = self.list.iter().map(|piece| Start::of(self.text(piece))).collect();
        starts.iter().for_each(|start| *counts.entry(*start).or_default() += 1);
        starts.iter().map(|start| counts[start]).collect()
    }
}

/// The first bytes of a piece and their count, as a number, which is quicker to compare than a text.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Start(u128);

impl Start {
    fn of(text: &str) -> Self {
        Self(text.bytes().take(SIBLING_BYTES).fold(1, |number, byte| number << 8 | u128::from(byte)))
    }
}
