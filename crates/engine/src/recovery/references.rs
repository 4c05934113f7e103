use std::{fmt, ops::RangeInclusive, str::FromStr};

use throughline_core::{Error, Reference, Result};

/// Some references and ranges of them, written as `3,7,10-14`. `10-` has no end.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct References(Vec<RangeInclusive<Reference>>);

const OPEN_END: Reference = Reference(u64::MAX);

impl References {
    /// Whether it has this one.
    pub fn contains(&self, reference: Reference) -> bool {
        self.0.iter().any(|range| range.contains(&reference))
    }

    /// Those that stand by themselves, and not in a range.
    pub(super) fn named(&self) -> impl Iterator<Item = Reference> {
        self.0.iter().filter(|range| range.start() == range.end()).map(|range| *range.start())
    }

    /// From the lowest to the highest.
    pub(super) fn span(&self) -> RangeInclusive<u64> {
        let first = self.0.iter().map(|range| range.start().0).min().unwrap_or(1);
        first..=self.0.iter().map(|range| range.end().0).max().unwrap_or(0)
    }

    /// Without those before `first`.
    pub(super) fn starting_at(&self, first: Reference) -> Self {
        let later = self.0.iter().filter(|range| *range.end() >= first);
        Self(later.map(|range| first.max(*range.start())..=*range.end()).collect())
    }
}

impl FromStr for References {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let wrong = || Error::usage("write references as 3,7,10-14, with the lower number of a range first");
        let range = |part: &str| {
            let (first, last) = part.split_once(['-', '–']).unwrap_or((part, part));
            let first: Reference = first.parse().ok()?;
            let last = if last.trim().is_empty() { OPEN_END } else { last.parse().ok()? };
            (first <= last).then_some(first..=last)
        };
        text.split(',').map(range).collect::<Option<_>>().map(Self).ok_or_else(wrong)
    }
}

impl fmt::Display for References {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let written = |range: &RangeInclusive<Reference>| match (range.start(), range.end()) {
            (first, last) if first == last => first.to_string(),
            (first, &OPEN_END) => format!("{first}-"),
            (first, last) => format!("{first}-{last}"),
        };
        formatter.write_str(&self.0.iter().map(written).collect::<Vec<_>>().join(","))
    }
}
