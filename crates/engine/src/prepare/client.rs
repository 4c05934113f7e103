//! What a client does to its own history: it compacts it, or rewrites it.

use throughline_core::{Entry, EntryKind, ErrorKind, Message, Reference, Result};

use super::{
    decide::Output,
    draft::{Draft, finish_anew},
    inputs::Inputs,
    target::{self, alternates},
    window::window,
};
use crate::{
    compact::{Compaction, Delivery, History, Planned, Progress, Rung, Stored, Target, compact},
    session::align::{Resumed, holds_providers_summary},
};

/// What is added to a client's own summary takes at most this part of the window, and this many tokens.
const SUPPLEMENT_SHARE: usize = 16;
const SUPPLEMENT_TOKENS: usize = 6_000;
/// However full the request, there is room for the line that says what is archived.
const LEAST_SUPPLEMENT_TOKENS: usize = 80;

/// One edit is the user's doing. After this many in a row it is the client's habit.
const HABIT: u8 = 3;
const COST_OF_REWRITES: &str = "the client changes an early message in every request, so each one is archived again, \
    compacted anew, and misses the provider's cache; put what changes, such as the time, into the newest message";

/// Whether the client has compacted by itself, and no request of ours has followed yet.
pub(super) fn has_just_compacted(inputs: &Inputs) -> bool {
    inputs.request.settings.trigger.is_some() && !inputs.request.resumes() && summarized_through(inputs).is_some()
}

/// Whether more has slid out of the client's window than the checkpoint in our last output covers.
pub(super) fn has_slid(inputs: &Inputs) -> bool {
    let Some(slid_out) = inputs.aligned.slid_out else { return false };
    let ours = inputs.previous().filter(|view| !view.details.verbatim).map(|view| inputs.ledger.steps_of(view));
    let is_covered =
        ours.iter().flatten().any(|step| step.entry.kind == EntryKind::Checkpoint && step.entry.last >= slid_out);
    !is_covered && inputs.request.settings.trigger.is_some() && !inputs.request.resumes()
}

fn summarized_through(inputs: &Inputs) -> Option<Reference> {
    if has_slid(inputs) {
        return inputs.aligned.slid_out;
    }
    match inputs.previous()?.details.resumed? {
        Resumed::Summarized(through) => Some(through),
        Resumed::FromLog(_) => None,
    }
}

/// The output after a checkpoint with what the client's summary left out: pins, the state and the user's rules.
pub(super) fn supplemented(inputs: &Inputs, output: Output, stored: &Stored) -> Result<Progress<Output>> {
    let through = summarized_through(inputs).unwrap_or_default();
    let entries = &output.draft.entries;
    let room = output.assessment.last_resort.saturating_sub(inputs.fixed + output.draft.tokens());
    let in_view: Vec<&str> = entries.iter().flat_map(|entry| entry.message.texts()).map(|(text, _)| text).collect();
    let target = BesideSummary {
        inputs,
        budget: (window(inputs) / SUPPLEMENT_SHARE).min(SUPPLEMENT_TOKENS).min(room).max(LEAST_SUPPLEMENT_TOKENS),
        in_view: in_view.join("\n"),
    };
    // Nothing may stand before a provider's own summary.
    if entries.first().is_some_and(|first| holds_providers_summary(&first.message)) {
        return Ok(Progress::Done(opened_by(inputs, None, output)));
    }
    let originals = inputs.ledger.originals(through, &*inputs.counter);
    match compact(&target::history(inputs, &originals, stored), &target) {
        Ok(progress) => Ok(progress.map(|Compaction { output: message, summary, .. }| {
            let checkpoint = message.map(|message| Entry::new(EntryKind::Checkpoint, through, message));
            Output { summary, ..opened_by(inputs, checkpoint, output) }
        })),
        Err(error) if error.kind() == ErrorKind::CannotFit => Ok(Progress::Done(opened_by(inputs, None, output))),
        Err(error) => Err(error),
    }
}

fn opened_by(inputs: &Inputs, checkpoint: Option<Entry>, output: Output) -> Output {
    let entries = checkpoint.into_iter().chain(output.draft.entries).collect();
    let draft = finish_anew(inputs, entries, None, alternates(&inputs.request.transcript.messages));
    Output { draft: Draft { capped: output.draft.capped, ..draft }, ..output }
}

struct BesideSummary<'a> {
    inputs: &'a Inputs,
    budget: usize,
    in_view: String,
}

impl Target for BesideSummary<'_> {
    type Output = Option<Message>;

    fn ladder(&self, _: &History<'_>) -> Vec<Rung> {
        vec![Rung::of(self.budget)]
    }

    fn host_summary(&self) -> Option<&str> {
        Some(&self.in_view)
    }

    fn deliver(&self, history: &History<'_>, planned: Planned<'_>) -> Result<Delivery<Option<Message>>> {
        let format = self.inputs.request.format();
        let message = planned.into_checkpoint().map(|checkpoint| history.codec.user_text(format, &checkpoint.text()));
        let tokens = message.as_ref().map_or(0, |message| history.counter.message(message));
        Ok(Delivery::of(message, tokens, self.budget))
    }
}

/// The requests in a row that changed an early message.
pub(super) struct Rewrites {
    /// See [`ViewDetails::rewrites`](crate::session::ledger::ViewDetails::rewrites).
    pub count: Option<u8>,
    /// What that costs. The user is told once.
    pub note: Option<&'static str>,
}

pub(super) fn rewrites(inputs: &Inputs) -> Rewrites {
    let in_this_session = inputs.ledger.views.last().and_then(|view| view.details.rewrites);
    let elsewhere = inputs.observed.rewrites_elsewhere;
    let before = in_this_session.max(elsewhere).unwrap_or(0);
    if before >= HABIT {
        return Rewrites { count: Some(HABIT), note: None };
    }
    let is_rewrite = inputs.aligned.rewrites || elsewhere.is_some();
    let count = is_rewrite.then_some(before + 1);
    Rewrites { count, note: (count == Some(HABIT)).then_some(COST_OF_REWRITES) }
}
