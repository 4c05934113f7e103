//! Telling whether words were seen before, however they were laid out.

use std::hash::BuildHasher;

use rustc_hash::{FxBuildHasher, FxHashSet};

use crate::analysis::words;

/// The hash of every run of three words in a text.
pub(super) struct Shingles(Vec<u64>);

impl Shingles {
    pub fn of(text: &str) -> Self {
        let words = text.lines().map(without_number).flat_map(words);
        let hashes: Vec<_> = words.map(|(_, word)| FxBuildHasher.hash_one(word)).collect();
        Self(hashes.windows(hashes.len().clamp(1, 3)).map(|run| FxBuildHasher.hash_one(run)).collect())
    }
}

#[derive(Default)]
pub(super) struct Seen(FxHashSet<u64>);

impl Seen {
    pub fn add(&mut self, shingles: &Shingles) {
        self.0.extend(&shingles.0);
    }

    /// How much of a text was seen, from 0 to 1.
    pub fn share(&self, shingles: &Shingles) -> f32 {
        shingles.0.iter().filter(|shingle| self.0.contains(shingle)).count() as f32 / shingles.0.len().max(1) as f32
    }
}

/// A line without the number that a listing put before it.
fn without_number(line: &str) -> &str {
    let rest = line.trim_start().trim_start_matches(|letter: char| letter.is_ascii_digit());
    rest.strip_prefix(['\t', '→', '|']).unwrap_or(line)
}
