//! From a tail and its checkpoint to a plan.

use super::{Checkpoint, Outline, Tail, frame, outline::LEFT_OUT, pins, shrink::text_cost};
use crate::{Brief, Part, Plan, Section};

/// What the pins' section may count more within the note than apart.
const SEAM_TOKENS: usize = 4;

impl Outline<'_> {
    /// The plan of this tail after a checkpoint. Without one, a short note stands there, with the pins that fit.
    pub fn plan(&self, tail: &Tail, checkpoint: Option<Checkpoint>) -> Plan {
        let checkpoint = checkpoint.filter(|_| tail.start > 0);
        tail.after(checkpoint.or_else(|| self.note(tail)))
    }

    fn note(&self, tail: &Tail) -> Option<Checkpoint> {
        let Brief { history, budget, counter, .. } = self.brief;
        let (archived, fate) = if tail.start == 0 { (history, "cut here") } else { (&history[..tail.start], LEFT_OUT) };
        let room = budget.saturating_sub(tail.tokens);
        let bare = text_cost(&frame::note(archived, fate, ""), counter);
        let pin_room = pins::share(budget).min(room.saturating_sub(bare + SEAM_TOKENS));
        let pins = pins::section(self.brief.pins, pin_room, counter);
        [pins.as_str(), ""].into_iter().find_map(|pins| {
            let text = frame::note(archived, fate, pins);
            let tokens = text_cost(&text, counter);
            let mut sections =
                vec![Section::new("pins", tokens.saturating_sub(bare)), Section::new("frame", bare.min(tokens))];
            sections.retain(|section| section.tokens > 0);
            (tokens <= room).then_some(Checkpoint { text, sections })
        })
    }
}

impl Tail {
    /// The plan of just this tail after this checkpoint.
    pub(super) fn after(&self, checkpoint: Option<Checkpoint>) -> Plan {
        let mut plan = Plan::default();
        if let Some(Checkpoint { text, sections }) = checkpoint {
            plan.parts.push(Part::Checkpoint(text));
            plan.sections = sections;
        }
        if let Some(request) = &self.request {
            plan.sections.push(Section::new("request", request.tokens));
        }
        plan.sections.push(Section::new("tail", self.newest_first.iter().map(|kept| kept.tokens).sum()));
        plan.parts.extend(self.kept().map(|kept| Part::edited(kept.index, kept.edits.clone())));
        plan
    }
}
