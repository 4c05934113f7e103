//! What a report says, whatever its format.

mod carry_on;
mod compared;
mod endurance;
mod kept;
mod live;

use std::collections::BTreeMap;

use throughline_engine::Policy;

use super::{Block, table::thousands};
use crate::{
    record::{Arm, Measure, Run, Series, Source},
    stats::FEWEST_FOR_INTERVAL,
};

pub fn all(run: &Run) -> Vec<Block> {
    let sections = [
        introduction,
        compared::section,
        kept::by_budget,
        carry_on::section,
        kept::by_question,
        kept::by_transcript,
        kept::planted,
        endurance::section,
        live::recall,
        live::hooks,
        live::cost,
        invalid,
    ];
    sections.iter().flat_map(|section| section(run)).collect()
}

/// What a user who compares compactors on their own logs needs to see first.
pub fn shortest(run: &Run) -> Vec<Block> {
    let sections = [introduction, compared::section];
    sections.iter().flat_map(|section| section(run)).collect()
}

fn introduction(run: &Run) -> Vec<Block> {
    let count = run.transcripts.len();
    let source = match run.source {
        Source::Generated => format!(
            "These histories are generated ({count}, from seed {}), and so are their exams. They exercise the harness, \
             and say little about real work.",
            run.seed
        ),
        Source::Corpus => format!("Real transcripts ({count}), with model-labelled exams."),
        Source::Logs => format!("Your own logs ({count})."),
    };
    let tokens = thousands(Some(run.transcripts.iter().map(|it| it.tokens as f64).sum()));
    let questions: usize = run.transcripts.iter().map(|it| it.questions).sum();
    let questions = if questions > 0 { format!(" and {questions} questions") } else { String::new() };
    let certainty = if count < FEWEST_FOR_INTERVAL {
        format!(
            "With fewer than {FEWEST_FOR_INTERVAL} transcripts there are no intervals, and a difference may be chance."
        )
    } else {
        format!(
            "Brackets hold 95% bootstrap intervals, where a figure is from {FEWEST_FOR_INTERVAL} transcripts or more."
        )
    };
    vec![Block::Text(format!(
        "{source} In all: {tokens} tokens{questions}. Figures are evidence kept, in percent: what a model \
         could read. Task success is not measured. {certainty}"
    ))]
}

fn invalid(run: &Run) -> Vec<Block> {
    let mut groups: BTreeMap<String, Vec<&str>> = BTreeMap::new();
    for (row, reason) in run.rows.iter().filter_map(|row| Some((row, row.invalid.as_ref()?))) {
        groups.entry(format!("{}, {}: {reason}", row.measure, row.arm)).or_default().push(&row.transcript);
    }
    let lines = groups.iter().map(|(group, names)| Block::Text(format!("{group}. Transcripts: {}.", names.join(", "))));
    (!groups.is_empty()).then_some(Block::Heading("Invalid runs, not scored")).into_iter().chain(lines).collect()
}

fn default_arm(run: &Run) -> Arm {
    Arm::new(Policy::default().name(), Some(run.budget))
}

/// The arms at the run's main budget, or at their own size.
fn at_main_budget(run: &Run, measure: Measure) -> Vec<Series<'_>> {
    let mut arms = run.series(measure);
    arms.retain(|series| series.arm.budget.is_none_or(|budget| budget == run.budget));
    arms
}

/// Columns for the figure `{group} {suffix}` of each group.
fn columns<'a>(groups: impl IntoIterator<Item = &'a str>, suffix: &str) -> Vec<(String, String)> {
    let heading = |group: &str| group[..1].to_uppercase() + &group[1..];
    groups.into_iter().map(|group| (heading(group), format!("{group} {suffix}").trim_end().to_owned())).collect()
}
