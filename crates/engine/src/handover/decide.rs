//! Turns a plan into what a host can do: one text, then whole messages of its own.

use std::sync::Arc;

use throughline_core::{
    Codec, Edit, Entry, EntryKind, Error, ErrorKind, Exchange, Message, Origin, Original, Pairing, Pin, Reference,
    Result, Role, TokenCounter, effects::DirectiveKind, rounds,
};
use throughline_policy::{
    Brief, DEFAULT_WINDOW, Gate, Part, Plan, Planner, Section, Situation, Verdict,
    internal::{InForce, Scope, with_messages, with_tool_prefix},
};

use super::{HostCompaction, HostContext, held};
use crate::{
    Settings,
    feedback::model::{is_plausible, needs_reasoning_back},
    session::ledger::{Ledger, NewView, ViewDetails},
};

/// Writing messages out adds to a plan. Each further try leaves that twice the room.
const TRIES: u32 = 6;
/// However little the host has now, the default budget is no smaller.
const SMALLEST_BUDGET: usize = 4_000;

pub(super) struct Inputs {
    pub context: HostContext,
    pub settings: Settings,
    pub pins: Vec<Pin>,
    pub planner: Arc<dyn Planner>,
    pub codec: Arc<dyn Codec>,
    pub counter: Arc<dyn TokenCounter>,
}

/// A compaction, and the same as the archive knows it.
pub(super) struct Decided {
    compaction: HostCompaction,
    entries: Vec<Entry>,
    sections: Vec<Section>,
}

/// What must stay, whatever the plan.
struct Needs {
    /// See [`first_unarchived`].
    unarchived: usize,
    /// See [`tool_loads`].
    loads: Vec<Vec<usize>>,
}

/// Which messages stay the host's own.
struct Staying {
    /// Their indexes in the history.
    originals: Vec<usize>,
    /// Their indexes among the host's messages.
    held: Vec<usize>,
}

impl Inputs {
    fn window(&self) -> usize {
        self.settings.window.or(self.context.window).filter(is_plausible).unwrap_or(DEFAULT_WINDOW)
    }

    /// A host can be set to compact long before its window is full, and must not be due again at once.
    fn budget(&self) -> usize {
        let usual = self.planner.default_budget(0, self.window());
        let ceiling = self.context.tokens.map_or(usize::MAX, |now| (now / 5 * 2).max(SMALLEST_BUDGET));
        self.settings.budget.unwrap_or(usual.min(ceiling))
    }

    fn keeps_reasoning(&self) -> bool {
        self.settings.keep_reasoning || self.context.model.as_deref().is_some_and(needs_reasoning_back)
    }
}

pub(super) fn decide(ledger: &Ledger, inputs: &Inputs) -> Result<Decided> {
    let counter = &*inputs.counter;
    let originals = ledger.originals(ledger.session.leaf, counter);
    let history = InForce::of(&originals, &Scope::default(), counter).past().history;
    let budget = inputs.budget();
    let mut brief = Brief::new(&history, budget, counter);
    brief.pins = &inputs.pins;
    brief.focus = inputs.settings.focus.as_deref();
    brief.cues = &inputs.settings.cues;
    brief.folder = ledger.session.project.as_deref();
    brief.branch = ledger.session.branch.as_deref();
    brief.memo = Some(&ledger.memo);
    brief.window = inputs.window();

    let needs = Needs { unarchived: first_unarchived(&history, &inputs.context)?, loads: tool_loads(&history, ledger) };
    for tries in 0..TRIES {
        let decided = carry_out(&inputs.planner.plan(&brief)?, &history, &needs, inputs)?;
        let excess = decided.compaction.tokens.saturating_sub(budget);
        if excess == 0 {
            return Ok(decided);
        }
        brief.budget = brief.budget.saturating_sub(excess << tries);
    }
    Err(Error::new(ErrorKind::CannotFit, format!("the plan does not shrink to {budget} tokens; raise the budget")))
}

/// The index of the first held message after all that is archived. Those from there on must stay.
fn first_unarchived(history: &[Original], context: &HostContext) -> Result<usize> {
    let held = &context.messages;
    let identified = rounds(history).into_iter().rev().map(|round| &history[round]).filter(|round| has_identity(round));
    let newest = identified.filter_map(|round| held::find(held, held.len(), round)).next();
    let unknown = || Error::new(ErrorKind::Input, "none of the host's messages is archived; archive its log first");
    newest.map(|found| found.end).ok_or_else(unknown)
}

fn has_identity(round: &[Original]) -> bool {
    round.iter().any(|original| !original.message.fingerprints().is_empty())
}

