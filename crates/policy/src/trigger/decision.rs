use std::fmt;

use serde::{Deserialize, Serialize};

/// Whether to compact.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Verdict {
    /// No.
    Healthy,
    /// Not yet, but something is amiss.
    Advise,
    /// Yes.
    Compact,
}

/// The rule that gave a verdict.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Gate {
    /// None fired.
    None,
    /// The caller asked for a budget, and the history is over it.
    Budget,
    /// The provider refused the last request as too long.
    Overflow,
    /// The request has more pictures, pages or bytes than its provider takes.
    Media,
    /// The context fills 85% of the window.
    SafetyNet,
    /// The context fills 80% of the window, or has the size that the user chose.
    Ceiling,
    /// The rot score.
    Rot,
    /// The threshold.
    Threshold,
    /// The saved cache reads.
    Economy,
    /// A compaction was due, but would free too little.
    Breaker,
}

/// A verdict, with the gate that gave it and its numbers.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Decision {
    /// Whether to compact.
    pub verdict: Verdict,
    /// The rule that said so.
    pub gate: Gate,
    /// The size of the request before any compaction.
    pub tokens: usize,
    /// The window that it was held against.
    pub window: usize,
    /// The rot score, from 0 to 100.
    pub rot: u8,
    /// Why, in words.
    pub reason: String,
}

impl fmt::Display for Verdict {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(formatter)
    }
}

impl fmt::Display for Gate {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(formatter)
    }
}
