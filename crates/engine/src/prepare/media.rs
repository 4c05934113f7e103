//! The limits on pictures, pages and bytes.

use throughline_policy::media::{Allowance, Load};

use super::{draft::Draft, inputs::Inputs};

pub(super) fn limit(inputs: &Inputs) -> Load {
    Load::limit(inputs.request.format(), inputs.request.transcript.model.as_deref())
}

/// Whether the provider would refuse the draft for its media, and a compaction could leave some out.
pub(super) fn is_over_limit(inputs: &Inputs, draft: &Draft) -> bool {
    let limit = limit(inputs);
    Load::of(&draft.entries).exceeds(limit) && Allowance::within(limit, &draft.entries).folds_any_of(&draft.entries)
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
