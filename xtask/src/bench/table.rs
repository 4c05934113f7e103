//! Medians, and the Markdown table that the run prints as it goes.

use std::time::Instant;

use anyhow::Result;

// How many times the last release's figure ours may be.
pub const COLD_COMPACTION: f64 = 0.9;
/// For the time that the proxy adds, and a plugin's compaction.
pub const AGENT_WAITS: f64 = 1.1;
/// For a search, a hook with recall, and disk.
pub const INDEX: f64 = 1.5;

pub const RELEASE: &str = "the release";

pub struct Table {
    missed: usize,
}

impl Table {
    pub fn begin() -> Self {
        println!("| Work | Measured | Against | Ratio | Target |\n|---|---|---|---|---|");
        Self { missed: 0 }
    }

    /// A figure that must be at most `target` times another.
    pub fn ratio(&mut self, work: &str, unit: &str, measured: f64, (name, against): (&str, f64), target: f64) {
        let ratio = measured / against;
        let verdict = if ratio <= target { "met" } else { "**missed**" };
        self.missed += usize::from(ratio > target);
        println!("| {work} | {measured:.1} {unit} | {name}: {against:.1} {unit} | {ratio:.2} | {target}, {verdict} |");
    }

    /// Our figure, which must be at most `target` times the last release's.
    pub fn beside_release(&mut self, work: &str, unit: &str, [current, released]: [f64; 2], target: f64) {
        self.ratio(work, unit, current, (RELEASE, released), target);
    }

    /// A figure beside another, without a target.
    pub fn comparison(&self, work: &str, unit: &str, measured: f64, (name, against): (&str, f64)) {
        println!("| {work} | {measured:.1} {unit} | {name}: {against:.1} {unit} | {:.2} | |", measured / against);
    }

    /// A figure without a target.
    pub fn figure(&self, work: &str, measured: &str) {
        println!("| {work} | {measured} | | | |");
    }

    pub fn missed(&self) -> usize {
        self.missed
    }
}

pub fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values.get(values.len() / 2).copied().unwrap_or(f64::NAN)
}

pub fn milliseconds_since(start: Instant) -> f64 {
    start.elapsed().as_secs_f64() * 1_000.0
}

/// The median of each figure. They are taken in turns, so that a busy moment of the machine falls on all alike.
pub fn in_turns<const N: usize>(runs: usize, mut measure: impl FnMut(usize) -> Result<[f64; N]>) -> Result<[f64; N]> {
    let figures = (0..runs).map(&mut measure).collect::<Result<Vec<_>>>()?;
    Ok(std::array::from_fn(|at| median(figures.iter().map(|run| run[at]).collect())))
}
