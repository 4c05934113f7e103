//! Automatic recall's place in a request.

use throughline_core::{Edit, Entry, EntryKind, Reference, Role};

use super::{decide::Output, draft::Draft, inputs::Inputs};

/// What the user typed in one message.
pub(super) struct Prompt {
    pub reference: Reference,
    pub text: String,
}

/// The list's last message, if the user typed in it, recall is on, and no request has carried it yet.
pub(super) fn new_prompt(inputs: &Inputs) -> Option<Prompt> {
    let last = inputs.aligned.client_list.iter().rfind(|entry| is_spoken(entry))?;
    let is_new = last.kind <= EntryKind::Edited && inputs.sent_through() < Some(last.last);
    let typed: Vec<&str> = last.message.typed().collect();
    let is_wanted = inputs.request.settings.recall && !inputs.request.resumes() && is_new && !typed.is_empty();
    is_wanted.then(|| Prompt { reference: last.last, text: typed.join("\n") })
}

/// The new prompt, if the draft ends on it and leaves something out.
pub(super) fn prompt_to_recall_for(inputs: &Inputs, draft: &Draft) -> Option<Prompt> {
    let prompt = new_prompt(inputs)?;
    let last = draft.entries.iter().rfind(|entry| is_spoken(entry))?;
    let ends_on_prompt = last.message.role() == Role::User && last.last == prompt.reference;
    let leaves_out = draft.compacted_at.is_some() || draft.entries.iter().any(|entry| entry.kind == EntryKind::Stub);
    (ends_on_prompt && leaves_out).then_some(prompt)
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
    draft.recalled = added;
    draft.inherited = draft.inherited.min(at);
}

/// A host can put system turns after the user's message.
fn is_spoken(entry: &Entry) -> bool {
    entry.message.role() != Role::System
}
