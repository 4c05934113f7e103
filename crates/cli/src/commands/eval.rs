use std::{
    collections::HashSet,
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, Result, anyhow, bail};
use clap::Args;
use futures::{StreamExt, stream};
use throughline::Policy;
use throughline_core::text::counted;
use throughline_eval::{Compactor, Design, Program, Results, Subject, evaluate};

use crate::{
    failure::usage,
    logs::survey::{self, Surveyed},
    output, settings,
    signals::Signals,
};

#[derive(Args)]
#[command(after_help = "\
It needs no labels, key or network. An arm's command reads a JSON list of Chat Completions messages on stdin, prints the
compacted list, and finds the budget in THROUGHLINE_BUDGET.

Examples:
  throughline eval ~/.claude/projects --largest 20
  throughline eval logs/ --budget 8k --arm 'mine=python3 compact.py'")]
pub struct Eval {
    /// Logs, or folders of them
    #[arg(required = true)]
    logs: Vec<PathBuf>,
    /// Also score this compactor; give it once for each
    #[arg(long, value_name = "NAME=COMMAND")]
    arm: Vec<Program>,
    /// How long an arm may take over one history
    #[arg(long, value_name = "TIME", default_value = "60s", value_parser = settings::timeout)]
    arm_timeout: Duration,
    /// The tokens that each arm may keep. Shorter logs are left out
    #[arg(long, value_name = "N", default_value = "25k", value_parser = settings::window)]
    budget: usize,
    /// Our own arms [default: all that need no model]
    #[arg(long, value_name = "POLICIES", value_delimiter = ',', value_parser = settings::one_of(Policy::ALL, Policy::name))]
    policies: Vec<Policy>,
    /// Take only this many files, the largest
    #[arg(long, value_name = "N")]
    largest: Option<usize>,
    /// Where the report goes
    #[arg(long, value_name = "FILE", default_value = "throughline-eval.html")]
    html: PathBuf,
    /// Also write every figure there as JSON
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,
}

impl Eval {
    pub async fn run(self) -> Result<()> {
        let programs: Vec<_> = self.arm.iter().map(|arm| arm.clone().with_timeout(self.arm_timeout)).collect();
        let mut design = Design::within(self.budget);
        if !self.policies.is_empty() {
            design.compactors = self.policies.iter().copied().map(Compactor::Policy).collect();
        }
        design.compactors.extend(programs.iter().cloned().map(Compactor::Program));
        let mut logs = survey::logs_at(&self.logs)?;
        logs.truncate(self.largest.unwrap_or(usize::MAX));

        let mut signals = Signals::all_that_end_us()?;
        let results = tokio::select! {
            results = score(&design, logs) => results,
            () = signals.next() => Err(anyhow!("interrupted")),
        };
        programs.iter().for_each(Program::stop);
        let results = results?;
        output::line(results.summary())?;
        for program in &programs {
            program.complaint().inspect(|said| output::note(format_args!("{} said: {said}", program.name())));
        }
        write(&self.html, &results.html())?;
        self.json.iter().try_for_each(|file| write(file, &results.json()))
    }
}

/// A few logs at a time, so that memory does not grow with their number.
async fn score(design: &Design, logs: Vec<Surveyed>) -> Result<Results> {
    // Scoring nothing checks the design, before any log is read.
    let mut results = evaluate(design, Vec::new(), |_| {}).await?;
    let bar = output::bar(logs.iter().map(|log| log.bytes).sum());
    let mut taken = HashSet::new();
    let start = |log: Surveyed| {
        let name = unused_name(log.path(), &mut taken);
        let design = design.clone();
        tokio::spawn(async move { (log.bytes, score_one(&design, name, &log).await) })
    };
    let mut running = stream::iter(logs).map(start).buffered(survey::cores());
    let (mut scored, mut short, mut skipped) = (0, 0, Vec::new());
    while let Some(joined) = running.next().await {
        let (bytes, outcome) = joined?;
        bar.inc(bytes);
        match outcome {
            Ok(Outcome::Scored(more)) => {
                results.extend(more);
                scored += 1;
            }
            Ok(Outcome::Short) => short += 1,
            Ok(Outcome::NoLog) => {}
            Err(error) => skipped.push(error),
        }
    }
    drop(bar);
    survey::note_skipped(&skipped);
    match (scored, short) {
        (0, 0) => bail!("there is no log to score"),
        (0, _) => Err(usage(format!("every log fits {} tokens as it is; give a smaller --budget", design.budget))),
        (_, 0) => Ok(results),
        _ => {
            output::note(format_args!("left out {} within the budget already", counted(short, "log")));
            Ok(results)
        }
    }
}

enum Outcome {
    Scored(Results),
    /// Every arm would be perfect on it.
    Short,
    NoLog,
}

async fn score_one(design: &Design, name: String, log: &Surveyed) -> Result<Outcome> {
    let Some(transcript) = log.read()? else { return Ok(Outcome::NoLog) };
    let subject = Subject::new(name, transcript);
    if subject.tokens() <= design.budget {
        return Ok(Outcome::Short);
    }
    Ok(Outcome::Scored(evaluate(design, vec![subject], |_| {}).await?))
}

/// The file's name without its folder, which may say more than a shared report should.
fn unused_name(path: &Path, taken: &mut HashSet<String>) -> String {
    let stem = path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
    let name = if taken.contains(&stem) { format!("{stem} ({})", taken.len() + 1) } else { stem };
    taken.insert(name.clone());
    name
}

fn write(file: &Path, text: &str) -> Result<()> {
    std::fs::write(file, text).with_context(|| format!("cannot write {}", file.display()))?;
    output::note(format_args!("wrote {}", file.display()));
    Ok(())
}
