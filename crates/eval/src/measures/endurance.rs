//! All transcripts as one history, compacted again and again. Each output, with what came since, is the next input.

use throughline_core::Result;
use throughline_core::{Message, O200k, Origin, Role, TokenCounter};

use super::{exams, planted};
use crate::{
    evidence::Normal,
    plant::plant,
    record::{Compaction, Measure, Row},
    subject::{Subject, chained},
    trial::{CANNOT_FIT, Contender, Trial, cannot_fit, chat},
};

/// Names the row that stands for the whole history.
pub const CHAIN: &str = "all, chained";
const ATTEMPTS: usize = 60;
const FEWEST_COMPACTIONS: usize = 50;
const PLANTS: usize = 48;

pub async fn run(subjects: &[Subject], contender: &Contender, seed: u64) -> Result<Vec<Row>> {
    let (history, plants) = plant(&chained(subjects), &[Origin::User], PLANTS, seed);
    let sizes: Vec<usize> = history.iter().map(|message| O200k.message(message)).collect();
    let trial = Trial::new().planned_by(contender);
    let mut context = Vec::new();
    let mut from = 0;
    let mut chain = Row::new(Measure::Endurance, contender.arm(), CHAIN);
    for to in stops(&history, &sizes, contender.size()) {
        context.extend_from_slice(&history[std::mem::replace(&mut from, to)..to]);
        let prepared = match trial.prepare(Trial::request(chat(context), contender.settings())).await {
            Err(error) if cannot_fit(&error) => {
                chain.invalidate(CANNOT_FIT);
                return Ok(vec![chain]);
            }
            prepared => prepared?,
        };
        let report = &prepared.report;
        if report.compacted {
            chain.compactions.push(Compaction(sizes[..to].iter().sum(), report.tokens_after, report.milliseconds));
        }
        context = prepared.messages;
    }
    if chain.compactions.len() < FEWEST_COMPACTIONS {
        chain.invalidate(format!("only {} compactions fired, of {FEWEST_COMPACTIONS} needed", chain.compactions.len()));
        return Ok(vec![chain]);
    }
    let view = Normal::of(&context);
    planted::score(&plants, &view, Some(&trial), &mut chain).await?;
    let mut rows = vec![chain];
    let mut age = 0;
    for subject in subjects.iter().rev() {
        let mut row = Row::new(Measure::Endurance, contender.arm(), &subject.name);
        row.add("age", age as f64);
        exams::sit(&subject.exam, &view, Some(&trial), &mut row).await?;
        age += subject.tokens();
        rows.push(row);
    }
    Ok(rows)
}

/// Where to compact: between rounds, evenly by tokens from where the budget is full, and at the end.
fn stops(history: &[Message], sizes: &[usize], budget: usize) -> Vec<usize> {
    let step = sizes.iter().sum::<usize>().saturating_sub(budget) / ATTEMPTS;
    let mut stops = Vec::new();
    let mut tokens = 0;
    for (at, (message, size)) in history.iter().zip(sizes).enumerate() {
        if message.role() != Role::Tool && tokens > budget + step * (stops.len() + 1) {
            stops.push(at);
        }
        tokens += size;
    }
    stops.push(history.len());
    stops
}

#[cfg(test)]
mod tests {
    use throughline_engine::Policy;

    use super::*;
    use crate::generate::{Genre, generate};

    #[test]
    fn a_chain_with_repeated_ids_and_an_open_call_is_valid() {
        let whole = generate(Genre::Coding, 3_000, 1);
        let open = whole.chat.iter().rposition(|message| message.calls().next().is_some()).unwrap();
        let cut_short = Subject::with_exam("open", chat(whole.chat[..=open].to_vec()), Vec::new());
        let expected = cut_short.chat.len() + 1 + whole.chat.len();
        let chain = chained(&[cut_short, whole]);
        assert_eq!(chain.len(), expected);
        assert!(throughline_formats::check(&chat(chain)).is_empty());
    }

    #[tokio::test]
    async fn a_budget_that_nothing_fits_is_invalid_and_no_error() {
        let contender = &Contender::of(Policy::Excerpt, Some(5));
        let rows = run(&[generate(Genre::Coding, 3_000, 1)], contender, 1).await.unwrap();
        assert_eq!(rows[0].invalid.as_deref(), Some(CANNOT_FIT));
    }

    #[tokio::test]
    async fn too_few_compactions_are_not_scored() {
        let contender = &Contender::of(Policy::Tail, Some(25_000));
        let rows = run(&[generate(Genre::Coding, 3_000, 1)], contender, 1).await.unwrap();
        assert!(rows[0].invalid.as_ref().unwrap().starts_with("only 0 compactions") && rows[0].figures.is_empty());
    }
}
