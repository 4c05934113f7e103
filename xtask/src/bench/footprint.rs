//! Memory for a large log, and disk for many small ones.

use std::path::PathBuf;

use anyhow::{Context, Result};
use throughline_core::Format;

use super::{
    histories::{GrowingLog, Source, as_log},
    lookups::ingested_size,
    product::{Builds, Product, megabytes, peak_memory, timed},
    table::{INDEX, RELEASE, Table},
};
use crate::eval::subject::adapted;

const COMPACTED_TOKENS: usize = 25_000_000;
const SMALL_SESSIONS: usize = 5_000;
const SMALL_SESSION_TOKENS: usize = 2_000;

pub fn memory(product: &Product, source: &Source, ingested_megabytes: f64, table: &mut Table) -> Result<()> {
    let measure = |command: &str, log: PathBuf| {
        let peak = peak_memory(product.command(command, &[command]).arg(&log))?;
        let size = megabytes(&log)?;
        std::fs::remove_file(log)?;
        anyhow::Ok((size, peak.context("memory is measured on Linux only")?))
    };

    let messages = adapted(&source.take(2_000_000), Format::Anthropic);
    let mut log = GrowingLog::create(product.path("ingested.jsonl"), "ingested")?;
    while megabytes(&log.path)? < ingested_megabytes {
        log.append(&messages)?;
    }
    let (size, peak) = measure("ingest", log.path)?;
    let work = format!("Peak memory of `ingest`, a log of {size:.0} MB");
    table.ratio(&work, "MB", peak, ("the log and 250 MB", size + 250.0), 1.0);

    let log = product.write("compacted.jsonl", &as_log("compacted", &source.take(COMPACTED_TOKENS))?)?;
    let (size, peak) = measure("compact", log)?;
    let work = format!("Peak memory of `compact`, a log of {size:.0} MB");
    table.ratio(&work, "MB", peak, ("4 times the log and 100 MB", 4.0 * size + 100.0), 1.0);
    Ok(())
}

pub fn small_sessions(builds: &Builds, source: &Source, table: &mut Table) -> Result<()> {
    let product = &builds.current;
    for (number, session) in source.pieces(SMALL_SESSION_TOKENS).take(SMALL_SESSIONS).enumerate() {
        product.write(&format!("small-logs/{number}.jsonl"), &as_log(&format!("small-{number}"), &session)?)?;
    }
    let home = "5,000 small sessions";
    ingested_size(builds, home, &product.path("small-logs"), table)?;

    let [(first, _), (released, _)] =
        builds.each(|product| timed(&mut product.command(home, &["search", "test", "--all"])))?;
    table.comparison("`search --all` over those", "ms", first, (RELEASE, released));
    let sizes = builds.each(|product| megabytes(&product.path(home)))?;
    table.beside_release("Their archive and index after that", "MB", sizes, INDEX);
    Ok(())
}
