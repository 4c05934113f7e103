//! The first compaction of a long log, and a further one.

use std::{path::Path, process::Command, sync::Arc, time::Instant};

use anyhow::{Result, ensure};
use throughline_core::Format;
use throughline_engine::{Address, Engine, Request, Settings};
use throughline_formats::{Formats, read_request};
use throughline_search::TantivyIndex;
use throughline_store::SqliteStore;

use super::{
    histories::{Source, as_list, as_log},
    product::{Builds, Product, cpu_time, peak_memory, timed},
    table::{COLD_COMPACTION, RELEASE, Table, in_turns, median, milliseconds_since},
};

const TOKENS: usize = 500_000;
const NEW_TOKENS: usize = 20_000;
const BUDGET: usize = 25_000;
/// CPU time is taken of this many processes at once.
const PROCESSES: usize = 4;

pub fn cold(builds: &Builds, source: &Source, cliff: Option<&Path>, table: &mut Table) -> Result<()> {
    let product = &builds.current;
    let budget = BUDGET.to_string();
    let compact = |product: &Product, home: &str, log| product.command(home, &["compact", log, "--budget", &budget]);
    builds.write("long.jsonl", &as_log("long", &source.take(TOKENS))?)?;

    let clock = builds
        .in_turns(15, |product, run| Ok(timed(&mut compact(product, &format!("cold-{run}"), "long.jsonl"))?.0))?;
    table.beside_release("`compact`, 500K tokens, empty home", "ms", clock, COLD_COMPACTION);
    let [cpu, released_cpu] = builds.in_turns(7, |product, run| {
        let once = |process| timed(&mut compact(product, &format!("cpu-{run}-{process}"), "long.jsonl")).map(drop);
        Ok(cpu_time(|| (0..PROCESSES).try_for_each(once))? / PROCESSES as f64)
    })?;
    table.comparison("Its CPU time", "ms", cpu, (RELEASE, released_cpu));
    if let Some(peak) = peak_memory(&mut compact(product, "cold-memory", "long.jsonl"))? {
        table.ratio("Its peak memory", "MB", peak, ("the limit", 250.0), 1.0);
    }

    product.write("longer.jsonl", &as_log("longer", &source.take(10 * TOKENS))?)?;
    let [long, longer] = in_turns(7, |run| {
        Ok([
            timed(&mut compact(product, &format!("long-{run}"), "long.jsonl"))?.0,
            timed(&mut compact(product, &format!("longer-{run}"), "longer.jsonl"))?.0,
        ])
    })?;
    table.ratio("The same, 5M tokens", "ms", longer, ("500K tokens", long), 11.0);

    if let Some(python) = cliff {
        let mut peer = Command::new(python);
        peer.env_clear().env("HOME", product.path("cliff")).args(["-c", include_str!("cliff.py")]);
        peer.arg(product.write("long.json", &as_list(&source.take(TOKENS)))?).arg(&budget);
        let [ours, theirs] = in_turns(7, |run| {
            Ok([timed(&mut compact(product, &format!("list-{run}"), "long.json"))?.0, timed(&mut peer)?.0])
        })?;
        table.comparison("`compact`, 500K tokens as a list", "ms", ours, ("CliffCompaction", theirs));
    }
    Ok(())
}

/// From the request's bytes to the bytes to send.
pub async fn warm(product: &Product, source: &Source, hermes: Option<&Path>, table: &mut Table) -> Result<()> {
    let histories = [TOKENS, TOKENS + NEW_TOKENS].map(|tokens| as_list(&source.take(tokens)));
    let bodies = histories.each_ref().map(|list| format!(r#"{{"messages":{list}}}"#));
    let mut answered = Vec::new();
    for run in 0..7 {
        let home = product.path(&format!("warm-{run}"));
        let store = Arc::new(SqliteStore::open(&home.join("archive.db")).await?);
        let index = Arc::new(TantivyIndex::open(home.join("index")));
        let engine = Engine::new(store, index, Arc::new(Formats));
        let compact = async |body: &str| {
            let start = Instant::now();
            let request = Request::new(read_request(Format::Chat, body.as_bytes())?, Address::session("warm"));
            let prepared = engine.prepare(request.with(Settings::within(BUDGET))).await?;
            ensure!(prepared.report.compacted && !prepared.body()?.is_empty(), "nothing was compacted");
            anyhow::Ok(milliseconds_since(start))
        };
        compact(&bodies[0]).await?;
        answered.push(compact(&bodies[1]).await?);
    }
    let work = "A further compaction, 20K new tokens on 500K";
    let answered = median(answered);
    match hermes {
        Some(python) => {
            let mut command = Command::new(python);
            command.env_clear().env("HOME", product.path("hermes")).env("HERMES_HOME", product.path("hermes"));
            command.args(["-c", include_str!("hermes.py")]).arg(product.write("warm.json", &histories[1])?);
            table.ratio(work, "ms", answered, ("Hermes, model stubbed", timed(&mut command)?.1.trim().parse()?), 1.0);
        }
        None => table.figure(work, &format!("{answered:.1} ms; no --hermes to compare with")),
    }
    Ok(())
}
