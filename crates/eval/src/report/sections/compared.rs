//! The measures that need no labels, each with the size of the contexts that it was taken on.

use std::collections::{BTreeMap, BTreeSet};

use super::at_main_budget;
use crate::{
    record::{Arm, CONTROL, Measure, Run, Tally},
    report::{
        Block,
        table::{MISSING, Table, share, thousands},
    },
    trial::{INVALID_LIST, OVER_BUDGET},
};

/// Each column's heading, its measure, its figure and the figure of its size.
const COLUMNS: [(&str, Measure, &str, &str); 3] = [
    ("Next edit", Measure::CarryOn, "next edit", "next edit tokens"),
    ("Next value", Measure::CarryOn, "next value", "next value tokens"),
    ("Planted details", Measure::Planted, "kept", "tokens"),
];
const LEGEND: &str = "Next edit: all the lines that an edit replaced were in view just before it. Next value: the paths, \
    ids and numbers that the next 20 calls took from earlier. Planted details: 36 sentences put into each history.";

pub fn section(run: &Run) -> Vec<Block> {
    let mut arms: Vec<&Arm> = Vec::new();
    for series in [Measure::CarryOn, Measure::Planted].into_iter().flat_map(|measure| at_main_budget(run, measure)) {
        if series.arm.name != CONTROL && !arms.contains(&series.arm) {
            arms.push(series.arm);
        }
    }
    if arms.is_empty() {
        return Vec::new();
    }
    let mut table =
        Table::new(["Arm"].into_iter().chain(COLUMNS.iter().flat_map(|(heading, ..)| [*heading, "Tokens"])));
    let mut remarks = Vec::new();
    for arm in arms {
        let cells = |(_, measure, figure, size): (&str, Measure, &str, &str)| match run.find(measure, arm) {
            Some(series) => [share(&series, figure), thousands(series.mean(size))],
            None => [MISSING.into(), MISSING.into()],
        };
        let faults = faults(run, arm);
        let mark = if faults.is_empty() { "" } else { " (!)" };
        table.row(format!("{arm}{mark}"), COLUMNS.into_iter().flat_map(cells));
        remarks.extend((!faults.is_empty()).then(|| Block::Text(format!("(!) {}: {}.", arm.name, faults.join("; ")))));
    }
    let blocks = [Block::Heading("Side by side"), Block::Table(table)];
    blocks.into_iter().chain(remarks).chain([Block::Text(LEGEND.into())]).collect()
}

fn faults(run: &Run, arm: &Arm) -> Vec<String> {
    let rows = || run.rows.iter().filter(|row| row.arm == *arm);
    let mut unscored: BTreeMap<&str, BTreeSet<&str>> = BTreeMap::new();
    for (row, reason) in rows().filter_map(|row| Some((row, row.invalid.as_deref()?))) {
        unscored.entry(reason).or_default().insert(&row.transcript);
    }
    let all: BTreeSet<&str> = rows().map(|row| row.transcript.as_str()).collect();
    let mut faults: Vec<String> = unscored
        .iter()
        .map(|(reason, logs)| format!("{reason}, so a measure has no score for {} of {} logs", logs.len(), all.len()))
        .collect();
    for (figure, fault) in
        [(INVALID_LIST, "broke a rule of `throughline check`"), (OVER_BUDGET, "were over the budget")]
    {
        let Tally(count, lists) = rows().filter_map(|row| row.figures.get(figure).copied()).sum();
        faults.extend((count > 0.0).then(|| format!("{count} of {lists} lists {fault}")));
    }
    faults
}
