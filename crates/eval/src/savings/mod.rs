//! What compaction would have saved, simulated from the usage that a log records.
//!
//! The production triggers decide on each request, in the model's own tokens. The agent does what it did in the log, so
//! searches and repeated reads that a smaller context might cause are not counted. Each checkpoint is taken to fill its
//! budget, though many are smaller.

mod alone;
mod bill;
mod in_view;
mod requests;
mod simulation;
#[cfg(test)]
mod tests;

use std::collections::HashSet;

use throughline_core::{Result, Transcript};
use throughline_engine::{Prices, Trigger};

pub use self::{
    alone::{Comparison, against_host_alone},
    bill::Bill,
};
use self::{
    in_view::InView,
    requests::{Identity, Requests},
    simulation::Course,
};
use crate::record::Tally;

/// What a replay takes for granted.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Assumptions {
    /// What the cache costs.
    pub prices: Prices,
    /// The price of output, against 1 for plain input.
    pub output_price: f64,
    /// The window. By default the log's, or its model's.
    pub window: Option<usize>,
    /// Where the agent compacts by itself, which caps a window that is not given.
    pub agents_limit: Option<usize>,
    /// Whether the agent still asks for a compaction where its log has one, unless the trigger came first. Its user
    /// may have lowered its limit, or typed `/compact`.
    pub keeps_logged_compactions: bool,
    /// Whether each compaction in the log cost a model call, which no log records as a request.
    pub counts_summaries: bool,
    /// Whether each of ours costs one, for its hand-over note.
    pub counts_notes: bool,
    /// The o200k tokens of history that a compaction leaves. By default what it leaves in that window.
    pub budget: Option<usize>,
}

impl Default for Assumptions {
    fn default() -> Self {
        Self {
            prices: Prices::default(),
            output_price: 5.0,
            window: None,
            agents_limit: None,
            keeps_logged_compactions: false,
            counts_summaries: false,
            counts_notes: false,
            budget: None,
        }
    }
}

/// One log under each trigger.
#[derive(Debug)]
pub struct Replay {
    identities: Vec<Identity>,
    logged: Vec<Bill>,
    courses: Vec<Course>,
    in_view: Vec<InView>,
}

impl Replay {
    /// `None` if the log records no usage.
    pub fn of(log: &Transcript, assumptions: &Assumptions) -> Option<Self> {
        let requests = Requests::of(log)?;
        let under = |&trigger: &Trigger| simulation::run(log, &requests, trigger, assumptions);
        let billed = || requests.all.iter().chain(&requests.unmeasured);
        let mut logged: Vec<Bill> = billed().map(|request| Bill::as_logged(request, assumptions)).collect();
        for (at, pair) in requests.all.windows(2).enumerate() {
            if assumptions.counts_summaries && pair[1].follows_host_compaction {
                logged[at + 1] += Bill::of_hand_over(pair[0].usage.input, assumptions);
            }
        }
        Some(Self {
            identities: billed().map(|request| request.identity()).collect(),
            logged,
            courses: Trigger::ALL.iter().map(under).collect(),
            in_view: Vec::new(),
        })
    }

    /// Also measures what stays in view, by running some of the compactions for real. That takes far longer.
    pub async fn probe(&mut self, log: &Transcript) -> Result<()> {
        self.in_view = in_view::measure(log, &self.courses).await?;
        Ok(())
    }
}

/// The sum of many replays.
#[derive(Debug, Default)]
pub struct Savings {
    seen: HashSet<Identity>,
    logged: Bill,
    bills: [Bill; Trigger::ALL.len()],
    in_view: [InView; Trigger::ALL.len()],
}

/// What one trigger comes to.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Outcome {
    /// The trigger.
    pub trigger: Trigger,
    /// What its requests would have cost.
    pub bill: Bill,
    /// The share of the logged cost that it saves. Below 0 it costs more.
    pub saved: f64,
    /// The share of the probed edits that had all the lines that they replace in view.
    pub next_edit: Option<f64>,
    /// The share of the values in the next calls that were in view, at the probed places.
    pub next_value: Option<f64>,
}

impl Savings {
    /// Adds a log. A request that a fork repeats from its parent's log counts once.
    pub fn add(&mut self, replay: Replay) {
        for (at, identity) in replay.identities.into_iter().enumerate() {
            if identity.time.is_some() && !self.seen.insert(identity) {
                continue;
            }
            self.logged += replay.logged[at];
            for (bill, course) in self.bills.iter_mut().zip(&replay.courses) {
                *bill += course.bills[at];
            }
        }
        for (sum, probed) in self.in_view.iter_mut().zip(replay.in_view) {
            sum.edits = [sum.edits, probed.edits].into_iter().sum::<Tally>();
            sum.values = [sum.values, probed.values].into_iter().sum::<Tally>();
        }
    }

    /// What the logs record. Its compactions are the agents' own.
    pub fn logged(&self) -> Bill {
        self.logged
    }

    /// Each trigger, the default first.
    pub fn outcomes(&self) -> Vec<Outcome> {
        let outcome = |((&trigger, &bill), in_view): ((&Trigger, &Bill), &InView)| Outcome {
            trigger,
            bill,
            saved: if self.logged.cost > 0.0 { 1.0 - bill.cost / self.logged.cost } else { 0.0 },
            next_edit: in_view.edits.mean(),
            next_value: in_view.values.mean(),
        };
        Trigger::ALL.iter().zip(&self.bills).zip(&self.in_view).map(outcome).collect()
    }
}
