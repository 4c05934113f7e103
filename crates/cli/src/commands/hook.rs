use std::{
    fs::File,
    io::{self, BufRead, BufReader, Read},
    path::Path,
};

use anyhow::{Context, Result};
use clap::{Args, builder::BoolishValueParser};
use throughline_engine::Settings;
use throughline_formats::MAX_RECORD_BYTES;
use throughline_server::hook::{Event, Host};

use crate::{
    args::Global,
    cues::CuesArgs,
    logs::{self, Log},
    output, settings,
    shield::{START_LIMIT, Watchdog},
};

#[derive(Args)]
#[command(after_help = r#"`throughline install` sets this up. On any error it prints nothing to stdout and exits 0.

Example:
  echo '{"hook_event_name":"PreCompact","session_id":"demo","transcript_path":"log.jsonl"}' | throughline hook codex"#)]
pub struct Hook {
    /// Who sends the event
    #[arg(value_name = "AGENT", value_parser = settings::one_of(Host::ALL, Host::name))]
    agent: Host,
    /// Add the archived passages that a new prompt points to [default: on]
    #[arg(long, env = "THROUGHLINE_RECALL", value_name = "on|off", value_parser = BoolishValueParser::new(), hide_possible_values = true)]
    recall: Option<bool>,
    #[command(flatten)]
    cues: CuesArgs,
}

impl Hook {
    pub async fn run(self, global: &Global) -> Result<()> {
        let reading = Watchdog::start(START_LIMIT)?;
        let mut input = Vec::new();
        io::stdin().take(MAX_RECORD_BYTES as u64).read_to_end(&mut input)?;
        let event = Event::parse(&input)?;
        drop(reading);
        let _working = Watchdog::start(event.time_limit())?;
        let Some(log) = event.log() else { return Ok(()) };
        let first_record = match first_record(log) {
            Err(error) if error.kind() == io::ErrorKind::NotFound && event.may_precede_log() => Vec::new(),
            read => read.with_context(|| log.display().to_string())?,
        };
        let mut address = event.address(self.agent);
        address.host = global.address(None).host.or(address.host);
        address.id.take_if(|_| event.is_subagents(&first_record));
        let engine = global.engine().await?;
        if !first_record.is_empty() {
            logs::ingest(&engine, &address, &Log::named(log)).await.with_context(|| log.display().to_string())?;
        }
        let mut settings = Settings::default();
        settings.recall = self.recall.unwrap_or(settings.recall);
        settings.cues = self.cues.cues();
        if address.id.is_some()
            && let Some(reply) = event.reply(&engine, &address, &settings).await?
        {
            output::line(reply)?;
        }
        Ok(())
    }
}

fn first_record(log: &Path) -> io::Result<Vec<u8>> {
    let mut record = Vec::new();
    BufReader::new(File::open(log)?.take(MAX_RECORD_BYTES as u64)).read_until(b'\n', &mut record)?;
    Ok(record)
}
