//! Sets of ids that are small enough to keep in a cursor.

use std::collections::BTreeSet;

use base64::{Engine, engine::general_purpose::STANDARD};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de::Error};

pub(super) fn hash(bytes: impl AsRef<[u8]>) -> u64 {
    blake3::hash(bytes.as_ref()).as_bytes().first_chunk().map_or(0, |start| u64::from_le_bytes(*start))
}

#[derive(Default)]
pub(super) struct Hashes(BTreeSet<u64>);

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
        serializer
            .serialize_str(&STANDARD.encode(self.0.iter().flat_map(|hash| hash.to_le_bytes()).collect::<Vec<_>>()))
    }
}

impl<'de> Deserialize<'de> for Hashes {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let bytes = STANDARD.decode(String::deserialize(deserializer)?).map_err(D::Error::custom)?;
        Ok(Self(bytes.as_chunks().0.iter().map(|&chunk| u64::from_le_bytes(chunk)).collect()))
    }
}
