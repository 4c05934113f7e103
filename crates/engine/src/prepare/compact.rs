//! Turns a planner's plan into a valid list within the budget.

use throughline_core::{Entry, EntryKind, Error, ErrorKind, Message, Original, Reference, Result, Role};
use throughline_policy::{
    Brief, Part, Plan, Planner, Policy,
    internal::{Allowance, InForce, Past},
};

use super::{
    decide::Stored,
    draft::{Draft, as_the_client_has_them, finish_anew},
    hidden::settle_hidden_rounds,
    in_force,
    inputs::Inputs,
    media,
    summary::{Choice, ChosenSummary, Job},
    window::{result_cap, window},
};

/// Repairs and conversion can add to a plan. Each further try leaves them twice the room.
const TRIES: u32 = 8;

const PROJECT_EXCERPTED: &str =
    "the budget cannot hold the project's instructions, so they are excerpted; raise it, or leave it at its default";

/// How far a compaction came.
pub(super) enum Compaction {
    Done { draft: Draft, summary: ChosenSummary, notes: Vec<String> },
    NeedsSummary(Job),
}

/// A history, apart into what is carried and what a policy plans from.
struct Divided<'a> {
    history: &'a [Original],
    in_force: InForce<'a>,
    past: Past,
    media: Allowance,
}

/// Whether no two user messages follow each other, which some models' templates demand.
pub(super) fn alternates(messages: &[impl AsRef<Message>]) -> bool {
    !messages.windows(2).any(|pair| pair.iter().all(|message| message.as_ref().role() == Role::User))
}

fn cannot_fit(result: &Result<Compaction>) -> bool {
    result.as_ref().is_err_and(|error| error.kind() == ErrorKind::CannotFit)
}

/// The whole branch, compacted so that the request takes at most `budget` tokens.
pub(super) fn compact(inputs: &Inputs, budget: usize, media: Allowance, stored: &Stored) -> Result<Compaction> {
    let history = in_force::history(inputs);
    let mut scope = in_force::scope(&inputs.request.transcript);
    scope.dropped = in_force::dropped_by_client(inputs, &history);
    let (in_force, mut dropped_turns) = in_force::select(&history, &scope, window(inputs), &*inputs.counter);
    let mut divided = Divided { history: &history, past: in_force.past(), in_force, media };

    // What is in force gives way only to a budget that the user chose.
    let is_chosen = inputs.request.settings.budget.is_some();
    let room = budget.saturating_sub(inputs.fixed);
    let mut compaction = compact_past(inputs, &divided, budget, stored);
    if is_chosen && cannot_fit(&compaction) {
        let dropped = divided.in_force.drop_old_turns(room / 2);
        if dropped > 0 {
            dropped_turns += dropped;
            compaction = compact_past(inputs, &divided, budget, stored);
        }
    }
    let is_project_excerpted = is_chosen && cannot_fit(&compaction) && divided.in_force.excerpt_project(room);
    if is_project_excerpted {
        compaction = compact_past(inputs, &divided, budget, stored);
    }

    if let Ok(Compaction::Done { notes, .. }) = &mut compaction {
        if is_project_excerpted {
            notes.push(PROJECT_EXCERPTED.to_owned());
        }
        if dropped_turns > 0 {
            notes.push(format!("{dropped_turns} older system turns are left out, and are only in the archive"));
        }
    }
    compaction
}

