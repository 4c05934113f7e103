//! What is tried when the upstream refuses a round.
//!
//! Each retry is made once in a turn, but that for pictures and bytes up to eight times. If it fails too, the client
//! gets the upstream's error.
//!
//! - The upstream reports an overflow, also as the start of a stream: learns the window for this session, compacts and
//!   retries.
//! - The request has too many pictures, pages or bytes, or is over a minute's allowance of tokens: compacts with at
//!   most half of the pictures, or of the text if there are none, and retries.
//! - A lookup's answers overflow: declines those lookups and retries.
//! - The upstream refuses a request in which ours were the only tools, or made too many: retries without them. Until it
//!   restarts, it adds none for that model and that number of tools.
//! - The upstream refuses replayed reasoning, as when the client rewrote a reply that hid a lookup: retries without
//!   reasoning. This recurs until the next compaction.
//! - The upstream demands reasoning that a compaction left out: compacts again with it, and keeps it for that model
//!   until it restarts.
//! - The upstream answers 400 or 422 to a request that the proxy changed, and nothing above helps: sends the client's
//!   own request, if that fits the window and the limits on pictures. It warns once a session.
//! - A later round of a stream fails: ends the stream with an error event.
//! - The upstream cannot be reached, or a summarizer fails under `--strict`: answers 502.
//! - The store fails or hangs: sends the last view that it remembers and everything since, with `x-throughline-warning`
//!   on the reply.
//! - The store fails, and that does not fit: answers 503 with `Retry-After`. Nothing is dropped before it is archived.

use std::hash::Hash;

use axum::http::StatusCode;
use throughline_core::{Format, Outcome, Overflow};
use throughline_engine::{Request, ToolNames};
use throughline_formats::{
    client::WireApi,
    reply::{Failure, classify},
};

use super::Turn;
use crate::proxy::{lookup, refusal::Refusal};

/// No error's own words are longer; the rest would be an echo of the request.
const LONGEST_ERROR: usize = 2_000;
/// The most compactions in one turn for too many pictures or bytes.
const MAX_FOLDS: usize = 8;
const UNSUPPORTED: &[&str] =
    &["support", "requires", "cannot use", "not allowed", "not permitted", "unknown", "unrecognized", "disabled"];
const TOO_MANY: &[&str] = &["too many", "too long", "maximum", "at most", "more than", "limit"];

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
    /// The last defence: sends the client's own request, where ours is refused for a reason that we do not know.
    AsItCame,
}

/// What the proxy remembers a remedy by.
pub(super) fn key(request: &Request, remedy: Remedy) -> impl Hash {
    let transcript = &request.transcript;
    // A server that refuses our tools beside so many of the client's may take them beside another number.
    let own_tools = match (remedy, &transcript.envelope) {
        (Remedy::NoTools, Some(envelope)) => WireApi(transcript.format).tool_count(envelope),
        _ => 0,
    };
    (&request.address.caller, &transcript.model, remedy, own_tools)
}

impl Remedy {
    fn reason(self) -> &'static str {
        match self {
            Self::Compact => "overflow",
            Self::NoAnswers => "lookup_overflow",
            Self::NoTools => "no_tools",
            Self::Unsigned => "signature",
            Self::WithReasoning => "reasoning",
            Self::AsItCame => "as_it_came",
        }
    }
}

impl Turn {
    /// Says whether the round should be sent again. For an error inside a stream, `body` is the event's data.
    pub async fn remedy(&mut self, status: StatusCode, body: &[u8]) -> Result<bool, Refusal> {
        if self.has_fallen_back() {
            return Ok(false);
        }
        let failure = match classify(status.as_u16(), body) {
            Failure::TooLarge => Failure::Overflow(Overflow::too_large()),
            failure => failure,
        };
        if let (Failure::Overflow(overflow), false) = (failure, self.is_spliced()) {
            self.observe(Outcome::Overflow(overflow)).await;
        }
        if let Some(remedy) = self.remedy_for(failure, status, body)
            && self.may_try(remedy, failure)
            && self.apply(remedy).await?
        {
            return Ok(true);
        }
        let is_unexplained = failure == Failure::Other && matches!(status.as_u16(), 400 | 422);
        if is_unexplained && self.changes_request() && self.plan.prepared.given_fits {
            return self.apply(Remedy::AsItCame).await;
        }
        Ok(false)
    }

