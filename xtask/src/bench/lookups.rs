//! Short processes on a full home, and that home's size.

use std::{fs::File, path::Path};

use anyhow::{Result, ensure};
use serde_json::json;

use super::{
    histories::{Source, as_log},
    product::{Builds, Product, megabytes, timed},
    table::{INDEX, RELEASE, Table, in_turns},
};

const QUERY: &str = "why did the test fail after the config change";
const SESSIONS: usize = 1_000;
const SMALL_SESSION_TOKENS: usize = 10_000;
const IN_SESSION: [&str; 2] = ["--session", "searched"];

fn search(product: &Product, home: &str, reach: &[&str]) -> Result<f64> {
    let (milliseconds, found) = timed(product.command(home, &["search", QUERY]).args(reach))?;
    ensure!(!found.is_empty(), "the search found nothing");
    Ok(milliseconds)
}

pub fn measure(builds: &Builds, source: &Source, table: &mut Table) -> Result<()> {
    builds.write("searched.jsonl", &as_log("searched", &source.take(500_000))?)?;
    builds.write("longer.jsonl", &as_log("searched", &source.take(5_000_000))?)?;
    let small = source.take(SMALL_SESSION_TOKENS);
    for number in 1..SESSIONS {
        builds.write(&format!("logs/{number}.jsonl"), &as_log(&format!("small-{number}"), &small)?)?;
    }
    builds.each(|product| timed(&mut product.command("thousand", &["ingest", "logs"])))?;
    for (home, log) in [("one", "searched.jsonl"), ("thousand", "searched.jsonl"), ("longer", "longer.jsonl")] {
        builds.each(|product| {
            timed(&mut product.command(home, &["compact", log, "--budget", "25000"]))?;
            search(product, home, &IN_SESSION)
        })?;
    }

    for (home, size) in [("one", "500K"), ("longer", "5M")] {
        let times = builds.in_turns(31, |product, _| search(product, home, &IN_SESSION))?;
        table.beside_release(&format!("`search` of an indexed session, {size} tokens"), "ms", times, INDEX);
    }
    let [first, released] = builds.in_turns(7, |product, _| {
        std::fs::remove_dir_all(product.path("one/index"))?;
        search(product, "one", &IN_SESSION)
    })?;
    table.comparison("The search that indexes 500K tokens", "ms", first, (RELEASE, released));

    let in_home = |home| search(&builds.current, home, &IN_SESSION);
    let [alone, among] = in_turns(31, |_| Ok([in_home("one")?, in_home("thousand")?]))?;
    table.ratio("`search --session` among 1,000 sessions", "ms", among, ("alone", alone), 2.0);
    let [everywhere, released] = builds.in_turns(7, |product, _| search(product, "thousand", &["--all"]))?;
    table.comparison("`search --all` over those (10M tokens)", "ms", everywhere, (RELEASE, released));
    idle_hook(builds, table)
}

fn idle_hook(builds: &Builds, table: &Table) -> Result<()> {
    let hook = |product: &Product| {
        let log = product.path("searched.jsonl");
        let event = json!({"hook_event_name": "PreCompact", "session_id": "searched", "transcript_path": log, "cwd": "/", "trigger": "auto"});
        let event = File::open(product.write("event.json", &event.to_string())?)?;
        Ok(timed(product.command("hooked", &["hook", "claude-code"]).stdin(event))?.0)
    };
    // A hook hides its failures, so it must be seen to work.
    builds.each(hook)?;
    for (_, sessions) in builds.each(|product| timed(&mut product.command("hooked", &["sessions"])))? {
        ensure!(sessions.contains("searched"), "the hook archived nothing");
    }
    let [current, released] = builds.in_turns(31, |product, _| hook(product))?;
    table.comparison("A hook with nothing new", "ms", current, (RELEASE, released));
    Ok(())
}

pub fn disk(builds: &Builds, source: &Source, table: &mut Table) -> Result<()> {
    let bare = builds.current.write("bare.jsonl", &as_log("bare", &source.take(500_000))?)?;
    for (name, logs) in [("a bare log", Some(&bare)), ("the corpus", source.logs.as_ref())] {
        let Some(logs) = logs else { continue };
        ingested_size(builds, name, logs, table)?;
    }
    Ok(())
}

/// Ingests logs into the home `name`, and compares its size with the release's and with the logs'.
pub fn ingested_size(builds: &Builds, name: &str, logs: &Path, table: &mut Table) -> Result<()> {
    let sizes = builds.each(|product| {
        timed(product.command(name, &["ingest"]).arg(std::path::absolute(logs)?))?;
        megabytes(&product.path(name))
    })?;
    table.beside_release(&format!("Archive and index of {name}"), "MB", sizes, INDEX);
    table.ratio("The same", "MB", sizes[0], ("the logs", megabytes(logs)?), 1.0);
    Ok(())
}
