//! `cargo xtask eval --tasks`: whether an agent still finishes its work after compactions. See docs/internals/tasks.md.

mod agents;
mod catalog;
mod report;
mod run;
mod shell;
mod task;
#[cfg(test)]
mod tests;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use clap::{Args, ValueEnum, builder::PossibleValuesParser};

use self::{
    agents::{Script, Solver},
    report::Score,
    run::{Arm, Setup},
};
use super::{reader::ModelRead, tokens};

#[derive(Args)]
#[command(next_help_heading = "Task success")]
pub struct Tasks {
    /// Have an agent do generated tasks, or with PATHs, report on the runs in those folders [default: all tasks]
    #[arg(long, value_name = "NAMES", num_args = 0..=1, require_equals = true, value_delimiter = ',')]
    #[arg(value_parser = PossibleValuesParser::new(catalog::names()))]
    #[arg(conflicts_with_all = ["corpus", "only", "policies", "arm", "budgets", "from", "gate", "cross_check"])]
    tasks: Option<Vec<String>>,
    /// The arms [default: all]
    #[arg(long, value_delimiter = ',', requires = "tasks")]
    arms: Vec<Arm>,
    /// The agent's window
    #[arg(long, value_parser = tokens, default_value = "14k", requires = "tasks")]
    window: usize,
    /// Let a script be the agent, in place of the model of --reader
    #[arg(long, requires = "tasks", conflicts_with_all = ["reader", "sit"])]
    solver: Option<Solver>,
    /// Be the agent yourself: begin one task and arm in this folder, or show the context of the one that is there
    #[arg(long, value_name = "DIR", requires = "tasks", conflicts_with = "reader")]
    sit: Option<PathBuf>,
    /// Give the sitting the reply on stdin, and show what follows
    #[arg(long, requires = "sit")]
    reply: bool,
}

impl Tasks {
    pub fn is_wanted(&self) -> bool {
        self.tasks.is_some()
    }

    /// Gives what to print.
    pub async fn run(&self, finished: &[PathBuf], seed: u64, model: &ModelRead, out: &Path) -> Result<String> {
        if let Some(folder) = &self.sit {
            return self.sit(folder, seed).await;
        }
        let mut scores: Vec<Score> = finished.iter().map(|folder| Score::read(folder)).collect::<Result<_>>()?;
        if !scores.is_empty() {
            return Ok(report::summary(&scores));
        }
        for setup in self.setups(seed) {
            let task = catalog::generate(&setup.task, seed).context("there is no such task")?;
            let finished = match self.solver {
                Some(solver) => run::run(&setup, &task, &mut Script::new(&task, solver)).await,
                None if model.is_wanted() => run::run(&setup, &task, &mut model.open()?).await,
                None => bail!("name the agent: give --reader, --solver or --sit"),
            };
            let name = format!("{}-{}", setup.task, setup.arm);
            let finished = finished
                .and_then(|it| it.context("the agent gave up"))
                .with_context(|| format!("stopped in {name}"))?;
            finished.write(&out.join(&name))?;
            eprintln!("wrote {}", out.join(name).display());
            scores.push(finished.score);
        }
        Ok(report::summary(&scores))
    }

    fn setups(&self, seed: u64) -> Vec<Setup> {
        let names = match self.tasks.as_deref() {
            None | Some([]) => catalog::names().map(str::to_owned).to_vec(),
            Some(names) => names.to_vec(),
        };
        let arms = if self.arms.is_empty() { Arm::value_variants() } else { &self.arms };
        let mut setups = Vec::new();
        for task in names {
            setups.extend(arms.iter().map(|&arm| Setup { task: task.clone(), arm, seed, window: self.window }));
        }
        setups
    }

    async fn sit(&self, folder: &Path, seed: u64) -> Result<String> {
        if let [setup] = &self.setups(seed)[..] {
            shell::begin(folder, setup.clone())?;
        }
        let reply = if self.reply { Some(std::io::read_to_string(std::io::stdin())?) } else { None };
        shell::go_on(folder, reply).await
    }
}
