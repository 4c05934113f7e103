//! Holds a planner that is not ours to the engine's promises.

use std::{collections::BTreeMap, ops::Range, sync::Arc};

use throughline_core::{
    Edit, Error, ErrorKind, Item, Original, Pairing, Place, Reference, Result, Role, redact, rounds,
};

use crate::{
    Brief, Part, Plan, Planner, SummarySlot, ToolNames,
    kit::{Checkpoint, frame, shrink::edit_of},
};

/// A planner whose plans are checked, and marked so that none of its words can pass for an original's.
pub struct Guarded(Arc<dyn Planner>);

impl Guarded {
    /// Guards this planner.
    pub fn new(planner: Arc<dyn Planner>) -> Self {
        Self(planner)
    }
}

impl Planner for Guarded {
    fn name(&self) -> &str {
        self.0.name()
    }

    fn plan(&self, brief: &Brief<'_>) -> Result<Plan> {
        let mut plan = self.0.plan(brief)?;
        check(&plan, brief.history).map_err(|fault| {
            Error::new(ErrorKind::Plan, format!("the planner {:?} made a plan that {fault}", self.name()))
        })?;
        plan.checkpoint = None;
        for part in &mut plan.parts {
            match part {
                Part::Checkpoint(text) => *text = plan.checkpoint.insert(framed(text, brief)).text(),
                Part::Kept { index, edits } => {
                    edits.iter_mut().for_each(|edit| add_reference(edit, brief.history[*index].reference, brief.tools))
                }
            }
        }
        Ok(plan)
    }

    fn summary_slot(&self, brief: &Brief<'_>) -> Option<SummarySlot> {
        self.0.summary_slot(brief).filter(|slot| brief.history.get(slot.region.clone()).is_some())
    }

    fn needs_model(&self) -> bool {
        self.0.needs_model()
    }

    fn default_budget(&self, fixed: usize, window: usize) -> usize {
        self.0.default_budget(fixed, window).min(fixed.saturating_add(window))
    }
}

impl std::fmt::Debug for Guarded {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_tuple("Guarded").field(&self.name()).finish()
    }
}

/// What is wrong with a plan, as the end of a sentence.
type Fault = String;

/// The kept messages' edits, by their indexes.
type KeptEdits<'a> = BTreeMap<usize, &'a [Edit]>;

fn check(plan: &Plan, history: &[Original]) -> Result<(), Fault> {
    let checkpoints = plan.parts.iter().filter(|part| matches!(part, Part::Checkpoint(_))).count();
    if plan.parts.is_empty() && !history.is_empty() {
        return Err("is empty; keep the newest round at least".into());
    }
    if checkpoints > 1 {
        return Err(format!("has {checkpoints} checkpoints; join them into one"));
    }
    let kept = kept_in_order(plan, history)?;
    for (&index, edits) in &kept {
        check_edits(&history[index], edits)?;
    }
    let rounds = rounds(history);
    check_exchanges(&kept, history, &rounds)?;
    check_checkpoint_place(plan, history, &rounds)?;
    check_end(plan, history)
}

fn kept_in_order<'a>(plan: &'a Plan, history: &[Original]) -> Result<KeptEdits<'a>, Fault> {
    let mut kept = KeptEdits::new();
    for part in &plan.parts {
        let Part::Kept { index, edits } = part else { continue };
        if *index >= history.len() {
            return Err(format!("keeps index {index} of a history of {} messages", history.len()));
        }
        if let Some((previous, _)) = kept.last_key_value().filter(|(previous, _)| *previous >= index) {
            return Err(format!(
                "keeps index {index} after index {previous}; keep each once, in the order of the history"
            ));
        }
        kept.insert(*index, edits);
    }
    Ok(kept)
}

fn check_edits(Original { reference, message, .. }: &Original, edits: &[Edit]) -> Result<(), Fault> {
    for edit in edits {
        let (Edit::Replace { item, .. } | Edit::Remove { item }) = edit else { continue };
        match (message.items().get(*item), edit) {
            (None, _) => return Err(format!("edits item {item} of message #{reference}, which has no such item")),
            (Some(Item::Call(_) | Item::Reasoning(_)), Edit::Replace { .. }) => {
                return Err(format!("rewrites a call or reasoning in message #{reference}; keep it or remove it"));
            }
            _ => {}
        }
    }
    Ok(())
}

/// A call and its result stay or go together, and a call that still waits for its result stays.
fn check_exchanges(kept: &KeptEdits<'_>, history: &[Original], rounds: &[Range<usize>]) -> Result<(), Fault> {
    let stays = |place: Place| {
        let edits = kept.get(&place.message);
        edits.is_some_and(|edits| !matches!(edit_of(edits, place.item), Some(Edit::Remove { .. })))
    };
    let last_round = rounds.last().cloned().unwrap_or_default();
    for exchange in Pairing::of(history).exchanges {
        let call = history[exchange.call.message].reference;
        match exchange.result {
            Some(result) if stays(result) != stays(exchange.call) => {
                let result = history[result.message].reference;
                return Err(format!(
                    "parts the call in message #{call} from its result in #{result}; keep whole rounds"
                ));
            }
            None if last_round.contains(&exchange.call.message) && !stays(exchange.call) => {
                return Err(format!("leaves out the call in message #{call}, whose result is still to come"));
            }
            _ => {}
        }
    }
    Ok(())
}

fn check_checkpoint_place(plan: &Plan, history: &[Original], rounds: &[Range<usize>]) -> Result<(), Fault> {
    for parts in plan.parts.windows(3) {
        if let [Part::Kept { index: before, .. }, Part::Checkpoint(_), Part::Kept { index: after, .. }] = parts
            && rounds.iter().any(|round| round.contains(before) && round.contains(after))
        {
            let reference = history[*before].reference;
            return Err(format!("puts its checkpoint inside the round of message #{reference}; put it between rounds"));
        }
    }
    Ok(())
}

/// A model would take an older reply at the end for the start of its own.
fn check_end(plan: &Plan, history: &[Original]) -> Result<(), Fault> {
    match plan.parts.last() {
        Some(Part::Kept { index, .. })
            if index + 1 < history.len() && history[*index].message.role() == Role::Assistant =>
        {
            Err(format!("ends on the older reply #{}; keep what came after it", history[*index].reference))
        }
        _ => Ok(()),
    }
}

/// A checkpoint without secrets, and in the frame by which it is known when a client sends it back.
fn framed(text: &str, brief: &Brief<'_>) -> Checkpoint {
    let text = redact(text);
    let inside = text.strip_prefix(frame::OPEN).and_then(|rest| rest.strip_suffix(frame::CLOSE));
    if let Some(inside) = inside.filter(|inside| !inside.contains(frame::CLOSE)) {
        return Checkpoint::new("", inside, brief.counter);
    }
    let mut quoted = "\n ".to_owned();
    throughline_core::quote(&mut quoted, &text);
    let tokens = brief.counter.count(&quoted);
    let mut checkpoint = frame::usual(brief, brief.history.len());
    checkpoint.push("excerpts", quoted, tokens);
    checkpoint
}

/// Makes a planner's own text say how to read the original. That also sets it apart from any other message.
fn add_reference(edit: &mut Edit, reference: Reference, tools: &ToolNames) {
    let (Edit::Replace { text, .. } | Edit::Append(text)) = edit else { return };
    if !tools.is_named_in(text, reference) {
        *text = format!("{text}\n{}", tools.gap("edited", reference, 0)).trim_start().to_owned();
    }
}
