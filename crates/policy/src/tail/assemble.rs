//! From a tail and its checkpoint to a plan.

use super::{LEFT_OUT, Outline, Tail};
use crate::{Brief, Part, Plan, Section, frame, pins, shrink::text_cost};

impl Outline<'_> {
    /// The plan of a compaction: this tail after a checkpoint, or else after a note with the pins, as far as that fits.
    pub fn plan(&self, tail: &Tail, checkpoint: Option<(String, Vec<Section>)>) -> Plan {
        let checkpoint = checkpoint.filter(|_| tail.start > 0).or_else(|| self.note(tail));
        Self::assemble(tail, checkpoint)
    }

    fn note(&self, tail: &Tail) -> Option<(String, Vec<Section>)> {
        let Brief { history, budget, counter, .. } = self.brief;
        let (archived, fate) = if tail.start == 0 { (history, "cut here") } else { (&history[..tail.start], LEFT_OUT) };
        let room = budget.saturating_sub(tail.tokens);
        let bare = text_cost(&frame::note(archived, fate, ""), counter);
        let pins = pins::section(self.brief.pins, pins::share(budget).min(room.saturating_sub(bare + 4)), counter);
        [pins.as_str(), ""].into_iter().find_map(|pins| {
            let text = frame::note(archived, fate, pins);
            let tokens = text_cost(&text, counter);
            let sizes = [("pins", tokens.saturating_sub(bare)), ("frame", bare.min(tokens))];
            let sections = sizes.into_iter().filter(|size| size.1 > 0).map(|(name, tokens)| Section::new(name, tokens));
            (tokens <= room).then(|| (text, sections.collect()))
        })
    }

    /// The plan of just these parts.
    pub fn assemble(tail: &Tail, checkpoint: Option<(String, Vec<Section>)>) -> Plan {
        let (text, mut sections) = checkpoint.map_or((None, Vec::new()), |(text, sections)| (Some(text), sections));
        sections.extend(tail.request.iter().map(|request| Section::new("request", request.tokens)));
        sections.push(Section::new("tail", tail.newest_first.iter().map(|kept| kept.tokens).sum()));
        let kept = tail.kept().map(|kept| Part::Kept { index: kept.index, edits: kept.edits.clone() });
        Plan { parts: text.map(Part::Checkpoint).into_iter().chain(kept).collect(), sections }
    }
}
