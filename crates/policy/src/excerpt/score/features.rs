//! What is known of a piece when it is scored.

use throughline_core::Origin;

use super::relevance::Relevance;
use crate::{
    Cues,
    excerpt::{
        candidates::Candidates,
        read::{
            self, Passage, Traits,
            action::Purpose,
            pieces::Piece,
            words::{Term, TermFilter},
        },
    },
    kit::frame,
};

/// One piece of a message, which is a line or a sentence, and all that a [`Scorer`](super::Scorer) can judge it by.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Features<'a> {
    /// Its words, redacted.
    pub text: &'a str,
    /// Whose words they are.
    pub origin: Origin,
    /// Whether the user typed it, as against pasted it.
    pub is_typed: bool,
    /// Whether it holds a number or an id.
    pub has_value: bool,
    /// Whether it holds more than one.
    pub has_several_values: bool,
    /// Whether it holds a commit's hash, or the like.
    pub has_hash: bool,
    /// Whether it holds a path.
    pub has_path: bool,
    /// Whether it holds a link.
    pub has_link: bool,
    /// Whether it names something exactly: in backticks, or as a command's flag.
    pub has_literal: bool,
    /// Whether it holds a match of one of the user's anchor patterns.
    pub has_users_anchor: bool,
    /// Whether it says that something failed.
    pub tells_failure: bool,
    /// Whether it says that something was done or counted.
    pub tells_outcome: bool,
    /// Whether it gives a cause or a decision.
    pub tells_reason: bool,
    /// Whether it states a standing rule.
    pub is_rule: bool,
    /// Whether it takes back something earlier.
    pub is_correction: bool,
    /// Whether it announces the next step.
    pub is_narration: bool,
    /// Whether it asks something.
    pub is_question: bool,
    /// Whether it is a heading.
    pub is_heading: bool,
    /// Whether it ends in a colon.
    pub is_lead_in: bool,
    /// Whether it is source code or a diff.
    pub is_code: bool,
    /// Whether it stands in a fenced block.
    pub is_fenced: bool,
    /// Whether it is a passing test, a stack frame, or a line of a log or listing.
    pub is_routine: bool,
    /// Whether it goes on from the piece before it, on the same line.
    pub runs_on: bool,
    /// Whether it says nothing: a host's wrapper, a bare announcement, or noise.
    pub is_filler: bool,
    /// Whether the user's words hold beyond their turn, as a rule or a fact does and a request does not.
    pub is_standing: bool,
    /// Whether it is one field of a record in JSON.
    pub is_field: bool,
    /// Whether it is the field that tells its record from others.
    pub is_record_id: bool,
    /// Whether the user's request names that field or its value.
    pub is_asked_for: bool,
    /// Whether the agent or the user went on to name its value.
    pub is_used: bool,
    /// Whether they did so for the same field of any record.
    pub is_key_used: bool,
    /// Whether a later result gives the same field of the same record.
    pub is_replaced: bool,
    /// Whether it is from a file that was changed later.
    pub is_outdated: bool,

    /// How many bytes of its text come before it.
    pub offset: usize,
    /// How many pieces of its text come after it.
    pub pieces_after: usize,
    /// How many pieces of its text start as it does, itself included.
    pub siblings: usize,
    /// The length of its whole text, in bytes.
    pub source_bytes: usize,
    /// Whether its whole text is a few words, such as "yes, the second".
    pub source_is_terse: bool,
    /// Whether its text is a checkpoint that came from elsewhere.
    pub source_is_checkpoint: bool,

    /// What the call that it is in or answers was for.
    pub purpose: Option<Purpose>,
    /// Whether that call failed.
    pub call_failed: bool,
    /// Whether the same command worked later.
    pub worked_later: bool,
    /// How many of its words that call names, from 0 to 1. Rare words count more.
    pub named_by_call: f32,
    /// Whether a tool prints such a line over much of what it returns.
    pub is_boilerplate: bool,
    /// How many calls and requests came after it.
    pub age: usize,
    /// How many tokens of the history came after it.
    pub tokens_after: usize,
    /// How much it holds of the request that it came after, from 0 to 1.
    pub on_request: f32,
    /// How many texts of the history hold this very line.
    pub copies: usize,
    /// How many hold it with any values.
    pub look_alikes: usize,
    /// How much of the focus it holds, from 0 to 1.
    pub on_focus: f32,
    /// How much of the focus its whole text holds.
    pub source_on_focus: f32,
    /// Whether the checkpoint will hold a model's summary too.
    pub beside_summary: bool,
}

impl<'a> Features<'a> {
    /// The features of one line that stands alone, for a scorer's tests.
    pub fn of_line(text: &'a str, origin: Origin) -> Self {
        let passage = read::of_text(text, origin, None, Cues::none());
        let traits = passage.pieces.list.first().map_or(Traits::FILLER, |piece| piece.traits);
        Self::alone(text, traits, &passage)
    }

