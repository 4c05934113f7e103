//! A compaction for a host that writes its requests itself, and lets a plugin say what takes its history's place.

use std::collections::BTreeSet;

use serde::Deserialize;
use throughline_core::{
    Entry, EntryKind, Error, ErrorKind, Exchange, Item, Origin, Original, Pairing, Reference, RepairKind, Result, Role,
    effects::DirectiveKind, rounds,
};
use throughline_policy::{
    DEFAULT_WINDOW, Gate, Planner, Section, Situation, ToolNames, Verdict,
    media::{Allowance, Load},
};

use super::{
    Delivery, History, NoteRequest, Planned, Question, Rung, SummaryCalls, Target,
    due::hosts_own_tokens,
    held::{self, HeldMessage},
    session::SessionTarget,
};
use crate::{
    Address, Engine, Settings, SummaryReport,
    feedback::model::{is_plausible, needs_reasoning_back},
    runtime,
    session::ledger::{Ledger, NewView, ViewDetails},
};

/// However little the host has now, the default budget is no smaller.
const SMALLEST_BUDGET: usize = 4_000;

/// What a host has when it wants to compact. Its log must be [archived](Engine::ingest) first.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct HostContext {
    /// The messages that its model sees now, oldest first.
    pub messages: Vec<HeldMessage>,
    /// Their size by the host's count, instructions and tools included.
    pub tokens: Option<usize>,
    /// Its model.
    pub model: Option<String>,
    /// That model's window.
    pub window: Option<usize>,
    /// The size at which it compacts by itself.
    pub limit: Option<usize>,
    /// Whether it can keep a message and drop later ones. Otherwise it keeps all from one message on.
    pub allows_gaps: bool,
    /// Whether the user's request should stand in the checkpoint, unless it has a picture. Some hosts show a message
    /// that stays as if it had been typed again.
    pub quotes_request: bool,
    /// The seconds since its last request.
    pub idle: Option<u64>,
    /// The reason, if it compacts because [`Engine::decide_for_host`] said so.
    pub reason: Option<String>,
    /// Its names of the recovery tools, which take the place of [`Settings::tools`].
    #[serde(rename = "tool_prefix")]
    pub tools: ToolNames,
}

/// What takes the place of a host's history: a user-role text, then some of its own messages, untouched.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct HostCompaction {
    /// The text. It also holds the latest messages that had to be shortened, or that the host no longer has.
    pub checkpoint: String,
    /// The indexes of the messages that stay, in [`HostContext::messages`], ascending.
    pub kept: Vec<usize>,
    /// Our count of both.
    pub tokens: usize,
    /// An estimate of the instructions and tools that the host adds.
    pub hosts_own_tokens: usize,
    /// What became of a model's summary, if one was wanted.
    pub summary: Option<SummaryReport>,
}

impl Engine {
    /// Compacts a session's current branch for its host. The host adds its instructions and the project's by itself,
    /// and the budget does not cover them.
    pub async fn compact_for_host(
        &self,
        address: &Address,
        context: &HostContext,
        settings: &Settings,
    ) -> Result<HostCompaction> {
        let key = self.session(address).await?.key;
        let settings = Settings { tools: context.tools.clone(), ..settings.clone() };
        let compaction = self.compact_session(&key, &settings, context.clone()).await?;
        let Handover { checkpoint, kept, sections, hosts_own_tokens, .. } = compaction.output;
        let tokens = sections.iter().map(|section| section.tokens).sum();
        Ok(HostCompaction { checkpoint, kept, tokens, hosts_own_tokens, summary: compaction.summary.report })
    }

    /// For a host that will soon compact: the question for its model, unless one was asked since the last compaction.
    /// The context needs no messages.
    pub async fn ask_for_note(
        &self,
        address: &Address,
        context: &HostContext,
        settings: &Settings,
    ) -> Result<Option<NoteRequest>> {
        if !settings.notes {
            return Ok(None);
        }
        let key = self.session(address).await?.key;
        runtime::until_committed(|| async {
            let ledger = self.ledger_of(&key).await?;
            let stored = self.read_stored(&ledger, ledger.session.leaf, settings, &SummaryCalls::default()).await?;
            let (engine, context, settings) = (self.clone(), context.clone(), settings.clone());
            let (mut ledger, question) = runtime::blocking_on(ledger, move |ledger| {
                let ask = |history: &History<'_>| {
                    let reaches = end_of_last_request(history.originals)?;
                    Question::about(ledger, history, reaches, context.ladder(history)[0].budget, usize::MAX)
                };
                Ok(engine.on_branch(ledger, &settings, context.window(&settings), &stored, ask))
            })
            .await?;
            let request = question.map(|question| question.record(&mut ledger));
            self.save(&mut ledger, runtime::now()).await?;
            Ok(request)
        })
        .await
    }
}

