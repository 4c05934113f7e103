use serde_json::Value;

use crate::{Item, Role};

/// It rises whenever an item is read differently, so that stored fingerprints are computed again.
const VERSION: u8 = 2;
/// Marks and names that were stored hash this byte too, so it cannot change.
const HASHED_VERSION: u8 = 1;
const ENCODED_LEN: usize = 20;

/// Opens a host's text that would read as the user's in a converted list. It is no part of the text's identity.
pub const HOSTS_WORDS: &str = "[throughline: the host wrote this]";

/// The identity of one item. It is the same in every format, and ignores key order, cache markers, space around
/// text, and string against block form.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Fingerprint {
    hash: [u8; 16],
    text_len: u32,
}

impl Fingerprint {
    /// The item's identity, if it has one: clients drop reasoning and blank text freely.
    pub fn of(role: Role, item: &Item) -> Option<Self> {
        let mut hasher = blake3::Hasher::new();
        match item {
            Item::Text(text) => return Self::of_text(role, &text.text),
            Item::Reasoning(_) => return None,
            Item::Image(image) => field(b'i', &image.digest, &mut hasher),
            Item::Opaque(opaque) => field(b'o', &opaque.digest, &mut hasher),
            Item::Call(call) => {
                field(b'c', call.id.as_bytes(), &mut hasher);
                field(b'n', call.name.as_bytes(), &mut hasher);
                hash_json(&Value::Object(call.arguments_object()), &mut hasher);
            }
            Item::Result(result) => {
                field(b'r', result.call_id.as_bytes(), &mut hasher);
                field(b't', result.text.trim().as_bytes(), &mut hasher);
                result.images.iter().for_each(|image| field(b'i', &image.digest, &mut hasher));
            }
        }
        Some(Self::finish(&hasher, 0))
    }

    /// The identity of a block of text, unless it is blank.
    pub fn of_text(role: Role, text: &str) -> Option<Self> {
        let text = text.strip_prefix(HOSTS_WORDS).unwrap_or(text).trim();
        let mut hasher = blake3::Hasher::new();
        // A late system message becomes a user's in some formats, and is still the same message.
        field(if role == Role::Assistant { b'a' } else { b'u' }, text.as_bytes(), &mut hasher);
        (!text.is_empty()).then(|| Self::finish(&hasher, u32::try_from(text.len()).unwrap_or(u32::MAX)))
    }

    /// The length in bytes of the trimmed text, or 0 for another item. It finds a text that a client joined to the next.
    pub fn text_len(self) -> usize {
        self.text_len as usize
    }

    /// The stored form, which starts with the version of the hashing rules.
    pub fn encode(fingerprints: &[Self]) -> Vec<u8> {
        Self::bytes_after(VERSION, fingerprints)
    }

    /// The bytes from which the name of a list is hashed. They are the same in every version.
    pub fn to_hash(fingerprints: &[Self]) -> Vec<u8> {
        Self::bytes_after(HASHED_VERSION, fingerprints)
    }

    fn bytes_after(version: u8, fingerprints: &[Self]) -> Vec<u8> {
        let each = fingerprints.iter().flat_map(|print| print.hash.into_iter().chain(print.text_len.to_le_bytes()));
        [version].into_iter().chain(each).collect()
    }

    /// Reads the stored form. `None` means that other rules made it, so it must be computed again.
    pub fn decode(bytes: &[u8]) -> Option<Vec<Self>> {
        let (whole, []) = bytes.strip_prefix(&[VERSION])?.as_chunks::<ENCODED_LEN>() else { return None };
        let decode_one = |chunk: &[u8; ENCODED_LEN]| {
            Some(Self { hash: *chunk.first_chunk()?, text_len: u32::from_le_bytes(*chunk.last_chunk()?) })
        };
        whole.iter().map(decode_one).collect()
    }

    fn finish(hasher: &blake3::Hasher, text_len: u32) -> Self {
        let mut hash = [0; 16];
        hash.copy_from_slice(&hasher.finalize().as_bytes()[..16]);
        Self { hash, text_len }
    }
}

/// 32 hex digits that stand for these bytes. Stored keys hold them, so the hash cannot change.
pub fn digest(bytes: impl AsRef<[u8]>) -> String {
    blake3::hash(bytes.as_ref()).to_hex()[..32].to_owned()
}

fn field(tag: u8, bytes: &[u8], hasher: &mut blake3::Hasher) {
    hasher.update(&[tag]).update(&(bytes.len() as u64).to_le_bytes()).update(bytes);
}

pub(crate) fn hash_json(value: &Value, hasher: &mut blake3::Hasher) {
    match value {
        Value::String(text) => field(b's', text.as_bytes(), hasher),
        Value::Array(values) => {
            field(b'[', &(values.len() as u64).to_le_bytes(), hasher);
            values.iter().for_each(|value| hash_json(value, hasher));
        }
        Value::Object(fields) => {
            let mut sorted: Vec<_> = fields.iter().collect();
            sorted.sort_unstable_by_key(|(key, _)| *key);
            field(b'{', &(sorted.len() as u64).to_le_bytes(), hasher);
            for (key, value) in sorted {
                field(b'k', key.as_bytes(), hasher);
                hash_json(value, hasher);
            }
        }
        // JavaScript clients write 1.0 back as 1.
        Value::Number(number) => field(b'v', number.to_string().trim_end_matches(".0").as_bytes(), hasher),
        scalar => field(b'v', scalar.to_string().as_bytes(), hasher),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Call;

    fn call(arguments: &str) -> Option<Fingerprint> {
        Fingerprint::of(Role::Assistant, &Item::Call(Call::new("a", "run", arguments)))
    }

    #[test]
    fn key_order_and_spacing_do_not_matter_but_values_do() {
        assert_eq!(call(r#"{"a":1.0,"b":{"c":2,"d":3}}"#), call(r#"{ "b": {"d":3,"c":2}, "a": 1 }"#));
        assert_ne!(call(r#"{"a":1}"#), call(r#"{"a":"1"}"#));
        assert_ne!(call(r#"{"a":10}"#), call(r#"{"a":1}"#));
    }

    #[test]
    fn the_speaker_matters() {
        assert_ne!(Fingerprint::of_text(Role::User, "ok"), Fingerprint::of_text(Role::Assistant, "ok"));
    }

    #[test]
    fn the_stored_form_round_trips_and_refuses_other_versions() {
        let prints = vec![call("{}").unwrap(), Fingerprint::of_text(Role::User, " hello ").unwrap()];
        let mut stored = Fingerprint::encode(&prints);
        assert_eq!(Fingerprint::decode(&stored), Some(prints));
        stored[0] += 1;
        assert_eq!(Fingerprint::decode(&stored), None);
    }
}
