//! What each trigger would have saved on a log, as `throughline savings` simulates it.

use throughline_core::Result;

use crate::{
    record::{Arm, Measure, Row, Tally},
    savings::{Assumptions, Bill, Replay, Savings},
    subject::Subject,
};

/// What the triggers are compared with.
pub const AS_LOGGED: &str = "as logged";

/// A log that records no usage has no rows.
pub async fn run(subject: &Subject) -> Result<Vec<Row>> {
    let Some(mut replay) = Replay::of(&subject.transcript, &Assumptions::default()) else { return Ok(Vec::new()) };
    replay.probe(&subject.transcript).await?;
    let mut savings = Savings::default();
    savings.add(replay);

    let row_of = |arm: String, bill: Bill| {
        let mut row = Row::new(Measure::Cost, Arm::new(arm, None), &subject.name);
        row.add("cost", bill.cost.round());
        row.add("compactions", bill.compactions as f64);
        row.figures.insert("tokens".into(), Tally(bill.input as f64, bill.requests as u32));
        row
    };
    let mut rows = vec![row_of(AS_LOGGED.into(), savings.logged())];
    for outcome in savings.outcomes() {
        let mut row = row_of(outcome.trigger.to_string(), outcome.bill);
        if let Some(share) = outcome.next_value {
            row.add("next value", share);
        }
        rows.push(row);
    }
    Ok(rows)
}
