//! A checkpoint of entries that a planner chooses.

use throughline_core::{Origin, Reference, quote, redact};

use super::{Outline, Tail, frame, pins, shrink::text_cost};
use crate::{Brief, Section, summary};

/// Parts are counted apart. Where two meet, the whole may count this much more.
const SEAM_TOKENS: usize = 1;

/// The message that stands for what a plan leaves out.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Checkpoint {
    pub(crate) text: String,
    pub(crate) sections: Vec<Section>,
}

impl Checkpoint {
    /// All of it, its frame included.
    pub fn text(&self) -> &str {
        &self.text
    }
}

/// Fills a checkpoint's room. The frame, the pins and a model's summary, if the brief has one, are in it from the start.
#[derive(Debug)]
pub struct CheckpointWriter<'a> {
    brief: Brief<'a>,
    opening: String,
    pins: String,
    entries: Vec<(Reference, String)>,
    summary: String,
    closing: String,
    /// `None` if not even the frame fits.
    room: Option<usize>,
}

impl<'a> Outline<'a> {
    /// Starts the checkpoint that takes what this tail leaves of the budget.
    pub fn checkpoint_before(&self, tail: &Tail) -> CheckpointWriter<'a> {
        let brief = self.brief;
        let count = |text: &str| brief.counter.count(text);
        let opening = format!("{}\n{}", frame::OPEN, frame::INTRODUCTION);
        let closing = frame::closing(&brief.history[..tail.start]);
        let frame_tokens = text_cost(&opening, brief.counter) + count(&closing) + 3 * SEAM_TOKENS;
        let room = brief.budget.checked_sub(tail.tokens + frame_tokens);

        let mut left = room.unwrap_or(0);
        let pins = pins::section(brief.pins, pins::share(brief.budget).min(left), brief.counter);
        left = left.saturating_sub(count(&pins));
        let summary = brief.summary.map(|text| summary::section::write(text, left, &count)).unwrap_or_default();
        left = left.saturating_sub(count(&summary));
        CheckpointWriter { brief, opening, pins, entries: Vec::new(), summary, closing, room: room.map(|_| left) }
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
        let text = [self.opening.as_str(), &self.pins, &entries, &self.summary, &self.closing].concat();
        let parts = [("pins", self.pins.as_str()), ("excerpts", &entries), ("summary", &self.summary)];
        Some(Checkpoint::of_parts(text, &parts, &self.brief))
    }
}

impl Checkpoint {
    /// Whatever `text` holds beside its named parts counts as the frame.
    pub(crate) fn of_parts(text: String, parts: &[(&str, &str)], brief: &Brief<'_>) -> Self {
        let mut sections: Vec<_> =
            parts.iter().map(|(name, text)| Section::new(*name, brief.counter.count(text))).collect();
        let in_parts: usize = sections.iter().map(|section| section.tokens).sum();
        sections.push(Section::new("frame", text_cost(&text, brief.counter).saturating_sub(in_parts)));
        sections.retain(|section| section.tokens > 0);
        Self { text, sections }
    }
}
