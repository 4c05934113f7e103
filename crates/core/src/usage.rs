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
    /// The reply.
    pub output: usize,
}

impl Usage {
    /// A prompt and a reply of these sizes.
    pub fn new(input: usize, output: usize) -> Self {
        Self { input, output, ..Self::default() }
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
