//! Whether the agent could go on.

use super::at_main_budget;
use crate::{
    record::{Measure, Run},
    report::{
        Block,
        table::{MISSING, Table, share},
    },
};

/// Each figure's heading, measure and name.
const FIGURES: [(&str, Measure, &str); 3] = [
    ("Hand-over", Measure::CarryOn, "hand-over"),
    ("Next value in support", Measure::CarryOn, "next value in support"),
    ("Long haul", Measure::LongHaul, "long haul"),
];

pub fn section(run: &Run) -> Vec<Block> {
    let is_measured =
        |(_, measure, name): &(&str, Measure, &str)| run.series(*measure).iter().any(|arm| arm.mean(name).is_some());
    let figures: Vec<_> = FIGURES.into_iter().filter(is_measured).collect();
    let Some(&(_, first, _)) = figures.first() else { return Vec::new() };
    let mut table = Table::new(["Arm"].into_iter().chain(figures.iter().map(|(heading, ..)| *heading)));
    for series in at_main_budget(run, first) {
        let cell = |&(_, measure, name): &(&str, Measure, &str)| {
            run.find(measure, series.arm).map_or(MISSING.into(), |series| share(&series, name))
        };
        table.row(series.arm, figures.iter().map(cell));
    }
    vec![Block::Heading("Carrying on"), Block::Table(table)]
}
