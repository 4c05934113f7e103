//! A checkpoint of entries that a planner chooses.

use throughline_core::{Origin, Reference, quote, redact};

use super::{Checkpoint, Outline, Tail, frame, pins};
use crate::{Brief, summary};

/// Parts are counted apart. Where two meet, the whole may count this much more.
const SEAM_TOKENS: usize = 1;

/// Fills a checkpoint's room. The frame, the pins and a model's summary, if the brief has one, are in it from the start.
#[derive(Debug)]
pub struct CheckpointWriter<'a> {
    brief: Brief<'a>,
    checkpoint: Checkpoint,
    entries: Vec<(Reference, String)>,
    summary: String,
    /// `None` if not even the frame fits.
    room: Option<usize>,
}

impl<'a> Outline<'a> {
    /// Starts the checkpoint that takes what this tail leaves of the budget.
    pub fn checkpoint_before(&self, tail: &Tail) -> CheckpointWriter<'a> {
        let brief = self.brief;
        let mut checkpoint = frame::usual(&brief, tail.start);
        let room = brief.budget.checked_sub(tail.tokens + checkpoint.tokens() + 3 * SEAM_TOKENS);

        let mut left = room.unwrap_or(0);
        let pins = pins::section(&brief, pins::share(brief.budget).min(left));
        let pin_tokens = brief.counter.count(&pins);
        checkpoint.push("pins", pins, pin_tokens);
        left = left.saturating_sub(pin_tokens);
        let summary = summary::section::write(&brief, left);
        left = left.saturating_sub(brief.counter.count(&summary));
        CheckpointWriter { brief, checkpoint, entries: Vec::new(), summary, room: room.and(Some(left)) }
    }
}

impl CheckpointWriter<'_> {
    /// The tokens that are left for entries.
    pub fn room(&self) -> usize {
        self.room.unwrap_or(0)
    }

    /// Adds words of the message `reference`, redacted and quoted, and says whether they fitted. Add what matters most
    /// first: entries are shown in the order of the history anyway.
    pub fn add(&mut self, reference: Reference, origin: Origin, words: &str) -> bool {
        let mut entry = String::new();
        frame::label(&mut entry, reference, origin.name());
        quote(&mut entry, &redact(words));
        let Some(left) = self.room().checked_sub(self.brief.counter.count(&entry) + SEAM_TOKENS) else { return false };
        self.room = Some(left);
        self.entries.push((reference, entry));
        true
    }

    /// The checkpoint, or `None` if the budget has no room for its frame.
    pub fn finish(mut self) -> Option<Checkpoint> {
        self.room?;
        self.entries.sort_by_key(|(reference, _)| *reference);
        let entries: String = self.entries.into_iter().map(|(_, entry)| entry).collect();
        for (name, text) in [("excerpts", entries), ("summary", self.summary)] {
            let tokens = self.brief.counter.count(&text);
            self.checkpoint.push(name, text, tokens);
        }
        Some(self.checkpoint)
    }
}
