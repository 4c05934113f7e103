//! Whether the agent could go on from a cut: what it needs there, the lines of its next edit, and its next values.

use throughline_core::{Message, O200k, Result, TokenCounter, Transcript};

use super::{
    Design,
    needs::{Need, cut_at, plain_text},
};
use crate::{
    evidence::{Normal, visible_text},
    record::{Measure, Row},
    subject::Subject,
    trial::{Contender, Trial, chat},
};

const CUTS: [f64; 4] = [0.4, 0.55, 0.7, 0.85];
/// A short history gets a third of its size and at least this, so that it is compacted too.
const SMALLEST_BUDGET: usize = 800;

/// The arms, each with its row.
struct Arms(Vec<(Contender, Row)>);

impl Arms {
    fn new(subject: &Subject, design: &Design) -> Self {
        let with_row = |contender: Contender| {
            let row = Row::new(Measure::CarryOn, contender.arm(), &subject.name);
            (contender, row)
        };
        Self(design.contenders(&[design.budget]).into_iter().map(with_row).collect())
    }

    /// Scores each arm's context for a history, within `most` tokens, and notes its size beside the figure.
    async fn score(
        &mut self,
        trial: &Trial,
        history: &Transcript,
        most: usize,
        figure: &str,
        scores: impl Fn(&[Message]) -> Vec<f64>,
    ) -> Result<()> {
        for (contender, row) in self.0.iter_mut().filter(|(_, row)| row.invalid.is_none()) {
            let contender = Contender { budget: Some(contender.size().min(most)), ..contender.clone() };
            if let Some(context) = trial.context(history.clone(), &contender, row).await? {
                scores(&context.messages).into_iter().for_each(|score| row.add(figure, score));
                row.add(format!("{figure} tokens"), context.tokens as f64);
            }
        }
        Ok(())
    }

    fn rows(self) -> Vec<Row> {
        self.0.into_iter().map(|(_, row)| row).filter(|row| row.invalid.is_some() || !row.figures.is_empty()).collect()
    }
}

pub async fn run(subject: &Subject, design: &Design) -> Result<Vec<Row>> {
    let mut arms = Arms::new(subject, design);
    for (before, exam) in &subject.hand_overs {
        let sit = |context: &[Message]| {
            let view = Normal::of(context);
            exam.iter().map(|question| view.answers(question).into()).collect()
        };
        arms.score(&Trial::new(), before, usize::MAX, "hand-over", sit).await?;
    }
    next_edit(&subject.bare_chat(), &mut arms).await?;
    next_value(subject, "next value", &mut arms).await?;
    Ok(arms.rows())
}

pub async fn in_support(subject: &Subject, design: &Design) -> Result<Vec<Row>> {
    let mut arms = Arms::new(subject, design);
    next_value(subject, "next value in support", &mut arms).await?;
    Ok(arms.rows())
}

async fn next_edit(history: &[Message], arms: &mut Arms) -> Result<()> {
    let trial = Trial::new();
    for need in Need::of_edits(history) {
        let score = |context: &[Message]| vec![need.is_wholly_in(&plain_text(context)).into()];
        arms.score(&trial, &chat(history[..need.cut].to_vec()), usize::MAX, "next edit", score).await?;
    }
    Ok(())
}

async fn next_value(subject: &Subject, figure: &str, arms: &mut Arms) -> Result<()> {
    let trial = Trial::new();
    let history = subject.bare_chat();
    // A log's host gives its instructions anew, and a request has its own.
    let instructions =
        if subject.transcript.host.is_some() { &[] } else { &subject.transcript.preamble.instructions[..] };
    let size = |messages: &[Message]| O200k.count(&visible_text(messages));
    for cut in CUTS.into_iter().filter_map(|share| cut_at(&history, share)) {
        let Some(need) = Need::of_values(instructions, &history, cut) else { continue };
        let score = |context: &[Message]| vec![need.share_in(&plain_text(context))];
        let mut before = chat(history[..cut].to_vec());
        before.preamble.instructions = instructions.to_vec();
        let most = size(instructions) + SMALLEST_BUDGET.max(size(&history[..cut]) / 3);
        arms.score(&trial, &before, most, figure, score).await?;
    }
    Ok(())
}
