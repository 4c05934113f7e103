//! The entry point, and what it gives.

use std::collections::HashSet;

use throughline_core::{Error, Result};

use crate::{
    Design, Estimate, Subject, measures,
    record::{Run, Source},
    report, stats,
};

/// Scores each compactor of the design on each subject, on all cores. It needs a tokio runtime.
///
/// `progress` is told of each measure that a subject has been through. A [`Program`](crate::Program) that fails is
/// marked in the results, and is no error.
pub async fn evaluate(design: &Design, subjects: Vec<Subject>, progress: impl Fn(&str)) -> Result<Results> {
    let blank = Run::blank(Source::Logs, design, &subjects);
    distinct("subjects", subjects.iter().map(|subject| subject.name.as_str()))?;
    let rows = measures::run(design.clone(), subjects, Vec::new(), progress).await?;
    Ok(Results(Run { rows, ..blank }))
}

/// Figures are told apart by names alone.
pub(crate) fn distinct<'a>(things: &str, mut names: impl Iterator<Item = &'a str>) -> Result<()> {
    let mut seen = HashSet::new();
    match names.find(|name| !seen.insert(*name)) {
        Some(name) => Err(Error::usage(format!("two {things} are named {name:?}; give each a name of its own"))),
        None => Ok(()),
    }
}

/// The figures of an evaluation. They hold names, and no text of any history.
#[derive(Clone, Debug, PartialEq)]
pub struct Results(Run);

impl Results {
    /// Takes in the results of the same design on further subjects, so that not all need be in memory at once.
    pub fn extend(&mut self, more: Self) {
        self.0.transcripts.extend(more.0.transcripts);
        self.0.rows.extend(more.0.rows);
    }

    /// A compactor's share, from 0 to 1, of `next edit`, `next value`, or the planted details that were `kept`.
    pub fn score(&self, compactor: &str, figure: &str) -> Option<Estimate> {
        let all = [crate::Measure::CarryOn, crate::Measure::Planted].map(|measure| self.0.series(measure));
        let own = all.iter().flatten().filter(|series| series.arm.name == compactor);
        own.filter_map(|series| stats::mean(&series.tallies(figure))).next()
    }

    /// The table that compares the compactors, and what was not scored, for a console.
    pub fn summary(&self) -> String {
        report::comparison(&self.0)
    }

    /// The whole report, as one page that loads nothing.
    pub fn html(&self) -> String {
        report::page(&self.0)
    }

    /// Every figure for every subject, in a versioned form.
    pub fn json(&self) -> String {
        self.0.to_json()
    }
}
