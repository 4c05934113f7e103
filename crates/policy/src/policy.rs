use std::{fmt, str::FromStr};

use throughline_core::{Error, Result};

use crate::{
    Brief, Excerpt, Plan, Planner, SummarySlot,
    baselines::{self, Baseline},
    kit::Outline,
    recent,
    trigger::default_budget,
};

/// What a compaction keeps.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Policy {
    /// A checkpoint of verbatim excerpts and anchors, then the latest rounds.
    #[default]
    Excerpt,
    /// Hermes' design: a model's summary and log if there is one, anchors, the user's messages, and a short tail.
    Lean,
    /// The first three messages, a model's summary of the middle, and a long tail.
    Legacy,
    /// Codex's design: the latest user messages and a model's summary.
    Handoff,
    /// The last 10 tool results; older ones become stubs; then the oldest rounds go.
    Mask,
    /// The newest whole rounds.
    Tail,
}

impl Policy {
    /// Every policy.
    pub const ALL: &'static [Self] = &[Self::Excerpt, Self::Lean, Self::Legacy, Self::Handoff, Self::Mask, Self::Tail];

    /// Its name on the command line.
    pub fn name(self) -> &'static str {
        match self {
            Self::Excerpt => "excerpt",
            Self::Lean => "lean",
            Self::Legacy => "legacy",
            Self::Handoff => "handoff",
            Self::Mask => "mask",
            Self::Tail => "tail",
        }
    }

    /// Whether it rests on a model's summary. Without [`Brief::summary`], such a policy plans as `excerpt` does.
    pub fn needs_model(self) -> bool {
        matches!(self, Self::Legacy | Self::Handoff)
    }

    /// The budget where the user sets none: the `fixed` tokens of instructions and tools, plus a quarter of the window,
    /// at most 25K, or 50K from a 512K window up. Another compactor's design takes its own size.
    pub fn default_budget(self, fixed: usize, window: usize) -> usize {
        self.baseline()
            .map_or_else(|| default_budget(fixed, window), |baseline| fixed + baselines::natural_size(baseline, window))
    }

    fn baseline(self) -> Option<Baseline> {
        match self {
            Self::Lean => Some(Baseline::Lean),
            Self::Legacy => Some(Baseline::Legacy),
            Self::Handoff => Some(Baseline::Handoff),
            _ => None,
        }
    }

    /// Decides what to keep, or fails with [`CannotFit`](throughline_core::ErrorKind::CannotFit) and names what cannot shrink.
    /// A history that fits is kept as it is. Beside a [host's summary](Brief::host_summary), all add what `excerpt` does.
    pub fn plan(self, brief: &Brief<'_>) -> Result<Plan> {
        if brief.host_summary.is_some() {
            return Excerpt::default().plan(brief);
        }
        let outline = Outline::of(brief);
        if let Some(whole) = outline.whole() {
            return Ok(whole);
        }
        match self {
            Self::Excerpt => Excerpt::default().compact(&outline),
            Self::Lean => baselines::plan(Baseline::Lean, &outline),
            Self::Legacy => baselines::plan(Baseline::Legacy, &outline),
            Self::Handoff => baselines::plan(Baseline::Handoff, &outline),
            Self::Mask => recent::mask(&outline),
            Self::Tail => recent::tail(&outline),
        }
    }

    /// What [`plan`](Self::plan) will fold, whatever [`Brief::summary`] says, and the room for a summary of it.
    /// `None` where a summary would not be used.
    pub fn summary_slot(self, brief: &Brief<'_>) -> Option<SummarySlot> {
        let outline = Outline::of(brief);
        match self {
            _ if brief.host_summary.is_some() => crate::excerpt::slot(brief.history.len(), brief.budget),
            _ if outline.whole().is_some() => None,
            Self::Excerpt => crate::excerpt::summary_slot(&outline),
            _ => baselines::summary_slot(self.baseline()?, &outline),
        }
    }
}

impl Planner for Policy {
    fn name(&self) -> &str {
        Self::name(*self)
    }

    fn plan(&self, brief: &Brief<'_>) -> Result<Plan> {
        Self::plan(*self, brief)
    }

    fn summary_slot(&self, brief: &Brief<'_>) -> Option<SummarySlot> {
        Self::summary_slot(*self, brief)
    }

    fn needs_model(&self) -> bool {
        Self::needs_model(*self)
    }

    fn default_budget(&self, fixed: usize, window: usize) -> usize {
        Self::default_budget(*self, fixed, window)
    }
}

impl fmt::Display for Policy {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.name())
    }
}

impl FromStr for Policy {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        Self::ALL.iter().copied().find(|policy| policy.name() == name).ok_or_else(|| {
            let names: Vec<_> = Self::ALL.iter().map(|policy| policy.name()).collect();
            Error::usage(format!("unknown policy {name:?}; use one of {}", names.join(", ")))
        })
    }
}
