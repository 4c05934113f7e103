//! The project's chores. `cargo xtask --help` lists them.

mod eval;

use anyhow::Result;
use clap::Parser;

#[derive(Parser)]
#[command(name = "cargo xtask", bin_name = "cargo xtask")]
enum Task {
    /// Measure how much evidence compaction keeps, and at what cost
    Eval(Box<eval::Eval>),
}

#[tokio::main]
async fn main() -> Result<()> {
    match Task::parse() {
        Task::Eval(eval) => eval.run().await,
    }
}
