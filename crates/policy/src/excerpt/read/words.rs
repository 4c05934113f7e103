//! Words as hashes, and what the words of a line say about it.

pub(crate) use throughline_core::internal::words::plain;

use super::Traits;

/// A word, known by a hash of its lower case. Words that collide only blur a score.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Term(u32);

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

/// The terms of a text, in order.
pub(crate) fn terms(text: &str) -> Vec<Term> {
    let mut terms = Vec::new();
    scan(text, &mut terms);
    terms
}

/// Appends the terms of a text, and gives the traits that its words and signs show.
pub(crate) fn scan(text: &str, terms: &mut Vec<Term>) -> Traits {
    let bytes = text.as_bytes();
    let mut traits = Traits::empty();
    let mut previous: &[u8] = b"";
    let mut scanned = 0;
    let numbering = numbering(text);
    for (start, word) in plain(text) {
        let word = word.as_bytes();
        let is_value = word.iter().any(u8::is_ascii_digit);
        terms.push(Term::of(word, is_value));
        traits |= of_signs(&bytes[scanned..], start - scanned);
        scanned = start + word.len();

        let is_wide_character = word[0] >= 0xe0;
        if is_wide_character {
            continue;
        }
        let before = bytes[..start].last();
        if is_value {
            // The number of a list's item or of a line is no value.
            let is_place = word.iter().all(u8::is_ascii_digit)
                && matches!(bytes.get(scanned), Some(b'.' | b':' | b'-' | b')'))
                && (previous.is_empty() || before == Some(&b':'));
            let is_place = is_place || scanned <= numbering;
            if !is_place {
                traits |= Traits::VALUE | Traits::VALUES.when(traits.has(Traits::VALUE));
            }
            traits |= Traits::HASH.when(is_hash(word));
        } else if !matches!(before, Some(b'_' | b'.' | b'/' | b'-')) {
            traits |= cue(previous, word);
        }
        previous = word;
    }
    traits | of_signs(&bytes[scanned..], bytes.len() - scanned)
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

/// What the first `signs` bytes of a text show, which stand between two words.
fn of_signs(text: &[u8], signs: usize) -> Traits {
    let of_sign = |at: usize| match &text[at..] {
        [b'`', ..] | [b' ', b'-', b'-', b'a'..=b'z', ..] => Traits::LITERAL,
        [b':', b'/', b'/', ..] => Traits::LINK,
        [b'/', b'a'..=b'z' | b'A'..=b'Z', ..] => Traits::PATH,
        _ => Traits::empty(),
    };
    (0..signs).map(of_sign).collect()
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
        b"is" | b"are" | b"has" | b"uses" | b"lives" | b"runs" => Traits::STATEMENT,
        b"my" | b"our" => Traits::OWN,
        _ => Traits::default(),
    }
}
