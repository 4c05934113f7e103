//! `cargo xtask bench`: speed, memory and size, beside the last release's. See docs/internals/performance.md.
//!
//! Histories are the corpus's transcripts, chained and cut to size; the 5M-token one goes through the corpus twice.
//! Logs are written as bare Claude Code records, which is smaller than real logs of as many tokens. Figures that are
//! compared are taken in turns, apart from Hermes'.
//!
//! - CPU: User and system time of the whole process, as Linux counts it.
//! - `compact`: The whole process by the clock, to 25K tokens, until the originals are committed. 15 runs.
//! - CliffCompaction: A Python process that reads the same list, calls its `Engine.prepare` with a threshold of 25K
//!   tokens, and prints the result. It archives nothing. 7 runs.
//! - A further compaction: In a warm engine on SQLite, from the request's bytes to the bytes to send. 7 runs.
//! - Hermes: `ContextCompressor.compress` of hermes-agent 0.19.0 on the same list, already parsed, with a model that
//!   answers at once.
//! - The proxy adds: The time of an unstreamed request through the proxy on SQLite, less the time straight to an
//!   upstream that answers at once. Each request adds one round. 61 runs.
//! - Throughput: 16 clients with 40 requests each. Clients, proxy, upstream and database share the two cores.
//! - `search`, a hook: The whole process. 31 runs. The other 999 sessions have 10K tokens each.
//! - A hook with one new round: `UserPromptSubmit`, after one call and its result were added to the log. The mean of 15
//!   hooks, 7 times.
//! - A further compaction on 5M tokens: As above, 7 in a row in each of 5 engines. Each gets the last output and the
//!   next 20K tokens.
//! - `plugin claude-code`: The whole process by the clock. A hook has archived all but the last round, and nothing is
//!   counted yet. 15 runs.
//! - Odd shapes: `compact` of a large patch, of a log with many rewinds, and of Gemini's parallel calls, each with
//!   4,000 and 16,000 of them. The second may take five times the CPU. The mean of 4 processes, 5 times.
//! - Peak memory: The most resident memory of one run. `--log-megabytes` sets the size of the log for `ingest`.
//! - 400 conversations: Each sends two requests, of which the first is compacted. No two share a message.
//! - 600 conversations: Each sends one request, all at the same moment, into a window of 32K. The threads' limit is 48,
//!   and 8 for each core.
//! - Disk: The sizes of all files of the home after `ingest`. Small sessions have 2K tokens or more, 17 KB on average.

mod burst;
mod compaction;
mod crowd;
mod footprint;
mod growth;
mod histories;
mod lookups;
mod product;
mod proxy;
mod shapes;
mod table;

use std::{path::PathBuf, process::Command};

use anyhow::{Result, ensure};
use clap::{Args, ValueEnum};
use histories::Source;
use product::{Builds, Product};

use crate::{
    chores::{cargo, run, target_folder},
    release,
};

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Part {
    /// `compact` into an empty home: time, memory, growth
    Cold,
    /// A further compaction on a warm engine, against Hermes
    Warm,
    /// The time that the proxy adds, and its throughput
    Proxy,
    /// `search` and a hook, in small and large homes
    Lookups,
    /// The archive and index on disk
    Disk,
    /// A hook with and without recall, on a long history and a short one
    Hooks,
    /// A further compaction on a long history, against a short one
    Growth,
    /// Large patches, many rewinds and many parallel calls, each at two sizes
    Shapes,
    /// A compaction for Claude Code's plugin
    Plugin,
    /// The memory that large logs take
    Memory,
    /// 600 compactions at once, through the proxy
    Burst,
    /// The memory of a proxy with 400 long conversations
    Crowd,
}

#[derive(Args)]
pub struct Bench {
    /// The last release's optimized binary [default: built once from its commit]
    #[arg(long, value_name = "FILE")]
    released: Option<PathBuf>,
    /// Measure this binary, and build nothing. Leaves out `warm` and `growth`, which measure the libraries
    #[arg(long, value_name = "FILE")]
    binary: Option<PathBuf>,
    /// A Python that has cliffcompaction 0.1.0 [default: none, and that comparison is left out]
    #[arg(long, value_name = "PYTHON")]
    cliff: Option<PathBuf>,
    /// Take the histories from this corpus [default: generated ones]
    #[arg(long, value_name = "DIR")]
    corpus: Option<PathBuf>,
    /// A Python that has hermes-agent 0.19.0 [default: none, and that comparison is left out]
    #[arg(long, value_name = "PYTHON")]
    hermes: Option<PathBuf>,
    /// A scratch PostgreSQL database, for the proxy's throughput [default: none, and that figure is left out]
    #[arg(long, value_name = "URL")]
    postgres: Option<String>,
    /// The size of the log whose `ingest` is measured for memory; the limit is near 2100
    #[arg(long, value_name = "MB", default_value_t = 300.0)]
    log_megabytes: f64,
    /// Measure only these
    #[arg(long, value_delimiter = ',')]
    only: Vec<Part>,
}

impl Bench {
    pub async fn run(self) -> Result<()> {
        if cfg!(debug_assertions) && self.binary.is_none() {
            run(cargo().args(["build", "--release", "--workspace", "--bins"]))?;
            return run(Command::new(target_folder()?.join("release/xtask")).args(std::env::args_os().skip(1)));
        }
        let beside_this_program = std::env::current_exe()?.with_file_name("throughline");
        let released = match &self.released {
            Some(binary) => binary.clone(),
            None => release::binary()?,
        };
        let builds = Builds {
            current: Product::new(self.binary.as_ref().unwrap_or(&beside_this_program))?,
            released: Product::new(&released)?,
        };
        let product = &builds.current;
        let source = Source::new(self.corpus.as_deref())?;
        let wanted = |part| {
            let is_in_process = matches!(part, Part::Warm | Part::Growth);
            (self.only.is_empty() || self.only.contains(&part)) && !(is_in_process && self.binary.is_some())
        };
        println!("{} histories, {} cores; medians\n", source.name(), std::thread::available_parallelism()?);
        let mut table = table::Table::begin();
        if wanted(Part::Cold) {
            compaction::cold(&builds, &source, self.cliff.as_deref(), &mut table)?;
        }
        if wanted(Part::Warm) {
            compaction::warm(product, &source, self.hermes.as_deref(), &mut table).await?;
        }
        if wanted(Part::Proxy) {
            proxy::measure(&builds, &source, self.postgres.as_deref(), &mut table).await?;
        }
        if wanted(Part::Lookups) {
            lookups::measure(&builds, &source, &mut table)?;
        }
        if wanted(Part::Disk) {
            lookups::disk(&builds, &source, &mut table)?;
            footprint::small_sessions(&builds, &source, &mut table)?;
        }
        if wanted(Part::Hooks) {
            growth::hooks(&builds, &source, &mut table)?;
        }
        if wanted(Part::Growth) {
            growth::further_compaction(product, &source, &mut table).await?;
        }
        if wanted(Part::Shapes) {
            shapes::measure(product, &mut table)?;
        }
        if wanted(Part::Plugin) {
            growth::plugin(&builds, &source, &mut table)?;
        }
        if wanted(Part::Memory) {
            footprint::memory(product, &source, self.log_megabytes, &mut table)?;
        }
        if wanted(Part::Crowd) {
            crowd::measure(product, &source, &mut table).await?;
        }
        if wanted(Part::Burst) {
            burst::measure(product, &source, &mut table).await?;
        }
        ensure!(table.missed() == 0, "{} targets were missed", table.missed());
        Ok(())
    }
}
