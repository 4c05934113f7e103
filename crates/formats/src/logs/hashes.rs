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
    /// From the cursor, ascending: eight bytes each, little-endian.
    earlier: Vec<u8>,
    added: BTreeSet<u64>,
}

impl Hashes {
    /// Whether the id is new.
    pub fn insert(&mut self, id: &str) -> bool {
        let hash = hash(id);
        !self.had(hash) && self.added.insert(hash)
    }

    pub fn contains(&self, id: &str) -> bool {
        let hash = hash(id);
        self.had(hash) || self.added.contains(&hash)
    }

    fn had(&self, hash: u64) -> bool {
        self.earlier.as_chunks().0.binary_search_by_key(&hash, |&bytes| u64::from_le_bytes(bytes)).is_ok()
    }
}

impl Serialize for Hashes {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let earlier = self.earlier.as_chunks().0.iter().map(|&bytes| u64::from_le_bytes(bytes));
        let mut all: Vec<u64> = earlier.chain(self.added.iter().copied()).collect();
        // The stable sort merges two ascending runs in linear time.
        all.sort();
        let bytes: Vec<[u8; 8]> = all.into_iter().map(u64::to_le_bytes).collect();
        serializer.serialize_str(&STANDARD.encode(bytes.as_flattened()))
    }
}

impl<'de> Deserialize<'de> for Hashes {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        // Base64 needs no escapes, so it can be borrowed.
        let earlier = STANDARD.decode(<&str>::deserialize(deserializer)?).map_err(D::Error::custom)?;
        Ok(Self { earlier, added: BTreeSet::new() })
    }
}
