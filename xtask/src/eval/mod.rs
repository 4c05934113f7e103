//! `cargo xtask eval`: how much evidence the production engine keeps, and at what cost. See docs/internals/evaluation.md.

mod gate;
mod reader;
pub mod subject;
mod tasks;
#[cfg(test)]
mod tests;

use std::{
    path::{Path, PathBuf},
    time::SystemTime,
};

use anyhow::{Context, Result, bail, ensure};
use clap::{
    Args, FromArgMatches,
    builder::{PossibleValuesParser, TypedValueParser},
};
use rayon::prelude::*;
use throughline_engine::Policy;
use throughline_eval::{Compactor, Design, Program, evidence, measures, plant, record, report};
pub use throughline_eval::{generate, trial};

use self::{
    generate::{Genre, generate},
    record::{Measure, Run, Source},
    subject::{Log, Subject},
};
use crate::chores;

const HEADLINE_BUDGET: usize = 25_000;
const GENERATED: [Genre; 4] = [Genre::Coding, Genre::Coding, Genre::Coding, Genre::Conversation];

#[derive(Args)]
#[command(after_help = "\
Examples:
  cargo xtask eval
  cargo xtask eval my-logs/
  cargo xtask eval --tasks --solver scripted
  cargo xtask eval --corpus ../shared/corpus --only exams,carry-on --policies excerpt --budgets 25k
  cargo xtask eval --corpus ../shared/corpus --gate docs/eval/results.json
  cargo xtask eval --from docs/eval/results.json")]
pub struct Eval {
    /// Your own logs, or folders of them [default: generated histories]
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// A folder with transcripts in long/ and their exams in exams/
    #[arg(long, value_name = "DIR", conflicts_with = "paths")]
    corpus: Option<PathBuf>,
    /// The measures [default: all, or carry-on and planted for your own logs]
    #[arg(long, value_name = "MEASURES", value_delimiter = ',', value_parser = measure())]
    only: Vec<Measure>,
    /// The policies [default: all that need no model]
    #[arg(long, value_delimiter = ',')]
    policies: Vec<Policy>,
    /// Another compactor: Chat messages as JSON on stdin and stdout, the budget in THROUGHLINE_BUDGET
    #[arg(long, value_name = "NAME=COMMAND", conflicts_with_all = ["from", "reader"])]
    arm: Vec<Program>,
    /// The budgets of exams. Other measures take the one nearest to 25k
    #[arg(long, value_delimiter = ',', value_parser = tokens, default_value = "5k,10k,15k,25k,50k")]
    budgets: Vec<usize>,
    /// Only the transcripts whose names contain one of these
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    transcripts: Vec<String>,
    /// Seeds the generated histories and the planted details
    #[arg(long, default_value_t = 1)]
    seed: u64,
    /// The size of each generated history
    #[arg(long, value_parser = tokens, default_value = "200k", conflicts_with_all = ["paths", "corpus"])]
    generated_tokens: usize,
    /// Where results.json and its page, results.html, go [default: a new folder under target/eval]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Measure nothing, and take the figures from this run
    #[arg(long, value_name = "FILE")]
    #[arg(conflicts_with_all = ["paths", "corpus", "only", "policies", "budgets", "transcripts", "seed"])]
    from: Option<PathBuf>,
    /// Fail if a figure is worse than in this run
    #[arg(long, value_name = "FILE", conflicts_with_all = ["policies", "budgets", "transcripts"])]
    gate: Option<PathBuf>,
    /// Fail unless the default policy is within a point of these figures from another scorer
    #[arg(long, value_name = "FILE")]
    cross_check: Option<PathBuf>,
    #[command(flatten)]
    model_read: reader::ModelRead,
    #[command(flatten)]
    trials: tasks::Tasks,
}

