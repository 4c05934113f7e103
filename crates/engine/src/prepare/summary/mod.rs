//! A model's summary in a compaction.
//!
//! A pass that needs a summary plans without it, archives, and lets go of the session. The model is called, and the
//! next pass starts from the revision that is current then. It commits the summary together with its view.

mod job;
mod spans;

use std::sync::Arc;

use throughline_core::{Error, ErrorKind, Record, RecordScope, Result, SessionKey, internal::usage};
use throughline_policy::{Brief, Policy, SummarySlot};
use tokio::time::Instant;

pub(super) use self::job::Job;
pub(crate) use self::job::Summaries;
use self::{
    job::{Attempt, Flight},
    spans::{Chain, Names},
};
use super::Work;
use crate::{Engine, Prepared, Report, Request, SummaryReport, records};

/// A plan that had to be tightened may fold a little more, and so need another summary.
const MAX_JOBS: usize = 3;

/// How a pass over a request ended.
pub(super) enum Pass {
    Done(Box<Prepared>),
    /// It archived this many originals, and needs a summary.
    Needs(Box<Job>, u64),
}

/// What the earlier passes over one request did.
#[derive(Clone, Default)]
pub(super) struct Earlier {
    attempts: Vec<Arc<Flight>>,
    archived: u64,
    first_call: Option<Instant>,
}

/// The summaries that a pass can choose from, and its choice.
#[derive(Default)]
pub(super) struct Desk {
    earlier: Earlier,
    /// The start of the keys of the summaries that suit this summarizer, policy and focus.
    prefix: String,
    stored: Vec<Chain>,
    choice: Choice,
}

#[derive(Default)]
struct Choice {
    job: Option<Job>,
    record: Option<Record>,
    report: Option<SummaryReport>,
}

impl Earlier {
    fn attempts(&self) -> impl Iterator<Item = &Attempt> + Clone {
        self.attempts.iter().filter_map(|attempt| attempt.get())
    }
}

impl Engine {
    /// Fails with [`ErrorKind::Usage`] if the policy needs a model and this engine has no summarizer.
    pub fn supports(&self, policy: Policy) -> Result<()> {
        if policy.needs_model() && self.summaries.is_none() {
            let message = format!(
                "the policy {policy} needs a model to write its summary; set a summarizer, or use excerpt or lean"
            );
            return Err(usage(message));
        }
        Ok(())
    }

    /// Runs a job for the next pass.
    pub(super) async fn summarize(&self, session: &SessionKey, job: Job, archived: u64, earlier: &mut Earlier) {
        let started = *earlier.first_call.get_or_insert_with(Instant::now);
        earlier.archived += archived;
        if let Some(summaries) = &self.summaries {
            earlier.attempts.push(summaries.run(session, job, self.counter.clone(), started).await);
        }
    }
}

impl Work {
    /// Reads the summaries of the session, or else of its nearest ancestor that has any.
    pub(super) async fn read_summaries(&mut self) -> Result<()> {
        let Some(summaries) = &self.engine.summaries else { return Ok(()) };
        let settings = &self.request.settings;
        let kind = (summaries.summarizer.name(), settings.policy.name(), &settings.focus, self.engine.counter.name());
        self.desk.prefix = records::summary_prefix(&kind);
        for ancestor in self.ledger.lineage.iter().rev() {
            let records = self.engine.store.records(&RecordScope::Session(ancestor.archive), &self.desk.prefix).await?;
            self.desk.stored = records.iter().filter_map(|record| Chain::parse(&record.value)).collect();
            if !self.desk.stored.is_empty() {
                break;
            }
        }
        Ok(())
    }

    /// The job that the plan waits for, once all that the model will read is archived.
    pub(super) async fn pending_job(&mut self) -> Result<Option<Pass>> {
        let Some(job) = self.desk.choice.job.take() else {
            let failure = self.desk.choice.report.as_ref().and_then(|report| report.failure.clone());
            if let Some(failure) = failure.filter(|_| self.request.settings.strict) {
                self.archive().await?;
                return Err(Error::new(ErrorKind::Model, format!("the summary failed: {failure}")));
            }
            self.desk.choice.record.take().into_iter().for_each(|record| self.ledger.add_record(record));
            return Ok(None);
        };
        let archived = self.archive().await?;
        Ok(Some(Pass::Needs(Box::new(job), archived)))
    }

