//! The one way to compact. [`compact`] is pure, and serves every [`Target`]:
//!
//! | Target | Gets | In |
//! |---|---|---|
//! | A request | A valid list, with what is in force | `prepare/target.rs` |
//! | A host's plugin | One text, then the host's own messages | `host.rs` |
//! | A host's hook, or a request with the client's own summary | What that summary lost | `supplement.rs`, `prepare/client.rs` |
//! | A new session | One text | `handoff.rs` |

mod due;
mod handoff;
mod held;
mod host;
mod note;
mod session;
mod summary;
mod supplement;
mod whole;

use throughline_core::{Codec, Entry, EntryKind, Error, ErrorKind, Format, Original, Reference, Result, TokenCounter};
use throughline_policy::{
    Brief, Cues, Memo, Part, Plan, Planner, Policy, Section,
    in_force::{InForce, Past, Scope},
    kit::Checkpoint,
};

use self::summary::Job;
pub use self::{
    due::HostDecision,
    held::HeldMessage,
    host::{HostCompaction, HostContext},
    note::{AskedNote, NOTE_OPENING, NoteRequest},
    supplement::Supplement,
};
pub(crate) use self::{
    note::{Question, is_near},
    session::Stored,
    summary::{ChosenSummary, SummaryCalls, SummaryJobs},
};
use crate::Settings;

/// Repairs, conversion and a host's own limits can add to a plan. Each further try leaves them twice the room.
const TRIES: u32 = 8;

const PROJECT_EXCERPTED: &str =
    "the budget cannot hold the project's instructions, so they are excerpted; raise it, or leave it at its default";

/// A branch, and all that is known of it.
pub(crate) struct History<'a> {
    pub originals: &'a [Original],
    pub folder: Option<&'a str>,
    pub branch: Option<&'a str>,
    pub window: usize,
    pub settings: &'a Settings,
    /// Those of the settings, and what a request says of its tools.
    pub cues: Cues,
    pub stored: &'a Stored,
    pub memo: &'a Memo,
    pub planner: &'a dyn Planner,
    pub codec: &'a dyn Codec,
    pub counter: &'a dyn TokenCounter,
}

/// What a compaction is for.
pub(crate) trait Target {
    type Output;

    /// The budgets to try, in order.
    fn ladder(&self, history: &History<'_>) -> Vec<Rung>;

    /// The format of its messages.
    fn format(&self, history: &History<'_>) -> Format {
        history.originals.last().map_or(Format::Chat, |newest| newest.message.format())
    }

    /// `None` where a host adds the instructions and all that is in force by itself.
    fn carries(&self) -> Option<&Carried<'_>> {
        None
    }

    /// See [`Brief::host_summary`].
    fn host_summary(&self) -> Option<&str> {
        None
    }

    /// Puts a plan into the target's own form.
    fn deliver(&self, history: &History<'_>, planned: Planned<'_>) -> Result<Delivery<Self::Output>>;
}

/// What a request must hold beside its past.
pub(crate) struct Carried<'a> {
    /// The tokens of its instructions and tools.
    pub fixed: usize,
    pub scope: Scope<'a>,
}

/// One step of a ladder of budgets.
#[derive(Clone, Copy)]
pub(crate) struct Rung {
    pub budget: usize,
    /// How far it may grow for the newest messages to stay whole.
    pub ceiling: usize,
    pub gives_up: GivesUp,
}

/// What of that which is in force gives way to a budget. Each includes those before it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum GivesUp {
    Nothing,
    OldSystemTurns,
    PartOfProject,
}

impl Rung {
    pub fn of(budget: usize) -> Self {
        Self { budget, ceiling: budget, gives_up: GivesUp::Nothing }
    }
}

/// A plan, carried out.
pub(crate) struct Planned<'a> {
    /// Its messages, the checkpoint included, each with the originals that it stands for.
    pub entries: Vec<Entry>,
    pub checkpoint: Option<Checkpoint>,
    pub sections: Vec<Section>,
    /// What it was planned from: the history without what was ever in force.
    pub past: &'a [Original],
    pub budget: usize,
    /// Whether several plans were too large already, so that the target should add nothing that it can do without.
    pub is_tight: bool,
}

