//! A text as a list of candidates for excerpts.

use std::ops::Range;

use super::{
    Traits,
    words::{self, Term},
};
use crate::excerpt::tuning;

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
    /// Its words without its values, or a field's key: the same for lines that one template printed.
    pub template: Term,
    /// Its first words, or a field's key: the same for lines that give one kind of thing, whatever words they give.
    pub lead: Term,
    /// How many pieces of its text have its lead, itself included.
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

    /// The terms of so many pieces.
    pub fn terms_of_first(&self, pieces: usize) -> &[Term] {
        &self.terms[..self.list[..pieces].last().map_or(0, |last| last.terms.end as usize)]
    }

    pub fn all_terms(&self) -> &[Term] {
        &self.terms
    }

    pub fn all_text(&self) -> &str {
        &self.text
    }

    /// The index of the piece of a result that tells most about how it went. It is near one of the ends, or its only status.
    pub fn verdict(&self, failed: bool) -> Option<usize> {
        const STATUS_KEYS: &[&str] = &["error: ", "status: ", "state: ", "result: ", "ok: ", "success: "];
        let all = 0..self.list.len();
        let mut ends = all.clone().rev().take(tuning::LATEST_STEPS).chain(all.clone().take(tuning::LATEST_STEPS));
        let with_key = |key: &&str| ends.clone().find(|&at| self.text(&self.list[at]).starts_with(key));
        let shows = |at: usize, wanted: Traits| {
            let traits = self.list[at].traits;
            traits.has(wanted) && !traits.has(Traits::ROUTINE | Traits::CODE | Traits::FILLER)
        };
        let hints = if failed { Traits::FAILURE } else { Traits::FAILURE | Traits::OUTCOME };
        // A commit's line, as `[main 4f9c2ab] Round last`.
        let is_commit = |&at: &usize| !failed && self.text(&self.list[at]).starts_with('[') && shows(at, Traits::HASH);
        let telling = STATUS_KEYS.iter().find_map(with_key).or_else(|| ends.clone().find(is_commit));
        let telling = telling.or_else(|| ends.clone().find(|&at| shows(at, hints)));
        let is_status = |at: &usize| STATUS_KEYS.iter().any(|key| self.text(&self.list[*at]).starts_with(key));
        let mut statuses = all.clone().filter(is_status);
        let telling = telling.or_else(|| statuses.next().filter(|_| statuses.next().is_none()));
        let last = ends.clone().find(|&at| !self.list[at].traits.has(Traits::FILLER)).or(all.last());
        telling.or_else(|| ends.find(|&at| shows(at, Traits::HASH | Traits::LINK))).or(last)
    }

    /// Whether it has too few words to mean anything alone.
    pub fn is_terse(&self) -> bool {
        self.terms.len() <= tuning::TERSE_WORDS
    }

    /// Appends one piece, and gives its index.
    pub fn push(&mut self, text: &str, parent: Option<u32>, traits: Traits) -> u32 {
        let start = self.text.len() as u32;
        let first_term = self.terms.len();
        let traits = traits | words::scan(text, &mut self.terms);
        self.text.push_str(text);
        let own = &self.terms[first_term..];
        let wording = Term::of_all(own);
        let words = own.iter().filter(|term| !term.is_value());
        let template = Term::of_all(words.clone());
        let lead = Term::of_all(words.take(tuning::LEAD_WORDS));
        let text = start..self.text.len() as u32;
        let terms = first_term as u32..self.terms.len() as u32;
        self.list.push(Piece { text, terms, parent, traits, wording, template, lead, siblings: 1, field: None });
        self.list.len() as u32 - 1
    }

    /// Gives back the room that was taken for more pieces.
    pub fn shrink_to_fit(&mut self) {
        self.list.shrink_to_fit();
        self.text.shrink_to_fit();
        self.terms.shrink_to_fit();
    }

    /// Drops all pieces but this many at either end.
    pub fn keep_ends(&mut self, kept: usize) {
        if self.list.len() <= 2 * kept {
            return;
        }
        let mut ends = Self { is_partial: true, ..Self::default() };
        for piece in self.list[..kept].iter().chain(&self.list[self.list.len() - kept..]) {
            let at = ends.push(self.text(piece), None, piece.traits);
            ends.list[at as usize].field = piece.field;
        }
        ends.shrink_to_fit();
        *self = ends;
    }
}
