use std::{fmt, str::FromStr};

use throughline_core::{Error, ErrorKind, Result};

use crate::{Brief, Plan, SummarySlot, excerpt, recent, tail::Outline};

/// What a compaction keeps.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Policy {
    /// A checkpoint of verbatim excerpts and anchors, then the latest rounds.
    #[default]
    Excerpt,
    /// The last 10 tool results; older ones become stubs; then the oldest rounds go.
    Mask,
    /// The newest whole rounds.
    Tail,
}

impl Policy {
    /// Every policy.
    pub const ALL: &'static [Self] = &[Self::Excerpt, Self::Mask, Self::Tail];

    /// Its name on the command line.
    pub fn name(self) -> &'static str {
        match self {
            Self::Excerpt => "excerpt",
            Self::Mask => "mask",
            Self::Tail => "tail",
        }
    }

    /// Decides what to keep, or fails with [`ErrorKind::CannotFit`] and names what cannot shrink.
    /// A history that fits is kept as it is.
    pub fn plan(self, brief: &Brief<'_>) -> Result<Plan> {
        let outline = Outline::of(brief);
        if let Some(whole) = outline.whole() {
            return Ok(outline.plan(whole, None));
        }
        match self {
            Self::Excerpt => excerpt::plan(&outline),
            Self::Mask => recent::mask(&outline),
            Self::Tail => recent::tail(&outline),
        }
    }

    /// What [`plan`](Self::plan) will fold, whatever [`Brief::summary`] says, and the room for a summary of it.
    /// `None` where a summary would not be used.
    pub fn summary_slot(self, brief: &Brief<'_>) -> Option<SummarySlot> {
        let outline = Outline::of(brief);
        match self {
            Self::Excerpt if outline.whole().is_none() => excerpt::summary_slot(&outline),
            _ => None,
        }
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
            Error::new(ErrorKind::Usage, format!("unknown policy {name:?}; use one of {}", names.join(", ")))
        })
    }
}