pub(crate) enum Delivery<T> {
    Fits(T),
    /// By this many tokens.
    TooLarge(usize),
}

impl<T> Delivery<T> {
    pub fn of(output: T, tokens: usize, budget: usize) -> Self {
        if tokens <= budget { Self::Fits(output) } else { Self::TooLarge(tokens - budget) }
    }
}

pub(crate) struct Compaction<T> {
    pub output: T,
    /// That of the rung on which it fitted, as far as it has grown.
    pub budget: usize,
    pub summary: ChosenSummary,
    /// What the user should know.
    pub notes: Vec<String>,
}

/// How far work came that may need a model's summary.
pub(crate) enum Progress<T> {
    Done(T),
    NeedsSummary(Box<Job>),
}

impl<T> Progress<T> {
    pub fn map<U>(self, finish: impl FnOnce(T) -> U) -> Progress<U> {
        match self {
            Self::Done(done) => Progress::Done(finish(done)),
            Self::NeedsSummary(job) => Progress::NeedsSummary(job),
        }
    }
}

/// Compacts a history on the first rung of the target's ladder that it fits. Otherwise the error is that of the last.
pub(crate) fn compact<T: Target>(history: &History<'_>, target: &T) -> Result<Progress<Compaction<T::Output>>> {
    let past = InForce::of(history.originals, &Scope::default(), history.counter).past();
    let mut refusal = Error::new(ErrorKind::CannotFit, "there is no room for a compaction");
    for rung in target.ladder(history) {
        match compact_within(history, &past, target, rung) {
            Err(error) if error.kind() == ErrorKind::CannotFit => refusal = error,
            outcome => return outcome,
        }
    }
    Err(refusal)
}

fn compact_within<T: Target>(
    history: &History<'_>,
    past: &Past,
    target: &T,
    rung: Rung,
) -> Result<Progress<Compaction<T::Output>>> {
    let mut notes = Vec::new();
    let in_force = target.carries().map(|carried| in_force_within(history, carried, rung, &mut notes));
    let turns = in_force.as_ref().map_or(0, InForce::tokens);
    let fixed = turns + target.carries().map_or(0, |carried| carried.fixed);
    let what = if turns == 0 { "instructions and tools" } else { "instructions, tools and system turns" };
    if fixed >= rung.budget {
        let budget = rung.budget;
        let message = format!(
            "the {what} cannot shrink, and take {fixed} tokens of a budget of {budget}; raise the budget or shorten them"
        );
        return Err(Error::new(ErrorKind::CannotFit, message));
    }

    let format = target.format(history);
    let mut brief = history.brief(&past.history, rung.budget - fixed);
    brief.host_summary = target.host_summary();
    let mut note = None;
    if brief.host_summary.is_none() {
        note = history.stored.note.chosen(&past.history, history.window);
        whole::make_room(&mut brief, note.as_ref().and_then(|note| note.note_reaches), rung.ceiling - fixed);
    }
    let budget = fixed + brief.budget;
    let mut least_excess = usize::MAX;
    for tries in 0..TRIES {
        let mut summary = match history.stored.summaries.choose(history.planner, &brief, note.as_ref()) {
            Progress::Done(summary) => summary,
            Progress::NeedsSummary(job) => return Ok(Progress::NeedsSummary(job)),
        };
        let plan = plan(history.planner, brief, &mut summary).map_err(|error| match error.kind() {
            ErrorKind::CannotFit if fixed > 0 => error.within(format_args!("after {fixed} tokens of {what}")),
            _ => error,
        })?;

        let folded_through = last_folded(&plan, &past.history);
        let (plan, originals) = match &in_force {
            Some(in_force) => (in_force.restored(&plan, past, format), history.originals),
            None => (plan, &past.history[..]),
        };
        let planned = Planned {
            entries: entries_of(&plan, originals, folded_through, format, history.codec),
            checkpoint: plan.checkpoint().cloned(),
            sections: plan.sections,
            past: &past.history,
            budget,
            is_tight: tries >= TRIES / 2,
        };
        match target.deliver(history, planned)? {
            Delivery::Fits(output) => return Ok(Progress::Done(Compaction { output, budget, summary, notes })),
            Delivery::TooLarge(excess) => {
                least_excess = least_excess.min(excess);
                brief.budget = brief.budget.saturating_sub(excess << tries);
            }
        }
    }
    let message = format!(
        "the plan of {:?} does not shrink below {} tokens in {format}, but the budget is {budget}; raise the budget",
        history.planner.name(),
        budget + least_excess,
    );
    Err(Error::new(ErrorKind::CannotFit, message))
}

