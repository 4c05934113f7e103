//! What is left after many compactions, and what each of them took.

use super::{columns, kept::outcome_columns};
use crate::{
    chart::{Chart, Panel, Point},
    measures::CHAIN,
    record::{Compaction, Measure, Row, Run},
    report::{
        Block,
        table::{Table, percent, thousands},
    },
};

pub fn section(run: &Run) -> Vec<Block> {
    let mut arms = run.series(Measure::Endurance);
    arms.retain(|series| series.rows.iter().all(|row| row.invalid.is_none()));
    let is_chain = |row: &&Row| row.transcript == CHAIN && !row.compactions.is_empty();
    let chains: Vec<&Row> = arms.iter().flat_map(|series| series.rows.iter().copied()).filter(is_chain).collect();
    let Some(first) = chains.first() else { return Vec::new() };

    let mut effort =
        Table::new(["Arm", "Compactions", "Largest output", "Median ms, first ten", "Last ten", "Slowest"]);
    for Row { arm, compactions, .. } in &chains {
        let ten = compactions.len().min(10);
        let largest = compactions.iter().map(|it| it.1 as f64).reduce(f64::max);
        let slowest = compactions.iter().map(|it| it.2).max().unwrap_or(0);
        let times = [median_time(&compactions[..ten]), median_time(&compactions[compactions.len() - ten..]), slowest];
        let sizes = [compactions.len().to_string(), thousands(largest)];
        effort.row(arm, sizes.into_iter().chain(times.map(|time| time.to_string())));
    }
    let panel = |title, y: fn(&Compaction) -> f64| {
        let point = |row: &Row, it: Compaction| Point::new(&row.arm.name, it.0 as f64 / 1e3, y(&it));
        let points = chains.iter().flat_map(|row| row.compactions.iter().map(|it| point(row, *it))).collect();
        Panel::new(title, points)
    };
    let chart = Chart {
        description: "The size and time of each compaction as the history grows",
        x_label: "thousands of tokens in the history",
        panels: vec![panel("Output, thousands of tokens", |it| it.1 as f64 / 1e3), panel("Time, ms", |it| it.2 as f64)],
    };

    let headings = arms.iter().map(|series| series.arm.name.as_str());
    let mut by_age = Table::new(["Transcript", "Tokens since"].into_iter().chain(headings));
    for row in arms.iter().filter(|series| *series.arm == first.arm).flat_map(|series| &series.rows) {
        let (Some(age), true) = (row.figures.get("age"), row.figures.contains_key("closed-book")) else { continue };
        let cells = arms.iter().map(|series| {
            let of = |figure| percent(series.tallies(figure).get(&*row.transcript).and_then(|tally| tally.mean()));
            format!("{} / {}", of("closed-book"), of("with search"))
        });
        by_age.row(&row.transcript, [thousands(age.mean())].into_iter().chain(cells));
    }

    let plants = first.figures.get("kept").map_or(0, |tally| tally.1);
    let outcomes = [outcome_columns(), columns(["user kept", "rule kept"], "")].concat();
    let mut blocks = vec![
        Block::Heading("Endurance"),
        Block::Text(format!("All transcripts as one history. Times are from {}, beside other work.", run.machine)),
        Block::Chart(chart),
        Block::Table(effort),
        Block::Text(format!("{plants} planted user details and rules, after the last compaction:")),
        Block::Table(Table::of_shares(&arms, &outcomes)),
    ];
    if by_age.0.len() > 1 {
        blocks.extend([Block::Text("Exams by age, closed-book / with one search:".into()), Block::Table(by_age)]);
    }
    blocks
}

fn median_time(compactions: &[Compaction]) -> u64 {
    let mut times: Vec<u64> = compactions.iter().map(|compaction| compaction.2).collect();
    times.sort_unstable();
    times[times.len() / 2]
}
