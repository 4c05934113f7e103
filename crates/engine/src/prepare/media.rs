//! The limits on pictures, pages and bytes.

use throughline_policy::media::{Allowance, Load};

use super::{draft::Draft, inputs::Inputs};

pub(super) fn limit(inputs: &Inputs) -> Load {
    Load::limit(inputs.request.format(), inputs.request.transcript.model.as_deref())
}

/// Whether the draft has more media than the provider takes or the caller wants, and a compaction could leave some out.
pub(super) fn is_over_limit(inputs: &Inputs, draft: &Draft) -> bool {
    Load::of(&draft.entries).exceeds(wanted_limit(inputs))
        && usual_allowance(inputs, draft).folds_any_of(&draft.entries)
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
        usual_allowance(inputs, draft)
    }
}

fn wanted_limit(inputs: &Inputs) -> Load {
    let mut limit = limit(inputs);
    if let Some(kept) = inputs.request.settings.keep_pictures {
        limit.pictures = limit.pictures.min(kept.saturating_mul(2));
    }
    limit
}

fn usual_allowance(inputs: &Inputs, draft: &Draft) -> Allowance {
    let allowance = Allowance::within(wanted_limit(inputs), &draft.entries);
    match inputs.request.settings.keep_pictures {
        Some(kept) => allowance.keeping(kept),
        None => allowance,
    }
}
