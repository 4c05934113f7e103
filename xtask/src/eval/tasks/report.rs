//! The figures of finished runs.
//!
//! It gives success, checks passed, repeated effects, lookups, texts that were read again, steps and tokens, and each
//! arm's difference from `summary`. Tokens are all that the agent read and wrote, with no discount for a cache.
//! Intervals are paired bootstraps over tasks. A run that never compacted is flagged, and left out of the means. A run
//! of `note` in which a compaction had no note is flagged too, but counts. Each run's folder has its `score.json` and
//! its whole `history.json`.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::Path,
};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use throughline_eval::{Estimate, stats};

use super::{
    run::{Arm, Finished, Setup},
    task::Checks,
};
use crate::eval::{
    record::Tally,
    report::table::{MISSING, Table},
};

const FILE: &str = "score.json";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Score {
    #[serde(flatten)]
    pub setup: Setup,
    #[serde(flatten)]
    pub checks: Checks,
    pub compactions: usize,
    /// How many of those held a note.
    pub notes: usize,
    pub lookups: usize,
    pub steps: usize,
    /// All that the agent read and wrote, in every request.
    pub tokens: usize,
}

impl Score {
    pub fn of(setup: &Setup) -> Self {
        Self {
            setup: setup.clone(),
            checks: Checks::default(),
            compactions: 0,
            notes: 0,
            lookups: 0,
            steps: 0,
            tokens: 0,
        }
    }

    pub fn read(folder: &Path) -> Result<Self> {
        let json = fs::read(folder.join(FILE)).with_context(|| format!("{} has no finished run", folder.display()))?;
        Ok(serde_json::from_slice(&json)?)
    }

    /// Such a run says nothing about its arm.
    fn never_compacted(&self) -> bool {
        self.compactions == 0 && self.setup.arm != Arm::Whole
    }

    fn passed(&self) -> usize {
        self.checks.count - self.checks.failed.len()
    }
}

impl Finished {
    pub fn write(&self, folder: &Path) -> Result<()> {
        fs::create_dir_all(folder).with_context(|| format!("cannot write to {}", folder.display()))?;
        fs::write(folder.join("history.json"), serde_json::to_string(&self.history)?)?;
        Ok(fs::write(folder.join(FILE), serde_json::to_string_pretty(&self.score)? + "\n")?)
    }
}

type Figure = fn(&Score) -> Tally;

const FIGURES: [(&str, Figure); 8] = [
    ("Success, %", |run| Tally(if run.checks.failed.is_empty() { 100.0 } else { 0.0 }, 1)),
    ("Checks passed, %", |run| Tally(100.0 * run.passed() as f64 / run.checks.count as f64, 1)),
    ("Repeated effects", |run| Tally(run.checks.repeated_effects as f64, 1)),
    ("Compactions", |run| Tally(run.compactions as f64, 1)),
    ("Lookups a compaction", |run| Tally(run.lookups as f64, run.compactions as u32)),
    ("Texts read again", |run| Tally(run.checks.rereads as f64, 1)),
    ("Steps", |run| Tally(run.steps as f64, 1)),
    ("Tokens, thousands", |run| Tally(run.tokens as f64 / 1e3, 1)),
];

/// By task, since whole tasks are resampled.
fn tallies(scores: &[Score], arm: Arm, figure: Figure) -> BTreeMap<&str, Tally> {
    let mut by_task: BTreeMap<&str, Tally> = BTreeMap::new();
    for score in scores.iter().filter(|score| score.setup.arm == arm && !score.never_compacted()) {
        let tally = by_task.entry(&score.setup.task).or_default();
        *tally = [*tally, figure(score)].into_iter().sum();
    }
    by_task
}

fn cell(estimate: Option<Estimate>) -> String {
    match estimate {
        Some(Estimate { value, interval: Some((low, high)), .. }) => format!("{value:.2} ({low:.2} to {high:.2})"),
        Some(Estimate { value, .. }) => format!("{value:.2}"),
        None => MISSING.into(),
    }
}

pub fn summary(scores: &[Score]) -> String {
    let arms: BTreeSet<Arm> = scores.iter().map(|score| score.setup.arm).collect();
    let header = |first: &str| Table::new([first.to_owned()].into_iter().chain(arms.iter().map(Arm::to_string)));
    let mut means = header("Mean of a run");
    let mut leads = header("Less the summary's");
    for (name, figure) in FIGURES {
        let of = |arm: &Arm| tallies(scores, *arm, figure);
        means.row(name, arms.iter().map(|arm| cell(stats::mean(&of(arm)))));
        let lead = |arm: &Arm| stats::paired(&of(arm), &of(&Arm::Summary), |ours, theirs| ours - theirs);
        leads.row(name, arms.iter().map(|arm| if *arm == Arm::Summary { MISSING.into() } else { cell(lead(arm)) }));
    }

    let mut runs = Table::new(["Run", "Passed", "Checks", "Compactions", "Lookups", "Read again", "Steps", "Tokens"]);
    let mut remarks = Vec::new();
    for run in scores {
        let name = format!("{}, {}", run.setup.task, run.setup.arm);
        let figures =
            [run.passed(), run.checks.count, run.compactions, run.lookups, run.checks.rereads, run.steps, run.tokens];
        runs.row(&name, figures.map(|figure| figure.to_string()));
        if run.never_compacted() {
            remarks.push(format!("Not scored, since it never compacted: {name}"));
        }
        if run.setup.arm == Arm::Note && run.notes < run.compactions {
            remarks.push(format!("Only {} of {} compactions had a note: {name}", run.notes, run.compactions));
        }
        if !run.checks.failed.is_empty() {
            remarks.push(format!("Failed in {name}: {}", run.checks.failed.join("; ").replace(char::is_control, " ")));
        }
    }
    let tables = [Some(means), arms.contains(&Arm::Summary).then_some(leads), Some(runs)];
    let parts: Vec<String> = tables.iter().flatten().map(Table::aligned).chain([remarks.join("\n")]).collect();
    parts.join("\n\n")
}