/// A host adds the question to the request that got the newest reply, or to a later one.
fn end_of_last_request(history: &[Original]) -> Option<Reference> {
    let is_reply = |original: &&Original| original.message.role() == Role::Assistant;
    let mut from_reply = history.iter().rev().skip_while(|original| !is_reply(original));
    from_reply.find(|original| !is_reply(original)).map(|original| original.reference)
}

/// What the host is told, and the same as the archive knows it.
pub(crate) struct Handover {
    checkpoint: String,
    kept: Vec<usize>,
    entries: Vec<Entry>,
    sections: Vec<Section>,
    hosts_own_tokens: usize,
}

/// Which messages stay the host's own.
#[derive(Default)]
struct Staying {
    /// Their indexes in the past.
    originals: BTreeSet<usize>,
    /// Their indexes among the host's messages.
    held: BTreeSet<usize>,
}

impl Target for HostContext {
    type Output = Handover;

    fn ladder(&self, history: &History<'_>) -> Vec<Rung> {
        let budget = self.budget(history.planner, history.settings);
        if history.settings.budget.is_some() {
            return vec![Rung::of(budget)];
        }
        let fifth = self.tokens.unwrap_or(history.window) / 5;
        vec![Rung { ceiling: budget.max(3 * fifth), ..Rung::of(budget) }]
    }

    fn deliver(&self, history: &History<'_>, planned: Planned<'_>) -> Result<Delivery<Handover>> {
        let Planned { entries: mut planned, checkpoint, past, budget, .. } = planned;
        let format = self.format(history);
        planned.retain(|entry| entry.kind != EntryKind::Checkpoint);
        let allowance = Allowance::within(Load::limit(format, self.model.as_deref()), &planned);
        allowance.fold(&mut planned, history.codec, &history.settings.tools);

        let staying = self.staying_with_sound_citations(history, past, &planned)?;
        if !held::are_paired(staying.held.iter().map(|&at| &self.messages[at])) {
            return Err(Error::new(ErrorKind::Busy, "the host's log ends in the middle of a round; try again"));
        }
        let kept = staying.entries(past);

        let mut checkpoint = checkpoint.unwrap_or_default();
        let stays = |reference: Reference| kept.iter().any(|entry| entry.last == reference);
        let is_under_way =
            past.last().is_some_and(|newest| newest.message.role() != Role::Assistant && !stays(newest.reference));
        checkpoint.write_out(planned.iter().filter(|entry| !stays(entry.last)), is_under_way);
        let checkpoint = checkpoint.text();

        let message = history.codec.user_text(format, &checkpoint);
        let text_tokens = history.counter.message(&message);
        let kept_tokens: usize = staying.originals.iter().map(|&index| past[index].tokens).sum();
        let through = past.iter().map(|original| original.reference).rfind(|&reference| !stays(reference));
        let handover = Handover {
            checkpoint,
            kept: staying.held.into_iter().collect(),
            entries: [vec![Entry::new(EntryKind::Checkpoint, through.unwrap_or_default(), message)], kept].concat(),
            hosts_own_tokens: hosts_own_tokens(history.originals),
            sections: vec![Section::new("checkpoint", text_tokens), Section::new("tail", kept_tokens)],
        };
        Ok(Delivery::of(handover, text_tokens + kept_tokens, budget))
    }
}

impl SessionTarget for HostContext {
    fn window(&self, settings: &Settings) -> usize {
        settings.window.or(self.window).filter(is_plausible).unwrap_or(DEFAULT_WINDOW)
    }

    /// As a view, so that a search knows what the model sees, and a report what was saved.
    fn record(&self, ledger: &mut Ledger, window: usize, Handover { entries, sections, .. }: &Handover) {
        let leaf = ledger.session.leaf;
        let mut before = Situation::default();
        before.tokens = self.tokens.unwrap_or_default();
        before.window = window;
        let decision = match &self.reason {
            Some(reason) => before.decision(Verdict::Compact, Gate::Ceiling, reason),
            None => before.decision(Verdict::Compact, Gate::Budget, "the agent or its user asked for it"),
        };
        let details = ViewDetails {
            model: self.model.clone(),
            tokens: sections.iter().map(|section| section.tokens).sum(),
            compacted_at: Some(leaf),
            sections: sections.clone(),
            ..ViewDetails::new(decision, entries.len(), runtime::now())
        };
        let format = entries[0].message.format();
        let view = ledger.add_view(NewView { parent: None, inherited: 0, entries, leaf, format, details });
        ledger.session.compaction = Some(view);
        ledger.note_written();
    }
}

impl Staying {
    fn entries(&self, past: &[Original]) -> Vec<Entry> {
        let entry =
            |&index: &usize| Entry::new(EntryKind::Original, past[index].reference, past[index].message.clone());
        self.originals.iter().map(entry).collect()
    }
}

