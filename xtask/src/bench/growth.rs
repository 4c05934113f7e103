//! The same new work on a short history and on ten times as much.
//!
//! What still grows with the history:
//!
//! - A hook reads its place in the log, which holds 8 bytes for each message so that a repeated record is known.
//! - A search, and so recall, scores every passage.
//! - A compaction holds every message in memory, as JSON and as text, and weighs all of the dialogue again. A long
//!   history is weighed on all cores, so expect a higher ratio for a further compaction on one core.

use std::{fs::File, sync::Arc, time::Instant};

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use throughline_core::{Format, Message, Role};
use throughline_engine::{Address, Engine, Request, Settings};
use throughline_formats::{Formats, read_request};
use throughline_search::TantivyIndex;
use throughline_store::SqliteStore;

use super::{
    histories::{GrowingLog, Source, as_list},
    product::{Builds, Product, cpu_time, timed},
    table::{AGENT_WAITS, INDEX, Table, in_turns, median, milliseconds_since},
};
use crate::eval::subject::adapted;

const PROMPT: &str = "why did the test fail after the config change";
/// Hooks are timed this many at once.
const HOOKS: usize = 15;
const TURNS: usize = 7;
const NEW_TOKENS: usize = 20_000;
const COMPACTIONS: usize = 7;
const PLUGIN_RUNS: usize = 15;
/// One engine's compactions fall within a second, which a busy moment of the machine can fill.
const ENGINES: usize = 5;
/// What Claude Code holds when it compacts.
const HELD_MESSAGES: usize = 300;

/// A Claude Code session whose hooks are installed.
struct Hooked<'a> {
    product: &'a Product,
    log: GrowingLog,
}

impl<'a> Hooked<'a> {
    fn new(product: &'a Product, session: &'static str, messages: &[Message], copies: usize) -> Result<Self> {
        let mut log = GrowingLog::create(product.path(&format!("{session}.jsonl")), session)?;
        (0..copies).try_for_each(|_| log.append(messages))?;
        let hooked = Self { product, log };
        hooked.raise("PreCompact")?;
        Ok(hooked)
    }

    fn feed(&self, command: &str, input: &Value) -> Result<(f64, String)> {
        let input = File::open(self.product.write("input.json", &input.to_string())?)?;
        timed(self.product.command(self.log.session, &[command, "claude-code"]).stdin(input))
    }

    fn raise(&self, event: &str) -> Result<()> {
        let GrowingLog { path, session, .. } = &self.log;
        let event = json!({"hook_event_name": event, "session_id": session, "transcript_path": path, "prompt": PROMPT});
        self.feed("hook", &event).map(drop)
    }

    /// The CPU time of a prompt's hook after one more round.
    fn prompt(&mut self) -> Result<f64> {
        let all = cpu_time(|| {
            for _ in 0..HOOKS {
                self.log.add_round()?;
                self.raise("UserPromptSubmit")?;
            }
            Ok(())
        })?;
        // A hook hides its failures, so it must be seen to work.
        let (_, sessions) = timed(&mut self.product.command(self.log.session, &["sessions", "--json"]))?;
        let archived = serde_json::from_str::<Value>(&sessions)?[0]["messages"].take();
        ensure!(archived == self.log.messages, "the hooks archived {archived} of {} messages", self.log.messages);
        Ok(all / HOOKS as f64)
    }
}

pub fn hooks(builds: &Builds, source: &Source, table: &mut Table) -> Result<()> {
    let messages = adapted(&source.take(2_000_000), Format::Anthropic);
    let [mut short, mut old_short] = builds.each(|product| Hooked::new(product, "hooks-2m", &messages, 1))?;
    let [mut long, mut old_long] = builds.each(|product| Hooked::new(product, "hooks-20m", &messages, 10))?;
    let [on_short, on_long] = in_turns(TURNS, |_| Ok([short.prompt()?, long.prompt()?]))?;
    table.ratio("A hook with one new round on 20M tokens, CPU", "ms", on_long, ("2M tokens", on_short), 2.0);

    for hooked in [&mut short, &mut old_short, &mut long, &mut old_long] {
        hooked.log.add_compaction()?;
        timed(&mut hooked.product.command(hooked.log.session, &["search", PROMPT, "--all"]))?;
    }
    let [on_short, old_on_short, on_long, old_on_long] =
        in_turns(TURNS, |_| Ok([short.prompt()?, old_short.prompt()?, long.prompt()?, old_long.prompt()?]))?;
    table.ratio("The same once the host has compacted, so with recall", "ms", on_long, ("2M tokens", on_short), 2.0);
    table.beside_release("A hook with recall, 2M tokens, CPU", "ms", [on_short, old_on_short], INDEX);
    table.beside_release("A hook with recall, 20M tokens, CPU", "ms", [on_long, old_on_long], INDEX);
    Ok(())
}

