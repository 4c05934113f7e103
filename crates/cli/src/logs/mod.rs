//! Archives logs on disk, reading no more of each than is new.
//!
//! It also gathers what a host keeps apart from a log:
//!
//! - The log of a fork's or subagent's parent: It is archived first, so that the child inherits it. A fork of Codex
//!   goes on from the place that it names there.
//! - A large result in Claude Code's `tool-results` folder: It takes its preview's place, up to 8 MiB. Only that
//!   session's own folder is read, and no link is followed.
//! - A result that opencode cut: The same, from `tool-output` beside its database, by default in
//!   `~/.local/share/opencode`. opencode deletes these files after a week.

mod find;
mod inherited;
mod lag;
mod parts;
mod spilled;
pub mod survey;
#[cfg(test)]
mod tests;
mod troubles;

use std::{
    fs::File,
    io::Read,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use throughline_core::{Error, ErrorKind, Item, Message, Transcript};
use throughline_engine::{Address, Engine, Ingest, Ingested};
use throughline_formats::{Formats, LogFile};
use throughline_hosts::Host;

use self::parts::{Next, PART_BYTES, Parts};
pub use self::{
    find::{found_at, subagent_log, subagent_logs},
    inherited::with_inherited,
    lag::wait_for_record,
    troubles::Troubles,
};
use crate::{app, args::Global, failure::usage, input::SQLITE_HEADER};

/// Forks of forks are followed this far, so that logs that name each other end.
const MAX_ANCESTORS: usize = 64;

/// A file to archive.
pub struct Log {
    pub path: PathBuf,
    /// Agents keep other JSON beside their logs, so what a walk of a folder found may be none.
    pub was_in_folder: bool,
}

impl Log {
    pub fn named(path: &Path) -> Self {
        Self { path: path.to_owned(), was_in_folder: false }
    }

    /// Whether this failure only says that the file is no log.
    pub fn is_stray(&self, error: &anyhow::Error) -> bool {
        self.was_in_folder && error.downcast_ref::<Error>().is_some_and(|error| error.kind() == ErrorKind::NoTranscript)
    }
}

/// Puts logs into an archive.
pub struct Archiver {
    pub engine: Engine,
    pub troubles: Troubles,
}

impl Archiver {
    pub async fn open(global: &Global) -> Result<Self> {
        Ok(Self { engine: global.engine().await?, troubles: Troubles::in_home(&app::home(global)?) })
    }

    /// The sessions that the file went into: one for a log, any number for an agent's database.
    pub async fn ingest(&self, address: &Address, log: &Log) -> Result<Vec<Ingested>> {
        let mut header = [0; SQLITE_HEADER.len()];
        let has_header = File::open(&log.path).context("cannot be opened")?.read_exact(&mut header).is_ok();
        if !has_header || header != SQLITE_HEADER {
            return Ok(vec![ingest_log(self, address, log, PART_BYTES, MAX_ANCESTORS).await?]);
        }
        if address.id.is_some() {
            return Err(usage("an agent's database names its own sessions; leave --session out"));
        }
        let mut ingested = Vec::new();
        for mut transcript in throughline_hosts::sqlite::read(&log.path, &Formats).await? {
            spilled::restore(&mut transcript, Some(&log.path.canonicalize()?));
            ingested.push(self.engine.ingest(Ingest::new(transcript, address.clone())).await?);
        }
        Ok(ingested)
    }

    /// The same for a hook or a plugin, whose errors no user sees, so that `doctor` must tell of them.
    pub async fn ingest_for_agent(&self, address: &Address, log: &Log) -> Result<Option<Ingested>> {
        let sessions =
            self.ingest(address, log).await.inspect_err(|error| self.troubles.note_failure(&log.path, error));
        Ok(sessions.with_context(|| log.path.display().to_string())?.pop())
    }

    /// A whole history that comes from no file.
    pub async fn ingest_transcript(&self, address: &Address, mut transcript: Transcript) -> Result<Ingested> {
        spilled::restore(&mut transcript, None);
        Ok(self.engine.ingest(Ingest::new(transcript, address.clone())).await?)
    }
}

async fn ingest_log(
    archiver: &Archiver,
    address: &Address,
    log: &Log,
    part_bytes: u64,
    ancestors: usize,
) -> Result<Ingested> {
    let Archiver { engine, troubles } = archiver;
    let path = log.path.canonicalize()?;
    let name = path.to_string_lossy().into_owned();
    let (content, mut notes) = with_inherited(&path)?;
    let opened = LogFile::open(content.into_seekable())?;
    let mut parts = Parts { engine, address, log: opened, name: &name, part_bytes };
    let mut bookmark = engine.bookmark(address, &name).await?;
    let mut archived = 0;
    loop {
        let Next { part, resumes, landmark, moves_bookmark } = parts.after(bookmark).await?;
        let mut transcript = part.transcript;
        if log.was_in_folder && resumes.is_none() && part.is_last && !holds_messages(&transcript) {
            return Err(Error::new(ErrorKind::NoTranscript, "holds no messages").into());
        }
        troubles.note_read(&path, &part.damage, resumes.is_none());
        spilled::restore(&mut transcript, Some(&path));
        if let Some(id) = proxied_subagent(engine, address, &transcript).await {
            transcript.session = Some(id);
        }
        if resumes.is_none() && ancestors > 0 {
            let noted = Box::pin(ingest_parent(archiver, address, &path, &transcript, ancestors - 1)).await;
            transcript.notes.extend(noted.err().map(|error| format!("its parent's log was not read: {error:#}")));
        }

        let mut ingest = Ingest::new(transcript, address.clone());
        ingest.resumes = resumes;
        let cursor = part.cursor.filter(|_| moves_bookmark);
        if let Some(cursor) = &cursor {
            ingest = ingest.with_bookmark(&name, cursor);
        }
        if let Some(landmark) = landmark {
            ingest = ingest.with_copy_of_bookmark(landmark);
        }
        let mut ingested = engine.ingest(ingest).await?;
        archived += ingested.archived;
        ingested.notes.retain(|note| !notes.contains(note));
        notes.append(&mut ingested.notes);

        let Some(cursor) = cursor.filter(|_| !part.is_last) else {
            ingested.archived = archived;
            ingested.notes = notes;
            return Ok(ingested);
        };
        bookmark = Some(ingested.bookmark(cursor));
    }
}

fn host_of(log: &Transcript) -> Option<&'static Host> {
    throughline_hosts::named(log.host.as_deref()?)
}

