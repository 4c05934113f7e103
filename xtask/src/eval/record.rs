//! The JSON file of a run. It holds figures and names, and no text of a transcript or exam.

use std::{collections::BTreeMap, fmt, path::Path};

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;
use serde::{Deserialize, Serialize};

pub const VERSION: u32 = 1;
/// The arm that is never compacted.
pub const CONTROL: &str = "uncompacted";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum Measure {
    /// Exams, closed-book and with one search, and the typed messages kept
    Exams,
    /// Older identifiers in the agent's next calls
    NextUse,
    /// Hand-over, next edit and next value
    CarryOn,
    /// The exam on one transcript, after all the others
    LongHaul,
    /// Planted details, decoys and corrections
    Planted,
    /// All transcripts as one history, compacted 50 times or more
    Endurance,
    /// Automatic recall
    Recall,
    /// What a hook adds to a host's own summary
    Hooks,
    /// The simulated cost of each trigger
    Cost,
}

impl fmt::Display for Measure {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(formatter)
    }
}

/// Where the transcripts came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Source {
    Generated,
    Corpus,
    Logs,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Run {
    pub version: u32,
    pub source: Source,
    pub seed: u64,
    /// The budget of the measures that run at only one.
    pub budget: usize,
    /// What the times were taken on.
    pub machine: String,
    pub measures: Vec<Measure>,
    pub transcripts: Vec<TranscriptSize>,
    pub rows: Vec<Row>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TranscriptSize {
    pub name: String,
    pub tokens: usize,
    pub questions: usize,
}

/// What is compared: a policy, trigger or way in, at a budget or else at its own size.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Arm {
    #[serde(rename = "arm")]
    pub name: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub budget: Option<usize>,
}

impl Arm {
    pub fn new(name: impl Into<String>, budget: Option<usize>) -> Self {
        Self { name: name.into(), budget }
    }
}

impl fmt::Display for Arm {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.budget {
            Some(budget) => write!(formatter, "{} at {}K", self.name, budget as f64 / 1e3),
            None => formatter.write_str(&self.name),
        }
    }
}

/// A sum, and how many observations it is of.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Tally(pub f64, pub u32);

impl Tally {
    pub fn mean(self) -> Option<f64> {
        (self.1 > 0).then(|| self.0 / f64::from(self.1))
    }
}

impl std::iter::Sum for Tally {
    fn sum<I: Iterator<Item = Self>>(tallies: I) -> Self {
        tallies.fold(Self::default(), |sum, tally| Self(sum.0 + tally.0, sum.1 + tally.1))
    }
}

/// One arm of one measure on one transcript.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Row {
    pub measure: Measure,
    #[serde(flatten)]
    pub arm: Arm,
    pub transcript: String,
    /// Why the row is not scored.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub invalid: Option<String>,
    pub figures: BTreeMap<String, Tally>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub compactions: Vec<Compaction>,
}

/// One compaction of an endurance run: the tokens of the history so far, those of the output, and the milliseconds.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Compaction(pub usize, pub usize, pub u64);

impl Row {
    pub fn new(measure: Measure, arm: Arm, transcript: &str) -> Self {
        let transcript = transcript.to_owned();
        Self { measure, arm, transcript, invalid: None, figures: BTreeMap::new(), compactions: Vec::new() }
    }

    pub fn add(&mut self, figure: impl Into<String>, value: f64) {
        let tally = self.figures.entry(figure.into()).or_default();
        *tally = Tally(((tally.0 + value) * 1e4).round() / 1e4, tally.1 + 1);
    }

    pub fn count(&mut self, figure: impl Into<String>, hit: bool) {
        self.add(figure, f64::from(hit));
    }

    pub fn invalidate(&mut self, reason: impl Into<String>) {
        self.invalid = Some(reason.into());
        self.figures.clear();
    }
}

/// The rows of one arm of one measure.
#[derive(Clone, Debug)]
pub struct Series<'a> {
    pub arm: &'a Arm,
    pub rows: Vec<&'a Row>,
}

