//! The JSON file of a run. It holds figures and names, and no text of a transcript or exam.

#![allow(
    missing_debug_implementations,
    clippy::exhaustive_enums,
    clippy::exhaustive_structs,
    reason = "no part of the API"
)]

use std::{collections::BTreeMap, fmt};

use serde::{Deserialize, Serialize};
use throughline_core::{Error, ErrorKind, Result};

pub use crate::Measure;
use crate::{Design, Subject};

pub const VERSION: u32 = 1;
/// The arm that is never compacted.
pub const CONTROL: &str = "uncompacted";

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

    /// A run of this design on these transcripts, without its rows.
    pub fn blank(source: Source, design: &Design, subjects: &[Subject]) -> Self {
        let size =
            |it: &Subject| TranscriptSize { name: it.name.clone(), tokens: it.tokens(), questions: it.exam.len() };
        let profile = if cfg!(debug_assertions) { "dev" } else { "release" };
        Self {
            version: VERSION,
            source,
            seed: design.seed,
            budget: design.budget,
            machine: format!("{} {} cores, {profile} profile", crate::measures::cores(), std::env::consts::ARCH),
            measures: design.measures.clone(),
            transcripts: subjects.iter().map(size).collect(),
            rows: Vec::new(),
        }
    }

    pub fn parse(json: &str) -> Result<Self> {
        #[derive(Deserialize)]
        struct Stamp {
            version: u32,
        }
        let unreadable = |cause| Error::new(ErrorKind::Input, "it is not a run's JSON").because(cause);
        let Stamp { version } = serde_json::from_str(json).map_err(unreadable)?;
        if version != VERSION {
            let message = format!("it has version {version}, and only version {VERSION} is supported");
            return Err(Error::new(ErrorKind::Input, message));
        }
        serde_json::from_str(json).map_err(unreadable)
    }

    /// One row a line, so that two runs can be compared with `diff`.
    pub fn to_json(&self) -> String {
        let rows: Vec<String> = self.rows.iter().map(|row| serde_json::json!(row).to_string()).collect();
        // The rows are the last field.
        let without_rows = serde_json::json!(Self { rows: Vec::new(), ..self.clone() }).to_string();
        format!("{}\n{}\n]}}\n", without_rows.trim_end_matches("]}"), rows.join(",\n"))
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
        assert_eq!(Run::parse(&run.to_json()).unwrap(), run);
        assert!(Run::parse(r#"{"version":2}"#).unwrap_err().to_string().contains("version 2"));
    }

    #[test]
    fn an_invalid_row_is_not_scored() {
        let mut run = run_scoring(&[("a", 70), ("b", 100)]);
        run.rows[1].invalidate("compaction never fired");
        assert_eq!(run.series(Measure::Exams)[0].mean("closed-book"), Some(0.7));
    }
}
