//! How much a piece matters for each of its tokens, before asking whether it says anything new.
//!
//! Worth is a product of factors, each of which is 1 where it does not apply. Only their ratios matter.

use throughline_core::Origin;

use super::{
    action::Purpose,
    board::{Board, Source},
    pieces::{Piece, Pieces},
    shape::is_transfer_noise,
    words::{Term, Traits},
};
use crate::frame;

/// A user's message with more than this of code and logs holds a paste.
const PASTE_BYTES: usize = 600;
/// Nobody types more than this in one message, so the middle of a longer one was pasted.
const TYPED_BYTES: usize = 12_000;
/// A longer message that opens with a tag was written by a program.
const GENERATED_BYTES: usize = 2_000;
/// More routine lines of one kind than this, such as passing tests, are not worth even spare room.
const NOISE_LINES: usize = 8;
/// A first or last line shorter than this is the user's own, even around a paste.
const REMARK_BYTES: usize = 200;
/// No more words than this before an announcement only lead up to it.
const PREAMBLE_WORDS: usize = 4;

/// Exact things, failures and reasons are what is asked for later.
const ANY: &[(Traits, f32)] = &[
    (Traits::VALUE, 2.0),
    (Traits::VALUES, 1.5),
    (Traits::HASH, 1.7),
    (Traits::PATH, 1.4),
    (Traits::LINK, 1.4),
    (Traits::LITERAL, 1.4),
    (Traits::FAILURE, 1.7),
    (Traits::OUTCOME, 1.4),
    (Traits::REASON, 1.6),
    (Traits::HEADING, 0.3),
    (Traits::LEAD_IN, 0.6),
    (Traits::ROUTINE, 0.4),
];
/// These decide only when not all that the user typed can stay.
const TYPED: &[(Traits, f32)] =
    &[(Traits::RULE, 6.0), (Traits::VALUE, 3.0), (Traits::REVISION, 1.5), (Traits::QUESTION, 0.4)];
const SAID: &[(Traits, f32)] =
    &[(Traits::REVISION, 1.4), (Traits::NARRATION, 0.85), (Traits::QUESTION, 0.6), (Traits::FENCED, 0.7)];
const INJECTED: &[(Traits, f32)] = &[(Traits::RULE, 2.0), (Traits::CODE, 0.3), (Traits::FENCED, 0.3)];
const OUTPUT: &[(Traits, f32)] = &[(Traits::RUNS_ON, 0.7)];

/// Gives each piece the part of its worth that its own text decides, and marks what the user typed rather than pasted.
pub(super) fn weigh(pieces: &mut Pieces, origin: Origin) {
    let is_pasted =
        |piece: &Piece| !piece.traits.has(Traits::PROSE) || piece.traits.has(Traits::ROUTINE | Traits::CODE);
    let pasted = || pieces.list.iter().filter(|piece| is_pasted(piece)).map(Piece::bytes).sum::<usize>();
    let has_paste = origin == Origin::User && pasted() > PASTE_BYTES;
    let bytes: usize = pieces.list.iter().map(Piece::bytes).sum();
    // Not every format tells what a host or a hook wrote in the user's role.
    let is_generated = bytes > GENERATED_BYTES && pieces.list.first().is_some_and(|first| is_tag(pieces.text(first)));
    let siblings = pieces.siblings();
    let is_empty = says_nothing(pieces, origin);
    let (last, mut offset) = (pieces.list.len().saturating_sub(1), 0);
    for (at, piece) in pieces.list.iter_mut().enumerate() {
        let by = |factors: &[(Traits, f32)]| -> f32 {
            factors.iter().filter(|(which, _)| piece.traits.has(*which)).map(|(_, factor)| factor).product()
        };
        // Texts lead with what matters, outputs also end with it, and one line of many alike says little.
        let depth = 1.0 + offset as f32 / 300.0;
        let ending = 1.0 + 1.0 / (3 + last - at) as f32;
        let general = by(ANY) / (siblings[at] as f32).cbrt();
        let is_remark = piece.traits.has(Traits::RULE) || ((at == 0 || at == last) && piece.bytes() < REMARK_BYTES);
        let is_amid = offset > TYPED_BYTES && bytes - offset > TYPED_BYTES / 4;
        let is_typed =
            origin == Origin::User && !is_generated && (is_remark || !(is_amid || (has_paste && is_pasted(piece))));
        let is_noise =
            piece.traits.has(Traits::ROUTINE) && !piece.traits.has(Traits::FAILURE) && siblings[at] > NOISE_LINES;
        piece.merit = match origin {
            Origin::User if is_typed => by(TYPED) / (siblings[at] as f32).cbrt(),
            _ if is_noise || is_empty[at] => 0.0,
            Origin::Assistant => general * by(SAID) / depth.sqrt(),
            Origin::Injected => general * by(INJECTED),
            _ => general * by(OUTPUT) * ending / depth.sqrt().sqrt(),
        };
        piece.traits |= Traits::TYPED.when(is_typed);
        offset += piece.bytes();
    }
}

