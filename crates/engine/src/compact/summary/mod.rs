//! A model's summary in a compaction.
//!
//! A pass that needs a summary archives, and lets go of the session. The model is called, and the next pass starts from
//! the revision that is current then. It commits the summary together with its view.

mod calls;
mod job;
mod spans;

use throughline_core::{Error, ErrorKind, Record, Reference, Result};
use throughline_policy::{Brief, Planner, SummarySlot};

pub(crate) use self::job::SummaryJobs;
use self::spans::{Chain, Names};
pub(crate) use self::{
    calls::SummaryCalls,
    job::{Job, reason},
};
use super::Progress;
use crate::{Settings, SummaryReport, archive::records, session::ledger::Ledger};

/// The summaries that a pass can choose from.
pub(super) struct Summaries {
    /// The start of the keys of those that suit this summarizer, planner and focus. `None` without a summarizer.
    pub key_prefix: Option<String>,
    stored: Vec<Chain>,
    calls: SummaryCalls,
}

/// The summary that a plan gets. By default there is none.
#[derive(Clone, Default)]
pub(crate) struct ChosenSummary {
    pub text: Option<String>,
    /// Set where the text is the agent's own note.
    pub note_reaches: Option<Reference>,
    /// Set where it is new, and must be stored.
    record: Option<Record>,
    /// Set where the planner had a use for one.
    pub report: Option<SummaryReport>,
}

impl ChosenSummary {
    pub fn of_note(text: Option<String>, reaches: Reference, report: SummaryReport) -> Self {
        Self { note_reaches: text.is_some().then_some(reaches), text, record: None, report: Some(report) }
    }

    /// Fails if the summarizer did, and the settings are strict.
    pub fn check(&self, settings: &Settings) -> Result<()> {
        match self.report.as_ref().filter(|report| !report.is_note).and_then(|report| report.failure.as_ref()) {
            Some(failure) if settings.strict => {
                Err(Error::new(ErrorKind::Model, format!("the summary failed: {failure}")))
            }
            _ => Ok(()),
        }
    }

    /// Adds it to the ledger, if it is new.
    pub fn store(&mut self, ledger: &mut Ledger) {
        if let Some(record) = self.record.take() {
            ledger.add_record(record);
        }
    }

    /// Whether `excerpt` must plan in place of a planner that needs a summary.
    pub fn falls_back(&self) -> bool {
        self.report.as_ref().is_some_and(|report| report.fell_back)
    }

    /// No new summary can be had. `earlier` covers the start of the region.
    fn failed(failure: String, earlier: Option<String>, planner: &dyn Planner) -> Self {
        let report = SummaryReport {
            failure: Some(failure),
            reused: earlier.is_some(),
            fell_back: planner.needs_model(),
            ..SummaryReport::default()
        };
        Self { text: earlier, report: Some(report), ..Default::default() }
    }
}

impl Summaries {
    pub fn new(calls: SummaryCalls) -> Self {
        Self { key_prefix: None, stored: Vec::new(), calls }
    }

    /// Adds the summaries among these records, and says whether there are any now.
    pub fn add_stored(&mut self, records: &[Record]) -> bool {
        self.stored.extend(records.iter().filter_map(|record| Chain::parse(&record.value)));
        !self.stored.is_empty()
    }

    /// The agent's own note comes first. Where that has failed, a summarizer may stand in.
    pub fn choose(
        &self,
        planner: &dyn Planner,
        brief: &Brief<'_>,
        note: Option<&ChosenSummary>,
    ) -> Progress<ChosenSummary> {
        if let Some(note) = note.filter(|note| note.text.is_some() || self.key_prefix.is_none()) {
            return Progress::Done(note.clone());
        }
        let without = |why: &str| {
            let failed = || ChosenSummary::failed(why.to_owned(), None, planner);
            Progress::Done(planner.needs_model().then(failed).unwrap_or_default())
        };
        let Some(key_prefix) = &self.key_prefix else { return without("no summarizer is set") };
        let Some(slot) = planner.summary_slot(brief) else { return without("the budget leaves no room for a summary") };
        self.choose_for(slot, key_prefix, planner, brief).map(|mut chosen| {
            if let Some(report) = &mut chosen.report {
                report.spent = self.calls.spent();
                report.spent += note.and_then(|note| note.report.as_ref()).map(|note| note.spent).unwrap_or_default();
            }
            chosen
        })
    }

    fn choose_for(
        &self,
        slot: SummarySlot,
        key_prefix: &str,
        planner: &dyn Planner,
        brief: &Brief<'_>,
    ) -> Progress<ChosenSummary> {
        let region = &brief.history[slot.region.clone()];
        let room = slot.max_tokens;
        let names = Names::of(region);
        let Some(name) = names.of_first(region.len()) else { return Progress::Done(ChosenSummary::default()) };
        let key_for = |room: usize| format!("{key_prefix}{name}/{room}");
        let text_of = |chain: &Chain| spans::text(&chain.spans, region);
        let stored = || self.stored.iter().filter(|chain| chain.starts(&names));
        let fresh = self.calls.written().filter(|(chain, _)| chain.name == name).last();

        // What is stored comes first, so that racing requests get the winner's bytes.
        let whole = stored().filter(|chain| chain.end() == region.len());
        let suits = |chain: &&Chain| chain.fits(room) || fresh.is_some_and(|(own, _)| own.room == chain.room);
        if let Some(chain) = whole.filter(suits).min_by_key(|chain| chain.room.abs_diff(room)) {
            let report = SummaryReport { reused: true, ..SummaryReport::default() };
            return Progress::Done(ChosenSummary {
                text: Some(text_of(chain)),
                report: Some(report),
                ..Default::default()
            });
        }
        if let Some((chain, vetted)) = fresh {
            let report = SummaryReport {
                lines_removed: vetted.ungrounded,
                lines_trimmed: vetted.trimmed,
                ..SummaryReport::default()
            };
            let record = records::record(key_for(chain.room), chain);
            return Progress::Done(ChosenSummary {
                text: Some(text_of(chain)),
                note_reaches: None,
                record: Some(record),
                report: Some(report),
            });
        }

        let written = self.calls.written().map(|(chain, _)| chain).filter(|chain| chain.starts(&names));
        let partial = stored().chain(written).filter(|chain| chain.end() < region.len());
        let earlier = partial.max_by_key(|chain| chain.end());
        if let Some(failure) = self.calls.failure() {
            return Progress::Done(ChosenSummary::failed(failure, earlier.map(text_of), planner));
        }
        Progress::NeedsSummary(Box::new(Job {
            key: key_for(room),
            region: region.to_vec(),
            focus: brief.focus.map(str::to_owned),
            earlier: earlier.cloned(),
            name,
            slot,
        }))
    }
}
