//! The histories under test, each read, converted and counted once.

use throughline_core::{Codec, Entry, Format, Message, O200k, Provenance, Reference, TokenCounter, Transcript};
use throughline_formats::Formats;

use super::evidence::Question;

/// A history to score compactors on.
#[derive(Debug)]
pub struct Subject {
    #[doc(hidden)]
    pub name: String,
    /// As it was read.
    #[doc(hidden)]
    pub transcript: Transcript,
    /// As valid Chat Completions messages, with their times and who injected them, but not the host's usage.
    #[doc(hidden)]
    pub chat: Vec<Message>,
    /// The tokens of each message of `chat`.
    #[doc(hidden)]
    pub sizes: Vec<usize>,
    /// The message of `transcript`, counted from 1, that each message of `chat` ends on.
    sources: Vec<Reference>,
    #[doc(hidden)]
    pub exam: Vec<Question>,
    /// The history up to some cuts, each with an exam on what the agent needs there.
    #[doc(hidden)]
    pub hand_overs: Vec<(Transcript, Vec<Question>)>,
}

impl Subject {
    /// Converts and counts a history, in any format. The name stands for it in results.
    pub fn new(name: impl Into<String>, transcript: Transcript) -> Self {
        Self::with_exam(name, transcript, Vec::new())
    }

    #[doc(hidden)]
    pub fn with_exam(name: impl Into<String>, transcript: Transcript, exam: Vec<Question>) -> Self {
        let entries = Formats.adapt(Entry::numbered(&transcript.messages), Format::Chat, None).entries;
        let replayed = |entry: &Entry| {
            let logged = entry.message.provenance();
            let mut kept = Provenance::default();
            kept.injected = logged.injected;
            kept.time = logged.time;
            entry.message.clone().with_provenance(kept)
        };
        let chat: Vec<Message> = entries.iter().map(replayed).collect();
        let sizes = chat.iter().map(|message| O200k.message(message)).collect();
        let sources = entries.iter().map(|entry| entry.last).collect();
        Self { name: name.into(), transcript, chat, sizes, sources, exam, hand_overs: Vec::new() }
    }

    /// `chat` as a client of the command line sends it, without what a log says about each message.
    pub(crate) fn bare_chat(&self) -> Vec<Message> {
        self.chat.iter().map(|message| message.clone().with_provenance(Provenance::default())).collect()
    }

    /// Its size in o200k tokens.
    pub fn tokens(&self) -> usize {
        self.sizes.iter().sum()
    }

    /// How many messages of `chat` stand for the first `messages` of `transcript`.
    pub(crate) fn chat_length(&self, messages: usize) -> usize {
        self.sources.iter().take_while(|source| source.0 <= messages as u64).count()
    }
}

/// The messages as a valid list in `format`.
pub fn adapted(messages: &[Message], format: Format) -> Vec<Message> {
    Formats.adapt(Entry::numbered(messages), format, None).entries.into_iter().map(|entry| entry.message).collect()
}

/// One valid list: a call that a transcript left open gets a stub, and an id that another has used is renamed.
pub fn chained(subjects: &[Subject]) -> Vec<Message> {
    let all: Vec<Message> = subjects.iter().flat_map(|subject| subject.chat.iter().cloned()).collect();
    adapted(&all, Format::Chat)
}
