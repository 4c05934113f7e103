//! A hook never blocks or fails its host: whatever happens, it ends in time, with 0, and prints a whole reply or none.

use std::{
    fs::File,
    io::{self, BufRead, BufReader, IsTerminal, Read},
    path::Path,
    process::ExitCode,
    sync::mpsc,
    time::Duration,
};

use anyhow::{Context, Result};
use clap::{Args, CommandFactory, builder::BoolishValueParser};
use throughline_engine::Settings;
use throughline_formats::MAX_RECORD_BYTES;
use throughline_server::hook::{Event, Host};

use crate::{
    args::{Cli, Global},
    logs, output, settings,
};

/// For all that comes before the event, which has its own limit.
const START_LIMIT: Duration = Duration::from_secs(5);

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
}

/// Whether the command line asks for a hook, even if it is wrong otherwise.
pub fn is_invoked() -> bool {
    let recognized = || Some(Cli::command().ignore_errors(true).try_get_matches().ok()?.subcommand_name()?.to_owned());
    std::env::args_os().skip(1).any(|word| word == "hook") && recognized().is_none_or(|name| name == "hook")
}

/// Runs a hook from its command line on, so that not even a bad flag or file reaches the host as a failure.
pub fn shield(parse: fn() -> Result<Cli>, run: fn(Cli) -> Result<ExitCode>) -> ExitCode {
    let outcome = std::panic::catch_unwind(|| {
        let starting = Watchdog::start(START_LIMIT)?;
        let cli = parse().inspect_err(drain_stdin)?;
        drop(starting);
        run(cli)
    });
    if let Ok(Err(error)) = outcome {
        match error.downcast_ref::<clap::Error>() {
            Some(help_or_usage) => drop(help_or_usage.print()),
            None => output::note(format_args!("throughline hook: {error:#}")),
        }
    }
    ExitCode::SUCCESS
}

/// A host that cannot write its event reports that as a failure.
fn drain_stdin(error: &anyhow::Error) {
    let wants_help = error.downcast_ref::<clap::Error>().is_some_and(|error| !error.use_stderr());
    if !wants_help && !io::stdin().is_terminal() {
        io::copy(&mut io::stdin(), &mut io::sink()).ok();
    }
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
            logs::ingest(&engine, &address, log).await.with_context(|| log.display().to_string())?;
        }
        let mut settings = Settings::default();
        settings.recall = self.recall.unwrap_or(settings.recall);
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

/// Ends the process unless it is dropped in time. An unfinished commit rolls back, and the next event reads on.
struct Watchdog {
    _alive: mpsc::Sender<()>,
}

impl Watchdog {
    fn start(limit: Duration) -> io::Result<Self> {
        let (alive, dropped) = mpsc::channel();
        std::thread::Builder::new().spawn(move || {
            if dropped.recv_timeout(limit) == Err(mpsc::RecvTimeoutError::Timeout) {
                let _between_replies = io::stdout().lock();
                output::note(format_args!("throughline hook: gave up after {limit:?}; run `throughline doctor`"));
                std::process::exit(0);
            }
        })?;
        Ok(Self { _alive: alive })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_does_not_reach_the_host() {
        assert_eq!(shield(|| panic!("a fault of ours"), |_| Ok(ExitCode::FAILURE)), ExitCode::SUCCESS);
    }
}
