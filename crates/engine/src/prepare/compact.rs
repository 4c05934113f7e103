//! Turns a policy's plan into a valid list within the budget.

use throughline_core::{Entry, EntryKind, Error, ErrorKind, Original, Pin, Reference, Result};
use throughline_policy::{Brief, Part, Plan};

use super::{
    Work,
    draft::{Draft, as_the_client_has_them},
};

/// Repairs and conversion can add to a plan. Each further try leaves them twice the room.
const TRIES: u32 = 8;

impl Work {
    /// The whole branch, compacted so that the request takes at most `budget` tokens.
    pub(super) fn compact(&mut self, budget: usize, pins: &[Pin]) -> Result<Draft> {
        let (fixed, window) = (self.fixed, self.window());
        let Some(room) = budget.checked_sub(fixed).filter(|&room| room > 0) else {
            let message = format!(
                "the instructions and tools cannot shrink, and take {fixed} tokens of a budget of {budget}; \
                 raise the budget or shorten them"
            );
            return Err(Error::new(ErrorKind::CannotFit, message));
        };
        let (counter, request, leaf) = (self.engine.counter.clone(), self.request.clone(), self.aligned.leaf);
        let history = self.ledger.originals(leaf, &*counter);
        let (mut allowance, mut smallest) = (room, usize::MAX);
        for tries in 0..TRIES {
            let mut brief = Brief::new(&history, allowance, &*counter);
            (brief.pins, brief.focus, brief.memo) = (pins, request.settings.focus.as_deref(), Some(&self.ledger.memo));
            (brief.folder, brief.branch) = (request.transcript.folder.as_deref(), request.transcript.branch.as_deref());
            brief.window = window;
            let (policy, summary) = self.desk.choose(&request, &brief);
            brief.summary = summary.as_deref();
            let plan = policy.plan(&brief).map_err(|error| match fixed {
                0 => error,
                _ => error.within(format_args!("after {fixed} tokens of instructions and tools")),
            })?;
            let mut entries = as_the_client_has_them(self.entries_of(&plan, &history).iter(), &self.aligned.mirror);
            self.settle_hidden_rounds(&mut entries, if tries < TRIES / 2 { room / 2 } else { 0 });
            let draft = self.finish(entries, 0, self.cap(), Some(0));
            if draft.tokens() <= room {
                return Ok(Draft { compacted_at: Some(leaf), sections: plan.sections, ..draft });
            }
            smallest = smallest.min(draft.tokens());
            allowance = allowance.saturating_sub((draft.tokens() - room) << tries);
        }
        let message = format!(
            "the newest round cannot shrink below {} tokens in {}, but the budget is {budget}; raise the budget",
            fixed + smallest,
            request.format()
        );
        Err(Error::new(ErrorKind::CannotFit, message))
    }

    fn entries_of(&self, plan: &Plan, history: &[Original]) -> Vec<Entry> {
        let codec = &self.engine.codec;
        let folded_through = last_folded(plan, history);
        let entry = |part: &Part| match part {
            Part::Checkpoint(text) => {
                Some(Entry::new(EntryKind::Checkpoint, folded_through, codec.user_text(self.request.format(), text)))
            }
            Part::Kept { index, edits, .. } => {
                let Original { reference, message, .. } = &history[*index];
                Some(match edits.as_slice() {
                    [] => Entry::new(EntryKind::Original, *reference, message.clone()),
                    edits => Entry::new(EntryKind::Stub, *reference, codec.edit(message, edits)?),
                })
            }
            _ => None,
        };
        plan.parts.iter().filter_map(entry).collect()
    }
}

/// The newest original that a plan leaves out.
fn last_folded(plan: &Plan, history: &[Original]) -> Reference {
    let kept = plan.parts.iter().rev().filter_map(|part| match part {
        Part::Kept { index, .. } => Some(*index),
        _ => None,
    });
    let kept_at_end = kept.zip((0..history.len()).rev()).take_while(|(kept, index)| kept == index).count();
    history[..history.len() - kept_at_end].last().map_or(Reference::default(), |original| original.reference)
}
