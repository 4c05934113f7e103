//! What is tried, once each, when the upstream refuses a round.

use std::hash::Hash;

use axum::http::StatusCode;
use throughline_core::{Format, Outcome};
use throughline_engine::Request;
use throughline_formats::{
    internal::WireApi,
    reply::{Failure, classify},
};

use super::Turn;
use crate::proxy::{lookup, refusal::Refusal};

/// No error's own words are longer; the rest would be an echo of the request.
const LONGEST_ERROR: usize = 2_000;
const UNSUPPORTED: &[&str] =
    &["support", "requires", "cannot use", "not allowed", "not permitted", "unknown", "unrecognized", "disabled"];

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Remedy {
    Compact,
    /// Takes back the answers that filled the window.
    NoAnswers,
    NoTools,
    /// Leaves out all signed reasoning, as when a hidden round could not be put back.
    Unsigned,
    /// Compacts again, and leaves the reasoning in.
    WithReasoning,
}

/// What the proxy remembers a remedy by.
pub(super) fn key(request: &Request, remedy: Remedy) -> impl Hash {
    (&request.address.caller, &request.transcript.model, remedy)
}

impl Remedy {
    fn reason(self) -> &'static str {
        match self {
            Self::Compact => "overflow",
            Self::NoAnswers => "lookup_overflow",
            Self::NoTools => "no_tools",
            Self::Unsigned => "signature",
            Self::WithReasoning => "reasoning",
        }
    }
}

impl Turn {
    /// Says whether the round should be sent again. For an error inside a stream, `body` is the event's data.
    pub async fn remedy(&mut self, status: StatusCode, body: &[u8]) -> Result<bool, Refusal> {
        let failure = classify(status.as_u16(), body);
        if let (Failure::Overflow(overflow), false) = (failure, self.is_spliced()) {
            self.observe(Outcome::Overflow(overflow)).await;
        }
        let Some(remedy) = self.remedy_for(failure, status, body).filter(|remedy| !self.tried.contains(remedy)) else {
            return Ok(false);
        };
        self.tried.push(remedy);
        match remedy {
            Remedy::Compact if !self.compact(failure).await? => return Ok(false),
            Remedy::NoAnswers => {
                let declined: Vec<_> = self.open.iter().map(lookup::declined).collect();
                self.answers = WireApi(self.format()).tool_answers(&declined);
            }
            Remedy::NoTools => self.offer = None,
            Remedy::WithReasoning if !self.bring_reasoning_back().await? => return Ok(false),
            Remedy::Compact | Remedy::Unsigned | Remedy::WithReasoning => {}
        }
        self.shared.metrics.retry(remedy.reason());
        tracing::info!(session = ?self.plan.prepared.report.session, reason = remedy.reason(), "sending a refused request again");
        Ok(true)
    }

    fn remedy_for(&self, failure: Failure, status: StatusCode, body: &[u8]) -> Option<Remedy> {
        if matches!(failure, Failure::Overflow(_) | Failure::TooLarge) {
            return Some(if self.is_spliced() { Remedy::NoAnswers } else { Remedy::Compact });
        }
        if failure == Failure::Billing || !matches!(status.as_u16(), 400 | 404 | 422 | 500 | 501) {
            return None;
        }
        let words = String::from_utf8_lossy(&body[..body.len().min(LONGEST_ERROR)]).to_lowercase();
        let says = |any: &[&str]| any.iter().any(|word| words.contains(word));
        let only_our_tools = self.offered().is_some_and(|offer| offer.alone) && !self.is_spliced();
        let is_unlinked = self.format() == Format::Responses && says(&["reasoning"]) && says(&["without its required"]);
        let carries_signatures = matches!(self.format(), Format::Anthropic | Format::Chat);
        let is_badly_signed = carries_signatures && says(&["thinking"]) && says(&["signature", "modified"]);
        let is_about_reasoning = is_unlinked || is_badly_signed;
        if is_about_reasoning && !self.plan.prepared.unchanged {
            return Some(Remedy::Unsigned);
        }
        // Some providers then demand more of the history, in an error that does not mention tools.
        let may_be_about_tools =
            matches!(status.as_u16(), 400 | 422) || (says(&["tool", "function"]) && says(UNSUPPORTED));
        if only_our_tools && may_be_about_tools {
            return Some(Remedy::NoTools);
        }
        let misses_reasoning =
            says(&["thinking", "reasoning"]) && says(&["passed back", "missing", "required", "must start"]);
        let was_left_out = self.plan.prepared.abridged && carries_signatures;
        (misses_reasoning && was_left_out).then_some(Remedy::WithReasoning)
    }

    /// Says whether that changed what is sent.
    async fn bring_reasoning_back(&mut self) -> Result<bool, Refusal> {
        let mut request = self.request.clone();
        request.settings.keep_reasoning = true;
        // Without a trigger, the last compaction does not bind.
        request.settings.trigger = None;
        let plan = self.shared.plan(&request).await?;
        let Some(plan) = plan.filter(|plan| plan.archived && plan.prepared.messages != self.plan.prepared.messages)
        else {
            return Ok(false);
        };
        self.plan = plan;
        Ok(true)
    }

    /// Says whether there is something smaller to send.
    async fn compact(&mut self, failure: Failure) -> Result<bool, Refusal> {
        if !self.plan.archived {
            return Err(Refusal::unarchived());
        }
        let mut request = self.request.clone();
        if failure == Failure::TooLarge || !self.is_recorded() {
            // The engine has learned nothing about the window, so no trigger would fire.
            request.settings.trigger = None;
        }
        match self.shared.plan(&request).await? {
            Some(plan) if !plan.archived => Err(Refusal::unarchived()),
            Some(plan) if plan.prepared.report.tokens_after < self.plan.prepared.report.tokens_after => {
                self.plan = plan;
                Ok(true)
            }
            _ => Ok(false),
        }
    }
}
