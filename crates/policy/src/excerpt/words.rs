//! Words as hashes, and what the words of a line say about it.

use std::ops::{BitOr, BitOrAssign};

/// A word, known by a hash of its lower case. Words that collide only blur a score.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Term(u32);

impl Term {
    /// The size of a table with a slot for each term.
    pub const SLOTS: usize = 1 << 18;

    pub fn slot(self) -> usize {
        self.bit(Self::SLOTS)
    }

    /// Its place in a table of this size, which is a power of two.
    pub fn bit(self, size: usize) -> usize {
        (self.0 >> (32 - size.ilog2())) as usize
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

    fn of(word: &[u8], is_value: bool) -> Self {
        let stem = word.strip_suffix(b"s").filter(|stem| stem.len() > 2).unwrap_or(word);
        let hash =
            stem.iter().fold(0x811c_9dc5_u32, |hash, byte| (hash ^ u32::from(byte | 0x20)).wrapping_mul(0x0100_0193));
        Self((hash ^ hash >> 15).wrapping_mul(0x9e37_79b1) & !1 | u32::from(is_value))
    }
}

/// What a piece of text looks like.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Traits(u32);

impl Traits {
    /// Sentences, as against code or a log.
    pub const PROSE: Self = Self(1);
    /// It holds a number or an id.
    pub const VALUE: Self = Self(1 << 1);
    pub const FAILURE: Self = Self(1 << 2);
    /// Something was done or counted.
    pub const OUTCOME: Self = Self(1 << 3);
    /// A cause or a decision.
    pub const REASON: Self = Self(1 << 4);
    /// A standing rule, or something to remember.
    pub const RULE: Self = Self(1 << 5);
    /// It takes back something earlier.
    pub const REVISION: Self = Self(1 << 6);
    /// It only announces the next step.
    pub const NARRATION: Self = Self(1 << 7);
    pub const QUESTION: Self = Self(1 << 8);
    pub const HEADING: Self = Self(1 << 9);
    /// Source code or a diff.
    pub const CODE: Self = Self(1 << 10);
    /// One of many: a passing test, a stack frame, a line of a log or listing.
    pub const ROUTINE: Self = Self(1 << 11);
    /// It goes on from the piece before it, on the same line.
    pub const RUNS_ON: Self = Self(1 << 12);
    /// It stands in a fenced block.
    pub const FENCED: Self = Self(1 << 13);
    /// Something before it was cut off.
    pub const AFTER_GAP: Self = Self(1 << 14);
    /// It is an item of a list or a row of a table.
    pub const ITEM: Self = Self(1 << 15);

    /// It holds more than one number or id.
    pub const VALUES: Self = Self(1 << 16);
    /// It holds a commit's hash, or the like.
    pub const HASH: Self = Self(1 << 17);
    pub const PATH: Self = Self(1 << 18);
    pub const LINK: Self = Self(1 << 19);
    /// It names something exactly: in backticks, or as a command's flag.
    pub const LITERAL: Self = Self(1 << 20);

    /// It ends in a colon, and says little without what follows.
    pub const LEAD_IN: Self = Self(1 << 21);

    /// The user typed it, as against pasted it.
    pub const TYPED: Self = Self(1 << 22);

    /// Whether it has any of these.
    pub fn has(self, traits: Self) -> bool {
        self.0 & traits.0 != 0
    }

