//! Fitting text of any size to a window.

use throughline_core::{O200k, TokenCounter, text};

/// A piece's line break or label.
const PIECE_TOKENS: usize = 2;
const LABEL_TOKENS: usize = 10;
/// The record's tags, the closing request, and a chat template.
const FRAME_TOKENS: usize = 50;
/// What a model may spend on reasoning before it writes.
const REASONING_TOKENS: usize = 2_048;
const MIN_INPUT_TOKENS: usize = 100;
const CONTINUED: &str = "[the entry above goes on] ";

/// A round, a part of one, or a summary of several.
pub(crate) struct Piece {
    pub text: String,
    pub tokens: usize,
    pub is_summary: bool,
}

impl Piece {
    pub fn new(text: impl Into<String>, is_summary: bool) -> Self {
        let text = text.into();
        let frame = if is_summary { LABEL_TOKENS + text.lines().count() } else { PIECE_TOKENS };
        Self { tokens: O200k.count(&text) + frame, text, is_summary }
    }

    /// The same text in pieces of at most `room` tokens.
    fn split(self, room: usize, into: &mut Vec<Self>) {
        if self.tokens <= room {
            return into.push(self);
        }
        let mut rest = &*self.text;
        let mut label = "";
        let usual = (self.text.len() as u128 * room as u128 / self.tokens as u128) as usize * 4 / 5;
        while !rest.is_empty() {
            let mut bytes = usual;
            let (piece, taken) = loop {
                let head = text::head(rest, bytes.max(4));
                let piece = Piece::new(format!("{label}{head}"), self.is_summary);
                if piece.tokens <= room || bytes <= 4 {
                    break (piece, head.len());
                }
                bytes /= 2;
            };
            into.push(piece);
            rest = &rest[taken..];
            label = CONTINUED;
        }
    }
}

pub(crate) fn tokens(pieces: &[Piece]) -> usize {
    pieces.iter().map(|piece| piece.tokens).sum()
}

/// All of the pieces, in order, in chunks of at most `room` tokens.
pub(crate) fn pack(pieces: Vec<Piece>, room: usize) -> Vec<Vec<Piece>> {
    let mut small = Vec::new();
    pieces.into_iter().for_each(|piece| piece.split(room, &mut small));
    let mut chunks = Vec::<Vec<_>>::new();
    let mut used = 0;
    for piece in small {
        used += piece.tokens;
        match chunks.last_mut() {
            Some(chunk) if used <= room => chunk.push(piece),
            _ => {
                used = piece.tokens;
                chunks.push(vec![piece]);
            }
        }
    }
    chunks
}

/// How one request shares a window.
#[derive(Clone, Copy)]
pub(crate) struct Room {
    pub input: usize,
    /// The size that is asked for.
    pub summary: usize,
    /// The size at which the reply is cut off.
    pub cap: usize,
    /// The instructions and the frame.
    pub fixed: usize,
}

impl Room {
    /// A tenth stays free, since the model's tokenizer is not ours. `None` if no useful input fits.
    pub fn of(window: usize, instructions: usize, wanted: usize) -> Option<Self> {
        let summary = wanted.min(window / 6);
        let fixed = instructions + FRAME_TOKENS;
        let cap = (2 * summary + REASONING_TOKENS).min(window / 4);
        let input = (window - window / 10).checked_sub(cap + fixed).filter(|&input| input >= MIN_INPUT_TOKENS)?;
        Some(Self { input, summary, cap, fixed })
    }

    /// For each of this many chunks: small enough for one merge where that leaves each something to say.
    pub fn for_chunks(self, chunks: usize) -> Self {
        let share = (self.input * 4 / 5 / chunks.max(1)).clamp(self.input / 12, self.input / 3);
        Self { summary: self.summary.min(share), ..self }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn packing_loses_nothing_and_overfills_nothing() {
        let rounds =
            ["short".to_owned(), "日本語のログ".repeat(400), "a line of a log\n".repeat(300), "end".to_owned()];
        let chunks = pack(rounds.iter().map(|round| Piece::new(round.as_str(), false)).collect(), 120);
        assert!(chunks.iter().all(|chunk| tokens(chunk) <= 120));
        let joined: String = chunks.iter().flatten().map(|piece| piece.text.trim_start_matches(CONTINUED)).collect();
        assert_eq!(joined, rounds.concat());
    }
}