/// What is in force, and how many older system turns were given up: those that recur, and those that would take over
/// half of the window.
pub(crate) fn in_force<'a>(
    originals: &'a [Original],
    scope: &Scope<'_>,
    window: usize,
    counter: &'a dyn TokenCounter,
) -> (InForce<'a>, usize) {
    let mut in_force = InForce::of(originals, scope, counter);
    let dropped = in_force.drop_recurring_turns() + in_force.drop_old_turns(window / 2);
    (in_force, dropped)
}

fn in_force_within<'a>(
    history: &History<'a>,
    carried: &Carried<'_>,
    rung: Rung,
    notes: &mut Vec<String>,
) -> InForce<'a> {
    let (mut in_force, mut dropped) = in_force(history.originals, &carried.scope, history.window, history.counter);
    let room = rung.budget.saturating_sub(carried.fixed);
    if rung.gives_up >= GivesUp::OldSystemTurns {
        dropped += in_force.drop_old_turns(room / 2);
    }
    if rung.gives_up >= GivesUp::PartOfProject && in_force.excerpt_project(room, &history.settings.tools) {
        notes.push(PROJECT_EXCERPTED.to_owned());
    }
    if dropped > 0 {
        notes.push(format!("{dropped} older system turns are left out, and are only in the archive"));
    }
    in_force
}

impl History<'_> {
    fn brief<'a>(&'a self, past: &'a [Original], budget: usize) -> Brief<'a> {
        let mut brief = Brief::new(past, budget, self.counter);
        brief.pins = &self.stored.pins;
        brief.focus = self.settings.focus.as_deref();
        brief.cues = &self.cues;
        brief.tools = &self.settings.tools;
        brief.folder = self.folder;
        brief.branch = self.branch;
        brief.memo = Some(self.memo);
        brief.window = self.window;
        brief
    }
}

/// Plans with a summary, and notes in its report whether that was used.
fn plan(planner: &dyn Planner, brief: Brief<'_>, summary: &mut ChosenSummary) -> Result<Plan> {
    let mut brief = brief;
    brief.summary = summary.text.as_deref();
    brief.note_reaches = summary.note_reaches;
    let plan = if summary.falls_back() { Policy::Excerpt.plan(&brief) } else { planner.plan(&brief) }?;
    if let Some(report) = &mut summary.report {
        report.used = plan.sections.iter().any(|section| section.name == "summary");
    }
    Ok(plan)
}

fn entries_of(
    plan: &Plan,
    originals: &[Original],
    folded_through: Reference,
    format: Format,
    codec: &dyn Codec,
) -> Vec<Entry> {
    let entry = |part: &Part| match part {
        Part::Checkpoint(text) => {
            Some(Entry::new(EntryKind::Checkpoint, folded_through, codec.user_text(format, text)))
        }
        Part::Kept { index, edits, .. } => {
            let Original { reference, message, .. } = &originals[*index];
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
fn last_folded(plan: &Plan, past: &[Original]) -> Reference {
    let kept = plan.parts.iter().rev().filter_map(|part| match part {
        Part::Kept { index, .. } => Some(*index),
        _ => None,
    });
    let kept_at_end = kept.zip((0..past.len()).rev()).take_while(|(kept, index)| kept == index).count();
    past[..past.len() - kept_at_end].last().map_or(Reference::default(), |original| original.reference)
}

impl Planned<'_> {
    /// Its checkpoint with all its messages written out, for a target that can keep none.
    pub fn into_checkpoint(self) -> Option<Checkpoint> {
        if self.entries.is_empty() {
            return None;
        }
        let mut checkpoint = self.checkpoint.unwrap_or_default();
        checkpoint.write_out(self.entries.iter().filter(|entry| entry.kind != EntryKind::Checkpoint), false);
        Some(checkpoint)
    }
}