impl Eval {
    /// The command with these arguments, for another task to run.
    pub fn from_words<'a>(words: impl IntoIterator<Item = &'a str>) -> Result<Self> {
        let command = Self::augment_args(clap::Command::new("eval")).no_binary_name(true);
        Ok(Self::from_arg_matches(&command.try_get_matches_from(words)?)?)
    }

    pub async fn run(self) -> Result<()> {
        if self.trials.is_wanted() {
            let out = self.out.unwrap_or_else(new_folder);
            println!("{}", self.trials.run(&self.paths, self.seed, &self.model_read, &out).await?);
            return Ok(());
        }
        if self.model_read.is_wanted() {
            let (source, subjects) = self.subjects()?;
            let out = self.out.clone().unwrap_or_else(new_folder);
            return self
                .model_read
                .run(Run::blank(source, &self.design_without_measures()?, &subjects), &subjects, &self.policies, &out)
                .await;
        }
        let baseline = self.gate.as_deref().map(read_run).transpose()?;
        let read =
            |path: &Path| std::fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()));
        let outside = self.cross_check.as_deref().map(read).transpose()?;
        let run = match &self.from {
            Some(path) => read_run(path)?,
            None => self.measure().await?,
        };
        let out = self.out.unwrap_or_else(new_folder);
        let summary = report::write(&run, &out).with_context(|| format!("cannot write to {}", out.display()))?;
        println!("{summary}");
        eprintln!("wrote results.json and results.html in {}", out.display());
        if let Some(baseline) = baseline {
            pass("the gate", &gate::regressions(&run, &baseline)?)?;
        }
        if let Some(outside) = outside {
            pass("the cross-check", &gate::disagreements(&run, &outside)?)?;
        }
        Ok(())
    }

    async fn measure(&self) -> Result<Run> {
        let (source, subjects) = self.subjects()?;
        let design = self.design(source)?;
        let run = Run::blank(source, &design, &subjects);
        let support = match self.corpus.as_ref().filter(|_| self.transcripts.is_empty()) {
            Some(corpus) => Log::of_support(corpus)?.iter().map(Log::read).collect::<Result<_>>()?,
            None => Vec::new(),
        };
        let rows = measures::run(design, subjects, support, |done| eprintln!("{done}")).await?;
        Ok(Run { rows, ..run })
    }

    fn main_budget(&self) -> Result<usize> {
        self.budgets.iter().copied().min_by_key(|&it| (it.abs_diff(HEADLINE_BUDGET), it)).context("give a budget")
    }

    fn design_without_measures(&self) -> Result<Design> {
        let mut design = Design::within(self.main_budget()?);
        design.measures.clear();
        design.seed = self.seed;
        design.budgets.clone_from(&self.budgets);
        design.budgets.sort_unstable();
        design.budgets.dedup();
        Ok(design)
    }

    fn design(&self, source: Source) -> Result<Design> {
        if let Some(policy) = self.policies.iter().find(|policy| policy.needs_model()) {
            bail!("{policy} rests on a summary, which only a model can judge; give --reader and --summarizer");
        }
        let is_wanted = |measure: &Measure| match source {
            _ if !self.only.is_empty() => self.only.contains(measure),
            Source::Logs => matches!(measure, Measure::CarryOn | Measure::Planted),
            _ => true,
        };
        let is_chosen = |name: &str| self.policies.is_empty() || self.policies.iter().any(|it| it.name() == name);
        let mut design = self.design_without_measures()?;
        design.measures = Measure::ALL.iter().copied().filter(is_wanted).collect();
        design.compactors.retain(|compactor| is_chosen(compactor.name()));
        design.compactors.extend(self.arm.iter().cloned().map(Compactor::Program));
        Ok(design)
    }

    fn subjects(&self) -> Result<(Source, Vec<Subject>)> {
        let chosen = |name: &str| self.transcripts.is_empty() || self.transcripts.iter().any(|it| name.contains(it));
        let read = |logs: Vec<Log>| logs.par_iter().filter(|log| chosen(&log.name)).map(Log::read).collect::<Vec<_>>();
        let (source, subjects): (_, Vec<Subject>) = match &self.corpus {
            Some(corpus) => (Source::Corpus, read(Log::of_corpus(corpus)?).into_iter().collect::<Result<_>>()?),
            None if self.paths.is_empty() => {
                let history = |(at, genre)| generate(genre, self.generated_tokens, self.seed.wrapping_add(at));
                (Source::Generated, (0..).zip(GENERATED).map(history).filter(|it| chosen(&it.name)).collect())
            }
            None => {
                let readable = |log: Result<Subject>| log.inspect_err(|error| eprintln!("skipped: {error:#}")).ok();
                (Source::Logs, read(Log::under(&self.paths)?).into_iter().filter_map(readable).collect())
            }
        };
        ensure!(!subjects.is_empty(), "there is no transcript to measure; check the path and --transcripts");
        Ok((source, subjects))
    }
}

fn pass(check: &str, failures: &[String]) -> Result<()> {
    if !failures.is_empty() {
        bail!("{check} failed:\n  {}", failures.join("\n  "));
    }
    eprintln!("{check} passed");
    Ok(())
}

fn tokens(text: &str) -> Result<usize, &'static str> {
    let (digits, unit) = text.strip_suffix(['k', 'K']).map_or((text, 1), |digits| (digits, 1_000));
    let tokens = digits.parse::<usize>().ok().and_then(|number| number.checked_mul(unit));
    tokens.filter(|&tokens| tokens > 0).ok_or("expected a number of tokens, such as 8000 or 25k")
}

fn measure() -> impl TypedValueParser<Value = Measure> {
    let named = |name: String| Measure::ALL.iter().copied().find(|it| it.to_string() == name).ok_or("unknown name");
    PossibleValuesParser::new(Measure::ALL.iter().map(ToString::to_string)).try_map(named)
}

fn read_run(path: &Path) -> Result<Run> {
    let json = std::fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))?;
    Run::parse(&json).with_context(|| format!("{} is not a run that `cargo xtask eval` can read", path.display()))
}

fn new_folder() -> PathBuf {
    let time = humantime::format_rfc3339_millis(SystemTime::now()).to_string().replace(':', "");
    chores::root().join("target/eval").join(time)
}
