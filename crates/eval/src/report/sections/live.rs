//! The engine in an agent's loop: automatic recall, hooks and cost.

use crate::{
    measures::{AS_LOGGED, SUMMARY_ALONE},
    record::{Arm, Measure, Run},
    report::{
        Block,
        table::{MISSING, Table, estimated, lead, share, thousands},
    },
    stats,
};

pub fn recall(run: &Run) -> Vec<Block> {
    let Some(series) = run.series(Measure::Recall).pop() else { return Vec::new() };
    let mut table = Table::new(["Automatic recall", "Cases", "Percent"]);
    for (name, figure) in [
        ("Fires on the history's own typed messages", "fired on typed"),
        ("Fires on a question whose answer is in view", "fired in view"),
        ("Fires on a question whose answer is out of view", "fired out of view"),
        ("Supplies an answer that is out of view", "supplied"),
        ("Exam without it", "closed-book"),
        ("Exam with it, and no search", "with recall"),
    ] {
        table.row(name, [series.total(figure).1.to_string(), share(&series, figure)]);
    }
    let tokens = series.mean("tokens on typed").unwrap_or(0.0);
    let text = format!("For {}. On average it adds {tokens:.0} tokens to a typed message.", series.arm);
    vec![Block::Heading("Automatic recall"), Block::Text(text), Block::Table(table)]
}

pub fn hooks(run: &Run) -> Vec<Block> {
    if !run.measures.contains(&Measure::Hooks) {
        return Vec::new();
    }
    let Some(alone) = run.find(Measure::Hooks, &Arm::new(SUMMARY_ALONE, None)) else {
        let text = "Not measured: no transcript holds a compaction by Claude Code with calls after it.";
        return vec![Block::Heading("Hooks"), Block::Text(text.into())];
    };
    let mut table = Table::new(["In view", "Tokens", "Next value", "Points over the summary alone"]);
    for series in run.series(Measure::Hooks) {
        let gain = if series.arm == alone.arm { MISSING.into() } else { lead(&series, &alone, "next value") };
        table.row(series.arm, [thousands(series.mean("tokens")), share(&series, "next value"), gain]);
    }
    let places = alone.total("next value").1;
    let logs = alone.rows.len();
    let text = format!("At Claude Code's own compactions ({places}, in {logs} of the logs).");
    vec![Block::Heading("Hooks"), Block::Text(text), Block::Table(table)]
}

pub fn cost(run: &Run) -> Vec<Block> {
    let Some(logged) = run.find(Measure::Cost, &Arm::new(AS_LOGGED, None)) else { return Vec::new() };
    let mut table = Table::new(["Trigger", "Cost", "Saved", "Compactions", "Mean request", "Next value"]);
    for series in run.series(Measure::Cost) {
        let saved = stats::paired(&series.tallies("cost"), &logged.tallies("cost"), |ours, theirs| 1.0 - ours / theirs);
        let cells = [
            format!("{:.2}M", series.total("cost").0 / 1e6),
            estimated(saved),
            series.total("compactions").0.to_string(),
            thousands(series.mean("tokens")),
            share(&series, "next value"),
        ];
        table.row(series.arm, cells);
    }
    let text = format!(
        "A simulation of the {} requests that the logs record, each in its model's whole window. Cost is in tokens of \
         plain input, and savings are in percent of the first row.",
        logged.total("tokens").1
    );
    vec![Block::Heading("Cost, simulated"), Block::Text(text), Block::Table(table)]
}