    /// What a piece's own traits and text tell.
    fn alone(text: &'a str, traits: Traits, passage: &Passage) -> Self {
        let pieces = &passage.pieces;
        Self {
            text,
            origin: passage.origin,
            is_typed: traits.has(Traits::TYPED),
            has_value: traits.has(Traits::VALUE),
            has_several_values: traits.has(Traits::VALUES),
            has_hash: traits.has(Traits::HASH),
            has_path: traits.has(Traits::PATH),
            has_link: traits.has(Traits::LINK),
            has_literal: traits.has(Traits::LITERAL),
            has_users_anchor: traits.has(Traits::USERS_ANCHOR),
            tells_failure: traits.has(Traits::FAILURE),
            tells_outcome: traits.has(Traits::OUTCOME),
            tells_reason: traits.has(Traits::REASON),
            is_rule: traits.has(Traits::RULE),
            is_correction: traits.has(Traits::REVISION),
            is_narration: traits.has(Traits::NARRATION),
            is_question: traits.has(Traits::QUESTION),
            is_heading: traits.has(Traits::HEADING),
            is_lead_in: traits.has(Traits::LEAD_IN),
            is_code: traits.has(Traits::CODE),
            is_fenced: traits.has(Traits::FENCED),
            is_routine: traits.has(Traits::ROUTINE),
            runs_on: traits.has(Traits::RUNS_ON),
            is_filler: traits.has(Traits::FILLER),
            is_standing: false,
            is_field: false,
            is_record_id: traits.has(Traits::RECORD),
            is_asked_for: false,
            is_used: false,
            is_key_used: false,
            is_replaced: false,
            is_outdated: false,
            offset: 0,
            pieces_after: 0,
            siblings: 1,
            source_bytes: passage.bytes,
            source_is_terse: pieces.is_terse(),
            source_is_checkpoint: pieces.list.first().is_some_and(|first| pieces.text(first).starts_with(frame::OPEN)),
            purpose: None,
            call_failed: false,
            worked_later: false,
            named_by_call: 0.0,
            is_boilerplate: false,
            age: 0,
            tokens_after: 0,
            on_request: 0.0,
            copies: 1,
            look_alikes: 1,
            on_focus: 0.0,
            source_on_focus: 0.0,
            beside_summary: false,
        }
    }
}

/// The features of each candidate of one source.
pub(super) fn of_source<'a>(
    candidates: &'a Candidates<'a>,
    relevance: &'a Relevance,
    index: usize,
    focus: &'a [Term],
    beside_summary: bool,
) -> impl Iterator<Item = Features<'a>> {
    let source = &candidates.sources[index];
    let request = if source.origin() == Origin::Tool { relevance.request_before(index) } else { &[] };
    let pieces = &source.passage.pieces;
    let partner = source.partner.map(|partner| candidates.sources[partner].passage);
    let call_failed = source.passage.failed || partner.is_some_and(|partner| partner.failed);
    let call = partner.filter(|_| source.origin() == Origin::Tool);
    let headline = call.map(|call| call.pieces.terms(&call.pieces.list[0])).unwrap_or_default();
    let request = Sought::new(request);
    let headline = Sought::new(headline);
    let worked_later = candidates.sources[candidates.entry(index)].worked_at.is_some();
    let source_on_focus = share(candidates, focus, pieces.all_terms());

    let in_text = move |at: usize, piece: &'a Piece| Features {
        is_standing: piece.traits.has(Traits::TYPED) && candidates.is_standing(source.ids.start + at),
        is_outdated: source.changed_at.is_some(),
        tokens_after: source.tokens_after,
        on_request: on_request(&request, pieces.terms(piece)),
        offset: piece.offset(),
        pieces_after: pieces.list.len() - 1 - at,
        siblings: piece.siblings as usize,
        purpose: source.purpose,
        call_failed,
        worked_later,
        named_by_call: named_by(candidates, &headline, pieces.terms(piece)),
        is_boilerplate: candidates.is_boilerplate(source, at),
        age: source.age,
        copies: candidates.copies(piece),
        look_alikes: candidates.look_alikes(piece),
        on_focus: share(candidates, focus, pieces.terms(piece)),
        source_on_focus,
        beside_summary,
        ..Features::alone(pieces.text(piece), piece.traits, source.passage)
    };
    source.pieces().iter().enumerate().map(move |(at, piece)| match pieces.key_and_value(piece) {
        None => in_text(at, piece),
        Some((key, value)) => Features {
            is_field: true,
            is_asked_for: relevance.is_asked_for(index, key, value),
            is_used: relevance.is_used(index, value),
            is_key_used: relevance.is_key_used(key),
            is_replaced: relevance.is_replaced(index, piece, key),
            ..in_text(at, piece)
        },
    })
}

/// A few terms that many pieces are searched for.
struct Sought<'a> {
    terms: &'a [Term],
    filter: TermFilter,
}

impl<'a> Sought<'a> {
    fn new(terms: &'a [Term]) -> Self {
        Self { terms, filter: TermFilter::of(terms) }
    }
}

/// One word in common is chance, and a longer request has more of those.
fn on_request(request: &Sought<'_>, terms: &[Term]) -> f32 {
    if request.filter.most_among(terms) <= 1 {
        return 0.0;
    }
    let shared = request.terms.iter().filter(|term| terms.contains(term)).count();
    (shared.saturating_sub(1) as f32 / (request.terms.len() as f32 + 2.0).sqrt()).min(1.0)
}

fn named_by(candidates: &Candidates<'_>, headline: &Sought<'_>, terms: &[Term]) -> f32 {
    if headline.filter.most_among(terms) == 0 { 0.0 } else { share(candidates, terms, headline.terms) }
}

/// How much of `wanted` the terms hold, by rarity, from 0 to 1.
fn share(candidates: &Candidates<'_>, wanted: &[Term], terms: &[Term]) -> f32 {
    if terms.is_empty() {
        return 0.0;
    }
    let mut held = 0.0;
    let mut all = f32::EPSILON;
    for term in wanted {
        let rarity = candidates.rarity(*term);
        all += rarity;
        if terms.contains(term) {
            held += rarity;
        }
    }
    held / all
}
