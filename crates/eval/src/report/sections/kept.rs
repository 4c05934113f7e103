//! What one compaction keeps: exams and planted details.

use super::{at_main_budget, columns, default_arm};
use crate::{
    chart::{Chart, Panel, Point},
    evidence::{KINDS, WORDINGS},
    measures::{DEPTHS, ORIGINS},
    plant::{Outcome, Twist},
    record::{CONTROL, Measure, Run, Series},
    report::{
        Block,
        table::{Table, lead, percent, share, thousands},
    },
    stats,
};

/// The heading and the name of each figure of an exam.
const HEADLINES: [(&str, &str); 2] = [("Closed-book", "closed-book"), ("With one search", "with search")];

/// A table with a column for each of those, after some of its own.
fn headed(first: &[&str]) -> Table {
    Table::new(first.iter().copied().chain(HEADLINES.map(|(heading, _)| heading)))
}

fn has_exams(run: &Run) -> bool {
    run.series(Measure::Exams).iter().any(|series| series.mean("closed-book").is_some())
}

pub fn by_budget(run: &Run) -> Vec<Block> {
    if !has_exams(run) {
        return Vec::new();
    }
    let mut table = headed(&["Arm", "Tokens"]);
    for series in run.series(Measure::Exams) {
        let shares = HEADLINES.map(|(_, figure)| share(&series, figure));
        table.row(series.arm, [thousands(series.mean("tokens"))].into_iter().chain(shares));
    }
    let chart = Chart {
        description: "Evidence kept against the tokens of the context, for each policy",
        x_label: "thousands of tokens in the context",
        panels: HEADLINES.map(|(title, figure)| panel(run, title, figure)).into(),
    };
    let mut blocks = vec![Block::Heading("Evidence kept against tokens"), Block::Chart(chart), Block::Table(table)];

    let Some(ours) = run.find(Measure::Exams, &default_arm(run)) else { return blocks };
    let mut leads = headed(&["Over"]);
    for theirs in at_main_budget(run, Measure::Exams).iter().filter(|series| series.arm != ours.arm) {
        leads.row(theirs.arm, HEADLINES.map(|(_, figure)| lead(&ours, theirs, figure)));
    }
    if leads.0.len() > 1 {
        blocks.push(Block::Text(format!("The lead of {}, in points, paired by transcript:", ours.arm)));
        blocks.push(Block::Table(leads));
    }
    blocks
}

fn panel(run: &Run, title: &'static str, figure: &str) -> Panel {
    let (control, arms): (Vec<_>, Vec<_>) =
        run.series(Measure::Exams).into_iter().partition(|it| it.arm.name == CONTROL);
    let point = |series: &Series<'_>| {
        let estimate = stats::mean(&series.tallies(figure))?;
        let mut point = Point::new(&series.arm.name, series.mean("tokens")? / 1e3, 100.0 * estimate.value);
        point.interval = estimate.interval.map(|(low, high)| (100.0 * low, 100.0 * high));
        Some(point)
    };
    let level = control.first().and_then(|series| series.mean(figure)).map(|share| (CONTROL, 100.0 * share));
    Panel { y_max: Some(100.0), level, ..Panel::new(title, arms.iter().filter_map(point).collect()) }
}

pub fn by_question(run: &Run) -> Vec<Block> {
    let arms = at_main_budget(run, Measure::Exams);
    let mut blocks = Vec::new();
    if has_exams(run) {
        blocks.push(Block::Heading("By kind and wording"));
        for (heading, figure) in HEADLINES {
            blocks.push(Block::Text(format!("{heading}:")));
            blocks.push(Block::Table(Table::of_shares(&arms, &columns(KINDS.into_iter().chain(WORDINGS), figure))));
        }
    }
    if !arms.is_empty() {
        blocks.push(Block::Heading("Typed user messages kept"));
        blocks.push(Block::Table(Table::of_shares(&arms, &columns(["typed whole", "typed begun"], ""))));
    }
    blocks
}

pub fn by_transcript(run: &Run) -> Vec<Block> {
    let default = default_arm(run);
    let Some(ours) = run.find(Measure::Exams, &default).filter(|_| has_exams(run)) else { return Vec::new() };
    let mut table = headed(&["Transcript", "Tokens"]);
    for transcript in &run.transcripts {
        let cell = |(_, figure)| percent(ours.tallies(figure).get(&*transcript.name).and_then(|tally| tally.mean()));
        let tokens = thousands(Some(transcript.tokens as f64));
        table.row(&transcript.name, [tokens].into_iter().chain(HEADLINES.map(cell)));
    }
    vec![Block::Heading("By transcript"), Block::Text(format!("For {default}:")), Block::Table(table)]
}

/// The three outcomes, alone and with a search.
pub fn outcome_columns() -> Vec<(String, String)> {
    let searched = ["kept with search", "absent with search", "fabricated with search"];
    columns(Outcome::ALL.map(Outcome::name).into_iter().chain(searched), "")
}

pub fn planted(run: &Run) -> Vec<Block> {
    let arms = run.series(Measure::Planted);
    let Some(plants) = arms.iter().map(|series| series.total("kept").1).max() else { return Vec::new() };
    let origins = ["rule"].into_iter().chain(ORIGINS.map(|origin| origin.name()));
    let groups = origins.chain(Twist::ALL.map(Twist::name)).chain(DEPTHS);
    vec![
        Block::Heading("Planted details"),
        Block::Text(format!("{plants} plants. Fabricated means that only a decoy or the outdated value is in view.")),
        Block::Table(Table::of_shares(&arms, &outcome_columns())),
        Block::Text("Kept without a search, by who said it, what followed, and how early it came:".into()),
        Block::Table(Table::of_shares(&arms, &columns(groups, "kept"))),
    ]
}