/// For each piece, whether it is not worth even spare room: a host's wrapper, a bare announcement, or a transfer's noise.
fn says_nothing(pieces: &Pieces, origin: Origin) -> Vec<bool> {
    let facts = Traits::VALUE | Traits::FAILURE;
    let exact = facts | Traits::PATH | Traits::LINK | Traits::LITERAL | Traits::REASON | Traits::REVISION;
    let lines = pieces.list.chunk_by(|_, next| next.traits.has(Traits::RUNS_ON));
    let judged = lines.flat_map(|line| {
        let is_wrapper = origin == Origin::Injected
            && pieces.text(&line[0]).starts_with('<')
            && pieces.text(&line[line.len() - 1]).ends_with('>')
            && !line.iter().any(|piece| piece.traits.has(facts));
        line.iter().map(move |piece| match origin {
            Origin::Assistant => {
                piece.traits.has(Traits::NARRATION) && !piece.traits.has(exact) && only_announces(pieces.text(piece))
            }
            Origin::Tool => is_transfer_noise(pieces.text(piece)),
            _ => is_wrapper,
        })
    });
    judged.collect()
}

/// Whether "let me" follows a few words at most, which deny nothing.
fn only_announces(text: &str) -> bool {
    let before = text.split_once("Let me ").or_else(|| text.split_once("let me ")).map(|(before, _)| before);
    before.is_some_and(|before| {
        before.split_whitespace().count() <= PREAMBLE_WORDS && !before.contains("n't") && !before.contains(" not ")
    })
}

fn is_tag(line: &str) -> bool {
    matches!(line.as_bytes(), [b'<' | b'[', b'a'..=b'z', ..])
}

/// The worth of each folded piece.
pub(super) fn of_pieces(board: &Board<'_>, focus: &[Term], has_summary: bool) -> Vec<f32> {
    const ON_FOCUS: f32 = 8.0;
    let mut worth = Vec::with_capacity(board.pieces());
    for source in &board.sources[..board.folded] {
        let pieces = &source.passage.pieces;
        // The latest steps explain the tail.
        let recency = 1.0 + 0.4 / (1.0 + source.age as f32 / 30.0);
        // A summary covers dialogue well and tools' results badly.
        let summarized = if has_summary && source.origin() == Origin::Assistant { 0.6 } else { 1.0 };
        let whole = of_source(board, source) * recency * summarized * (1.0 + share(board, focus, pieces.all_terms()));
        let call =
            source.partner.filter(|_| source.origin() == Origin::Tool).map(|call| &board.sources[call].passage.pieces);
        let asked = call.map_or(&[][..], |call| call.terms(&call.list[0]));
        worth.extend(source.pieces().iter().enumerate().map(|(at, piece)| {
            let terms = pieces.terms(piece);
            let own = whole * piece.merit * (1.0 + ON_FOCUS * share(board, focus, terms));
            if piece.traits.has(Traits::TYPED) {
                return own;
            } else if board.is_boilerplate(source, at) {
                return 0.0;
            }
            // A line that comes up again and again matters. One of many from a template does not.
            let copies = board.copies(piece);
            let salience = (copies.min(8.0) / (board.repeats(piece) / copies).max(1.0)).sqrt();
            let answers_call = if asked.is_empty() { 0.0 } else { share(board, terms, asked) };
            own * salience * (1.0 + answers_call)
        }));
    }
    worth
}

/// How much of `wanted` the terms hold, by rarity, from 0 to 1.
fn share(board: &Board<'_>, wanted: &[Term], terms: &[Term]) -> f32 {
    let (held, all) = wanted.iter().fold((0.0, f32::EPSILON), |(held, all), term| {
        let rarity = board.rarity(*term);
        (if terms.contains(term) { held + rarity } else { held }, all + rarity)
    });
    held / all
}

/// A short result is read whole, and a long one skimmed, so worth falls with length.
fn of_source(board: &Board<'_>, source: &Source<'_>) -> f32 {
    let pieces = &source.passage.pieces;
    let brevity = (1.0 + source.passage.bytes as f32 / 400.0).powf(-0.45);
    let failed = source.passage.failed || source.partner.is_some_and(|partner| board.sources[partner].passage.failed);
    match (source.origin(), source.purpose) {
        (Origin::User, _) if pieces.is_terse() => 1.0,
        (Origin::User, _) => 2.0 * brevity,
        (Origin::Assistant, _) => 2.0,
        // A checkpoint from elsewhere is all that is left of what it stood for.
        (Origin::Injected, _)
            if pieces.list.first().is_some_and(|first| pieces.text(first).starts_with(frame::OPEN)) =>
        {
            3.0
        }
        (Origin::Injected, _) => 0.5 * brevity.sqrt(),
        (_, Some(Purpose::Recall | Purpose::Plan)) => 0.0,
        // Of an edit that worked, only what it wrote is news. Of one that failed, only why.
        (origin, Some(Purpose::Write)) if failed == (origin == Origin::Call) => 0.0,
        (Origin::Call, Some(Purpose::Look)) => 0.7 * brevity,
        (Origin::Call, _) => 1.1 * brevity,
        (_, Some(Purpose::Look | Purpose::Write)) => 1.0 * brevity,
        (_, Some(Purpose::Run | Purpose::Test)) if failed => 3.6 * brevity,
        (_, Some(Purpose::Run | Purpose::Test)) => 2.1 * brevity,
        _ => 1.4 * brevity,
    }
}
