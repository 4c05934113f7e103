//! From text to terms. Passages and queries go through the same steps.
//!
//! What finds what:
//!
//! | In the history | Found by |
//! |---|---|
//! | A SHA | the whole of it, or its first 5 characters or more; a short SHA also by the full one |
//! | `src/billing/invoice_total.rs` | the path, or any of its parts |
//! | `parseHTTPResponse` | `parse_http_response`, `parse-http-response`, `http response` |
//! | `#123`, `10.0.3.17`, `E0502`, emoji | themselves |
//! | `Réservé`, `Straße` | `reserve`, `strasse`: case, accents and vowel points do not count |
//! | `12,480.00`, `12.480,00`, `12 480` | `12480`, or any of these |
//! | `+61 455 501 992` | its digits in any grouping, also without the country's code |
//! | `Haftpflichtversicherung` | `Versicherung`: a word of 12 letters, or 7 with a capital, is found by its last part |
//! | A message's day (UTC), or its speaker | `2026-03-05`, or the name |
//! | English, Russian, Greek and Arabic words | their other forms, by Snowball's stemmers |
//! | Words of other languages | a word that no passage has stands for all that begin nearly as it does |
//! | Chinese, Japanese, Korean, Thai, Lao, Khmer, Burmese | characters and pairs of characters, composed or not |
//!
//! A number that follows another after one space is read as a further group of it, and then found only as it is
//! written.

use std::borrow::Cow;

use rustc_hash::FxHashMap;
use tantivy::tokenizer::{Language, RawTokenizer, Stemmer, TextAnalyzer};
use throughline_core::words::{is_unspaced, names};
use unicode_normalization::{IsNormalized, UnicodeNormalization, is_nfc_quick};

/// Longer words are known by their start. A SHA-256 just fits.
const MAX_WORD: usize = 64;
/// Git's usual abbreviation.
const SHORT_HASH: usize = 7;
const USUAL_PARTS: usize = 8;
/// Bounds memory on text that never repeats itself.
const MAX_KNOWN: usize = 100_000;

/// Starts the term that holds a word backwards, by which the last part of a compound finds it.
pub(crate) const BACKWARDS: char = '<';
/// From how many letters on a word may be a compound. A capital lowers that, since German nouns have one.
const LONG_WORD: usize = 12;
const LONG_NOUN: usize = 7;

/// Turns words into terms.
#[derive(Default)]
pub(crate) struct Analyzer {
    terms: String,
    stemmers: Vec<(Language, TextAnalyzer)>,
    /// The terms of the words that were seen, since most words of a history are repeats.
    known: FxHashMap<Box<str>, Box<str>>,
}

impl Analyzer {
    /// The terms of a text, each followed by a space.
    pub fn terms_of_text(&mut self, text: &str) -> String {
        if self.known.len() >= MAX_KNOWN {
            self.known.clear();
        }
        let mut all = String::with_capacity(text.len());
        for (_, word) in names(&composed(text)) {
            if let Some(terms) = self.known.get(word) {
                all.push_str(terms);
            } else {
                let terms = Box::from(self.terms(word));
                all.push_str(&terms);
                self.known.insert(word.into(), terms);
            }
        }
        all
    }

    /// The terms of one of a text's [`names`], each followed by a space.
    pub fn terms(&mut self, word: &str) -> &str {
        self.terms.clear();
        self.analyze(word);
        &self.terms
    }

    fn analyze(&mut self, word: &str) {
        if word.starts_with(is_unspaced) {
            let folded: String = word.nfkc().filter(|letter| !letter.is_whitespace()).collect();
            let first = folded.chars().next().map_or(0, char::len_utf8);
            self.push(&folded[..first]);
            if first < folded.len() {
                self.push(&folded);
            }
        } else if let Some(number) = word.strip_prefix('#') {
            self.push(&fold(word));
            self.analyze(number);
        } else if is_hash(word) {
            let hash = word.to_ascii_lowercase();
            self.push(&hash[..SHORT_HASH]);
            if hash.len() > SHORT_HASH {
                self.push(&hash[..hash.len().min(MAX_WORD)]);
            }
        } else {
            self.analyze_name(word);
            let last = word.rsplit('-').next().unwrap_or(word);
            if may_be_compound(last) {
                self.push(&backwards(last));
            }
        }
    }

    /// A name counts as a whole, however its parts are joined, and by each part.
    fn analyze_name(&mut self, word: &str) {
        if word.bytes().all(|byte| byte.is_ascii_lowercase()) {
            return self.push_stem(word);
        }
        let parts = parts(word);
        if parts.len() > 1 {
            self.push_stem(&fold(&parts.concat()));
        }
        // Base64 and random ids fall into crumbs, which mean nothing.
        let is_noise = parts.len() > 5 && word.len() < parts.len() * 3 && !word.contains(['-', '_']);
        for part in parts.iter().filter(|_| !is_noise) {
            if is_hash(part) { self.analyze(part) } else { self.push_stem(&fold(part)) }
        }
    }