pub fn plugin(builds: &Builds, source: &Source, table: &mut Table) -> Result<()> {
    let messages = adapted(&source.take(500_000), Format::Anthropic);
    let held: Vec<Value> = messages[messages.len().saturating_sub(HELD_MESSAGES)..].iter().map(as_held).collect();
    let times = builds.in_turns(PLUGIN_RUNS, |product, _| {
        let mut hooked = Hooked::new(product, "plugin", &messages, 1)?;
        let id = format!("bench_{}", hooked.log.messages);
        hooked.log.add_round()?;
        let mut held = held.clone();
        held.extend([json!({"is_reply": true, "calls": [id]}), json!({"results": [id]})]);

        let context = json!({"messages": held, "allows_gaps": true, "window": 200_000});
        let request = json!({"action": "compact", "session": "plugin", "log": hooked.log.path, "context": context});
        let (milliseconds, answer) = hooked.feed("plugin", &request)?;
        ensure!(answer.contains("<history-checkpoint>"), "the plugin got no checkpoint");
        // Each is a first compaction, in which nothing is counted yet.
        std::fs::remove_dir_all(product.path(hooked.log.session))?;
        Ok(milliseconds)
    })?;
    table.beside_release("`plugin claude-code` compacts 500K tokens", "ms", times, AGENT_WAITS);
    Ok(())
}

fn as_held(message: &Message) -> Value {
    json!({
        "is_reply": message.role() == Role::Assistant,
        "text": message.texts().map(|(text, _)| text).collect::<Vec<_>>().join("\n"),
        "calls": message.calls().map(|call| &call.id).collect::<Vec<_>>(),
        "results": message.results().map(|result| &result.call_id).collect::<Vec<_>>(),
    })
}

/// A warm engine, and its last output.
struct Agent {
    engine: Engine,
    context: Vec<Message>,
}

impl Agent {
    async fn after(product: &Product, run: usize, history: &[Message]) -> Result<Self> {
        let home = product.path(&format!("further-{run}-{}", history.len()));
        let store = Arc::new(SqliteStore::open(&home.join("archive.db")).await?);
        let engine = Engine::new(store, Arc::new(TantivyIndex::open(home.join("index"))), Arc::new(Formats));
        let mut agent = Self { engine, context: Vec::new() };
        agent.compact_with(history).await?;
        Ok(agent)
    }

    /// The milliseconds from the request's bytes to the bytes to send.
    async fn compact_with(&mut self, new: &[Message]) -> Result<f64> {
        let body = format!(r#"{{"messages":{}}}"#, as_list(&[&self.context, new].concat()));
        let start = Instant::now();
        let request = Request::new(read_request(Format::Chat, body.as_bytes())?, Address::session("further"));
        let prepared = self.engine.prepare(request.with(Settings::within(25_000))).await?;
        ensure!(prepared.report.compacted && !prepared.body()?.is_empty(), "nothing was compacted");
        let milliseconds = milliseconds_since(start);
        self.context = prepared.messages;
        Ok(milliseconds)
    }
}

pub async fn further_compaction(product: &Product, source: &Source, table: &mut Table) -> Result<()> {
    let mut on_short = Vec::new();
    let mut on_long = Vec::new();
    for run in 0..ENGINES {
        let mut short = Agent::after(product, run, &source.take(500_000)).await?;
        let mut long = Agent::after(product, run, &source.take(5_000_000)).await?;
        let mut taken = source.take(500_000).len();
        for step in 1..=COMPACTIONS {
            let new = source.take(500_000 + step * NEW_TOKENS).split_off(taken);
            taken += new.len();
            on_short.push(short.compact_with(&new).await?);
            on_long.push(long.compact_with(&new).await?);
        }
    }
    let work = "A further compaction on 5M tokens, of the last output and 20K more";
    table.ratio(work, "ms", median(on_long), ("500K tokens", median(on_short)), 2.0);
    Ok(())
}