    async fn archive(&mut self) -> Result<u64> {
        if self.request.dry_run {
            return Ok(0);
        }
        self.engine.save(&mut self.ledger, self.time).await?;
        Ok(self.ledger.session.messages - self.messages_at_start)
    }
}

impl Desk {
    pub(super) fn after(earlier: &Earlier) -> Self {
        Self { earlier: earlier.clone(), ..Self::default() }
    }

    /// The policy to plan with, and its summary. One that is still to be written stands as an empty text.
    pub(super) fn choose(&mut self, request: &Request, brief: &Brief<'_>) -> (Policy, Option<String>) {
        let policy = request.settings.policy;
        self.choice = Choice::default();
        if self.prefix.is_empty() {
            return (policy, None);
        }
        let mut report = SummaryReport::default();
        let text = match policy.summary_slot(brief) {
            Some(slot) => self.text(slot, brief, &mut report),
            None if policy.needs_model() => {
                report.failure = Some("the budget leaves no room for a summary".into());
                None
            }
            None => return (policy, None),
        };
        report.fell_back = policy.needs_model() && report.failure.is_some();
        let policy = if report.fell_back { Policy::Excerpt } else { policy };
        self.choice.report = Some(report);
        (policy, text)
    }

    fn text(&mut self, slot: SummarySlot, brief: &Brief<'_>, report: &mut SummaryReport) -> Option<String> {
        let (region, room) = (&brief.history[slot.region.clone()], slot.max_tokens);
        let names = Names::of(region);
        let name = names.of_first(region.len())?;
        let key_of = |room: usize| format!("{}{name}/{room}", self.prefix);
        let written = self.earlier.attempts().filter_map(|attempt| attempt.written.as_ref().ok());
        let (stored, fresh) = (self.stored.iter().filter(|chain| chain.starts(&names)), written.clone());
        let fresh = fresh.filter(|(chain, _)| chain.name == name).last();
        // What is stored comes first, so that racing requests get the winner's bytes.
        let whole = stored.clone().filter(|chain| chain.end() == region.len());
        let suits = |chain: &&Chain| chain.fits(room) || fresh.is_some_and(|(own, _)| own.room == chain.room);
        if let Some(chain) = whole.filter(suits).min_by_key(|chain| chain.room.abs_diff(room)) {
            report.reused = true;
            return Some(spans::text(&chain.spans, region));
        }
        if let Some((chain, vetted)) = fresh {
            (report.lines_removed, report.lines_trimmed) = (vetted.ungrounded, vetted.trimmed);
            self.choice.record = Some(records::record(key_of(chain.room), chain));
            return Some(spans::text(&chain.spans, region));
        }
        let partial = stored.chain(written.map(|(chain, _)| chain).filter(|chain| chain.starts(&names)));
        let earlier = partial.filter(|chain| chain.end() < region.len()).max_by_key(|chain| chain.end());
        let failure = self.earlier.attempts().find_map(|attempt| attempt.written.clone().err());
        let unsettled =
            || (self.earlier.attempts.len() >= MAX_JOBS).then(|| "the region to summarize kept changing".into());
        report.failure = failure.or_else(unsettled);
        report.reused = earlier.is_some() && report.failure.is_some();
        if report.failure.is_some() {
            return earlier.map(|chain| spans::text(&chain.spans, region));
        }
        let (focus, earlier) = (brief.focus.map(str::to_owned), earlier.cloned());
        self.choice.job = Some(Job { key: key_of(room), name, region: region.to_vec(), slot, focus, earlier });
        Some(String::new())
    }

    /// Forgets the choice of a plan that was given up.
    pub(super) fn withdraw(&mut self) {
        self.choice = Choice::default();
    }

    /// Adds what the passes did and spent.
    pub(super) fn tell(&mut self, report: &mut Report) {
        report.archived += self.earlier.archived;
        let called = !self.earlier.attempts.is_empty();
        let Some(mut summary) = self.choice.report.take().or_else(|| called.then(SummaryReport::default)) else {
            if report.compacted && !self.prefix.is_empty() {
                report.notes.push(format!("no summary was asked for: {} has no place for one here", report.policy));
            }
            return;
        };
        self.earlier.attempts().for_each(|attempt| summary.spent += attempt.spent);
        summary.used = report.sections.iter().any(|section| section.name == "summary");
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
        report.summary = Some(summary);
    }
}
