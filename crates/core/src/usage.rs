use serde::{Deserialize, Serialize};

/// What a provider measured for one request.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Usage {
    /// The whole prompt, cached or not.
    pub input: usize,
    /// The part of `input` that was read from the cache.
    pub cache_read: usize,
    /// The part of `input` that was written to the cache.
    pub cache_write: usize,
    /// The part of `cache_write` that was written to last an hour.
    #[serde(skip_serializing_if = "is_default")]
    pub cache_write_hour: usize,
    /// The reply.
    pub output: usize,
    /// Whether the provider ran tools of its own, such as a web search. `input` then includes what they added, and is
    /// no measure of the prompt.
    #[serde(skip_serializing_if = "is_default")]
    pub ran_tools: bool,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

impl Usage {
    /// A prompt and a reply of these sizes.
    pub fn new(input: usize, output: usize) -> Self {
        Self { input, output, ..Self::default() }
    }
}

/// The terms on which a provider caches a prompt.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct CacheTerms {
    /// How long an unused cache lives, in seconds.
    pub lifetime: u64,
    /// The price of writing a token to it, against 1 for plain input.
    pub write_price: f64,
}

impl CacheTerms {
    /// Anthropic's usual cache, and what an unknown one counts as.
    pub const FIVE_MINUTES: Self = Self { lifetime: 300, write_price: 1.25 };
    /// Anthropic's long cache.
    pub const ONE_HOUR: Self = Self { lifetime: 3_600, write_price: 2.0 };
}

impl Default for CacheTerms {
    fn default() -> Self {
        Self::FIVE_MINUTES
    }
}

/// A provider's refusal of a request as too long.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Overflow {
    /// The model's window, if the error names it.
    pub window: Option<usize>,
    /// The size of the refused prompt, if the error names it.
    pub tokens: Option<usize>,
    /// Whether the limit was on pictures or bytes, so that the refusal says nothing about the window.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_too_large: bool,
}

impl Overflow {
    /// A refusal with the figures that it named.
    pub fn new(window: Option<usize>, tokens: Option<usize>) -> Self {
        Self { window, tokens, is_too_large: false }
    }

    /// A refusal for too many pictures or bytes.
    pub fn too_large() -> Self {
        Self { is_too_large: true, ..Self::default() }
    }
}

/// How a request went.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Outcome {
    /// It was answered.
    Usage(Usage),
    /// It was too long.
    Overflow(Overflow),
}
