//! Reads a conversation's requests without reading its old messages again.

use quick_cache::{Weighter, sync::Cache};
use throughline_core::{Format, Message, Result, Transcript};

const USUAL_MESSAGES: usize = 20_000;
const SAMPLE_BYTES: usize = 96;

/// [`read_request`](crate::read_request) with a bounded memory of the latest messages, for a server whose clients send
/// their whole history each time. The results are the same.
#[derive(Debug)]
pub struct RequestReader(Cache<u64, Message, ByMemory>);

#[derive(Clone)]
struct ByMemory;

impl Weighter<u64, Message> for ByMemory {
    fn weight(&self, _: &u64, message: &Message) -> u64 {
        message.memory() as u64
    }
}

impl RequestReader {
    /// A reader that holds at most this many bytes of memory.
    pub fn within(memory: usize) -> Self {
        Self(Cache::with_weighter(USUAL_MESSAGES, memory as u64, ByMemory))
    }

    /// Reads the body of a request in a known format.
    pub fn read(&self, format: Format, body: &[u8]) -> Result<Transcript> {
        crate::request::read_remembering(format, body, Some(self))
    }

    /// The message with exactly this JSON, from memory or else from `read`.
    pub(crate) fn message(&self, format: Format, raw: &str, read: impl FnOnce() -> Result<Message>) -> Result<Message> {
        let key = sample(raw.as_bytes());
        let is_same = |known: &Message| known.format() == format && known.raw() == raw;
        if let Some(message) = self.0.get(&key).filter(is_same) {
            return Ok(message);
        }
        let message = read()?;
        self.0.insert(key, message.clone());
        Ok(message)
    }
}

/// Hashing all of a message would cost much of what is saved. Two that share a key only displace each other.
fn sample(raw: &[u8]) -> u64 {
    use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
    let ends = (&raw[..raw.len().min(SAMPLE_BYTES)], &raw[raw.len().saturating_sub(SAMPLE_BYTES)..]);
    BuildHasherDefault::<DefaultHasher>::default().hash_one((raw.len(), ends))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn body(middle: &str) -> String {
        let padding = "x".repeat(SAMPLE_BYTES);
        format!(r#"{{"messages":[{{"role":"user","content":"{padding}{middle}{padding}"}}]}}"#)
    }

    #[test]
    fn a_message_is_read_once_and_never_taken_for_one_that_shares_its_key_or_bytes() {
        let reader = RequestReader::within(1 << 20);
        let read = |format, middle| reader.read(format, body(middle).as_bytes()).unwrap().messages.remove(0);
        let first = read(Format::Chat, "one");
        assert_eq!(read(Format::Chat, "one").raw().as_ptr(), first.raw().as_ptr());
        assert!(read(Format::Chat, "two").raw().contains("two"));
        assert_eq!(read(Format::Anthropic, "two").format(), Format::Anthropic);
    }
}