impl HostContext {
    /// A host can be set to compact long before its window is full, and must not be due again at once.
    pub(super) fn budget(&self, planner: &dyn Planner, settings: &Settings) -> usize {
        let usual = planner.default_budget(0, self.window(settings));
        let ceiling = self.tokens.map_or(usize::MAX, |now| (now / 5 * 2).max(SMALLEST_BUDGET));
        settings.budget.unwrap_or(usual.min(ceiling))
    }

    /// A host cannot take a citation off its message, so a reply whose source is gone or has moved cannot stay.
    fn staying_with_sound_citations(
        &self,
        history: &History<'_>,
        past: &[Original],
        planned: &[Entry],
    ) -> Result<Staying> {
        let untouched = planned.iter().filter(|entry| entry.kind == EntryKind::Original);
        let mut whole: BTreeSet<Reference> = untouched.map(|entry| entry.last).collect();
        loop {
            let staying = self.staying(history, past, &whole)?;
            let repairs = history.codec.adapt(staying.entries(past), self.format(history), Some(0)).repairs;
            let broken = repairs.iter().rfind(|repair| repair.kind == RepairKind::Citation);
            if !broken.is_some_and(|repair| whole.remove(&repair.reference)) {
                return Ok(staying);
            }
        }
    }

    /// The latest rounds that may stay `whole` and that the host still has, and if it allows gaps, the user's request
    /// and what loaded tools. All that the log lacks stays too.
    fn staying(&self, history: &History<'_>, past: &[Original], whole: &BTreeSet<Reference>) -> Result<Staying> {
        let held = &self.messages;
        let is_whole =
            |index: usize| whole.contains(&past[index].reference) || past[index].message.fingerprints().is_empty();
        let mut start = past.len();
        let mut held_start = self.first_unarchived(past)?;
        for round in rounds(past).into_iter().rev().take_while(|round| round.clone().all(is_whole)) {
            let Some(found) = held::find(held, held_start, &past[round.clone()]) else { break };
            start = round.start;
            held_start = found.start;
        }

        let mut staying = Staying::default();
        if self.allows_gaps {
            let request = past.iter().rposition(|original| original.message.origin() == Origin::User);
            let request = request.filter(|&index| is_whole(index) && past[index].message.results().next().is_none());
            let has_only_text = |index: usize| past[index].message.items().iter().all(|it| matches!(it, Item::Text(_)));
            let request = request.filter(|&index| !(self.quotes_request && has_only_text(index)));
            let mut earlier = tool_loads(past, history.originals);
            earlier.extend(request.map(|index| vec![index]));
            for group in earlier.iter().filter(|group| group.iter().all(|&index| index < start)) {
                let find = |&index: &usize| held::find(held, held_start, &past[index..=index]);
                if let Some(found) = group.iter().map(find).collect::<Option<Vec<_>>>() {
                    staying.originals.extend(group);
                    staying.held.extend(found.into_iter().flatten());
                }
            }
        }

        // Signed reasoning is bound to the history before it, which has just changed.
        let keeps_reasoning =
            history.settings.keep_reasoning || self.model.as_deref().is_some_and(needs_reasoning_back);
        if keeps_reasoning {
            held_start -= held[..held_start].iter().rev().take_while(|message| message.is_bare_reasoning()).count();
        }
        let stays = |&at: &usize| !self.allows_gaps || keeps_reasoning || !held[at].is_bare_reasoning();
        staying.originals.extend(start..past.len());
        staying.held.extend((held_start..held.len()).filter(stays));
        Ok(staying)
    }

    /// The index of the first held message after all that is archived.
    fn first_unarchived(&self, past: &[Original]) -> Result<usize> {
        let has_identity = |round: &&[Original]| round.iter().any(|it| !it.message.fingerprints().is_empty());
        let mut identified = rounds(past).into_iter().rev().map(|round| &past[round]).filter(has_identity);
        let newest = identified.find_map(|round| held::find(&self.messages, self.messages.len(), round));
        let unknown = || Error::new(ErrorKind::Input, "none of the host's messages is archived; archive its log first");
        newest.map(|found| found.end).ok_or_else(unknown)
    }
}

/// The calls that loaded deferred tools, each with its result. A tool can be called only while such a result is there.
fn tool_loads(past: &[Original], originals: &[Original]) -> Vec<Vec<usize>> {
    // The past has its messages without what they put in force.
    let loads_tools = |original: &&Original| {
        original.message.effects().directives.iter().any(|directive| directive.kind == DirectiveKind::LoadedTools)
    };
    let loading: BTreeSet<Reference> = originals.iter().filter(loads_tools).map(|it| it.reference).collect();
    let mut loads = Vec::new();
    for Exchange { call, result, .. } in Pairing::of(past).exchanges {
        let is_alone = past[call.message].message.calls().count() == 1;
        if let Some(result) = result.filter(|result| is_alone && loading.contains(&past[result.message].reference)) {
            loads.push(vec![call.message, result.message]);
        }
    }
    loads
}
