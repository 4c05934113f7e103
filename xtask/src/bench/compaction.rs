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
    product::{Product, cpu_time, on_one_core, peak_memory, timed},
    table::{Table, in_turns, median, milliseconds_since},
};

const TOKENS: usize = 500_000;
const NEW_TOKENS: usize = 20_000;
pub const BUDGET: usize = 25_000;
/// How many times the floor's CPU time a cold compaction may take.
const TARGET: f64 = 1.5;
/// Generated histories miss it: their few distinct words make the floor cheap, and they have more lines to weigh.
const LIMIT_ON_GENERATED: f64 = 2.0;
/// CPU time is taken of this many processes at once.
const PROCESSES: usize = 4;

pub fn cold(product: &Product, source: &Source, table: &mut Table) -> Result<()> {
    let log = product.write("long.jsonl", &as_log("long", &source.take(TOKENS))?)?;
    product.write("longer.jsonl", &as_log("longer", &source.take(10 * TOKENS))?)?;
    let compact = |home: &str, log| product.command(home, &["compact", log, "--budget", &BUDGET.to_string()]);
    let this_program = std::env::current_exe()?;
    let floor = |flag: &str| {
        let mut command = Command::new(&this_program);
        command.args(["bench", flag]).arg(&log);
        command
    };
    let [floor, one_core, bare_floor] = in_turns(15, |run| {
        Ok([
            on_one(|_| floor("--floor"))?,
            on_one(|process| compact(&format!("one-core-{run}-{process}"), "long.jsonl"))?,
            on_one(|_| floor("--bare-floor"))?,
        ])
    })?;
    let [long, longer] = in_turns(7, |run| {
        Ok([
            timed(&mut compact(&format!("cold-{run}"), "long.jsonl"))?.0,
            timed(&mut compact(&format!("colder-{run}"), "longer.jsonl"))?.0,
        ])
    })?;
    let work = "`compact`, 500K tokens, empty home: CPU on one core";
    let target = if source.logs.is_some() { TARGET } else { LIMIT_ON_GENERATED };
    table.ratio(work, "ms", one_core, ("the floor", floor), target);
    table.comparison("The same", "ms", one_core, ("the bare floor", bare_floor));
    table.figure("The same by the clock, on all cores", &format!("{long:.1} ms"));
    if let Some(peak) = peak_memory(&mut compact("cold-memory", "long.jsonl"))? {
        table.ratio("Its peak memory", "MB", peak, ("the limit", 250.0), 1.0);
    }
    table.ratio("The same, 5M tokens", "ms", longer, ("500K tokens", long), 11.0);
    Ok(())
}

/// The CPU time of a process that is held to one core.
fn on_one(command: impl Fn(usize) -> Command) -> Result<f64> {
    let run = |process| timed(&mut on_one_core(&command(process))?).map(drop);
    Ok(cpu_time(|| (0..PROCESSES).try_for_each(run))? / PROCESSES as f64)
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
