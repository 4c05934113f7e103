//! How much the model takes, and how its count compares with ours.
//!
//! The window is the first of these that it knows:
//!
//! 1. `--window`.
//! 2. The window that the host's log reports.
//! 3. The window that this session has learned, from an overflow error or from a server that cuts silently. If the
//!    error names none, the size that was refused stands for it. It binds no other session, and it ends after an hour,
//!    or when the provider accepts a larger request.
//! 4. The window that an earlier log reported for the model.
//! 5. The entry for the model or its family in a table from genai-prices, which `cargo xtask windows` writes anew. Open
//!    models such as Llama, Qwen, Mistral, Gemma and Phi are known as Ollama, vLLM and the routers spell them. Any
//!    other model gets 200K. If a provider reports a larger prompt, this rises to the next usual size.

use throughline_core::{Entry, Item, Reference, Role, Usage};
use throughline_policy::{DEFAULT_WINDOW, window_holding, window_of};

use super::inputs::{Inputs, Observed};
use crate::{
    feedback::{
        model::{Learned, measures_prompt, ratio},
        plateau::Plateau,
    },
    session::ledger::{Measured, SentView},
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
    let listed = inputs.request.transcript.model.as_deref().and_then(window_of).unwrap_or(DEFAULT_WINDOW);
    let logged = logged_reports(&inputs.aligned.client_list).map(|(usage, _)| usage);
    let usages = logged.chain(inputs.observed.feedback.usage).map(|usage| usage.input);
    let earlier = inputs.previous().and_then(|view| view.details.measured).map(|measured| measured.reported);
    let accepted = usages.chain(earlier).max();
    accepted.filter(|&accepted| accepted > listed).map_or(listed, window_holding)
}

/// The sizes of prompts that a log records, each with the message that holds it.
pub(super) fn logged_reports(list: &[Entry]) -> impl DoubleEndedIterator<Item = (Usage, Reference)> {
    let report = |entry: &Entry| Some((entry.message.provenance().usage.filter(measures_prompt)?, entry.first));
    let turns = list.chunk_by(|one, next| one.message.role() == next.message.role());
    turns.filter(|turn| !turn.iter().any(|entry| entry.message.has_providers_tool())).flatten().filter_map(report)
}

/// Adds what the last request has shown to what this session knew of the model. No other session is told, so that
/// none can mislead another.
pub(super) fn learn(inputs: &Inputs, observed: &mut Observed) {
    let is_of_model = |view: &&SentView| view.details.model == inputs.request.transcript.model;
    if let Some(newest) = inputs.ledger.views.iter().rfind(is_of_model) {
        observed.ratio = newest.details.ratio;
        observed.learned = newest.details.learned;
    }
    if let Some(previous) = inputs.previous().filter(is_of_model) {
        observed.plateau = previous.details.plateau;
        learn_from_usage(inputs, previous, observed);
        if let Some(overflow) = observed.feedback.overflow {
            let named = overflow.tokens.and_then(|reported| ratio(reported, previous.details.tokens));
            observed.ratio = named.or(observed.ratio);
            observed.learned = Learned::of_overflow(overflow, &previous.details).or(observed.learned);
        }
    }
    observed.learned = observed.learned.and_then(|learned| learned.at(inputs.time, observed.feedback.usage));
}

fn learn_from_usage(inputs: &Inputs, previous: &SentView, observed: &mut Observed) {
    // A caller that reports bare figures does not say that the provider ran tools, but the reply may show it.
    let since = inputs.aligned.client_list.iter().skip_while(|entry| entry.first <= previous.leaf);
    let mut reply = since.take_while(|entry| entry.message.role() == Role::Assistant);
    if reply.any(|entry| entry.message.has_providers_tool()) {
        observed.feedback.usage = None;
    }
    let Some(usage) = observed.feedback.usage else { return };
    let report = Measured { reported: usage.input, counted: previous.details.tokens };
    observed.ratio = ratio(report.reported, report.counted).or(observed.ratio);

    let plateau = match observed.plateau {
        Some(plateau) => plateau.after(report, || text_tokens(inputs, previous)),
        None => Plateau::starting_at(report),
    };
    observed.plateau = Some(plateau);
    // Where instructions and tools nearly fill it, no compaction helps, and trying would only fail the request.
    if let Some(ceiling) = plateau.ceiling.filter(|ceiling| inputs.fixed < ceiling / 3 * 2) {
        observed.learned = Some(Learned::of_ceiling(ceiling, inputs.time));
    }
}

/// The size of a view, without its messages that hold reasoning, media or anything else but text.
fn text_tokens(inputs: &Inputs, view: &SentView) -> usize {
    let is_text = |item: &Item| match item {
        Item::Text(_) | Item::Call(_) => true,
        Item::Result(result) => result.images.is_empty(),
        _ => false,
    };
    let entries = inputs.ledger.steps_of(view).into_iter().map(|step| &step.entry);
    let others = entries.filter(|entry| !entry.message.items().iter().all(is_text));
    view.details.tokens.saturating_sub(others.map(|entry| inputs.ledger.size_of(entry, &*inputs.counter)).sum())
}

/// For the request at which a ceiling is found.
pub(super) fn note(inputs: &Inputs) -> Option<String> {
    let ceiling = inputs.observed.plateau?.ceiling?;
    let is_new = inputs.previous()?.details.plateau?.ceiling.is_none();
    is_new.then(|| {
        format!(
            "the server reads only about {ceiling} tokens of a prompt, and drops the rest without an error; give it a \
             larger context if you can, as with OLLAMA_CONTEXT_LENGTH"
        )
    })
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
        let ratio = observed.ratio.unwrap_or(1.0);
        // The report of a prompt that was cut is too low.
        let may_be_cut = observed.learned.is_some_and(|learned| learned.cuts_silently);
        Self(if may_be_cut { ratio.max(1.0) } else { ratio })
    }

    pub fn theirs(self, ours: usize) -> usize {
        (ours as f64 * self.0) as usize
    }

    pub fn ours(self, theirs: usize) -> usize {
        (theirs as f64 / self.0) as usize
    }
}
