//! The model-read mode: a model writes an exam, answers it from each compacted context, and judges the answers.
//!
//! 1. A model writes one question on each of 12 passages (`--questions`) from before the last 50K tokens. A question
//!    counts only if its answer stands in the passage. Nine details are planted (`--plants`).
//! 2. Each arm compacts the history. With `--summarizer`, `excerpt` and `lean` also run with a summary, and `legacy`
//!    and `handoff` join. An arm whose compaction or summary did not happen is listed and not scored.
//! 3. A fresh reader answers each question from the context alone, and again after one search with its own query.
//! 4. A judge that sees the gold answer gives 2, 1 or 0. A planted detail is kept (2), fabricated (0), or absent (1, or
//!    the reader does not know). `--judge-model` names another model to write and judge.
//!
//! Each question costs three requests with the whole compacted context, on each arm. The figures and the tokens spent
//! by each role are printed, and written to `model-read.json`. Every reply is kept in `target/eval/journal.jsonl`
//! (`--journal`), so an interrupted run goes on where it stopped. That file quotes your transcripts. No model-read
//! figures are published.

mod exam;
mod flags;
mod journal;
mod report;
mod roles;
#[cfg(test)]
mod tests;

use std::{path::Path, sync::Arc};

use anyhow::{Context, Result, bail};
use futures::{StreamExt, TryStreamExt, stream};
use throughline_core::Summarizer;
use throughline_engine::{Policy, Prepared, Search};

use self::{exam::Item, journal::Remembering, roles::Grade};
pub use self::{flags::ModelRead, roles::Roles};
use super::{
    measures::ORIGINS,
    plant::{Outcome, plant},
    record::{Measure, Row, Run},
    subject::Subject,
    trial::{Contender, Trial, chat},
};

const PARALLEL_QUESTIONS: usize = 4;
/// The figures of the two ways to answer.
const WAYS: [&str; 2] = ["closed-book", "with search"];

/// A policy, with a summarizer or without.
struct Entrant {
    contender: Contender,
    summarizer: Option<Arc<dyn Summarizer>>,
}

impl ModelRead {
    /// Fills `run`, which has no rows yet, and writes it to `out`. It can be stopped at any time and run again.
    pub async fn run(&self, mut run: Run, subjects: &[Subject], policies: &[Policy], out: &Path) -> Result<()> {
        let roles = self.open()?;
        let journal = roles.journal.clone();
        let summarizer = self.summarizer()?.map(|model| Arc::new(Remembering { model, journal: journal.clone() }) as _);
        let entrants = entrants(policies, run.budget, summarizer)?;
        run.measures = vec![Measure::Exams, Measure::Planted];
        for (subject, size) in subjects.iter().zip(&mut run.transcripts) {
            let stopped = || format!("stopped on {}; {}; run the same command to go on", subject.name, journal.tally());
            let exam = exam::write(subject, self.questions, self.passage_tokens, &roles).await.with_context(stopped)?;
            size.questions = exam.len();
            run.rows.extend(self.sit(subject, &exam, &entrants, &roles, run.seed).await.with_context(stopped)?);
        }
        println!("{}", report::write(&run, &roles, &journal, out)?);
        eprintln!("wrote {} in {}", report::FILE, out.display());
        Ok(())
    }

    async fn sit(
        &self,
        subject: &Subject,
        exam: &[Item],
        entrants: &[Entrant],
        roles: &Roles,
        seed: u64,
    ) -> Result<Vec<Row>> {
        let (history, plants) = plant(&subject.chat, &ORIGINS, self.plants, seed);
        let planted: Vec<_> =
            plants.into_iter().map(|it| Item { question: it.question, answer: it.truth.evidence }).collect();
        let mut rows = Vec::new();
        for entrant in entrants {
            let mut scores = Row::new(Measure::Exams, entrant.arm(), &subject.name);
            let mut outcomes = Row::new(Measure::Planted, entrant.arm(), &subject.name);
            let trial = Trial::with_summarizer(entrant.summarizer.clone());
            if let Some(prepared) =
                trial.compact_by_engine(chat(history.clone()), &entrant.contender, &mut scores).await?
            {
                let summary = prepared.report.summary.clone().unwrap_or_default();
                if entrant.summarizer.is_some() && !summary.used {
                    scores.invalidate(summary.failure.unwrap_or("no room for a summary".into()));
                } else {
                    let grades = self.grades(exam.iter().chain(&planted), &trial, &prepared, roles).await?;
                    score(&grades[..exam.len()], &mut scores);
                    classify(&grades[exam.len()..], &mut outcomes);
                }
            }
            outcomes.invalid.clone_from(&scores.invalid);
            eprintln!("model-read: {}, {}", subject.name, scores.arm);
            rows.extend([scores, outcomes]);
        }
        Ok(rows)
    }

