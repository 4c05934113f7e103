//! A hook never blocks or fails its host: whatever happens, it ends in time, with 0, and prints a whole reply or none.

use std::{
    io::{self, IsTerminal},
    process::ExitCode,
    sync::mpsc,
    time::Duration,
};

use anyhow::Result;
use clap::CommandFactory;

use crate::{args::Cli, output};

/// For all that comes before the event, which has its own limit.
pub const START_LIMIT: Duration = Duration::from_secs(5);

/// Whether the command line asks for a hook, even if it is wrong otherwise.
pub fn is_hook() -> bool {
    let recognized = || Some(Cli::command().ignore_errors(true).try_get_matches().ok()?.subcommand_name()?.to_owned());
    std::env::args_os().skip(1).any(|word| word == "hook") && recognized().is_none_or(|name| name == "hook")
}

/// Runs a hook from its command line on, so that not even a bad flag or file reaches the host as a failure.
pub fn run(parse: fn() -> Result<Cli>, run: fn(Cli) -> Result<ExitCode>) -> ExitCode {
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

/// Ends the process unless it is dropped in time. An unfinished commit rolls back, and the next event reads on.
pub struct Watchdog {
    _alive: mpsc::Sender<()>,
}

impl Watchdog {
    pub fn start(limit: Duration) -> io::Result<Self> {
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
        assert_eq!(run(|| panic!("a fault of ours"), |_| Ok(ExitCode::FAILURE)), ExitCode::SUCCESS);
    }
}
