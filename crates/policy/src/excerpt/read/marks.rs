//! What a piece shows only beside the others of its text: whether the user typed it, and whether it is filler.

use throughline_core::Origin;

use super::{
    Traits, languages,
    pieces::{Piece, Pieces},
    shape::is_transfer_noise,
};
use crate::Cues;

/// A user's message with more than this of code and logs holds a paste.
const PASTE_BYTES: usize = 600;
/// Nobody types more than this in one message, so the middle of a longer one was pasted.
const TYPED_BYTES: usize = 12_000;
/// A longer message that opens with a tag was written by a program.
const GENERATED_BYTES: usize = 2_000;
/// More routine lines of one kind than this, such as passing tests, are not worth even spare room.
const NOISE_LINES: u32 = 8;
/// A first or last line shorter than this is the user's own, even around a paste.
const REMARK_BYTES: usize = 200;
const SCRAP_WORDS: usize = 3;
/// No more words than this before an announcement only lead up to it.
const PREAMBLE_WORDS: usize = 4;

/// Completes the traits of a text's pieces, and counts their siblings.
pub(crate) fn mark(pieces: &mut Pieces, origin: Origin, cues: &Cues) {
    if cues != Cues::none() {
        mark_cues(pieces, cues);
    }
    if origin == Origin::User {
        mark_languages(pieces);
        mark_typed(pieces);
    }
    let siblings = pieces.siblings();
    let says_nothing = says_nothing(pieces, origin);
    for (at, piece) in pieces.list.iter_mut().enumerate() {
        piece.siblings = if piece.field.is_some() { 1 } else { siblings[at] };
        let is_routine = piece.traits.has(Traits::ROUTINE) && !piece.traits.has(Traits::FAILURE);
        let is_noise = is_routine && piece.siblings > NOISE_LINES;
        piece.traits |= Traits::FILLER.when(is_noise || says_nothing[at]);
    }
}

fn mark_cues(pieces: &mut Pieces, cues: &Cues) {
    for at in 0..pieces.list.len() {
        let text = pieces.text(&pieces.list[at]);
        let traits = Traits::RULE.when(cues.marks_rule(text))
            | Traits::REVISION.when(cues.marks_correction(text))
            | Traits::USERS_ANCHOR.when(cues.anchors_in(text).next().is_some());
        pieces.list[at].traits |= traits;
    }
}

fn mark_languages(pieces: &mut Pieces) {
    for at in 0..pieces.list.len() {
        let piece = &pieces.list[at];
        if piece.traits.has(Traits::PROSE) && piece.offset() < TYPED_BYTES {
            let traits = languages::traits_of(pieces.text(piece));
            pieces.list[at].traits |= traits;
        }
    }
}

/// Marks what the user typed rather than pasted.
fn mark_typed(pieces: &mut Pieces) {
    let bytes: usize = pieces.list.iter().map(Piece::bytes).sum();
    // Not every format tells what a host or a hook wrote in the user's role.
    let is_generated = bytes > GENERATED_BYTES && pieces.list.first().is_some_and(|first| is_tag(pieces.text(first)));
    if is_generated {
        return;
    }
    let looks_pasted =
        |piece: &Piece| !piece.traits.has(Traits::PROSE) || piece.traits.has(Traits::ROUTINE | Traits::CODE);
    let pasted_bytes: usize = pieces.list.iter().filter(|piece| looks_pasted(piece)).map(Piece::bytes).sum();
    let last = pieces.list.len().saturating_sub(1);
    for (at, piece) in pieces.list.iter_mut().enumerate() {
        let is_remark = piece.traits.has(Traits::RULE) || ((at == 0 || at == last) && piece.bytes() < REMARK_BYTES);
        let is_amid = piece.offset() > TYPED_BYTES && bytes - piece.offset() > TYPED_BYTES / 4;
        let is_pasted = is_amid || (pasted_bytes > PASTE_BYTES && looks_pasted(piece));
        piece.traits |= Traits::TYPED.when(is_remark || !is_pasted);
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
            Origin::Tool | Origin::Call if is_scrap(pieces, piece) => true,
            Origin::Tool => is_transfer_noise(pieces.text(piece)),
            _ => is_wrapper,
        })
    });
    judged.collect()
}

/// Whether it means nothing apart from its neighbours: a word or two of code, or a file's line in a diff's statistics.
fn is_scrap(pieces: &Pieces, piece: &Piece) -> bool {
    let text = pieces.text(piece);
    let is_statistic = text.ends_with(['+', '-']) && text.contains(" | ");
    let is_import = text.starts_with("import ") || (text.starts_with('"') && !text.contains(' '));
    let is_bare =
        pieces.terms(piece).len() <= SCRAP_WORDS && piece.traits.has(Traits::CODE) && !piece.traits.has(Traits::VALUE);
    piece.field.is_none() && (is_statistic || is_import || is_bare)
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
