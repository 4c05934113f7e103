//! What one compaction keeps: exams and planted details.

use super::{at_main_budget, columns, default_arm};
use crate::{
    evidence::{KINDS, WORDINGS},
    measures::{DEPTHS, ORIGINS},
    plant::{Outcome, Twist},
    record::{Arm, CONTROL, Measure, Run, Series},
    report::{
        Block,
        plot::{Panel, Plot, Point},
        table::{MISSING, Table, lead, percent, share, thousands},
    },
    stats,
};

/// A headline figure: its heading, its measure and its name.
type Headline = (&'static str, Measure, &'static str);

const HEADLINES: [Headline; 3] = [
    ("Closed-book", Measure::Exams, "closed-book"),
    ("With one search", Measure::Exams, "with search"),
    ("Next use", Measure::NextUse, "next use"),
];

fn measured(run: &Run) -> Vec<Headline> {
    let has_figures = |&(_, measure, figure): &Headline| run.series(measure).iter().any(|it| it.mean(figure).is_some());
    HEADLINES.into_iter().filter(has_figures).collect()
}

/// A table with a column for each headline figure that was measured, after a first one of its own.
fn headed(first: &[&str], headlines: &[Headline]) -> Table {
    Table::new(first.iter().copied().chain(headlines.iter().map(|(heading, ..)| *heading)))
}

pub fn by_budget(run: &Run) -> Vec<Block> {
    let headlines = measured(run);
    let Some(&(_, first_measure, _)) = headlines.first() else {
        let nothing = "Next use has no figure: no compaction was followed by calls that use an older identifier.";
        return run.measures.contains(&Measure::NextUse).then(|| Block::Text(nothing.into())).into_iter().collect();
    };
    let cells = |arm: &Arm, cell: &dyn Fn(&Series<'_>, &Headline) -> Option<String>| -> Vec<String> {
        let of = |headline: &Headline| run.find(headline.1, arm).and_then(|series| cell(&series, headline));
        headlines.iter().map(|headline| of(headline).unwrap_or(MISSING.into())).collect()
    };
    let mut table = headed(&["Arm", "Tokens"], &headlines);
    for series in run.series(first_measure) {
        let shares = cells(series.arm, &|series, (.., figure)| Some(share(series, figure)));
        table.row(series.arm, [thousands(series.mean("tokens"))].into_iter().chain(shares));
    }
    let plot = Plot {
        file: "recall.svg",
        description: "Evidence kept against the tokens of the context, for each policy",
        x_label: "thousands of tokens in the context",
        panels: headlines.iter().map(|headline| panel(run, headline)).collect(),
    };
    let mut blocks = vec![Block::Heading("Evidence kept against tokens"), Block::Plot(plot), Block::Table(table)];

    let default = default_arm(run);
    let mut leads = headed(&["Over"], &headlines);
    for other in at_main_budget(run, first_measure).iter().filter(|series| *series.arm != default) {
        let ahead = |theirs: &Series<'_>, &(_, measure, figure): &Headline| {
            run.find(measure, &default).map(|ours| lead(&ours, theirs, figure))
        };
        leads.row(other.arm, cells(other.arm, &ahead));
    }
    if leads.0.len() > 1 && run.find(first_measure, &default).is_some() {
        blocks.extend([
            Block::Text(format!("The lead of {default}, in points, paired by transcript:")),
            Block::Table(leads),
        ]);
    }
    blocks
}

fn panel(run: &Run, &(title, measure, figure): &Headline) -> Panel {
    let (control, arms): (Vec<_>, Vec<_>) = run.series(measure).into_iter().partition(|it| it.arm.name == CONTROL);
    let point = |series: &Series<'_>| {
        let estimate = stats::mean(&series.tallies(figure))?;
        let interval = estimate.interval.map(|(low, high)| (100.0 * low, 100.0 * high));
        Some(Point {
            line: series.arm.name.clone(),
            x: series.mean("tokens")? / 1e3,
            y: 100.0 * estimate.value,
            interval,
        })
    };
    let level = control.first().and_then(|series| series.mean(figure)).map(|share| (CONTROL, 100.0 * share));
    Panel { title, y_max: Some(100.0), level, points: arms.iter().filter_map(point).collect() }
}

pub fn by_question(run: &Run) -> Vec<Block> {
    let arms = at_main_budget(run, Measure::Exams);
    let mut blocks = Vec::new();
    for (heading, _, figure) in measured(run).into_iter().filter(|(_, measure, _)| *measure == Measure::Exams) {
        blocks.extend(blocks.is_empty().then_some(Block::Heading("By kind and wording")));
        blocks.push(Block::Text(format!("{heading}:")));
        blocks.push(Block::Table(Table::of_shares(&arms, &columns(KINDS.into_iter().chain(WORDINGS), figure))));
    }
    if !arms.is_empty() {
        blocks.push(Block::Heading("Typed user messages kept"));
        blocks.push(Block::Table(Table::of_shares(&arms, &columns(["typed whole", "typed begun"], ""))));
    }
    blocks
}

pub fn by_transcript(run: &Run) -> Vec<Block> {
    let headlines = measured(run);
    let default = default_arm(run);
    if headlines.iter().all(|(_, measure, _)| run.find(*measure, &default).is_none()) {
        return Vec::new();
    }
    let mut table = headed(&["Transcript", "Tokens"], &headlines);
    for transcript in &run.transcripts {
        let cell = |&(_, measure, figure): &Headline| {
            percent(run.find(measure, &default).and_then(|it| it.tallies(figure).get(&*transcript.name)?.mean()))
        };
        let tokens = thousands(Some(transcript.tokens as f64));
        table.row(&transcript.name, [tokens].into_iter().chain(headlines.iter().map(cell)));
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