fn compact_past(inputs: &Inputs, divided: &Divided<'_>, budget: usize, stored: &Stored) -> Result<Compaction> {
    let carried = divided.in_force.tokens();
    let fixed = inputs.fixed + carried;
    let what = if carried == 0 { "instructions and tools" } else { "instructions, tools and system turns" };
    let Some(allowance) = budget.checked_sub(fixed).filter(|&room| room > 0) else {
        let message = format!(
            "the {what} cannot shrink, and take {fixed} tokens of a budget of {budget}; raise the budget or shorten them"
        );
        return Err(Error::new(ErrorKind::CannotFit, message));
    };

    let room = budget - inputs.fixed;
    let mut brief = brief(inputs, &divided.past.history, allowance, stored);
    let mut smallest = usize::MAX;
    for tries in 0..TRIES {
        let summary = match stored.summaries.as_ref().map(|summaries| summaries.choose(&*inputs.planner, &brief)) {
            Some(Choice::Write(job)) => return Ok(Compaction::NeedsSummary(job)),
            Some(Choice::Use(summary)) => summary,
            None => ChosenSummary::default(),
        };
        let planner: &dyn Planner = if summary.falls_back() { &Policy::Excerpt } else { &*inputs.planner };
        let mut with_summary = brief;
        with_summary.summary = summary.text.as_deref();
        let plan = planner.plan(&with_summary).map_err(|error| match error.kind() {
            ErrorKind::CannotFit if fixed > 0 => error.within(format_args!("after {fixed} tokens of {what}")),
            _ => error,
        })?;

        let room_for_hidden = if tries < TRIES / 2 { room / 2 } else { 0 };
        let draft = draft_of(inputs, divided, &plan, room_for_hidden);
        if draft.tokens() <= room {
            return Ok(Compaction::Done { draft, summary, notes: Vec::new() });
        }
        smallest = smallest.min(draft.tokens());
        brief.budget = brief.budget.saturating_sub((draft.tokens() - room) << tries);
    }
    let message = format!(
        "the plan of {:?} does not shrink below {} tokens in {}, but the budget is {budget}; raise the budget",
        inputs.planner.name(),
        inputs.fixed + smallest,
        inputs.request.format()
    );
    Err(Error::new(ErrorKind::CannotFit, message))
}

fn brief<'a>(inputs: &'a Inputs, past: &'a [Original], budget: usize, stored: &'a Stored) -> Brief<'a> {
    let request = &inputs.request;
    let mut brief = Brief::new(past, budget, &*inputs.counter);
    brief.pins = &stored.pins;
    brief.focus = request.settings.focus.as_deref();
    brief.cues = &request.settings.cues;
    brief.folder = request.transcript.folder.as_deref();
    brief.branch = request.transcript.branch.as_deref();
    brief.memo = Some(&inputs.ledger.memo);
    brief.window = window(inputs);
    brief
}

/// A plan of the past as a valid list, with what is in force put back.
fn draft_of(inputs: &Inputs, divided: &Divided<'_>, plan: &Plan, room_for_hidden: usize) -> Draft {
    let Divided { history, in_force, past, media } = divided;
    let folded_through = last_folded(plan, &past.history);
    let plan = in_force.restored(plan, past, inputs.request.format());
    let planned = entries_of(inputs, &plan, history, folded_through);
    let mut entries = as_the_client_has_them(planned.iter(), &inputs.aligned.client_list);
    settle_hidden_rounds(inputs, &mut entries, room_for_hidden);
    media::fold(inputs, &mut entries, *media);
    Draft { sections: plan.sections, ..finish_anew(inputs, entries, result_cap(inputs), alternates(history)) }
}

fn entries_of(inputs: &Inputs, plan: &Plan, history: &[Original], folded_through: Reference) -> Vec<Entry> {
    let codec = &inputs.codec;
    let entry = |part: &Part| match part {
        Part::Checkpoint(text) => {
            Some(Entry::new(EntryKind::Checkpoint, folded_through, codec.user_text(inputs.request.format(), text)))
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

/// The newest original that a plan leaves out.
fn last_folded(plan: &Plan, history: &[Original]) -> Reference {
    let kept = plan.parts.iter().rev().filter_map(|part| match part {
        Part::Kept { index, .. } => Some(*index),
        _ => None,
    });
    let kept_at_end = kept.zip((0..history.len()).rev()).take_while(|(kept, index)| kept == index).count();
    history[..history.len() - kept_at_end].last().map_or(Reference::default(), |original| original.reference)
}
