//! Tables, and how figures are written in them.

use crate::{
    record::Series,
    stats::{self, Estimate},
};

pub const MISSING: &str = "–";

/// A header and its rows. The first column names the row, and the others hold figures.
pub struct Table(pub Vec<Vec<String>>);

impl Table {
    pub fn new<S: ToString>(header: impl IntoIterator<Item = S>) -> Self {
        Self(vec![header.into_iter().map(|name| name.to_string()).collect()])
    }

    /// One row for each arm, and one column for each pair of a heading and the share that stands under it.
    pub fn of_shares(arms: &[Series<'_>], columns: &[(String, String)]) -> Self {
        let mut table = Self::new(["Arm"].into_iter().chain(columns.iter().map(|(heading, _)| heading.as_str())));
        for series in arms {
            table.row(series.arm, columns.iter().map(|(_, figure)| percent(series.mean(figure))));
        }
        table
    }

    pub fn row(&mut self, name: impl ToString, cells: impl IntoIterator<Item = String>) {
        self.0.push([name.to_string()].into_iter().chain(cells).collect());
    }

    /// For the console.
    pub fn aligned(&self) -> String {
        let width = |column: usize| self.0.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
        let cell = |(column, text): (usize, &String)| match (text.replace(char::is_control, " "), width(column)) {
            (text, width) if column == 0 => format!("{text:<width$}"),
            (text, width) => format!("  {text:>width$}"),
        };
        self.0.iter().map(|row| row.iter().enumerate().map(cell).collect()).collect::<Vec<String>>().join("\n")
    }
}

pub fn percent(share: Option<f64>) -> String {
    share.map_or(MISSING.into(), |share| format!("{:.1}", 100.0 * share))
}

pub fn thousands(tokens: Option<f64>) -> String {
    tokens.map_or(MISSING.into(), |tokens| format!("{:.1}K", tokens / 1e3))
}

/// A share in percent, with its interval.
pub fn estimated(estimate: Option<Estimate>) -> String {
    let value = percent(estimate.map(|estimate| estimate.value));
    match estimate.and_then(|estimate| estimate.interval) {
        Some((low, high)) => format!("{value} ({} to {})", percent(Some(low)), percent(Some(high))),
        None => value,
    }
}

pub fn share(series: &Series<'_>, figure: &str) -> String {
    estimated(stats::mean(&series.tallies(figure)))
}

/// How many points `ours` is ahead of `theirs`.
pub fn lead(ours: &Series<'_>, theirs: &Series<'_>, figure: &str) -> String {
    estimated(stats::paired(&ours.tallies(figure), &theirs.tallies(figure), |ours, theirs| ours - theirs))
}
