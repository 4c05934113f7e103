//! Words as hashes, and what the words of a line say about it.

pub(crate) use throughline_core::words::plain;

use super::{Traits, hints};

/// A word, known by a hash of its lower case. Words that collide only blur a score.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Term(u32);

impl Term {
    /// The size of a table with a slot for each term.
    pub const SLOTS: usize = 1 << 18;

    pub fn slot(self) -> usize {
        (self.0 >> (32 - Self::SLOTS.ilog2())) as usize
    }

    /// Whether it holds a digit.
    pub fn is_value(self) -> bool {
        self.0 & 1 == 1
    }

    /// The term for this one followed by `next`.
    pub fn then(self, next: Self) -> Self {
        Self((self.0.rotate_left(13) ^ next.0).wrapping_mul(0x9e37_79b1))
    }

    /// One term for all of these.
    pub fn of_all<'a>(terms: impl IntoIterator<Item = &'a Self>) -> Self {
        terms.into_iter().fold(Self(2), |all, term| all.then(*term))
    }

    #[inline]
    pub fn of(word: &[u8]) -> Self {
        let is_plural = word.len() > 3 && word.last() == Some(&b's');
        let mut hash = 0x811c_9dc5_u32;
        let mut is_value = false;
        for &byte in &word[..word.len() - usize::from(is_plural)] {
            hash = (hash ^ u32::from(byte | 0x20)).wrapping_mul(0x0100_0193);
            is_value |= byte.is_ascii_digit();
        }
        Self((hash ^ hash >> 15).wrapping_mul(0x9e37_79b1) & !1 | u32::from(is_value))
    }
}

/// The terms of a text, in order.
pub(crate) fn terms(text: &str) -> Vec<Term> {
    plain(text).map(|(_, word)| Term::of(word.as_bytes())).collect()
}

/// Appends the terms of a text, and gives the traits that its words and signs show.
pub(crate) fn scan(text: &str, terms: &mut Vec<Term>) -> Traits {
    let bytes = text.as_bytes();
    let mut traits = of_signs(bytes);
    let mut previous: &[u8] = b"";
    let numbering = numbering(text);
    for (start, word) in plain(text) {
        let word = word.as_bytes();
        let end = start + word.len();
        let term = Term::of(word);
        terms.push(term);

        let before = bytes[..start].last();
        if term.is_value() {
            // The number of a list's item or of a line is no value.
            let is_place = word.iter().all(u8::is_ascii_digit)
                && matches!(bytes.get(end), Some(b'.' | b':' | b'-' | b')'))
                && (previous.is_empty() || before == Some(&b':'));
            if !is_place && end > numbering {
                traits |= Traits::VALUE | Traits::VALUES.when(traits.has(Traits::VALUE));
            }
            traits |= Traits::HASH.when(is_hash(word));
        } else if !matches!(before, Some(b'_' | b'.' | b'/' | b'-')) {
            traits |= hints::of_english(previous, word, term);
        }
        previous = word;
    }
    traits
}

/// Where the number ends that a line of code or an item of an outline starts with, as in `41 + let` and `- 2.1 Setup`.
fn numbering(line: &str) -> usize {
    let item = line.trim_start_matches([' ', '-', '#']);
    let rest = item.trim_start_matches(|letter: char| letter.is_ascii_digit() || letter == '.');
    let is_heading = item.len() < line.len() && matches!(rest.as_bytes(), [b' ', b'A'..=b'Z', b'a'..=b'z', ..]);
    let is_code =
        rest.starts_with(" +") || rest.starts_with(" -") || (rest.starts_with(' ') && rest.ends_with([';', '{']));
    if is_heading || is_code { line.len() - rest.len() } else { 0 }
}

fn is_hash(word: &[u8]) -> bool {
    (7..=40).contains(&word.len()) && word.iter().all(u8::is_ascii_hexdigit) && word.iter().any(u8::is_ascii_alphabetic)
}

/// What the signs between a text's words show.
fn of_signs(text: &[u8]) -> Traits {
    let of_sign = |at: usize| match text.split_at(at) {
        (_, [b'`', ..]) | ([.., b' '], [b'-', b'-', b'a'..=b'z', ..]) => Traits::LITERAL,
        ([.., b':'], [b'/', b'/', ..]) => Traits::LINK,
        (_, [b'/', b'a'..=b'z' | b'A'..=b'Z', ..]) => Traits::LITERAL,
        _ => Traits::empty(),
    };
    memchr::memchr3_iter(b'`', b'-', b'/', text).map(of_sign).collect()
}
