use std::{
    fs::File,
    io::{self, BufRead, BufReader, Read},
    path::Path,
};

use anyhow::{Context, Result};
use clap::{Args, builder::BoolishValueParser};
use throughline_engine::{Address, Engine, Settings};
use throughline_formats::MAX_RECORD_BYTES;
use throughline_server::hook::{Event, Host};

use crate::{
    args::Global,
    cues::CuesArgs,
    hosts,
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
        let mut event = Event::parse(&input)?;
        if std::env::var_os("CLAUDE_PLUGIN_ROOT").is_some() {
            event = event.for_plugin();
        }
        drop(reading);
        let _working = Watchdog::start(event.time_limit())?;
        let Some(log) = event.log() else { return Ok(()) };
        let first_record = match first_record(log) {
            Err(error) if error.kind() == io::ErrorKind::NotFound && event.may_precede_log() => Vec::new(),
            read => read.with_context(|| log.display().to_string())?,
        };
        let mut address = event.address(self.agent);
        address.host = global.address(None).host.or(address.host);
        let engine = global.engine().await?;
        hosts::note_contact(global, self.agent.name());

        if hosts::is_proxied(self.agent.name()) {
            let subagent = address.id.as_ref().zip(event.agent()).map(|(session, agent)| format!("{session}/{agent}"));
            address.id = subagent.or(address.id);
            return if event.precedes_tool() { self.reply(&event, &engine, &address).await } else { Ok(()) };
        }

        let own_log = event.agent().and_then(|agent| logs::subagent_log(log, agent));
        if let Some(call) = event.call_id() {
            logs::wait_for_record(own_log.as_ref().map_or(log, |own| &own.path), call).await;
        }
        let mut unnamed = address.clone();
        unnamed.id = None;
        let is_subagents = event.is_subagents(&first_record);
        if !first_record.is_empty() {
            archive(&engine, if is_subagents { &unnamed } else { &address }, &Log::named(log)).await?;
        }
        if event.precedes_tool() {
            if let Some(own_log) = own_log {
                address.id = archive(&engine, &unnamed, &own_log).await?.or(address.id);
            }
            return self.reply(&event, &engine, &address).await;
        }
        if !is_subagents {
            self.reply(&event, &engine, &address).await?;
        }
        // These come last, so that the reply is out if time runs short.
        for log in logs::subagent_logs(log).into_iter().chain(event.agent_log().map(Log::named)) {
            if let Err(error) = archive(&engine, &unnamed, &log).await {
                output::note(format_args!("throughline hook: {error:#}"));
            }
        }
        Ok(())
    }

    async fn reply(&self, event: &Event, engine: &Engine, address: &Address) -> Result<()> {
        let mut settings = Settings::default();
        settings.recall = self.recall.unwrap_or(settings.recall);
        settings.cues = self.cues.cues();
        if let Some(reply) = event.reply(engine, address, &settings).await? {
            output::line(reply)?;
        }
        Ok(())
    }
}

/// Gives the id of the session that the log went into.
async fn archive(engine: &Engine, address: &Address, log: &Log) -> Result<Option<String>> {
    let mut sessions = logs::ingest(engine, address, log).await.with_context(|| log.path.display().to_string())?;
    Ok(sessions.pop().map(|ingested| ingested.session.id))
}

fn first_record(log: &Path) -> io::Result<Vec<u8>> {
    let mut record = Vec::new();
    BufReader::new(File::open(log)?.take(MAX_RECORD_BYTES as u64)).read_until(b'\n', &mut record)?;
    Ok(record)
}
