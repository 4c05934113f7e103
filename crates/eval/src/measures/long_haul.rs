//! The exam on one transcript, when all the others came before it in the same history.

use throughline_core::Format;
use throughline_core::Result;

use super::Design;
use crate::{
    evidence::Normal,
    record::{Measure, Row},
    subject::{Subject, adapted},
    trial::{Trial, chat},
};

/// Each run reads every transcript, so only every second one is put last.
pub async fn run(subjects: &[Subject], last: usize, design: &Design) -> Result<Vec<Row>> {
    let subject = &subjects[last];
    if last % 2 == 1 || subject.exam.is_empty() {
        return Ok(Vec::new());
    }
    let earlier = subjects.iter().filter(|other| other.name != subject.name);
    let all: Vec<_> = earlier.chain([subject]).flat_map(Subject::bare_chat).collect();
    let history = adapted(&all, Format::Chat);

    let trial = Trial::new();
    let mut rows = Vec::new();
    for contender in design.contenders(&[design.budget]) {
        let mut row = Row::new(Measure::LongHaul, contender.arm(), &subject.name);
        if let Some(context) = trial.compact(chat(history.clone()), &contender, &mut row).await? {
            let view = Normal::of(&context);
            subject.exam.iter().for_each(|question| row.count("long haul", view.answers(question)));
        }
        rows.push(row);
    }
    Ok(rows)
}
