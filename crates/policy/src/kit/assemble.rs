//! From a tail and its checkpoint to a plan.

use super::{Checkpoint, Outline, Tail, frame, outline::LEFT_OUT, pins, shrink::text_cost};
use crate::{Part, Plan, Section};

/// What the pins' section may count more within the checkpoint than apart.
const SEAM_TOKENS: usize = 4;

impl Outline<'_> {
    /// The plan of this tail after a checkpoint. Without one, one line stands there, with the pins that fit.
    pub fn plan(&self, tail: &Tail, checkpoint: Option<Checkpoint>) -> Plan {
        let checkpoint = checkpoint.filter(|_| tail.start > 0);
        tail.after(checkpoint.or_else(|| self.smallest(tail)))
    }

    fn smallest(&self, tail: &Tail) -> Option<Checkpoint> {
        let brief = &self.brief;
        let (archived, fate) = if tail.start == 0 { (brief.history.len(), "cut here") } else { (tail.start, LEFT_OUT) };
        let cost = |checkpoint: &Checkpoint| text_cost(&checkpoint.text(), brief.counter);
        let room = brief.budget.saturating_sub(tail.tokens);
        let bare = frame::smallest(brief, archived, fate, "");
        let pin_room = pins::share(brief.budget).min(room.saturating_sub(cost(&bare) + SEAM_TOKENS));
        let with_pins = frame::smallest(brief, archived, fate, &pins::section(brief, pin_room));
        [with_pins, bare].into_iter().find(|checkpoint| cost(checkpoint) <= room)
    }
}

impl Plan {
    /// The plan of a checkpoint alone.
    pub(crate) fn of_checkpoint(checkpoint: Checkpoint) -> Self {
        let parts = vec![Part::Checkpoint(checkpoint.text())];
        Self { parts, sections: checkpoint.sizes(), checkpoint: Some(checkpoint) }
    }
}

impl Tail {
    /// The plan of just this tail after this checkpoint.
    pub(super) fn after(&self, checkpoint: Option<Checkpoint>) -> Plan {
        let mut plan = checkpoint.map(Plan::of_checkpoint).unwrap_or_default();
        if let Some(request) = &self.request {
            plan.sections.push(Section::new("request", request.tokens));
        }
        plan.sections.push(Section::new("tail", self.newest_first.iter().map(|kept| kept.tokens).sum()));
        plan.parts.extend(self.kept().map(|kept| Part::edited(kept.index, kept.edits.clone())));
        plan
    }
}
