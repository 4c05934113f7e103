//! Short processes on a full home, and that home's size.

use std::{fs::File, process::Command};

use anyhow::{Result, ensure};
use serde_json::json;

use super::{
    histories::{Source, as_log},
    product::{Product, megabytes, timed},
    table::{Table, in_turns},
};

const QUERY: &str = "why did the test fail after the config change";
const SESSIONS: usize = 1_000;
const SMALL_SESSION_TOKENS: usize = 10_000;

pub fn measure(product: &Product, source: &Source, table: &mut Table) -> Result<()> {
    let log = product.write("searched.jsonl", &as_log("searched", &source.take(500_000))?)?;
    let small = source.take(SMALL_SESSION_TOKENS);
    for number in 1..SESSIONS {
        product.write(&format!("logs/{number}.jsonl"), &as_log(&format!("small-{number}"), &small)?)?;
    }
    timed(&mut product.command("thousand", &["ingest", "logs"]))?;
    for home in ["one", "thousand"] {
        timed(&mut product.command(home, &["compact", "searched.jsonl", "--budget", "25000"]))?;
    }
    let event = json!({"hook_event_name": "PreCompact", "session_id": "searched", "transcript_path": log, "cwd": "/", "trigger": "auto"});
    let event = product.write("event.json", &event.to_string())?;
    let hook = |home| anyhow::Ok(timed(product.command(home, &["hook", "claude-code"]).stdin(File::open(&event)?))?.0);
    // A hook hides its failures, so it must be seen to work.
    hook("hooked")?;
    ensure!(timed(&mut product.command("hooked", &["sessions"]))?.1.contains("searched"), "the hook archived nothing");
    let search = |home, reach: &[&str]| {
        let (milliseconds, found) = timed(product.command(home, &["search", QUERY]).args(reach))?;
        ensure!(!found.is_empty(), "the search found nothing");
        Ok(milliseconds)
    };
    let session = ["--session", "searched"];
    let [empty, in_one, in_thousand, hooked] = in_turns(31, |_| {
        Ok([
            timed(&mut Command::new("true"))?.0,
            search("one", &session)?,
            search("thousand", &session)?,
            hook("hooked")?,
        ])
    })?;
    table.ratio("`search`, 500K tokens", "ms", in_one, ("an empty program", empty), 25.0);
    table.ratio("A hook with nothing new", "ms", hooked, ("an empty program", empty), 25.0);
    table.ratio("`search --session` among 1,000 sessions", "ms", in_thousand, ("alone", in_one), 2.0);
    let [everywhere] = in_turns(5, |_| Ok([search("thousand", &["--all"])?]))?;
    table.figure("`search --all` over those (10M tokens)", &format!("{everywhere:.0} ms"));
    Ok(())
}

pub fn disk(product: &Product, source: &Source, table: &mut Table) -> Result<()> {
    let bare = product.write("bare.jsonl", &as_log("bare", &source.take(500_000))?)?;
    for (name, logs) in [("a bare log", Some(&bare)), ("the corpus", source.logs.as_ref())] {
        let Some(logs) = logs else { continue };
        timed(product.command(name, &["ingest"]).arg(std::path::absolute(logs)?))?;
        let work = format!("Archive and index of {name}");
        table.ratio(&work, "MB", megabytes(&product.path(name))?, ("the logs", megabytes(logs)?), 1.0);
    }
    Ok(())
}
