//! Sets of ids that are small enough to keep in a cursor.

use std::collections::BTreeSet;

use base64::{Engine, engine::general_purpose::STANDARD};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de::Error};

/// Eight bytes that stand for these. Cursors hold them.
pub fn hash(bytes: impl AsRef<[u8]>) -> u64 {
    blake3::hash(bytes.as_ref()).as_bytes().first_chunk().map_or(0, |start| u64::from_le_bytes(*start))
}

/// It is stored as the Base64 of its hashes, ascending and little-endian.
#[derive(Debug, Default)]
pub(crate) struct Hashes(BTreeSet<u64>);

impl Hashes {
    /// Whether the id is new.
    pub fn insert(&mut self, id: &str) -> bool {
        self.0.insert(hash(id))
    }

    pub fn contains(&self, id: &str) -> bool {
        self.0.contains(&hash(id))
    }
}

impl Serialize for Hashes {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let bytes: Vec<[u8; 8]> = self.0.iter().map(|hash| hash.to_le_bytes()).collect();
        serializer.serialize_str(&STANDARD.encode(bytes.as_flattened()))
    }
}

impl<'de> Deserialize<'de> for Hashes {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let bytes = STANDARD.decode(String::deserialize(deserializer)?).map_err(D::Error::custom)?;
        Ok(Self(bytes.as_chunks().0.iter().copied().map(u64::from_le_bytes).collect()))
    }
}