fn carry_out(plan: &Plan, history: &[Original], needs: &Needs, inputs: &Inputs) -> Result<Decided> {
    let mut checkpoint = None;
    let mut planned: Vec<(usize, &[Edit])> = Vec::new();
    for part in &plan.parts {
        match part {
            Part::Checkpoint(text) => checkpoint = Some(text.as_str()),
            Part::Kept { index, edits, .. } => planned.push((*index, edits)),
            _ => {}
        }
    }
    let staying = staying(&planned, history, needs, inputs);
    if !held::are_paired(staying.held.iter().map(|&at| &inputs.context.messages[at])) {
        return Err(Error::new(ErrorKind::Busy, "the host's log ends in the middle of a round; try again"));
    }

    let as_planned = |&(index, edits): &(usize, &[Edit])| -> Option<(Reference, Message)> {
        let Original { reference, message, .. } = &history[index];
        Some((*reference, if edits.is_empty() { message.clone() } else { inputs.codec.edit(message, edits)? }))
    };
    let written_out = planned.iter().filter(|(index, _)| !staying.originals.contains(index));
    let written_out: Vec<_> = written_out.filter_map(as_planned).collect();
    let newest = &history[history.len() - 1];
    let is_under_way = newest.message.role() != Role::Assistant && !staying.originals.contains(&(history.len() - 1));
    let text = with_tool_prefix(&with_messages(checkpoint, &written_out, is_under_way), &inputs.context.tool_prefix);

    let kept: Vec<&Original> = staying.originals.iter().map(|&index| &history[index]).collect();
    let last_folded = (0..history.len()).rfind(|index| !staying.originals.contains(index));
    let message = inputs.codec.user_text(newest.message.format(), &text);
    let text_tokens = inputs.counter.message(&message);
    let kept_tokens: usize = kept.iter().map(|original| original.tokens).sum();
    let through = last_folded.map_or(Reference::default(), |index| history[index].reference);
    let mut entries = vec![Entry::new(EntryKind::Checkpoint, through, message)];
    entries.extend(kept.iter().map(|kept| Entry::new(EntryKind::Original, kept.reference, kept.message.clone())));
    Ok(Decided {
        compaction: HostCompaction { checkpoint: text, kept: staying.held, tokens: text_tokens + kept_tokens },
        entries,
        sections: vec![Section::new("checkpoint", text_tokens), Section::new("tail", kept_tokens)],
    })
}

/// The latest rounds that the plan keeps whole and the host still has, and if it allows gaps, the user's request and
/// what loaded tools.
fn staying(planned: &[(usize, &[Edit])], history: &[Original], needs: &Needs, inputs: &Inputs) -> Staying {
    let held = &inputs.context.messages;
    let is_whole = |index: usize| {
        let is_planned = planned.iter().any(|&(kept, edits)| kept == index && edits.is_empty());
        is_planned || history[index].message.fingerprints().is_empty()
    };
    let mut start = history.len();
    let mut held_start = needs.unarchived;
    for round in rounds(history).into_iter().rev().take_while(|round| round.clone().all(is_whole)) {
        let Some(found) = held::find(held, held_start, &history[round.clone()]) else { break };
        start = round.start;
        held_start = found.start;
    }

    let mut staying = Staying { originals: Vec::new(), held: Vec::new() };
    if inputs.context.allows_gaps {
        let request = history.iter().rposition(|original| original.message.origin() == Origin::User);
        let request = request.filter(|&index| is_whole(index) && history[index].message.results().next().is_none());
        let mut earlier = needs.loads.clone();
        earlier.extend(request.map(|index| vec![index]));
        for group in earlier.iter().filter(|group| group.iter().all(|&index| index < start)) {
            let find = |&index: &usize| held::find(held, held_start, &history[index..=index]);
            if let Some(found) = group.iter().map(find).collect::<Option<Vec<_>>>() {
                staying.originals.extend(group);
                staying.held.extend(found.into_iter().flatten());
            }
        }
    }

    // Signed reasoning is bound to the history before it, which has just changed.
    let keeps_reasoning = inputs.keeps_reasoning();
    if keeps_reasoning {
        held_start -= held[..held_start].iter().rev().take_while(|message| message.is_bare_reasoning()).count();
    }
    let stays = |&at: &usize| !inputs.context.allows_gaps || keeps_reasoning || !held[at].is_bare_reasoning();
    staying.originals.extend(start..history.len());
    staying.held.extend((held_start..held.len()).filter(stays));
    for indexes in [&mut staying.originals, &mut staying.held] {
        indexes.sort_unstable();
        indexes.dedup();
    }
    staying
}

/// The calls that loaded deferred tools, each with its result. A tool can be called only while such a result is there.
fn tool_loads(history: &[Original], ledger: &Ledger) -> Vec<Vec<usize>> {
    let loads_tools = |index: usize| {
        // The past has its messages without what they put in force.
        let archived = ledger.index_of(history[index].reference).map(|at| &ledger.tree.steps()[at].entry.message);
        archived.is_some_and(|it| it.effects().directives.iter().any(|it| it.kind == DirectiveKind::LoadedTools))
    };
    let mut loads = Vec::new();
    for Exchange { call, result, .. } in Pairing::of(history).exchanges {
        let is_alone = history[call.message].message.calls().count() == 1;
        if let Some(result) = result.filter(|result| is_alone && loads_tools(result.message)) {
            loads.push(vec![call.message, result.message]);
        }
    }
    loads
}

impl Decided {
    /// Adds it to the ledger as a view, so that a search knows what the model sees, and a report what was saved.
    pub fn record(self, ledger: &mut Ledger, inputs: &Inputs, time: u64) -> HostCompaction {
        let leaf = ledger.session.leaf;
        let mut before = Situation::default();
        before.tokens = inputs.context.tokens.unwrap_or_default();
        before.window = inputs.window();
        let details = ViewDetails {
            time,
            model: inputs.context.model.clone(),
            decision: before.decision(Verdict::Compact, Gate::Budget, "the host asked for a compaction"),
            messages: self.entries.len(),
            tokens: self.compaction.tokens,
            verbatim: false,
            compacted_at: Some(leaf),
            measured: None,
            sections: self.sections,
            settings: None,
            ratio: None,
            plateau: None,
            learned: None,
            rewrites: None,
            resumed: None,
        };
        let format = self.entries[0].message.format();
        let view = NewView { parent: None, inherited: 0, entries: &self.entries, leaf, format, details };
        ledger.session.compaction = Some(ledger.add_view(view));
        self.compaction
    }
}
