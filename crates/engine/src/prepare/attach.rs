//! What is attached to a new prompt: automatic recall, and pins that are not in view yet.

use throughline_core::{Author, Edit, Entry, EntryKind, Pin, Reference, Role};
use throughline_policy::{Brief, kit::pin_section};

use super::{decide::Output, draft::Draft, inputs::Inputs};

const BEFORE_PINS: &str = "<history-recall>\nThe user did not write this block as part of the message above.";
const AFTER_PINS: &str = "\n</history-recall>";
/// Pins take at most this part of the budget.
const PIN_SHARE: usize = 4;

/// What the user typed in one message.
pub(super) struct Prompt {
    pub reference: Reference,
    pub text: String,
}

/// The list's last message, if the user typed in it and no request has carried it yet.
pub(super) fn new_prompt(inputs: &Inputs) -> Option<Prompt> {
    let last = inputs.aligned.client_list.iter().rfind(|entry| is_spoken(entry))?;
    let is_new = last.kind <= EntryKind::Edited && inputs.sent_through() < Some(last.last);
    let typed: Vec<&str> = last.message.typed().collect();
    let is_wanted = !inputs.request.resumes() && is_new && !typed.is_empty();
    is_wanted.then(|| Prompt { reference: last.last, text: typed.join("\n") })
}

/// The new prompt, if the draft ends on it.
pub(super) fn last_prompt(inputs: &Inputs, draft: &Draft) -> Option<Prompt> {
    let prompt = new_prompt(inputs)?;
    let last = draft.entries.iter().rfind(|entry| is_spoken(entry))?;
    (last.message.role() == Role::User && last.last == prompt.reference).then_some(prompt)
}

/// The new prompt, if recall is on and the draft leaves something out.
pub(super) fn prompt_to_recall_for(inputs: &Inputs, draft: &Draft) -> Option<Prompt> {
    if inputs.request.settings.recall && draft.leaves_out() { last_prompt(inputs, draft) } else { None }
}

/// Adds to the prompt those of the user's pins that we have not written anywhere in the draft.
pub(super) fn attach_pins(inputs: &Inputs, output: &mut Output, mut pins: Vec<Pin>) {
    let ours = output.draft.entries.iter().filter(|entry| entry.kind >= EntryKind::Recall);
    let written: Vec<&str> = ours.flat_map(|entry| entry.message.texts()).map(|(text, _)| text).collect();
    let is_shown = |pin: &Pin| {
        let label = format!("\n[pin {} ", pin.id);
        written.iter().any(|text| text.contains(&label))
    };
    pins.retain(|pin| pin.author == Author::User && !is_shown(pin));

    let room = output.assessment.budget / PIN_SHARE;
    let mut brief = Brief::new(&[], room, &*inputs.counter);
    brief.pins = &pins;
    brief.tools = &inputs.request.settings.tools;
    let section = pin_section(&brief, room);
    // A section that only counts the pins that do not fit would come again with every prompt.
    if section.contains("\n[pin ") {
        attach(inputs, output, format!("{BEFORE_PINS}{section}{AFTER_PINS}"));
    }
}

/// The ids of the pins that the previous view has attached to its prompts.
pub(super) fn attached_pins(inputs: &Inputs) -> Vec<u64> {
    let Some(view) = inputs.previous().filter(|_| inputs.request.settings.show_pins) else { return Vec::new() };
    let prompts = inputs.ledger.steps_of(view).into_iter().filter(|step| step.entry.kind == EntryKind::Recall);
    let texts = prompts.flat_map(|step| step.entry.message.texts());
    let blocks = texts.filter_map(|(text, _)| text.rsplit_once(BEFORE_PINS));
    let lines = blocks.flat_map(|(_, block)| block.split("\n[pin ").skip(1));
    lines.filter_map(|line| line.split(' ').next()?.parse().ok()).collect()
}

/// Adds the passages to the prompt, if the request has room for them.
pub(super) fn attach(inputs: &Inputs, output: &mut Output, passages: String) {
    let is_bound_to_budget = output.is_due() || inputs.request.settings.trigger.is_none();
    let limit = if is_bound_to_budget { output.assessment.budget } else { output.assessment.last_resort };
    let draft = &mut output.draft;
    let Some(at) = draft.entries.iter().rposition(is_spoken) else { return };
    let Some(message) = inputs.codec.edit(&draft.entries[at].message, &[Edit::Append(passages)]) else { return };
    let added = inputs.counter.message(&message).saturating_sub(draft.sizes[at]);
    if inputs.fixed + draft.tokens() + added > limit {
        return;
    }
    let entry = &mut draft.entries[at];
    entry.kind = entry.kind.max(EntryKind::Recall);
    entry.message = message;
    draft.sizes[at] += added;
    draft.recalled += added;
    draft.inherited = draft.inherited.min(at);
}

/// A host can put system turns after the user's message.
fn is_spoken(entry: &Entry) -> bool {
    entry.message.role() != Role::System
}
