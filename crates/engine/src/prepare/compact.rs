//! Turns a policy's plan into a valid list within the budget.

use std::sync::Arc;

use throughline_core::{Entry, EntryKind, Error, ErrorKind, Message, Original, Pin, Reference, Result, Role};
use throughline_policy::{
    Brief, Part, Plan,
    internal::{InForce, Past},
};

use super::{
    Work,
    draft::{Draft, as_the_client_has_them},
    in_force,
};

/// Repairs and conversion can add to a plan. Each further try leaves them twice the room.
const TRIES: u32 = 8;

const PROJECT_EXCERPTED: &str =
    "the budget cannot hold the project's instructions, so they are excerpted; raise it, or leave it at its default";

/// A history, apart into what is carried and what a policy plans from.
struct Divided<'a> {
    history: &'a [Original],
    in_force: InForce<'a>,
    past: Past,
}

/// Whether no two user messages follow each other, which some models' templates demand.
pub(super) fn alternates(messages: &[impl AsRef<Message>]) -> bool {
    !messages.windows(2).any(|pair| pair.iter().all(|message| message.as_ref().role() == Role::User))
}

fn cannot_fit(result: &Result<Draft>) -> bool {
    result.as_ref().is_err_and(|error| error.kind() == ErrorKind::CannotFit)
}

impl Work {
    /// The whole branch, compacted so that the request takes at most `budget` tokens.
    pub(super) fn compact(&mut self, budget: usize, pins: &[Pin]) -> Result<Draft> {
        let counter = Arc::clone(&self.engine.counter);
        let request = Arc::clone(&self.request);
        let history = self.history();
        let mut scope = in_force::scope(&request.transcript);
        scope.dropped = self.dropped_by_client(&history);
        let (in_force, mut dropped_turns) = in_force::select(&history, &scope, self.window(), &*counter);
        let mut divided = Divided { history: &history, past: in_force.past(), in_force };

        // What is in force gives way only to a budget that the user chose.
        let is_chosen = request.settings.budget.is_some();
        let room = budget.saturating_sub(self.fixed);
        let mut draft = self.compact_past(&divided, budget, pins);
        if is_chosen && cannot_fit(&draft) {
            let dropped = divided.in_force.drop_old_turns(room / 2);
            if dropped > 0 {
                dropped_turns += dropped;
                draft = self.compact_past(&divided, budget, pins);
            }
        }
        if is_chosen && cannot_fit(&draft) && divided.in_force.excerpt_project(room) {
            draft = self.compact_past(&divided, budget, pins);
            self.notes.extend(draft.is_ok().then(|| PROJECT_EXCERPTED.to_owned()));
        }
        if dropped_turns > 0 && draft.is_ok() {
            self.notes.push(format!("{dropped_turns} older system turns did not fit, and are only in the archive"));
        }
        draft
    }

    fn compact_past(&mut self, divided: &Divided<'_>, budget: usize, pins: &[Pin]) -> Result<Draft> {
        let Divided { history, in_force, past } = divided;
        let carried = in_force.tokens();
        let fixed = self.fixed + carried;
        let what = if carried == 0 { "instructions and tools" } else { "instructions, tools and system turns" };
        let Some(mut allowance) = budget.checked_sub(fixed).filter(|&room| room > 0) else {
            let message = format!(
                "the {what} cannot shrink, and take {fixed} tokens of a budget of {budget}; \
                 raise the budget or shorten them"
            );
            return Err(Error::new(ErrorKind::CannotFit, message));
        };
        let counter = Arc::clone(&self.engine.counter);
        let request = Arc::clone(&self.request);
        let room = budget - self.fixed;
        let mut smallest = usize::MAX;
        for tries in 0..TRIES {
            let mut brief = Brief::new(&past.history, allowance, &*counter);
            (brief.pins, brief.focus, brief.memo) = (pins, request.settings.focus.as_deref(), Some(&self.ledger.memo));
            (brief.folder, brief.branch) = (request.transcript.folder.as_deref(), request.transcript.branch.as_deref());
            brief.window = self.window();
            let (policy, summary) = self.desk.choose(&request, &brief);
            brief.summary = summary.as_deref();
            let plan = policy.plan(&brief).map_err(|error| match fixed {
                0 => error,
                _ => error.within(format_args!("after {fixed} tokens of {what}")),
            })?;
            let folded_through = last_folded(&plan, &past.history);
            let plan = in_force.restored(&plan, past, request.format());

            let planned = self.entries_of(&plan, history, folded_through);
            let mut entries = as_the_client_has_them(planned.iter(), &self.aligned.mirror);
            self.settle_hidden_rounds(&mut entries, if tries < TRIES / 2 { room / 2 } else { 0 });
            let draft = self.finish_anew(entries, self.cap(), alternates(history));
            if draft.tokens() <= room {
                return Ok(Draft { sections: plan.sections, ..draft });
            }
            smallest = smallest.min(draft.tokens());
            allowance = allowance.saturating_sub((draft.tokens() - room) << tries);
        }
        let message = format!(
            "the newest round cannot shrink below {} tokens in {}, but the budget is {budget}; raise the budget",
            self.fixed + smallest,
            request.format()
        );
        Err(Error::new(ErrorKind::CannotFit, message))
    }

    fn entries_of(&self, plan: &Plan, history: &[Original], folded_through: Reference) -> Vec<Entry> {
        let codec = &self.engine.codec;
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