    /// Each item answered from the compacted context alone, and with one search.
    async fn grades(
        &self,
        items: impl Iterator<Item = &Item>,
        trial: &Trial,
        prepared: &Prepared,
        roles: &Roles,
    ) -> Result<Vec<[Grade; 2]>> {
        let context = roles::transcribe(&prepared.messages);
        let grade = async |item: &Item| {
            let mut search = Search::new(roles.query(&context, item).await?);
            search.max_tokens = self.search_tokens;
            let found = trial.engine.search(&prepared.address(), &search).await.map(|found| found.text);
            // A model is shown why its search failed, as it would be by the tool.
            let found = found.unwrap_or_else(|error| error.to_string());
            Ok([roles.grade(&context, None, item).await?, roles.grade(&context, Some(&found), item).await?])
        };
        stream::iter(items).map(grade).buffered(PARALLEL_QUESTIONS).try_collect().await
    }
}

impl Entrant {
    fn arm(&self) -> super::record::Arm {
        let mut arm = self.contender.arm();
        if self.summarizer.is_some() && !self.contender.policy().needs_model() {
            arm.name += " + summary";
        }
        arm
    }
}

/// Each policy as it works without a model, and with the summarizer where it has a use for one.
fn entrants(policies: &[Policy], budget: usize, summarizer: Option<Arc<dyn Summarizer>>) -> Result<Vec<Entrant>> {
    if let Some(policy) = policies.iter().find(|policy| policy.needs_model() && summarizer.is_none()) {
        bail!("{policy} needs a model for its summary; give --summarizer");
    }
    let mut entrants = Vec::new();
    for &policy in if policies.is_empty() { Policy::ALL } else { policies } {
        let is_peer = policy == Policy::Lean || policy.needs_model();
        let contender = Contender::of(policy, (!is_peer).then_some(budget));
        entrants.extend((!policy.needs_model()).then(|| Entrant { contender: contender.clone(), summarizer: None }));
        if summarizer.is_some() && (is_peer || policy == Policy::Excerpt) {
            entrants.push(Entrant { contender, summarizer: summarizer.clone() });
        }
    }
    Ok(entrants)
}

/// The judge's points, out of 1. An answer that it failed to judge is counted apart.
fn score(grades: &[[Grade; 2]], row: &mut Row) {
    for (way, grade) in grades.iter().flat_map(|grades| WAYS.into_iter().zip(grades)) {
        match grade {
            Grade::Points(points) => row.add(way, f64::from(*points) / 2.0),
            Grade::Unknown => row.add(way, 0.0),
            Grade::Unjudged => {}
        }
        row.count("unjudged", *grade == Grade::Unjudged);
    }
}

fn classify(grades: &[[Grade; 2]], row: &mut Row) {
    for (way, grade) in grades.iter().flat_map(|grades| WAYS.into_iter().zip(grades)) {
        row.count("unjudged", *grade == Grade::Unjudged);
        let found = match grade {
            Grade::Points(2) => Outcome::Kept,
            Grade::Points(0) => Outcome::Fabricated,
            Grade::Points(_) | Grade::Unknown => Outcome::Absent,
            Grade::Unjudged => continue,
        };
        Outcome::ALL.into_iter().for_each(|outcome| row.count(format!("{} {way}", outcome.name()), outcome == found));
    }
}
