//! What is known of a piece when it is scored.

use throughline_core::Origin;

use super::relevance::Relevance;
use crate::{
    Cues,
    excerpt::{
        read::{self, Passage, Traits, action::Purpose, words::Term},
        timeline::Timeline,
    },
};

/// One piece of a message, which is a line, a sentence or a field, and all that a [`Scorer`](super::Scorer) can judge it
/// by.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Features<'a> {
    /// Its words, redacted.
    pub text: &'a str,
    /// Whose words they are.
    pub origin: Origin,
    /// Whether the user typed it, as against pasted it.
    pub is_typed: bool,
    /// Whether the user's words hold beyond their turn, as a rule or a fact does and a request does not.
    pub is_standing: bool,
    /// Whether it is one field of a record in JSON.
    pub is_field: bool,
    /// Whether the call that it is in or answers failed.
    pub call_failed: bool,
    /// The length of its whole text, in bytes.
    pub source_bytes: usize,
    /// How many bytes of that text come before it.
    pub offset: usize,
    /// How many calls and requests came after it.
    pub age: usize,
    /// How many tokens of the history came after it.
    pub tokens_after: usize,
    /// How much it holds of the request that it came after, from 0 to 1.
    pub on_request: f32,
    /// How much it holds of the focus, from 0 to 1.
    pub on_focus: f32,

    pub(super) traits: Traits,
    pub(super) purpose: Option<Purpose>,
    /// Whether its text stands for earlier messages, of which it may be all that is left.
    pub(super) is_in_summary: bool,
    /// Whether a later result gives it anew.
    pub(super) is_replaced: bool,
    /// Whether it is a field that a later call names.
    pub(super) is_used: bool,
    /// Whether most results of its kind have all of its words.
    pub(super) is_stock: bool,
    /// How many pieces of its text start as it does.
    pub(super) siblings: usize,
    /// How many texts hold this very line, and how many hold it with any values. The first of those counts as alone.
    pub(super) copies: usize,
    pub(super) look_alikes: usize,
}

impl<'a> Features<'a> {
    /// The features of one line that stands alone, for a scorer's tests.
    pub fn of_line(text: &'a str, origin: Origin) -> Self {
        let passage = read::of_text(text, origin, None, Cues::none());
        let traits = passage.pieces.list.first().map_or(Traits::FILLER, |piece| piece.traits);
        Self::alone(text, traits, &passage)
    }

    fn alone(text: &'a str, traits: Traits, passage: &Passage) -> Self {
        Self {
            text,
            origin: passage.origin,
            is_typed: traits.has(Traits::TYPED),
            is_standing: false,
            is_field: false,
            call_failed: false,
            source_bytes: passage.bytes,
            offset: 0,
            age: 0,
            tokens_after: 0,
            on_request: 0.0,
            on_focus: 0.0,
            traits,
            purpose: None,
            is_in_summary: passage.is_summary,
            is_replaced: false,
            is_used: false,
            is_stock: false,
            siblings: 1,
            copies: 1,
            look_alikes: 1,
        }
    }
}

/// The features of each candidate of one source.
pub(super) fn of_source<'a>(
    timeline: &'a Timeline<'a>,
    relevance: &'a Relevance,
    index: usize,
    focus: &'a [Term],
) -> impl Iterator<Item = Features<'a>> {
    let source = &timeline.sources[index];
    let pieces = &source.passage.pieces;
    let is_result = source.origin() == Origin::Tool;
    source.ids.clone().zip(source.pieces()).map(move |(id, piece)| {
        let terms = pieces.terms(piece);
        let is_first = piece.field.is_none() && timeline.is_first_with(index, piece);
        Features {
            is_standing: piece.traits.has(Traits::TYPED) && timeline.is_standing(id),
            is_field: piece.field.is_some(),
            call_failed: source.failed(),
            offset: piece.offset(),
            age: source.age,
            tokens_after: source.tokens_after,
            on_request: if is_result { relevance.on_request(index, pieces, piece) } else { 0.0 },
            on_focus: share(timeline, focus, terms),
            purpose: source.purpose(),
            is_replaced: (source.origin() == Origin::User && source.repeated_by.is_some())
                || relevance.is_replaced(index, piece),
            is_used: relevance.is_used(index, pieces, piece),
            is_stock: timeline.is_stock(source, terms),
            siblings: piece.siblings as usize,
            copies: timeline.copies(piece),
            look_alikes: if is_first { timeline.copies(piece) } else { timeline.look_alikes(piece) },
            ..Features::alone(pieces.text(piece), piece.traits, source.passage)
        }
    })
}

/// How much of `wanted` the terms hold, by rarity, from 0 to 1.
fn share(timeline: &Timeline<'_>, wanted: &[Term], terms: &[Term]) -> f32 {
    let held: f32 = wanted.iter().filter(|term| terms.contains(term)).map(|term| timeline.rarity(*term)).sum();
    if held == 0.0 { 0.0 } else { held / wanted.iter().map(|term| timeline.rarity(*term)).sum::<f32>() }
}
