//! A map with words for keys, for look-ups by the million.

use std::ops::Range;

use rustc_hash::FxHashMap;

/// What is only remembered is forgotten at this many words. That bounds memory on text that never repeats itself.
pub(crate) const MAX_REMEMBERED: usize = 100_000;
const KEY_BYTES: usize = 16;

/// A word that is shorter than [`KEY_BYTES`], and its length. It is hashed and compared as two numbers.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Short(u64, u64);

impl Short {
    #[inline(always)]
    fn of(text: &[u8], word: Range<usize>) -> Option<Self> {
        let length = Some(word.len()).filter(|&length| length < KEY_BYTES)?;
        // Reading past the word and masking the rest is quicker than copying it.
        let window = text[word.start..].first_chunk().copied().unwrap_or_else(|| {
            let mut padded = [0; KEY_BYTES];
            padded[..length].copy_from_slice(&text[word]);
            padded
        });
        let letters = u128::from_le_bytes(window) & ((1 << (8 * length)) - 1);
        Some(Self(letters as u64, (letters >> 64) as u64 | (length as u64) << 56))
    }
}

pub(crate) struct WordMap<V> {
    short: FxHashMap<Short, V>,
    long: FxHashMap<Box<str>, V>,
}

impl<V> Default for WordMap<V> {
    fn default() -> Self {
        Self { short: FxHashMap::default(), long: FxHashMap::default() }
    }
}

impl<V: Copy> WordMap<V> {
    /// The value of the word that stands at this place of a text.
    #[inline(always)]
    pub fn get_at(&self, text: &str, word: Range<usize>) -> Option<V> {
        match Short::of(text.as_bytes(), word.clone()) {
            Some(short) => self.short.get(&short).copied(),
            None => self.long.get(&text[word]).copied(),
        }
    }

    pub fn get(&self, word: &str) -> Option<V> {
        self.get_at(word, 0..word.len())
    }

    pub fn insert(&mut self, word: &str, value: V) {
        match Short::of(word.as_bytes(), 0..word.len()) {
            Some(short) => self.short.insert(short, value),
            None => self.long.insert(word.into(), value),
        };
    }

    pub fn len(&self) -> usize {
        self.short.len() + self.long.len()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_word_of_any_length_is_found_whatever_follows_it() {
        let text = "a\0cdefghijklmnopqrstuvwxyz";
        let mut map = WordMap::default();
        (0..=text.len()).for_each(|length| map.insert(&text[..length], length));
        for length in 0..=text.len() {
            assert_eq!(map.get_at(text, 0..length), Some(length));
            assert_eq!(map.get(&text[..length]), Some(length));
        }
        assert_eq!(map.get_at(text, 2..5), None);
    }
}
