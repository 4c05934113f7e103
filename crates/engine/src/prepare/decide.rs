//! What to do with a request: send this, or have a summary written first.

use throughline_core::{Error, ErrorKind, Pin, Result};
use throughline_policy::{Decision, Gate, Verdict};

use super::{
    assess::{Assessment, assess},
    attach, client,
    compact::{Compaction, compact},
    draft::{self, Draft},
    inputs::Inputs,
    media,
    summary::{ChosenSummary, Job, Summaries},
    window,
};
use crate::{Status, recovery::recall::RECALL_TOKENS};

/// Automatic recall gets at most this part of a compaction's room.
const RECALL_SHARE: usize = 8;

/// What a checkpoint needs from the store.
pub(super) struct Stored {
    pub pins: Vec<Pin>,
    /// `None` without a summarizer.
    pub summaries: Option<Summaries>,
}

/// What happens next.
pub(super) enum Step {
    Send(Output),
    Summarize(Job),
}

/// A list to send, and why.
pub(super) struct Output {
    pub draft: Draft,
    pub assessment: Assessment,
    pub summary: ChosenSummary,
    pub notes: Vec<String>,
}

impl Output {
    /// Whether the verdict is to compact.
    pub fn is_due(&self) -> bool {
        self.assessment.decision.verdict == Verdict::Compact
    }

    fn of(inputs: &Inputs, draft: Draft) -> Self {
        let assessment = assess(inputs, &draft);
        Self { draft, assessment, summary: ChosenSummary::default(), notes: Vec::new() }
    }
}

/// The last output and what came since, with the trigger's verdict on it.
pub(super) fn uncompacted(inputs: &Inputs) -> Output {
    Output::of(inputs, draft::extension(inputs, window::result_cap(inputs)))
}

/// Compacts if that is due, or else adds to a summary that the client has just made.
pub(super) fn decide(inputs: &Inputs, mut uncompacted: Output, stored: &Stored) -> Result<Step> {
    if !uncompacted.is_due() {
        let draft = client::supplemented(inputs, uncompacted.draft, uncompacted.assessment.last_resort, &stored.pins);
        return Ok(Step::Send(Output { draft, ..uncompacted }));
    }

    let media = media::allowance(inputs, &uncompacted.draft, uncompacted.assessment.budget);
    let assessment = &mut uncompacted.assessment;
    let recall_room = attach::new_prompt(inputs).map_or(0, |_| RECALL_TOKENS).min(assessment.room / RECALL_SHARE);
    let mut compaction = compact(inputs, assessment.budget - recall_room, media, stored);

    // A budget that we chose ourselves is an aim: rather than stop the agent, we settle for more, or for none.
    let settings = &inputs.request.settings;
    let is_negotiable = settings.trigger.is_some() && settings.budget.is_none();
    if let Err(refusal) = &compaction
        && refusal.kind() == ErrorKind::CannotFit
        && is_negotiable
    {
        let decision = &mut assessment.decision;
        let can_wait = !matches!(decision.gate, Gate::Overflow | Gate::Media) && decision.tokens < decision.window;
        if can_wait {
            decision.verdict = Verdict::Advise;
            decision.gate = Gate::Breaker;
            decision.reason = refusal.to_string();
            return Ok(Step::Send(uncompacted));
        }
        assessment.budget = assessment.last_resort.max(assessment.budget);
        compaction = compact(inputs, assessment.budget, media, stored);
    }

    Ok(match compaction? {
        Compaction::NeedsSummary(job) => Step::Summarize(job),
        Compaction::Done { draft, summary, notes } => Step::Send(Output { draft, summary, notes, ..uncompacted }),
    })
}

/// What can be sent while nothing can be archived.
pub(super) fn without_archive(inputs: &Inputs) -> Result<Output> {
    let mut output = Output::of(inputs, draft::extension(inputs, None));
    let Decision { tokens, window, .. } = output.assessment.decision;
    if tokens > window {
        let message = format!("{tokens} tokens exceed the window of {window}, and nothing can be archived now");
        return Err(Error::new(ErrorKind::CannotFit, message));
    }
    if output.is_due() {
        output.assessment.decision.verdict = Verdict::Advise;
        output.assessment.decision.reason = "a compaction is due, but the store has failed".into();
    }
    Ok(output)
}

pub(super) fn status(inputs: &Inputs) -> Status {
    let session = &inputs.ledger.session;
    Status {
        decision: uncompacted(inputs).assessment.decision,
        tokens_given: inputs.fixed + draft::incoming_tokens(inputs),
        session: (session.revision > 0).then(|| session.key.id.clone()),
    }
}
