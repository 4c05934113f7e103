//! What to do with a request: send this, or have a summary written first.

use throughline_core::{Error, ErrorKind, Result, Role};
use throughline_policy::{Decision, Gate, Verdict};

use super::{
    assess::{Assessment, assess},
    attach, client,
    draft::{self, Draft},
    in_force,
    inputs::Inputs,
    media,
    target::{self, RequestTarget},
    window,
};
use crate::{
    Status,
    compact::{ChosenSummary, Compaction, GivesUp, Progress, Question, Rung, Stored, compact},
    recovery::recall::RECALL_TOKENS,
};

/// Automatic recall gets at most this part of a compaction's room.
const RECALL_SHARE: usize = 8;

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
        let assessment = assess(inputs, &draft, inputs.request.settings.budget);
        Self { draft, assessment, summary: ChosenSummary::default(), notes: Vec::new() }
    }
}

/// The last output and what came since, with the trigger's verdict on it.
pub(super) fn uncompacted(inputs: &Inputs) -> Output {
    Output::of(inputs, draft::extension(inputs, window::result_cap(inputs)))
}

/// Compacts if that is due, or else adds to a summary that the client has just made.
pub(super) fn decide(inputs: &Inputs, mut uncompacted: Output, stored: &Stored) -> Result<Progress<Output>> {
    if !uncompacted.is_due() {
        return client::supplemented(inputs, uncompacted, stored);
    }
    let originals = in_force::history(inputs);
    let Ladder { rungs, can_wait } = ladder(inputs, &uncompacted);
    let media = media::allowance(inputs, &uncompacted.draft, uncompacted.assessment.budget);
    let target = RequestTarget { inputs, carried: in_force::carried(inputs, &originals), rungs, media };

    match compact(&target::history(inputs, &originals, stored), &target) {
        Ok(progress) => Ok(progress.map(|Compaction { output, budget, summary, mut notes }| {
            let mut assessment = uncompacted.assessment;
            if inputs.request.settings.budget.is_some() && budget > assessment.budget {
                notes.push(format!("the budget of {} cannot be met, so it was raised to {budget}", assessment.budget));
            }
            assessment.budget = assessment.budget.max(budget);
            Output { draft: output, assessment, summary, notes }
        })),
        Err(refusal) if refusal.kind() == ErrorKind::CannotFit && can_wait => {
            let decision = &mut uncompacted.assessment.decision;
            decision.verdict = Verdict::Advise;
            decision.gate = Gate::Breaker;
            decision.reason = refusal.to_string();
            Ok(Progress::Done(uncompacted))
        }
        Err(error) => Err(error),
    }
}

/// Whether a note should be written now, unless one was asked for already.
pub(super) fn wants_note(inputs: &Inputs, output: &Output) -> bool {
    let last = output.draft.entries.iter().rfind(|entry| entry.message.role() != Role::System);
    let awaits_reply = last.is_some_and(|last| last.message.role() != Role::Assistant) && !inputs.request.resumes();
    let is_fresh = output.draft.compacted_at == Some(inputs.aligned.leaf);
    output.assessment.is_near && awaits_reply && !is_fresh && !output.is_due() && !inputs.request.dry_run
}

/// The question for a note, if this request can bear one and the window holds the answer.
pub(super) fn question(inputs: &Inputs, output: &Output, stored: &Stored) -> Option<Question> {
    let Decision { tokens, window, .. } = output.assessment.decision;
    let room = inputs.codec.room_for_aside(&inputs.request.transcript)?.min(window.saturating_sub(tokens) / 2);
    let originals = in_force::history(inputs);
    let history = target::history(inputs, &originals, stored);
    Question::about(&inputs.ledger, &history, inputs.aligned.leaf, output.assessment.room, room)
}

/// The budgets that a request tries.
struct Ladder {
    rungs: Vec<Rung>,
    /// Whether it goes uncompacted if it fits on none.
    can_wait: bool,
}

fn ladder(inputs: &Inputs, uncompacted: &Output) -> Ladder {
    let settings = &inputs.request.settings;
    let recall_room = if settings.recall && attach::new_prompt(inputs).is_some() { RECALL_TOKENS } else { 0 };
    let budget_of = |assessment: &Assessment| assessment.budget - recall_room.min(assessment.room / RECALL_SHARE);
    let mut rungs = Vec::new();

    // What is in force gives way only to a budget that the user chose.
    if settings.budget.is_some() {
        let budget = budget_of(&uncompacted.assessment);
        let concessions = [GivesUp::Nothing, GivesUp::OldSystemTurns, GivesUp::PartOfProject];
        rungs.extend(concessions.map(|gives_up| Rung { gives_up, ..Rung::of(budget) }));
        if !settings.may_raise_budget {
            return Ladder { rungs, can_wait: false };
        }
    }

    // A budget that we chose ourselves is an aim: rather than stop the agent, we settle for more, or for none.
    let ours = assess(inputs, &uncompacted.draft, None);
    let Decision { verdict, gate, tokens, window, .. } = ours.decision;
    if verdict != Verdict::Compact {
        return Ladder { rungs, can_wait: true };
    }
    let budget = budget_of(&ours);
    rungs.push(Rung { ceiling: ours.ceiling.max(budget), ..Rung::of(budget) });
    let is_urgent = matches!(gate, Gate::Overflow | Gate::Media) || tokens >= window;
    if settings.trigger.is_some() && is_urgent {
        rungs.push(Rung::of(ours.last_resort.max(ours.budget)));
    }
    Ladder { rungs, can_wait: settings.trigger.is_some() && !is_urgent }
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
    let Assessment { decision, is_near, .. } = uncompacted(inputs).assessment;
    Status {
        is_near: is_near && decision.verdict != Verdict::Compact,
        decision,
        tokens_given: inputs.fixed + draft::incoming_tokens(inputs),
        session: (session.revision > 0).then(|| session.key.id.clone()),
    }
}
