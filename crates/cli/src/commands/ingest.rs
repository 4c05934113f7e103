use std::{
    path::{Path, PathBuf},
    process::ExitCode,
};

use anyhow::{Context, Result};
use clap::Args;
use throughline_engine::{Address, Ingested};

use crate::{
    args::Global,
    failure::{self, usage},
    input,
    logs::{self, Archiver, Log},
    output,
};

#[derive(Args)]
#[command(after_help = "\
A log that grew is read only from where the last run stopped.

Examples:
  throughline ingest session.jsonl
  throughline ingest ~/.claude/projects ~/.codex/sessions ~/.pi/agent/sessions
  throughline ingest ~/.hermes/state.db ~/.local/share/opencode/opencode.db")]
pub struct Ingest {
    /// Logs, folders of logs, or the database of Hermes or opencode; - for stdin
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// The session [default: each log's own, else the one that it continues, else a new one]
    #[arg(long, value_name = "ID")]
    session: Option<String>,
    /// The session that a new one goes on from
    #[arg(long, value_name = "ID")]
    parent: Option<String>,
}

impl Ingest {
    /// One bad file does not stop the others, but it fails the command.
    pub async fn run(self, global: &Global) -> Result<ExitCode> {
        let mut files = Vec::new();
        for path in &self.paths {
            files.extend(logs::found_at(path).with_context(|| input::name(path))?);
        }
        if self.session.is_some() && files.len() > self.paths.len() {
            return Err(usage("--session would put a whole folder of logs into one session; leave it out"));
        }
        let archiver = Archiver::open(global).await?;
        let mut address = global.address(self.session.as_deref());
        global.check_parent(&archiver.engine, self.parent.as_deref()).await?;
        address.parent = self.parent;
        let size = |log: &Log| log.path.metadata().map_or(0, |metadata| metadata.len());
        let bar = output::bar(files.iter().map(size).sum());
        let mut code = ExitCode::SUCCESS;
        for log in &files {
            let file = &log.path;
            bar.set_message(input::name(file));
            match archive(&archiver, &address, log).await {
                Ok(sessions) => bar.suspend(|| sessions.iter().for_each(|ingested| tell(file, ingested))),
                Err(error) if log.is_stray(&error) => {
                    bar.suspend(|| output::note(format_args!("note: skipped {}, which is no log", input::name(file))));
                }
                Err(error) => {
                    bar.suspend(|| output::note(format_args!("error: {error:#}")));
                    code = ExitCode::FAILURE;
                }
            }
            bar.inc(size(log));
        }
        Ok(code)
    }
}

async fn archive(archiver: &Archiver, address: &Address, log: &Log) -> Result<Vec<Ingested>> {
    let file = &log.path;
    let mut sessions = if input::is_stdin(file) || !file.is_file() {
        vec![archiver.ingest_transcript(address, input::transcript(file)?).await?]
    } else {
        archiver.ingest(address, log).await.with_context(|| input::name(file))?
    };
    for ingested in sessions.iter_mut().filter(|ingested| ingested.archived > 0) {
        if let Err(error) = archiver.engine.index(&Address::from(&ingested.session)).await {
            ingested.notes.push(failure::index_behind(&error));
        }
    }
    Ok(sessions)
}

/// The archiving goes on even if nobody reads this.
fn tell(file: &Path, Ingested { session, archived, messages, notes, .. }: &Ingested) {
    output::notes(notes);
    let name = input::name(file);
    let id = output::one_line(&session.id);
    let host = &session.host;
    output::line(format_args!("{name}: session {id} ({host}): {archived} new messages, {messages} in all")).ok();
}
