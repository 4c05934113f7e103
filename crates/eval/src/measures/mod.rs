//! The measures. Each gives rows of figures, and starts from an empty archive.

mod carry_on;
mod cost;
mod endurance;
mod exams;
mod hooks;
mod long_haul;
pub(crate) mod needs;
mod planted;
mod recall;

use std::sync::Arc;

use futures::{StreamExt, stream};
use throughline_core::{Error, ErrorKind, Result};

pub use self::{
    cost::AS_LOGGED,
    endurance::CHAIN,
    hooks::SUMMARY_ALONE,
    planted::{DEPTHS, ORIGINS},
};
use crate::{Compactor, Design, Measure, Subject, record::Row, results::distinct, trial::Contender};

pub fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

/// Runs the design on all cores. The order of the rows does not depend on which job ends first.
pub async fn run(
    design: Design,
    subjects: Vec<Subject>,
    support: Vec<Subject>,
    progress: impl Fn(&str),
) -> Result<Vec<Row>> {
    check(&design)?;
    let mut jobs: Vec<(Measure, usize)> = Vec::new();
    for &measure in &design.measures {
        let parts = if measure == Measure::Endurance { enduring(&design).len() } else { subjects.len() };
        jobs.extend((0..parts).map(|part| (measure, part)));
    }
    // The longest jobs start first, so that no core is left with one of them at the end.
    jobs.sort_by_key(|&(measure, _)| measure != Measure::Endurance);
    let shared = Arc::new((design, subjects));
    let start = |(measure, part)| {
        let shared = shared.clone();
        tokio::spawn(async move { ((measure, part), job(measure, part, &shared.0, &shared.1).await) })
    };
    let (design, subjects) = &*shared;
    let mut running = stream::iter(jobs).map(start).buffer_unordered(cores());
    let mut done = Vec::new();
    while let Some(joined) = running.next().await {
        let ((measure, part), rows) =
            joined.map_err(|cause| Error::new(ErrorKind::Plan, "a measure broke off").because(cause))?;
        let name = match measure {
            Measure::Endurance => format!("{measure}: {}", enduring(design)[part].compactor.name()),
            _ => format!("{measure}: {}", subjects[part].name),
        };
        done.push(((measure, part), rows.map_err(|error| error.within(&name))?));
        progress(&name);
    }
    for (part, subject) in support.iter().enumerate().filter(|_| design.measures.contains(&Measure::CarryOn)) {
        done.push(((Measure::CarryOn, subjects.len() + part), carry_on::in_support(subject, design).await?));
    }
    done.sort_by_key(|(job, _)| *job);
    Ok(done.into_iter().flat_map(|(_, rows)| rows).collect())
}

fn check(design: &Design) -> Result<()> {
    let needs_model = |compactor: &&Compactor| match compactor {
        Compactor::Policy(policy) => policy.needs_model(),
        Compactor::Planner(planner) => planner.needs_model(),
        Compactor::Program(_) => false,
    };
    if let Some(compactor) = design.compactors.iter().find(needs_model) {
        return Err(Error::usage(format!("{} rests on a summary, which only a model can judge", compactor.name())));
    }
    distinct("arms", design.compactors.iter().map(Compactor::name).chain([crate::record::CONTROL]))
}

fn enduring(design: &Design) -> Vec<Contender> {
    design.contenders(&[design.budget]).into_iter().filter(|contender| !contender.is_program()).collect()
}

async fn job(measure: Measure, part: usize, design: &Design, subjects: &[Subject]) -> Result<Vec<Row>> {
    let mut rows = match measure {
        Measure::Exams => exams::run(&subjects[part], design).await,
        Measure::CarryOn => carry_on::run(&subjects[part], design).await,
        Measure::LongHaul => long_haul::run(subjects, part, design).await,
        Measure::Planted => planted::run(&subjects[part], design).await,
        Measure::Endurance => endurance::run(subjects, &enduring(design)[part], design.seed).await,
        Measure::Recall => recall::run(&subjects[part], design).await,
        Measure::Hooks => hooks::run(&subjects[part], design).await,
        Measure::Cost => cost::run(&subjects[part]).await,
    }?;
    // Whatever search a program may have is not ours to run.
    let is_program =
        |name: &str| design.compactors.iter().any(|it| matches!(it, Compactor::Program(_)) && it.name() == name);
    for row in rows.iter_mut().filter(|row| is_program(&row.arm.name)) {
        row.figures.retain(|figure, _| !figure.contains("with search"));
    }
    Ok(rows)
}
