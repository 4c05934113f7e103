//! Telling whether words were seen before, however they were laid out.

use std::hash::BuildHasher;

use rustc_hash::{FxBuildHasher, FxHashSet};
use throughline_core::words;

/// The hash of every run of three words in a text.
pub(super) struct Shingles(Vec<u64>);

impl Shingles {
    pub fn of(text: &str) -> Self {
        let words = text.lines().map(|line| words::without_line_number(line, &['\t', '→', '|'])).flat_map(words::names);
        let hashes: Vec<_> = words.map(|(_, word)| FxBuildHasher.hash_one(word)).collect();
        Self(hashes.windows(hashes.len().clamp(1, 3)).map(|run| FxBuildHasher.hash_one(run)).collect())
    }

    /// Whether the text has three words or fewer.
    pub fn is_short(&self) -> bool {
        self.0.len() <= 1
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