    fn push_stem(&mut self, word: &str) {
        let word = &word[..word.floor_char_boundary(MAX_WORD)];
        let Some(language) = language_of(word) else { return self.push(word) };
        let at = self.stemmers.iter().position(|(known, _)| *known == language).unwrap_or_else(|| {
            let stemmer = TextAnalyzer::builder(RawTokenizer::default()).filter(Stemmer::new(language)).build();
            self.stemmers.push((language, stemmer));
            self.stemmers.len() - 1
        });
        let mut stream = self.stemmers[at].1.token_stream(word);
        let stem = stream.next().map(|token| token.text.as_str()).filter(|stem| !stem.is_empty());
        self.terms.extend([stem.unwrap_or(word), " "]);
    }

    fn push(&mut self, term: &str) {
        if !term.is_empty() {
            self.terms.extend([term, " "]);
        }
    }
}

/// A text whose letters are each one character. macOS, for one, writes Hangul and kana in pieces.
pub(crate) fn composed(text: &str) -> Cow<'_, str> {
    if text.is_ascii() || is_nfc_quick(text.chars()) == IsNormalized::Yes { text.into() } else { text.nfc().collect() }
}

pub(crate) fn may_be_compound(word: &str) -> bool {
    let least = if word.starts_with(char::is_uppercase) { LONG_NOUN } else { LONG_WORD };
    word.len() >= least && word.chars().count() >= least && word.chars().skip(1).all(char::is_lowercase)
}

/// A word from its end, without the letters of a German plural or case.
pub(crate) fn backwards(word: &str) -> String {
    let folded = fold(word);
    let letters = folded.trim_end_matches(['e', 'n', 's']).chars().rev().take(MAX_WORD);
    [BACKWARDS].into_iter().chain(letters).collect()
}

/// Whose stemmer suits a word in lower case, by its script.
fn language_of(word: &str) -> Option<Language> {
    match word.chars().next_back()? {
        'a'..='z' if word.len() > 2 => Some(Language::English),
        '\u{370}'..='\u{3ff}' => Some(Language::Greek),
        '\u{400}'..='\u{4ff}' => Some(Language::Russian),
        '\u{600}'..='\u{6ff}' => Some(Language::Arabic),
        _ => None,
    }
}

fn is_hash(word: &str) -> bool {
    word.len() >= SHORT_HASH && word.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// The parts of a name in snake, kebab or camel case.
fn parts(word: &str) -> Vec<&str> {
    let mut parts = Vec::with_capacity(USUAL_PARTS);
    for piece in word.split(['_', '-']).filter(|piece| !piece.is_empty()) {
        let mut start = 0;
        let mut previous = ' ';
        let mut letters = if is_hash(piece) { "" } else { piece }.char_indices().peekable();
        while let Some((at, letter)) = letters.next() {
            let opens_word = letters.peek().is_some_and(|&(next, after)| after.is_lowercase() && &piece[next..] != "s");
            let is_hump = letter.is_uppercase() && (previous.is_lowercase() || at > 0 && opens_word);
            let meets_digit =
                letter.is_numeric() && previous.is_alphabetic() || letter.is_alphabetic() && previous.is_numeric();
            if is_hump || meets_digit {
                parts.push(&piece[start..at]);
                start = at;
            }
            previous = letter;
        }
        parts.push(&piece[start..]);
    }
    parts
}

/// Lower case, without accents and vowel points.
fn fold(word: &str) -> Cow<'_, str> {
    if word.is_ascii() {
        let has_capital = word.bytes().any(|byte| byte.is_ascii_uppercase());
        return if has_capital { word.to_ascii_lowercase().into() } else { word.into() };
    }
    let mut folded = String::with_capacity(word.len());
    for letter in word.nfkd().flat_map(char::to_lowercase) {
        match letter {
            '\u{300}'..='\u{36f}' | '\u{591}'..='\u{5c7}' | '\u{64b}'..='\u{65f}' | ' ' => {}
            'ß' => folded.push_str("ss"),
            'æ' => folded.push_str("ae"),
            'œ' => folded.push_str("oe"),
            'ø' => folded.push('o'),
            'ł' => folded.push('l'),
            'đ' => folded.push('d'),
            'ı' => folded.push('i'),
            'ς' => folded.push('σ'),
            _ => folded.push(letter),
        }
    }
    folded.into()
}