fn holds_messages(transcript: &Transcript) -> bool {
    transcript.messages.iter().flat_map(Message::items).any(|item| !matches!(item, Item::Opaque(_)))
}

/// A session inherits what its parent had when it began, so the parent goes first.
async fn ingest_parent(
    archiver: &Archiver,
    address: &Address,
    path: &Path,
    child: &Transcript,
    ancestors: usize,
) -> Result<()> {
    let is_own_session = address.id.is_none() || address.id == child.session;
    let parent = child.parent.as_ref().filter(|_| is_own_session && address.parent.is_none());
    let Some(log) = parent.and_then(|parent| find::log_of(host_of(child)?, parent, path)) else { return Ok(()) };
    let mut address = address.clone();
    address.id = parent.cloned();
    ingest_log(archiver, &address, &Log::named(&log), PART_BYTES, ancestors)
        .await
        .with_context(|| log.display().to_string())?;
    Ok(())
}

/// The session that the proxy began for this subagent. It knows one as `SESSION/AGENT`, and its log as `agent-AGENT`.
async fn proxied_subagent(engine: &Engine, address: &Address, log: &Transcript) -> Option<String> {
    host_of(log)?.requests.as_ref()?.subagent_header?;
    let agent = log.session.as_deref()?.strip_prefix("agent-")?;
    let mut proxied = address.clone();
    proxied.id = Some(format!("{}/{agent}", log.parent.as_deref()?));
    proxied.host = proxied.host.or(log.host.clone());
    let is_known = engine.session(&proxied).await.is_ok() || engine.was_forgotten(&proxied).await.ok()?;
    if is_known { proxied.id } else { None }
}
