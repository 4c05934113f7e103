//! Archives logs on disk, reading no more of each than is new.

mod content;
mod databases;
mod find;
mod lag;
mod parts;
mod spilled;
pub mod survey;
#[cfg(test)]
mod tests;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use throughline_core::{Error, ErrorKind, Item, Message, Transcript};
use throughline_engine::{Address, Engine, Ingest, Ingested};
use throughline_server::hook::Host;

use self::parts::{Next, PART_BYTES, Parts};
pub use self::{
    find::{found_at, subagent_log, subagent_logs},
    lag::wait_for_record,
};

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

/// The sessions that the file went into: one for a log, any number for an agent's database.
pub async fn ingest(engine: &Engine, address: &Address, log: &Log) -> Result<Vec<Ingested>> {
    if databases::is_database(&log.path).context("cannot be opened")? {
        return databases::ingest(engine, address, &log.path).await;
    }
    Ok(vec![ingest_log(engine, address, log, PART_BYTES, MAX_ANCESTORS).await?])
}

async fn ingest_log(
    engine: &Engine,
    address: &Address,
    log: &Log,
    part_bytes: u64,
    ancestors: usize,
) -> Result<Ingested> {
    let path = log.path.canonicalize()?;
    let name = path.to_string_lossy().into_owned();
    let (opened, mut notes) = content::open_log(&path)?;
    let mut parts = Parts { engine, address, log: opened, name: &name, part_bytes };
    let mut bookmark = engine.bookmark(address, &name).await?;
    let mut archived = 0;
    let mut previews = 0;
    loop {
        let Next { part, resumes, landmark, moves_bookmark } = parts.after(bookmark).await?;
        let mut transcript = part.transcript;
        if log.was_in_folder && resumes.is_none() && part.is_last && !holds_messages(&transcript) {
            return Err(Error::new(ErrorKind::NoTranscript, "holds no messages").into());
        }
        if transcript.host.as_deref() == Some(Host::ClaudeCode.name()) {
            previews += spilled::restore(&mut transcript, &path);
            if let Some(id) = proxied_subagent(engine, address, &transcript).await {
                transcript.session = Some(id);
            }
        }
        if resumes.is_none() && ancestors > 0 {
            let noted = Box::pin(ingest_parent(engine, address, &path, &transcript, ancestors - 1)).await;
            transcript.notes.extend(noted.err().map(|error| format!("its parent's log was not read: {error:#}")));
        }

        let mut ingest = Ingest::new(transcript, address.clone());
        ingest.resumes = resumes;
        let cursor = part.cursor.filter(|_| moves_bookmark).map(|cursor| cursor.encode());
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
            notes.extend(spilled::note(previews, &path));
            ingested.notes = notes;
            return Ok(ingested);
        };
        bookmark = Some(ingested.bookmark(cursor));
    }
}

fn holds_messages(transcript: &Transcript) -> bool {
    transcript.messages.iter().flat_map(Message::items).any(|item| !matches!(item, Item::Opaque(_)))
}

/// A session inherits what its parent had when it began, so the parent goes first.
async fn ingest_parent(
    engine: &Engine,
    address: &Address,
    path: &Path,
    child: &Transcript,
    ancestors: usize,
) -> Result<()> {
    let is_own_session = address.id.is_none() || address.id == child.session;
    let parent = child.parent.as_ref().filter(|_| is_own_session && address.parent.is_none());
    let Some(log) = parent.and_then(|parent| find::log_of(parent, path)) else { return Ok(()) };
    let mut address = address.clone();
    address.id = parent.cloned();
    ingest_log(engine, &address, &Log::named(&log), PART_BYTES, ancestors)
        .await
        .with_context(|| log.display().to_string())?;
    Ok(())
}

/// The session that the proxy began for this subagent. It knows one as `SESSION/AGENT`, and its log as `agent-AGENT`.
async fn proxied_subagent(engine: &Engine, address: &Address, log: &Transcript) -> Option<String> {
    let agent = log.session.as_deref()?.strip_prefix("agent-")?;
    let mut proxied = address.clone();
    proxied.id = Some(format!("{}/{agent}", log.parent.as_deref()?));
    proxied.host = proxied.host.or(log.host.clone());
    engine.session(&proxied).await.ok().map(|session| session.key.id)
}
