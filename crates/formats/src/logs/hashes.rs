//! Sets of ids that are small enough to keep in a cursor.

use std::collections::BTreeSet;

use base64::{Engine, engine::general_purpose::STANDARD};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de::Error};

pub(super) fn hash(bytes: impl AsRef<[u8]>) -> u64 {
    blake3::hash(bytes.as_ref()).as_bytes().first_chunk().map_or(0, |start| u64::from_le_bytes(*start))
}

/// A long log's cursor is read and written at every hook, so what it holds stays a plain list.
#[derive(Default)]
pub(super) struct Hashes {
    /// From the cursor, ascending.
    earlier: Vec<u64>,
    added: BTreeSet<u64>,
}

impl Hashes {
    /// Whether the id is new.
    pub fn insert(&mut self, id: &str) -> bool {
        let hash = hash(id);
        self.earlier.binary_search(&hash).is_err() && self.added.insert(hash)
    }

    pub fn contains(&self, id: &str) -> bool {
        let hash = hash(id);
        self.earlier.binary_search(&hash).is_ok() || self.added.contains(&hash)
    }
}

impl Serialize for Hashes {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut all: Vec<u64> = self.earlier.iter().chain(&self.added).copied().collect();
        // The stable sort merges two ascending runs in linear time.
        all.sort();
        let bytes: Vec<[u8; 8]> = all.into_iter().map(u64::to_le_bytes).collect();
        serializer.serialize_str(&STANDARD.encode(bytes.as_flattened()))
    }
}

impl<'de> Deserialize<'de> for Hashes {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let bytes = STANDARD.decode(String::deserialize(deserializer)?).map_err(D::Error::custom)?;
        let earlier = bytes.as_chunks().0.iter().map(|&chunk| u64::from_le_bytes(chunk)).collect();
        Ok(Self { earlier, added: BTreeSet::new() })
    }
}
