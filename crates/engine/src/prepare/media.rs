//! The limits on pictures, pages and bytes.

use throughline_core::{Entry, EntryKind};
use throughline_policy::internal::{Allowance, Load};

use super::{draft::Draft, inputs::Inputs};

pub(super) fn limit(inputs: &Inputs) -> Load {
    Load::limit(inputs.request.format(), inputs.request.transcript.model.as_deref())
}

/// Whether the provider would refuse the draft for its media, and a compaction could leave some out.
pub(super) fn is_over_limit(inputs: &Inputs, draft: &Draft) -> bool {
    let limit = limit(inputs);
    Load::of(&draft.entries).exceeds(limit)
        && !Allowance::within(limit, &draft.entries).edits(&draft.entries).is_empty()
}

/// Whether the provider has refused the request that this draft repeats or extends, for its pictures or bytes.
pub(super) fn was_refused(inputs: &Inputs, draft: &Draft) -> bool {
    inputs.observed.feedback.was_too_large && draft.extends
}

/// What a compaction of this draft may keep.
pub(super) fn allowance(inputs: &Inputs, draft: &Draft, budget: usize) -> Allowance {
    if was_refused(inputs, draft) {
        Allowance::after_refusal_of(&draft.entries, inputs.fixed + draft.tokens() > budget)
    } else {
        Allowance::within(limit(inputs), &draft.entries)
    }
}

/// Puts notes in the place of the pictures and files beyond the allowance.
pub(super) fn fold(inputs: &Inputs, entries: &mut [Entry], allowance: Allowance) {
    for of_entry in allowance.edits(entries).chunk_by(|one, next| one.0 == next.0) {
        let entry = &mut entries[of_entry[0].0];
        let edits: Vec<_> = of_entry.iter().map(|(_, edit)| edit.clone()).collect();
        if let Some(message) = inputs.codec.edit(&entry.message, &edits) {
            entry.kind = entry.kind.max(EntryKind::Stub);
            entry.message = message;
        }
    }
}
