//! Finds the window of a server that cuts a long prompt without an error, as Ollama does: its usage stops growing.
//!
//! The usage need not stay at one figure. A server that drops whole messages reports a little less or more each time.
//!
//! It takes two level reports in a row, cached tokens included, and 500 tokens of text that they do not account for.
//! Reasoning and media do not count, since providers strip or shrink those. The window holds until the session has
//! rested for an hour.
//!
//! So the server still cuts a few requests of each session, and all if it reports no usage. `--window` prevents that. A
//! level that the instructions and tools fill by two thirds is only reported, since no compaction would help.

use serde::{Deserialize, Serialize};

use crate::session::ledger::Measured;

/// Below the smallest usual window, of 2,048. A steady figure under this is a placeholder.
const SMALLEST_CEILING: usize = 1_500;
/// No vocabulary takes this many of our tokens for one of its own, or the other way round.
const LARGEST_RATIO: usize = 3;
/// So many reports in a row must stay level, and so many tokens must be missing from them.
const LEVEL_REPORTS: u32 = 2;
const MISSING_TOKENS: usize = 500;

/// What the usage has done over requests of which each extended the last.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Plateau {
    /// The last report that had kept up with the prompts.
    start: Measured,
    highest: usize,
    /// Our count of the last request.
    counted: usize,
    level_reports: u32,
    /// The window, if the reports so far show one.
    pub ceiling: Option<usize>,
}

impl Plateau {
    pub fn starting_at(report: Measured) -> Self {
        Self { start: report, highest: report.reported, counted: report.counted, level_reports: 0, ceiling: None }
    }

    /// After one more report. `text_tokens` gives the part of that request which every server reads: a provider may
    /// strip reasoning, or count media in its own way, and has cut nothing by that.
    pub fn after(self, report: Measured, text_tokens: impl FnOnce() -> usize) -> Self {
        let Self { start, .. } = self;
        let highest = self.highest.max(report.reported);
        let has_kept_up =
            report.reported * LARGEST_RATIO + start.counted >= start.reported * LARGEST_RATIO + report.counted;
        if has_kept_up {
            return Self { highest, ..Self::starting_at(report) };
        }
        let level_reports = if self.is_level(report) { self.level_reports + 1 } else { 0 };
        let is_measured = highest >= SMALLEST_CEILING && start.reported <= start.counted * LARGEST_RATIO;
        let explained = start.counted + (highest - start.reported) * LARGEST_RATIO;
        let is_cut = is_measured && level_reports >= LEVEL_REPORTS && text_tokens() >= explained + MISSING_TOKENS;
        Self { start, highest, counted: report.counted, level_reports, ceiling: is_cut.then_some(highest) }
    }

    fn is_level(&self, report: Measured) -> bool {
        let is_same = report.reported.abs_diff(self.highest) <= self.highest / 50;
        // Some gateways leave cached tokens out, and so report about what a request has added.
        let added = report.counted.saturating_sub(self.counted);
        is_same || (report.reported >= self.highest / 2 && report.reported > added + added / 2)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The first ceiling in reports of prompts that start at `first` tokens and grow by `step`.
    fn ceiling(first: usize, step: usize, reports: &[usize]) -> Option<usize> {
        let mut plateau = Plateau::starting_at(Measured { reported: reports[0], counted: first });
        reports.iter().enumerate().skip(1).find_map(|(at, &reported)| {
            let counted = first + at * step;
            plateau = plateau.after(Measured { reported, counted }, || counted);
            plateau.ceiling
        })
    }

    #[test]
    fn usage_that_stays_level_while_prompts_grow_is_a_ceiling() {
        assert_eq!(ceiling(3_000, 600, &[3_100, 3_700, 4_096, 4_096, 4_096]), Some(4_096));
        assert_eq!(ceiling(107_000, 5_000, &[4_096, 4_096, 4_096]), Some(4_096));
        assert_eq!(ceiling(31_000, 900, &[31_500, 32_400, 31_800, 32_700, 32_100]), Some(32_700));
    }

    #[test]
    fn nothing_else_is() {
        for (what, first, step, reports) in [
            ("a frugal vocabulary", 9_000, 1_000, [4_500, 5_000, 5_500, 6_000, 6_500]),
            ("prompts that hardly grow", 9_000, 20, [9_000; 5]),
            ("a small placeholder", 2_000, 1_000, [1_000; 5]),
            ("a placeholder above the prompt", 300, 2_000, [5_000; 5]),
            ("usage without what is cached", 3_000, 2_400, [3_000, 2_500, 2_300, 2_600, 2_400]),
            ("old results that the provider clears", 95_000, 5_000, [95_000, 30_000, 31_000, 29_000, 30_000]),
            ("one odd report", 9_000, 1_000, [9_000, 10_000, 10_000, 12_000, 13_000]),
        ] {
            assert_eq!(ceiling(first, step, &reports), None, "{what}");
        }
    }
}
