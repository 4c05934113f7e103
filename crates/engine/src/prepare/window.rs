//! How much the model takes, and how its count compares with ours.

use throughline_policy::{DEFAULT_WINDOW, internal::window_holding, window_of};

use super::inputs::{Inputs, Observed};
use crate::{
    feedback::model::{Learned, is_plausible},
    session::ledger::ViewDetails,
};

/// The user's setting, else one observed, else a well-known model's; but no more than the client would let it fill.
pub(super) fn window(inputs: &Inputs) -> usize {
    let settings = &inputs.request.settings;
    if let Some(chosen) = settings.window {
        return chosen.max(1);
    }
    let learned = inputs.observed.learned.map(|learned| learned.window);
    let observed = inputs.request.transcript.window.or(learned).or(inputs.observed.model.logged_window);
    let of_model = observed.unwrap_or_else(|| assumed(inputs));
    of_model.min(settings.client_window.unwrap_or(usize::MAX)).max(1)
}

/// The listed window, unless the provider has accepted more.
fn assumed(inputs: &Inputs) -> usize {
    let transcript = &inputs.request.transcript;
    let listed = transcript.model.as_deref().and_then(window_of).unwrap_or(DEFAULT_WINDOW);
    let logged = transcript.messages.iter().filter_map(|message| message.provenance().usage);
    let usages = logged.chain(inputs.observed.feedback.usage).map(|usage| usage.input);
    let earlier = inputs.previous().and_then(|view| view.details.measured).map(|measured| measured.reported);
    let accepted = usages.chain(earlier).filter(is_plausible).max();
    accepted.filter(|&accepted| accepted > listed).map_or(listed, window_holding)
}

/// What the session's last overflow taught, while that holds.
pub(super) fn learned(inputs: &Inputs, Observed { feedback, model, .. }: &Observed) -> Option<Learned> {
    let is_of_model = |details: &&ViewDetails| details.model == inputs.request.transcript.model;
    let refused = inputs.previous().map(|view| &view.details).filter(is_of_model).zip(feedback.overflow);
    let new = refused.and_then(|(details, overflow)| Learned::of(overflow, details, *model));
    let earlier = || inputs.ledger.views.iter().map(|view| &view.details).rfind(is_of_model)?.learned;
    new.or_else(earlier).filter(|learned| learned.holds(inputs.time, feedback.usage))
}

/// The most characters of a new result: in a small window, about a quarter of it.
pub(super) fn result_cap(inputs: &Inputs) -> Option<usize> {
    inputs.request.settings.result_cap.map(|cap| cap.min(window(inputs)))
}

/// The provider's count over ours.
#[derive(Clone, Copy)]
pub(super) struct TokenRatio(f64);

impl TokenRatio {
    pub fn of(observed: &Observed) -> Self {
        let from_overflow = observed.learned.and_then(|learned| learned.ratio);
        let is_newer = observed.feedback.overflow.is_some();
        Self(from_overflow.filter(|_| is_newer).or(observed.model.ratio).or(from_overflow).unwrap_or(1.0))
    }

    pub fn theirs(self, ours: usize) -> usize {
        (ours as f64 * self.0) as usize
    }

    pub fn ours(self, theirs: usize) -> usize {
        (theirs as f64 / self.0) as usize
    }
}
