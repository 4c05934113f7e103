//! `cargo xtask bench`: speed, memory and size, each against a floor measured in the same run. See docs/performance.md.

mod burst;
mod compaction;
mod crowd;
mod floor;
mod footprint;
mod growth;
mod histories;
mod index;
mod lookups;
mod product;
mod proxy;
mod python;
mod ranking;
mod shapes;
mod table;

use std::{path::PathBuf, process::Command};

use anyhow::{Result, ensure};
use clap::{Args, ValueEnum};
use histories::Source;
use product::Product;

use crate::chores::{cargo, run, target_folder};

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Part {
    /// `compact` into an empty home: time, memory, growth
    Cold,
    /// A further compaction on a warm engine, against Hermes
    Warm,
    /// The time that the proxy adds, and its throughput
    Proxy,
    /// The time that the Python client adds, against the proxy's
    Python,
    /// `search` and a hook, in small and large homes
    Lookups,
    /// The archive and index on disk
    Disk,
    /// A hook on a long history, against a short one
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
    /// Our index against tantivy's own writer and searcher
    Index,
}

#[derive(Args)]
pub struct Bench {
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
    /// Do the floor's work on this log, in the folder that holds it. It runs as a process of its own, as `compact` does.
    #[arg(long, hide = true)]
    floor: Option<PathBuf>,
    /// The same for the bare floor.
    #[arg(long, hide = true)]
    bare_floor: Option<PathBuf>,
}

impl Bench {
    pub async fn run(self) -> Result<()> {
        if cfg!(debug_assertions) {
            run(cargo().args(["build", "--release", "--workspace", "--bins"]))?;
            return run(Command::new(target_folder()?.join("release/xtask")).args(std::env::args_os().skip(1)));
        }
        if let Some(log) = &self.floor {
            return floor::work(log, compaction::BUDGET).await;
        }
        if let Some(log) = &self.bare_floor {
            return floor::bare_work(log);
        }
        let product = Product::beside_this_program()?;
        let source = Source::new(self.corpus.as_deref())?;
        let wanted = |part| self.only.is_empty() || self.only.contains(&part);
        println!("{} histories, {} cores; medians\n", source.name(), std::thread::available_parallelism()?);
        let mut table = table::Table::begin();
        if wanted(Part::Cold) {
            compaction::cold(&product, &source, &mut table)?;
        }
        if wanted(Part::Warm) {
            compaction::warm(&product, &source, self.hermes.as_deref(), &mut table).await?;
        }
        if wanted(Part::Proxy) {
            proxy::measure(&product, &source, self.postgres.as_deref(), &mut table).await?;
        }
        if wanted(Part::Python) {
            python::measure(&product, &source, &mut table).await?;
        }
        if wanted(Part::Lookups) {
            lookups::measure(&product, &source, &mut table)?;
        }
        if wanted(Part::Disk) {
            lookups::disk(&product, &source, &mut table)?;
            footprint::small_sessions(&product, &source, &mut table)?;
        }
        if wanted(Part::Hooks) {
            growth::hooks(&product, &source, &mut table)?;
        }
        if wanted(Part::Growth) {
            growth::further_compaction(&product, &source, &mut table).await?;
        }
        if wanted(Part::Shapes) {
            shapes::measure(&product, &mut table)?;
        }
        if wanted(Part::Plugin) {
            growth::plugin(&product, &source, &mut table)?;
        }
        if wanted(Part::Memory) {
            footprint::memory(&product, &source, self.log_megabytes, &mut table)?;
        }
        if wanted(Part::Crowd) {
            crowd::measure(&product, &source, &mut table).await?;
        }
        if wanted(Part::Burst) {
            burst::measure(&product, &source, &mut table).await?;
        }
        if wanted(Part::Index) {
            index::measure(&product, &source, &table).await?;
            ranking::measure(self.corpus.as_deref(), &mut table).await?;
        }
        ensure!(table.missed() == 0, "{} targets were missed", table.missed());
        Ok(())
    }
}
