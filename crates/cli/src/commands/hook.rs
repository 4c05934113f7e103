use std::io::{self, Read};

use anyhow::Result;
use clap::{Args, builder::BoolishValueParser};
use throughline_engine::{Address, Engine, Settings};
use throughline_formats::MAX_RECORD_BYTES;
use throughline_hosts::Host;
use throughline_server::hook::Event;

use crate::{
    args::Global,
    caller,
    cues::CuesArgs,
    hook_deadline::{START_LIMIT, Watchdog},
    input,
    logs::{self, Archiver, Log},
    output, settings,
};

#[derive(Args)]
#[command(after_help = r#"`throughline install` sets this up. It tells of an error on stderr, and always exits 0.

Example:
  echo '{"hook_event_name":"PreCompact","session_id":"demo","transcript_path":"log.jsonl"}' | throughline hook codex"#)]
pub struct Hook {
    /// Who sends the event
    #[arg(value_name = "AGENT", value_parser = settings::agent(|host| host.hooks.is_some()))]
    agent: &'static Host,
    /// Add the archived passages that a new prompt points to [default: on]
    #[arg(long, env = "THROUGHLINE_RECALL", value_name = "on|off", value_parser = BoolishValueParser::new(), hide_possible_values = true)]
    recall: Option<bool>,
    /// The tokens that the agent takes from this hook. With it, a whole checkpoint follows a compaction
    #[arg(long, value_name = "N", value_parser = settings::tokens)]
    room: Option<usize>,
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
        let mut address = event.address(self.agent.name);
        address.host = global.address(None).host.or(address.host);
        let archiver = Archiver::open(global).await?;
        let engine = &archiver.engine;
        caller::note_contact(global, self.agent.name);

        if caller::is_proxied(self.agent.name) {
            return Ok(());
        }

        let mut unnamed = address.clone();
        unnamed.id = None;
        let first_record = input::open(log).and_then(|mut content| content.first_line(MAX_RECORD_BYTES as u64));
        let is_subagents = event.is_subagents(first_record.as_deref().unwrap_or_default());
        let is_unwritten = first_record.map_or_else(|_| event.may_precede_log() && !log.exists(), |it| it.is_empty());
        if !is_unwritten {
            archive(&archiver, if is_subagents { &unnamed } else { &address }, &Log::named(log)).await;
        }
        if !is_subagents {
            self.reply(&event, engine, &address).await?;
        }
        // These come last, so that the reply is out if time runs short.
        for log in logs::subagent_logs(self.agent, log).into_iter().chain(event.agent_log().map(Log::named)) {
            archive(&archiver, &unnamed, &log).await;
        }
        Ok(())
    }

    async fn reply(&self, event: &Event, engine: &Engine, address: &Address) -> Result<()> {
        let mut settings = Settings::default();
        settings.recall = self.recall.unwrap_or(settings.recall);
        settings.cues = self.cues.cues();
        if let Some(reply) = event.reply(engine, address, &settings, self.room).await? {
            output::line(reply)?;
        }
        Ok(())
    }
}

/// After a failure, the reply comes from what is archived.
async fn archive(archiver: &Archiver, address: &Address, log: &Log) {
    if let Err(error) = archiver.ingest_for_agent(address, log).await {
        output::note(format_args!("throughline hook: {error:#}"));
    }
}
