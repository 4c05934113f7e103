//! Planted details after one compaction.

use throughline_core::Origin;
use throughline_core::Result;

use super::Design;
use crate::{
    evidence::Normal,
    plant::{Outcome, Plant, plant},
    record::{Arm, CONTROL, Measure, Row},
    subject::Subject,
    trial::{Trial, chat},
};

const PLANTS: usize = 36;
pub const ORIGINS: [Origin; 3] = [Origin::User, Origin::Assistant, Origin::Tool];
/// The thirds of a history.
pub const DEPTHS: [&str; 3] = ["early", "middle", "late"];

pub async fn run(subject: &Subject, design: &Design) -> Result<Vec<Row>> {
    let seed = design.seed.wrapping_add(subject.chat.len() as u64);
    let (history, plants) = plant(&subject.chat, &ORIGINS, PLANTS, seed);
    let trial = Trial::new();
    let mut rows = Vec::new();
    for contender in design.contenders(&[design.budget]) {
        let mut row = Row::new(Measure::Planted, contender.arm(), &subject.name);
        if let Some(context) = trial.compact(chat(history.clone()), &contender, &mut row).await? {
            score(&plants, &Normal::of(&context), Some(&trial).filter(|_| !contender.is_program()), &mut row).await?;
        }
        rows.push(row);
    }
    let mut control = Row::new(Measure::Planted, Arm::new(CONTROL, None), &subject.name);
    score(&plants, &Normal::of(&history), None, &mut control).await?;
    rows.push(control);
    Ok(rows)
}

/// Counts the three outcomes apart, on the view alone and with one search.
pub async fn score(plants: &[Plant], view: &Normal, archive: Option<&Trial>, row: &mut Row) -> Result<()> {
    for plant in plants {
        let alone = plant.outcome(view);
        let searched = match archive {
            Some(trial) if alone != Outcome::Kept => alone.max(plant.outcome(&trial.search(&plant.question).await?)),
            _ => alone,
        };
        for outcome in Outcome::ALL {
            row.count(outcome.name(), alone == outcome);
            row.count(format!("{} with search", outcome.name()), searched == outcome);
        }
        let kind = if plant.is_rule { "rule" } else { plant.origin.name() };
        for group in [kind, plant.twist.name(), DEPTHS[(plant.depth * 3.0) as usize]] {
            row.count(format!("{group} kept"), alone == Outcome::Kept);
        }
    }
    Ok(())
}
