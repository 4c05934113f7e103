use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use async_trait::async_trait;
use serde::{Deserialize, Serialize};

use crate::{Result, Usage, lock};

/// What a summary is for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub enum SummaryStyle {
    /// Goal, constraints, progress, decisions, files and open work.
    #[default]
    Structured,
    /// The same, then a log of events in order.
    WithLog,
    /// The same, for a model that takes the work over and sees little else.
    Handoff,
    /// The agent's own hand-over note. Its model has the conversation itself, so the request holds no rounds.
    Note,
}

/// What to summarize. All of its text is redacted.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct SummaryRequest {
    /// A summary of older history that stays in view. It explains the rest, and need not be repeated.
    pub background: Option<String>,
    /// Summaries of the history just before `rounds`, oldest first. The new summary replaces them.
    pub earlier: Vec<String>,
    /// The messages to summarize, as plain text: one string a round.
    pub rounds: Vec<String>,
    /// The most tokens that the summary may take.
    pub max_tokens: usize,
    /// What the user wants kept above all.
    pub focus: Option<String>,
    /// What the summary is for.
    pub style: SummaryStyle,
    /// Where each model call is noted, so that a failed summary's cost is known too.
    pub meter: Meter,
}

impl SummaryRequest {
    /// A request for a summary of these rounds.
    pub fn new(rounds: Vec<String>, max_tokens: usize) -> Self {
        Self { rounds, max_tokens, ..Self::default() }
    }
}

/// A model's account of a part of the history.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Summary {
    /// The text.
    pub text: String,
    /// Whether the model stopped before it was done. The engine refuses such a summary.
    pub cut_off: bool,
}

impl Summary {
    /// A finished summary.
    pub fn new(text: impl Into<String>) -> Self {
        Self { text: text.into(), cut_off: false }
    }
}

/// What model calls cost.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Spent {
    /// The requests, refused ones included.
    pub requests: usize,
    /// The tokens of their prompts.
    pub input: usize,
    /// The part of `input` that was read from the cache.
    pub cache_read: usize,
    /// The tokens of their replies.
    pub output: usize,
}

impl std::ops::AddAssign for Spent {
    fn add_assign(&mut self, more: Self) {
        self.requests = self.requests.saturating_add(more.requests);
        self.input = self.input.saturating_add(more.input);
        self.cache_read = self.cache_read.saturating_add(more.cache_read);
        self.output = self.output.saturating_add(more.output);
    }
}

/// Adds up model calls. Clones share one total.
#[derive(Clone, Debug, Default)]
pub struct Meter(Arc<Mutex<Spent>>);

impl Meter {
    /// Notes one request.
    pub fn add(&self, usage: Usage) {
        let spent = Spent { requests: 1, input: usage.input, cache_read: usage.cache_read, output: usage.output };
        *lock(&self.0) += spent;
    }

    /// The total so far.
    pub fn spent(&self) -> Spent {
        *lock(&self.0)
    }
}

/// Writes summaries with a model.
///
/// The engine trusts none: it redacts what goes in and what comes out, refuses a summary that is empty, cut off or no
/// smaller than its source, removes lines that the source does not bear out, and goes on without a summary on failure.
#[async_trait]
pub trait Summarizer: Send + Sync {
    /// Names the model. Stored summaries are reused only under the same name. It holds no secret.
    fn name(&self) -> &str;

    /// How long one compaction waits for it.
    fn deadline(&self) -> Duration {
        Duration::from_secs(600)
    }

    /// Summarizes all of `request.earlier` and `request.rounds`, or fails.
    async fn summarize(&self, request: &SummaryRequest) -> Result<Summary>;
}
