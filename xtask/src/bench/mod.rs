//! `cargo xtask bench`: speed, memory and size, beside the last release's. See docs/internals/performance.md.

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
