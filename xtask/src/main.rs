//! The project's chores. `cargo xtask --help` lists them.

mod bench;
mod chores;
mod ci;
mod corpus;
mod dist;
mod eval;
mod examples;
mod llama;
mod package;
mod release;
mod windows;

use anyhow::Result;
use clap::Parser;

#[derive(Parser)]
#[command(name = "cargo xtask", bin_name = "cargo xtask")]
enum Task {
    /// Measure how much evidence compaction keeps, and at what cost
    Eval(Box<eval::Eval>),
    /// Measure speed, memory and size beside the last release's, in an optimized build
    Bench(bench::Bench),
    /// Run the summarizer adapters and a short model-read evaluation against a real llama.cpp server
    Llama(llama::Llama),
    /// Check the direction of dependencies, formatting, lints and documentation
    Ci(ci::Ci),
    /// Build the wheel, the npm tarballs and a binary archive into target/dist
    Dist(dist::Dist),
    /// Install from `cargo package` output and by `cargo install --git`, and run both outside the checkout
    Package,
    /// Run each release's documented examples with today's program, packages and crates
    Examples,
    /// Fetch the public logs that the published figures come from
    Corpus(corpus::Corpus),
    /// Build the release's program for side-by-side figures, and print its path
    ReleaseBinary,
    /// Write the table of models' windows anew from the newest genai-prices
    Windows,
}

#[tokio::main]
async fn main() -> Result<()> {
    match Task::parse() {
        Task::Eval(eval) => eval.run().await,
        Task::Bench(bench) => bench.run().await,
        Task::Llama(llama) => llama.run().await,
        Task::Ci(ci) => ci.run(),
        Task::Dist(dist) => dist.run(),
        Task::Package => package::check(),
        Task::Examples => examples::check(),
        Task::Corpus(corpus) => corpus.run(),
        Task::ReleaseBinary => release::binary().map(|path| println!("{}", path.display())),
        Task::Windows => windows::regenerate(),
    }
}