impl Series<'_> {
    /// A figure on each transcript that has a valid one.
    pub fn tallies(&self, figure: &str) -> BTreeMap<&str, Tally> {
        let valid = self.rows.iter().filter(|row| row.invalid.is_none());
        valid.filter_map(|row| Some((row.transcript.as_str(), *row.figures.get(figure)?))).collect()
    }

    pub fn total(&self, figure: &str) -> Tally {
        self.tallies(figure).into_values().sum()
    }

    pub fn mean(&self, figure: &str) -> Option<f64> {
        self.total(figure).mean()
    }
}

impl Run {
    /// A measure's arms, in the order of their first rows.
    pub fn series(&self, measure: Measure) -> Vec<Series<'_>> {
        let mut all: Vec<Series<'_>> = Vec::new();
        for row in self.rows.iter().filter(|row| row.measure == measure) {
            match all.iter_mut().find(|series| *series.arm == row.arm) {
                Some(series) => series.rows.push(row),
                None => all.push(Series { arm: &row.arm, rows: vec![row] }),
            }
        }
        all
    }

    pub fn find(&self, measure: Measure, arm: &Arm) -> Option<Series<'_>> {
        self.series(measure).into_iter().find(|series| series.arm == arm)
    }

    pub fn read(path: &Path) -> Result<Self> {
        let json = std::fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))?;
        Self::parse(&json).with_context(|| format!("{} is not a run that `cargo xtask eval` can read", path.display()))
    }

    fn parse(json: &str) -> Result<Self> {
        #[derive(Deserialize)]
        struct Stamp {
            version: u32,
        }
        let Stamp { version } = serde_json::from_str(json)?;
        ensure!(version == VERSION, "it has version {version}, and only version {VERSION} is supported");
        Ok(serde_json::from_str(json)?)
    }

    /// One row a line, so that two runs can be compared with `diff`.
    pub fn to_json(&self) -> Result<String> {
        let rows = self.rows.iter().map(serde_json::to_string).collect::<Result<Vec<_>, _>>()?;
        let head = serde_json::to_string(&Self { rows: Vec::new(), ..self.clone() })?;
        let head = head.strip_suffix("]}").context("the rows must be the last field")?;
        Ok(format!("{head}\n{}\n]}}\n", rows.join(",\n")))
    }
}

#[cfg(test)]
pub mod tests {
    use super::*;

    /// A run in which the default policy answers this many of 100 questions on each of its transcripts.
    pub fn run_scoring(scores: &[(&str, u32)]) -> Run {
        let row = |&(name, score): &(&str, u32)| {
            let mut row = Row::new(Measure::Exams, Arm::new("excerpt", Some(25_000)), name);
            (0..100).for_each(|question| row.count("closed-book", question < score));
            row.add("tokens", 24_000.0);
            row
        };
        let size = |&(name, _): &(&str, u32)| TranscriptSize { name: name.into(), tokens: 90_000, questions: 100 };
        Run {
            version: VERSION,
            source: Source::Corpus,
            seed: 1,
            budget: 25_000,
            machine: "a test".into(),
            measures: vec![Measure::Exams],
            transcripts: scores.iter().map(size).collect(),
            rows: scores.iter().map(row).collect(),
        }
    }

    #[test]
    fn a_run_survives_its_file_and_a_newer_version_is_refused() {
        let run = run_scoring(&[("a", 70), ("b", 80)]);
        assert_eq!(Run::parse(&run.to_json().unwrap()).unwrap(), run);
        assert!(Run::parse(r#"{"version":2}"#).unwrap_err().to_string().contains("version 2"));
    }

    #[test]
    fn an_invalid_row_is_not_scored() {
        let mut run = run_scoring(&[("a", 70), ("b", 100)]);
        run.rows[1].invalidate("compaction never fired");
        assert_eq!(run.series(Measure::Exams)[0].mean("closed-book"), Some(0.7));
    }
}
