mod report;

use std::{collections::BTreeMap, path::PathBuf, time::Duration};

use anyhow::{Context, Result, bail};
use clap::Args;
use futures::{StreamExt, stream};
use throughline_core::text::counted;
use throughline_eval::savings::{self, Assumptions, Replay};

use crate::{
    args::Global,
    logs::survey::{self, Surveyed},
    output, settings,
};

/// What stays in view is measured with real compactions, so only on this many logs, the largest up to a size.
const LOGS_PROBED: usize = 16;
const LARGEST_PROBED_BYTES: u64 = 64 << 20;

#[derive(Args)]
#[command(after_help = "\
It replays the requests that the logs record under each trigger. It is a simulation: no model is called.

Examples:
  throughline savings
  throughline savings ~/.codex/sessions --input-price 1.25 --output-price 10")]
pub struct Savings {
    /// Logs, or folders of them [default: those of your agents]
    logs: Vec<PathBuf>,
    /// Dollars for a million tokens of plain input
    #[arg(long, value_name = "DOLLARS", default_value = "3", value_parser = dollars)]
    input_price: f64,
    /// Dollars for a million tokens of output [default: five times the input's]
    #[arg(long, value_name = "DOLLARS", value_parser = settings::price)]
    output_price: Option<f64>,
    /// The price of reading a cached token, against 1 for plain input [default: 0.1]
    #[arg(long, env = "THROUGHLINE_CACHE_READ_PRICE", value_name = "RATIO", value_parser = settings::price)]
    cache_read_price: Option<f64>,
    /// The price of writing a token to the cache, against 1 for plain input [default: each log's, else 1.25]
    #[arg(long, env = "THROUGHLINE_CACHE_WRITE_PRICE", value_name = "RATIO", value_parser = settings::price)]
    cache_write_price: Option<f64>,
    /// How long the provider keeps an unused cache [default: each log's, else 5m]
    #[arg(long, env = "THROUGHLINE_CACHE_LIFETIME", value_name = "TIME", value_parser = settings::time)]
    cache_lifetime: Option<Duration>,
    /// The model's window in tokens [default: each log's]
    #[arg(long, env = "THROUGHLINE_WINDOW", value_name = "N", value_parser = settings::window)]
    window: Option<usize>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

/// What the logs came to.
#[derive(Default)]
struct Tally {
    savings: savings::Savings,
    /// How many logs of each host were replayed.
    hosts: BTreeMap<String, usize>,
    probed: usize,
    without_usage: usize,
}

enum Replayed {
    Done { replay: Replay, host: String },
    WithoutUsage,
    NoLog,
}

impl Savings {
    pub async fn run(self, global: &Global) -> Result<()> {
        let folders = if self.logs.is_empty() { survey::agents_folders() } else { self.logs.clone() };
        if folders.is_empty() {
            bail!("found no logs of Claude Code, Codex, pi or Gemini CLI; name a log or a folder of logs");
        }
        let assumptions = self.assumptions(global);
        let tally = replay_all(survey::logs_at(&folders)?, &assumptions).await?;
        if tally.hosts.is_empty() {
            bail!("no log records its requests' usage, as an agent's own logs do; `throughline eval` needs none");
        }
        if tally.without_usage > 0 {
            output::note(format_args!("left out {} with no record of usage", counted(tally.without_usage, "log")));
        }
        let report = report::Report { tally: &tally, assumptions: &assumptions, input_price: self.input_price };
        if self.json { output::json(&report.json()) } else { Ok(output::text(&report.text())?) }
    }

    fn assumptions(&self, global: &Global) -> Assumptions {
        let mut assumptions = Assumptions::default();
        assumptions.window = self.window;
        assumptions.keeps_logged_compactions = true;
        assumptions.counts_summaries = true;
        assumptions.counts_notes = global.notes_in_agents();
        assumptions.output_price = self.output_price.map_or(assumptions.output_price, |price| price / self.input_price);
        let prices = &mut assumptions.prices;
        prices.cache_read = self.cache_read_price.unwrap_or(prices.cache_read);
        prices.cache_write = self.cache_write_price;
        prices.cache_lifetime = self.cache_lifetime.map(|time| time.as_secs());
        assumptions
    }
}

async fn replay_all(logs: Vec<Surveyed>, assumptions: &Assumptions) -> Result<Tally> {
    let bar = output::bar(logs.iter().map(|log| log.bytes).sum());
    let too_large = logs.iter().filter(|log| log.bytes > LARGEST_PROBED_BYTES).count();
    let start = |(rank, log): (usize, Surveyed)| {
        let is_probed = (too_large..too_large + LOGS_PROBED).contains(&rank);
        let assumptions = assumptions.clone();
        tokio::spawn(async move { (log.bytes, is_probed, replay(&log, assumptions, is_probed).await) })
    };
    let mut running = stream::iter(logs.into_iter().enumerate()).map(start).buffered(survey::cores());
    let mut tally = Tally::default();
    let mut skipped = Vec::new();
    while let Some(joined) = running.next().await {
        let (bytes, is_probed, replayed) = joined?;
        bar.inc(bytes);
        match replayed {
            Ok(Replayed::Done { replay, host }) => {
                tally.savings.add(replay);
                tally.probed += usize::from(is_probed);
                *tally.hosts.entry(host).or_default() += 1;
            }
            Ok(Replayed::WithoutUsage) => tally.without_usage += 1,
            Ok(Replayed::NoLog) => {}
            Err(error) => skipped.push(error),
        }
    }
    drop(bar);
    survey::note_skipped(&skipped);
    Ok(tally)
}

async fn replay(log: &Surveyed, mut assumptions: Assumptions, is_probed: bool) -> Result<Replayed> {
    let Some(transcript) = log.read()? else { return Ok(Replayed::NoLog) };
    let agent = transcript.host.as_deref().and_then(throughline_hosts::named).and_then(|host| host.requests.as_ref());
    assumptions.agents_limit = agent.map(|agent| (agent.limit)(&transcript, &Default::default()));
    let Some(mut replay) = Replay::of(&transcript, &assumptions) else { return Ok(Replayed::WithoutUsage) };
    if is_probed {
        replay.probe(&transcript).await.with_context(|| log.path().display().to_string())?;
    }
    Ok(Replayed::Done { replay, host: transcript.host.unwrap_or_else(|| "other".to_owned()) })
}

fn dollars(text: &str) -> Result<f64, &'static str> {
    settings::price(text).ok().filter(|price| *price > 0.0).ok_or("give a number above 0, such as 3 or 1.25")
}