    /// These traits if the condition holds, else none.
    pub fn when(self, condition: bool) -> Self {
        if condition { self } else { Self::default() }
    }
}

impl BitOr for Traits {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl BitOrAssign for Traits {
    fn bitor_assign(&mut self, other: Self) {
        self.0 |= other.0;
    }
}

/// The terms of a text, in order.
pub(super) fn terms(text: &str) -> Vec<Term> {
    let mut terms = Vec::new();
    scan(text, &mut terms);
    terms
}

/// Appends the terms of a text, and gives the traits that its words show. In scripts without spaces each character is a
/// term.
pub(super) fn scan(text: &str, terms: &mut Vec<Term>) -> Traits {
    let (bytes, mut at, mut traits, mut previous) = (text.as_bytes(), 0, Traits::default(), &b""[..]);
    // Two-byte characters are the letters of alphabets.
    let in_word = |byte: u8| byte.is_ascii_alphanumeric() || (0x80..0xe0).contains(&byte);
    while let Some(&byte) = bytes.get(at) {
        let start = at;
        if byte >= 0xe0 {
            at += if byte >= 0xf0 { 4 } else { 3 };
            if text[start..at].starts_with(char::is_alphabetic) {
                terms.push(Term::of(&bytes[start..at], false));
            }
        } else if in_word(byte) {
            let mut is_value = false;
            while let Some(byte) = bytes.get(at).filter(|&&byte| in_word(byte)) {
                is_value |= byte.is_ascii_digit();
                at += 1;
            }
            let word = &bytes[start..at];
            terms.push(Term::of(word, is_value));
            let is_part = start > 0 && matches!(bytes[start - 1], b'_' | b'.' | b'/' | b'-');
            if is_value {
                let is_hash = (7..=40).contains(&word.len())
                    && word.iter().all(u8::is_ascii_hexdigit)
                    && word.iter().any(u8::is_ascii_alphabetic);
                // The number of a list's item or of a line is no value.
                let is_place = word.iter().all(u8::is_ascii_digit)
                    && matches!(bytes.get(at), Some(b'.' | b':' | b'-' | b')'))
                    && (previous.is_empty() || bytes[start - 1] == b':');
                traits |= (Traits::VALUE | Traits::VALUES.when(traits.has(Traits::VALUE))).when(!is_place)
                    | Traits::HASH.when(is_hash);
            } else if !is_part {
                traits |= cue(previous, word);
            }
            previous = word;
        } else {
            traits |= match &bytes[at..] {
                [b'`', ..] | [b' ', b'-', b'-', b'a'..=b'z', ..] => Traits::LITERAL,
                [b':', b'/', b'/', ..] => Traits::LINK,
                [b'/', b'a'..=b'z' | b'A'..=b'Z', ..] => Traits::PATH,
                _ => Traits::default(),
            };
            at += 1;
        }
    }
    traits
}

/// English cues only add to a score, so text in other languages is ranked by its shape and rare words alone.
fn cue(previous: &[u8], word: &[u8]) -> Traits {
    let mut lower = [0; 12];
    let Some(lower) = lower.get_mut(..word.len()) else { return Traits::default() };
    lower.iter_mut().zip(word).for_each(|(lower, byte)| *lower = byte | 0x20);
    let after = |words: &[&str]| words.iter().any(|word| previous.eq_ignore_ascii_case(word.as_bytes()));
    match &*lower {
        b"error" | b"errors" | b"failed" | b"fail" | b"fails" | b"failure" | b"failing" | b"fatal" | b"panic"
        | b"panicked" | b"exception" | b"denied" | b"refused" | b"rejected" | b"cannot" | b"unable" | b"invalid"
        | b"missing" | b"conflict" | b"warning" | b"expected" | b"unexpected" | b"undefined" => Traits::FAILURE,
        b"found" | b"exist" if after(&["not"]) => Traits::FAILURE,
        b"passed" | b"pass" | b"created" | b"merged" | b"pushed" | b"committed" | b"deleted" | b"removed"
        | b"installed" | b"published" | b"deployed" | b"fixed" | b"added" | b"total" | b"version" | b"closed"
        | b"saved" | b"renamed" | b"opened" => Traits::OUTCOME,
        b"because" | b"cause" | b"caused" | b"decided" | b"decision" | b"chose" | b"recommend" | b"bug"
        | b"problem" | b"means" | b"reason" | b"confirmed" | b"found" | b"default" | b"defaults" => Traits::REASON,
        b"never" | b"always" | b"must" | b"don" | b"dont" | b"avoid" | b"remember" | b"rule" | b"prefer"
        | b"forbidden" | b"important" | b"whenever" | b"ever" | b"note" | b"fyi" => Traits::RULE,
        b"not" if after(&["do", "should", "may"]) => Traits::RULE,
        b"sure" if after(&["make"]) => Traits::RULE,
        b"mind" if after(&["in"]) => Traits::RULE,
        b"now" if after(&["from"]) => Traits::RULE,
        b"forward" if after(&["going"]) => Traits::RULE,
        b"actually" | b"correction" | b"corrected" | b"wrong" | b"mistake" | b"mistaken" | b"misread" | b"instead"
        | b"reverted" | b"superseded" | b"disregard" | b"meant" | b"sorry" | b"incorrect" | b"outdated" => {
            Traits::REVISION
        }
        b"right" if after(&["re", "absolutely"]) => Traits::REVISION,
        b"catch" if after(&["good"]) => Traits::REVISION,
        b"changed" if after(&["has", "have"]) => Traits::REVISION,
        b"longer" if after(&["no"]) => Traits::REVISION,
        b"out" if after(&["turns", "turned", "ruled"]) => Traits::REVISION,
        b"that" if after(&["scratch", "forget"]) => Traits::REVISION,
        b"now" if after(&["is", "are"]) => Traits::REVISION,
        b"to" if after(&["changed", "moved", "switched"]) => Traits::REVISION,
        b"me" if after(&["let"]) => Traits::NARRATION,
        b"ll" | b"m" if after(&["i"]) => Traits::NARRATION,
        _ => Traits::default(),
    }
}
