//! What the proxy remembers until it restarts.

use std::{
    collections::HashSet,
    hash::{BuildHasher, Hash, RandomState},
    sync::Mutex,
};

use throughline_core::lock;

const MAX_KEYS: usize = 16_384;

/// A set that stays small whatever clients send. When it is full it starts anew, so use it only for what can be
/// learned again.
#[derive(Default)]
pub(super) struct Seen {
    hashes: Mutex<HashSet<u64>>,
    hasher: RandomState,
}

impl Seen {
    pub fn contains(&self, key: &impl Hash) -> bool {
        lock(&self.hashes).contains(&self.hasher.hash_one(key))
    }

    /// Says whether the key is new.
    pub fn insert(&self, key: &impl Hash) -> bool {
        let mut hashes = lock(&self.hashes);
        if hashes.len() >= MAX_KEYS {
            hashes.clear();
        }
        hashes.insert(self.hasher.hash_one(key))
    }
}
