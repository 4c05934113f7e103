//! The measures. Each gives rows of figures, and starts from an empty archive.

mod carry_on;
mod cost;
mod endurance;
mod exams;
mod hooks;
mod long_haul;
mod next_use;
mod planted;
mod recall;

use std::sync::Arc;

use anyhow::{Context, Result};
use futures::{StreamExt, TryStreamExt, stream};
use throughline_engine::Policy;

pub use self::{
    cost::BASELINE,
    endurance::CHAIN,
    hooks::SUMMARY_ALONE,
    planted::{DEPTHS, ORIGINS},
};
use super::{
    record::{Measure, Row},
    subject::Subject,
    trial::Contender,
};

/// What to run.
#[derive(Clone, Debug)]
pub struct Design {
    pub measures: Vec<Measure>,
    pub policies: Vec<Policy>,
    pub budgets: Vec<usize>,
    /// The budget of the measures that run at only one.
    pub budget: usize,
    pub seed: u64,
}

impl Design {
    /// Each policy at each of these budgets. Another compactor's design runs once, at its own size.
    fn contenders(&self, budgets: &[usize]) -> Vec<Contender> {
        let at_each = |&policy| match policy {
            Policy::Lean => vec![Contender { policy, budget: None }],
            _ => budgets.iter().map(|&budget| Contender { policy, budget: Some(budget) }).collect(),
        };
        self.policies.iter().flat_map(at_each).collect()
    }
}

/// Runs the design on all cores. The order of the rows does not depend on which job ends first.
pub async fn run(design: Design, subjects: Vec<Subject>, support: Vec<Subject>) -> Result<Vec<Row>> {
    let mut jobs: Vec<(Measure, usize)> = Vec::new();
    for &measure in &design.measures {
        let parts =
            if measure == Measure::Endurance { design.contenders(&[design.budget]).len() } else { subjects.len() };
        jobs.extend((0..parts).map(|part| (measure, part)));
    }
    // The longest jobs start first, so that no core is left with one of them at the end.
    jobs.sort_by_key(|&(measure, _)| !matches!(measure, Measure::Endurance | Measure::Cost));
    let shared = Arc::new((design, subjects));
    let start = |(measure, part)| {
        let shared = shared.clone();
        tokio::spawn(async move { job(measure, part, &shared.0, &shared.1).await.map(|rows| ((measure, part), rows)) })
    };
    let running = stream::iter(jobs).map(start).buffer_unordered(super::cores());
    let mut done: Vec<_> = running.map(|joined| joined?).try_collect().await?;
    let design = &shared.0;
    for (part, subject) in support.iter().enumerate().filter(|_| design.measures.contains(&Measure::CarryOn)) {
        done.push(((Measure::CarryOn, shared.1.len() + part), carry_on::in_support(subject, design).await?));
    }
    done.sort_by_key(|(job, _)| *job);
    Ok(done.into_iter().flat_map(|(_, rows)| rows).collect())
}

async fn job(measure: Measure, part: usize, design: &Design, subjects: &[Subject]) -> Result<Vec<Row>> {
    let started = std::time::Instant::now();
    let contender = || design.contenders(&[design.budget])[part];
    let name = if measure == Measure::Endurance { contender().policy.name() } else { &subjects[part].name };
    let rows = match measure {
        Measure::Exams => exams::run(&subjects[part], design).await,
        Measure::NextUse => next_use::run(&subjects[part], design).await,
        Measure::CarryOn => carry_on::run(&subjects[part], design).await,
        Measure::LongHaul => long_haul::run(subjects, part, design).await,
        Measure::Planted => planted::run(&subjects[part], design).await,
        Measure::Endurance => endurance::run(subjects, contender(), design.seed).await,
        Measure::Recall => recall::run(&subjects[part], design).await,
        Measure::Hooks => hooks::run(&subjects[part], design).await,
        Measure::Cost => cost::run(&subjects[part]).await,
    };
    eprintln!("{measure}: {name}, {:.1} s", started.elapsed().as_secs_f64());
    rows.with_context(|| format!("{measure}: {name}"))
}
