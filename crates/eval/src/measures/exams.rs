//! One compaction of a whole transcript, then its exam.

use throughline_core::Result;
use throughline_core::text;

use super::Design;
use crate::{
    evidence::{Normal, Question, contains},
    record::{Arm, CONTROL, Measure, Row},
    subject::Subject,
    trial::Trial,
};

/// A typed message counts as begun if this many of its first bytes are in view.
const OPENING_BYTES: usize = 80;

pub async fn run(subject: &Subject, design: &Design) -> Result<Vec<Row>> {
    let typed = subject.chat.iter().map(|message| message.typed().map(Normal::new).collect::<Vec<_>>());
    let typed: Vec<Vec<Normal>> = typed.filter(|parts| !parts.is_empty()).collect();
    let mut control = Row::new(Measure::Exams, Arm::new(CONTROL, None), &subject.name);
    control.add("tokens", subject.tokens() as f64);
    let whole = Normal::of(&subject.chat);
    sit(&subject.exam, &whole, None, &mut control).await?;
    count_typed(&typed, &whole, &mut control);

    let trial = Trial::new();
    let mut rows = Vec::new();
    for contender in design.contenders(&design.budgets) {
        let mut row = Row::new(Measure::Exams, contender.arm(), &subject.name);
        if let Some(context) = trial.compact(subject.transcript.clone(), &contender, &mut row).await? {
            let view = Normal::of(&context);
            sit(&subject.exam, &view, Some(&trial).filter(|_| !contender.is_program()), &mut row).await?;
            count_typed(&typed, &view, &mut row);
        }
        rows.push(row);
    }
    rows.push(control);
    Ok(rows)
}

/// Scores each question on the view alone, and with one search for the question as it is worded.
pub async fn sit(exam: &[Question], view: &Normal, archive: Option<&Trial>, row: &mut Row) -> Result<()> {
    for question in exam {
        let kept = view.answers(question);
        let found = match archive {
            Some(trial) if !kept => trial.search(&question.question).await?.answers(question),
            _ => kept,
        };
        for (figure, hit) in [("closed-book", kept), ("with search", found)] {
            row.count(figure, hit);
            row.count(format!("{} {figure}", question.kind), hit);
            row.count(format!("{} {figure}", question.wording), hit);
        }
    }
    Ok(())
}

fn count_typed(messages: &[Vec<Normal>], view: &Normal, row: &mut Row) {
    for parts in messages {
        row.count("typed whole", parts.iter().all(|part| contains(view.as_str(), part.as_str())));
        row.count("typed begun", contains(view.as_str(), text::head(parts[0].as_str(), OPENING_BYTES)));
    }
}

#[cfg(test)]
mod tests {
    use throughline_engine::Policy;

    use super::*;
    use crate::{
        Compactor,
        generate::{Genre, generate},
    };

    fn design(budgets: &[usize]) -> Design {
        let compactors = [Policy::Tail, Policy::Excerpt].map(Compactor::Policy).into();
        Design { compactors, budgets: budgets.to_vec(), ..Design::within(0) }
    }

    #[tokio::test]
    async fn an_arm_scores_the_same_on_a_shared_archive_as_on_a_fresh_one() {
        let subject = generate(Genre::Coding, 20_000, 1);
        let shared = run(&subject, &design(&[6_000, 90_000, 3_000])).await.unwrap();
        let fresh = run(&subject, &Design { compactors: vec![Compactor::Policy(Policy::Excerpt)], ..design(&[3_000]) })
            .await
            .unwrap();
        assert!(fresh[0].figures["closed-book"].0 > 0.0);
        assert_eq!(shared[5], fresh[0]);
    }

    #[tokio::test]
    async fn a_history_that_fits_is_invalid_except_as_the_control() {
        let rows = run(&generate(Genre::Coding, 5_000, 1), &design(&[90_000])).await.unwrap();
        let scored: Vec<_> = rows.iter().map(|row| (row.invalid.is_none(), !row.figures.is_empty())).collect();
        assert_eq!(scored, [(false, false), (false, false), (true, true)]);
    }

    #[test]
    fn a_trimmed_message_is_begun_but_not_whole() {
        let long = "word ".repeat(40);
        let mut row = Row::new(Measure::Exams, Arm::new("tail", None), "t");
        count_typed(&[vec![Normal::new(&long)], vec![Normal::new("gone")]], &Normal::new(&long[..100]), &mut row);
        assert_eq!((row.figures["typed whole"].0, row.figures["typed begun"].0), (0.0, 1.0));
    }
}
