use async_trait::async_trait;

use crate::Result;

/// What to summarize.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct SummaryRequest {
    /// The region being compacted, redacted, as plain text: one string a round.
    pub rounds: Vec<String>,
    /// The most tokens that the summary may take.
    pub max_tokens: usize,
}

/// A model's account of a part of the history.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Summary {
    /// The text.
    pub text: String,
}

/// Writes summaries with a model.
#[async_trait]
pub trait Summarizer: Send + Sync {
    /// Summarizes the region.
    async fn summarize(&self, request: &SummaryRequest) -> Result<Summary>;
}
