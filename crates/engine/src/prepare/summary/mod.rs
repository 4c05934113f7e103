//! A model's summary in a compaction.
//!
//! A pass that needs a summary archives, and lets go of the session. The model is called, and the next pass starts from
//! the revision that is current then. It commits the summary together with its view.

mod calls;
mod job;
mod spans;

use throughline_core::Record;
use throughline_policy::{Brief, Planner, SummarySlot};

pub(crate) use self::job::SummaryJobs;
use self::spans::{Chain, Names};
pub(super) use self::{calls::SummaryCalls, job::Job};
use crate::{SummaryReport, archive::records};

/// The summaries that a pass can choose from.
pub(super) struct Summaries {
    /// The start of the keys of those that suit this summarizer, planner and focus.
    key_prefix: String,
    stored: Vec<Chain>,
    calls: SummaryCalls,
}

pub(super) enum Choice {
    Use(ChosenSummary),
    Write(Job),
}

/// The summary that a plan gets. By default there is none.
#[derive(Default)]
pub(super) struct ChosenSummary {
    pub text: Option<String>,
    /// Set where it is new, and must be stored.
    pub record: Option<Record>,
    /// Set where the planner had a use for one.
    pub report: Option<SummaryReport>,
}

impl ChosenSummary {
    pub fn failure(&self) -> Option<&str> {
        self.report.as_ref()?.failure.as_deref()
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
        Self { text: earlier, record: None, report: Some(report) }
    }
}

impl Summaries {
    pub fn new(key_prefix: String, calls: SummaryCalls) -> Self {
        Self { key_prefix, stored: Vec::new(), calls }
    }

    pub fn key_prefix(&self) -> &str {
        &self.key_prefix
    }

    /// Adds the summaries among these records, and says whether there are any now.
    pub fn add_stored(&mut self, records: &[Record]) -> bool {
        self.stored.extend(records.iter().filter_map(|record| Chain::parse(&record.value)));
        !self.stored.is_empty()
    }

    pub fn choose(&self, planner: &dyn Planner, brief: &Brief<'_>) -> Choice {
        match planner.summary_slot(brief) {
            Some(slot) => self.choose_for(slot, planner, brief),
            None if planner.needs_model() => {
                Choice::Use(ChosenSummary::failed("the budget leaves no room for a summary".into(), None, planner))
            }
            None => Choice::Use(ChosenSummary::default()),
        }
    }

    fn choose_for(&self, slot: SummarySlot, planner: &dyn Planner, brief: &Brief<'_>) -> Choice {
        let region = &brief.history[slot.region.clone()];
        let room = slot.max_tokens;
        let names = Names::of(region);
        let Some(name) = names.of_first(region.len()) else { return Choice::Use(ChosenSummary::default()) };
        let key_for = |room: usize| format!("{}{name}/{room}", self.key_prefix);
        let text_of = |chain: &Chain| spans::text(&chain.spans, region);
        let stored = || self.stored.iter().filter(|chain| chain.starts(&names));
        let fresh = self.calls.written().filter(|(chain, _)| chain.name == name).last();

        // What is stored comes first, so that racing requests get the winner's bytes.
        let whole = stored().filter(|chain| chain.end() == region.len());
        let suits = |chain: &&Chain| chain.fits(room) || fresh.is_some_and(|(own, _)| own.room == chain.room);
        if let Some(chain) = whole.filter(suits).min_by_key(|chain| chain.room.abs_diff(room)) {
            let report = SummaryReport { reused: true, ..SummaryReport::default() };
            return Choice::Use(ChosenSummary { text: Some(text_of(chain)), record: None, report: Some(report) });
        }
        if let Some((chain, vetted)) = fresh {
            let report = SummaryReport {
                lines_removed: vetted.ungrounded,
                lines_trimmed: vetted.trimmed,
                ..SummaryReport::default()
            };
            let record = records::record(key_for(chain.room), chain);
            return Choice::Use(ChosenSummary {
                text: Some(text_of(chain)),
                record: Some(record),
                report: Some(report),
            });
        }

        let written = self.calls.written().map(|(chain, _)| chain).filter(|chain| chain.starts(&names));
        let partial = stored().chain(written).filter(|chain| chain.end() < region.len());
        let earlier = partial.max_by_key(|chain| chain.end());
        if let Some(failure) = self.calls.failure() {
            return Choice::Use(ChosenSummary::failed(failure, earlier.map(text_of), planner));
        }
        Choice::Write(Job {
            key: key_for(room),
            region: region.to_vec(),
            focus: brief.focus.map(str::to_owned),
            earlier: earlier.cloned(),
            name,
            slot,
        })
    }
}