    /// A limit on pictures can be as low as one, and each compaction only halves them.
    fn may_try(&self, remedy: Remedy, failure: Failure) -> bool {
        let has_media = self.plan.prepared.messages.iter().any(|message| !message.effects().media.is_empty());
        let can_fold_more = failure == Failure::Overflow(Overflow::too_large()) && has_media;
        let tries = self.tried.iter().filter(|tried| **tried == remedy).count();
        tries < if remedy == Remedy::Compact && can_fold_more { MAX_FOLDS } else { 1 }
    }

    /// Says whether there is now something else to send.
    async fn apply(&mut self, remedy: Remedy) -> Result<bool, Refusal> {
        self.tried.push(remedy);
        match remedy {
            Remedy::Compact if !self.compact().await? => return Ok(false),
            Remedy::NoAnswers => {
                let declined: Vec<_> = self.open.iter().map(lookup::declined).collect();
                self.answers = WireApi(self.format()).tool_answers(&declined);
            }
            Remedy::NoTools => self.withdraw_tools().await?,
            Remedy::WithReasoning if !self.bring_reasoning_back().await? => return Ok(false),
            Remedy::AsItCame => self.warn_of_fallback(),
            Remedy::Compact | Remedy::Unsigned | Remedy::WithReasoning => {}
        }
        self.shared.metrics.retry(remedy.reason());
        if remedy != Remedy::AsItCame {
            tracing::info!(session = ?self.plan.prepared.report.session, reason = remedy.reason(), "sending a refused request again");
        }
        Ok(true)
    }

    /// Once a session, and without the upstream's words, which may quote the conversation.
    fn warn_of_fallback(&self) {
        let session = &self.plan.prepared.view.session;
        if self.shared.warned.insert(&(session, Remedy::AsItCame)) {
            tracing::warn!(
                session = ?session.id,
                "the upstream refused our version of a request for a reason that we do not know, so it gets the client's own"
            );
        }
    }

    fn remedy_for(&self, failure: Failure, status: StatusCode, body: &[u8]) -> Option<Remedy> {
        if matches!(failure, Failure::Overflow(_)) {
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
        let has_too_many_tools = self.offered().is_some() && says(&["tools", "function"]) && says(TOO_MANY);
        if (only_our_tools && may_be_about_tools) || (has_too_many_tools && !self.is_spliced()) {
            return Some(Remedy::NoTools);
        }
        let misses_reasoning =
            says(&["thinking", "reasoning"]) && says(&["passed back", "missing", "required", "must start"]);
        let was_left_out = self.plan.prepared.abridged && carries_signatures;
        (misses_reasoning && was_left_out).then_some(Remedy::WithReasoning)
    }

    /// What we wrote names them, and so is written again.
    async fn withdraw_tools(&mut self) -> Result<(), Refusal> {
        self.offer = None;
        self.request.settings.tools = ToolNames::NONE;
        if let Some(plan) = self.shared.plan(&self.request).await? {
            self.plan = plan;
        }
        Ok(())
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
    async fn compact(&mut self) -> Result<bool, Refusal> {
        if !self.plan.archived {
            return Err(Refusal::unarchived());
        }
        let mut request = self.request.clone();
        if !self.is_recorded() {
            // The engine has not heard of the refusal, so no trigger would fire.
            request.settings.trigger = None;
        }
        match self.shared.plan(&request).await? {
            Some(plan) if !plan.archived => Err(Refusal::unarchived()),
            Some(plan) if plan.is_smaller_than(&self.plan) => {
                self.plan = plan;
                Ok(true)
            }
            _ => Ok(false),
        }
    }
}
