//! The model calls that were made for one request.

use std::sync::Arc;

use throughline_core::{SessionKey, Spent};
use throughline_policy::{Policy, summary::Vetted};
use tokio::time::Instant;

use super::{
    job::{Attempt, Job, SummaryCall},
    spans::Chain,
};
use crate::{Engine, Report, SummaryReport};

/// A plan that had to be tightened may fold a little more, and so need another summary.
const MAX_CALLS: usize = 3;

#[derive(Clone, Default)]
pub(crate) struct SummaryCalls {
    calls: Vec<Arc<SummaryCall>>,
    /// All of them share one deadline.
    first_started: Option<Instant>,
}

impl SummaryCalls {
    pub async fn run(&mut self, engine: &Engine, session: &SessionKey, job: Job) {
        let started = *self.first_started.get_or_insert_with(Instant::now);
        if let Some(jobs) = &engine.summary_jobs {
            self.calls.push(jobs.run(session, job, engine.counter.clone(), started).await);
        }
    }

    pub(super) fn written(&self) -> impl Iterator<Item = &(Chain, Vetted)> {
        self.attempts().filter_map(|attempt| attempt.written.as_ref().ok())
    }

    /// Why no further call is made, if none is.
    pub(super) fn failure(&self) -> Option<String> {
        let failed = self.attempts().find_map(|attempt| attempt.written.as_ref().err().cloned());
        let is_exhausted = self.calls.len() >= MAX_CALLS;
        failed.or_else(|| is_exhausted.then(|| "the region to summarize kept changing".into()))
    }

    /// Completes the report of an engine that has a summarizer.
    pub fn add_to(&self, report: &mut Report) {
        if report.summary.as_ref().is_some_and(|summary| summary.is_note) {
            return;
        }
        if report.summary.is_none() && self.calls.is_empty() {
            if report.compacted {
                report.notes.push(format!("no summary was asked for: {} has no place for one here", report.policy));
            }
            return;
        }
        let summary = report.summary.get_or_insert(SummaryReport { spent: self.spent(), ..SummaryReport::default() });
        if let Some(failure) = &summary.failure {
            let instead = if summary.fell_back {
                format!("{} fell back to excerpt", report.policy)
            } else {
                "compacted all the same".into()
            };
            let with = if summary.used { "with the previous summary" } else { "without a summary" };
            report.notes.push(format!("the summary failed: {failure}; {instead}, {with}"));
        }
        if summary.fell_back {
            report.policy = Policy::Excerpt.name().to_owned();
        }
    }

    pub(super) fn spent(&self) -> Spent {
        let mut spent = Spent::default();
        self.attempts().for_each(|attempt| spent += attempt.spent);
        spent
    }

    fn attempts(&self) -> impl Iterator<Item = &Attempt> {
        self.calls.iter().filter_map(|call| call.get())
    }
}
