//! Finds logs on disk and archives them, reading no more of each than is new.

use std::{
    collections::BTreeSet,
    fs::File,
    io::Read,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail};
use serde_json::json;
use throughline_core::{Codec, Error, ErrorKind, Format, Item, Message};
use throughline_engine::{Address, Engine, Ingest, Ingested};
use throughline_formats::Formats;

use crate::failure::usage;

/// In a folder, only these are taken for logs.
const LOG_ENDINGS: &[&str] = &[".jsonl", ".json", ".traj", "state.db"];
const SQLITE_HEADER: &[u8; 16] = b"SQLite format 3\0";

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

/// The sessions that the file went into: one for a log, any number for Hermes' database.
pub async fn ingest(engine: &Engine, address: &Address, Log { path, was_in_folder }: &Log) -> Result<Vec<Ingested>> {
    let mut file = File::open(path).context("cannot be opened")?;
    let mut header = [0; SQLITE_HEADER.len()];
    if file.read_exact(&mut header).is_ok() && header == *SQLITE_HEADER {
        drop(file);
        return hermes(engine, address, path).await;
    }
    let name = path.canonicalize()?.to_string_lossy().into_owned();
    let bookmark = engine.bookmark(address, &name).await?;
    let read = throughline_formats::read_log(&mut file, bookmark.as_ref().map(|bookmark| bookmark.cursor.as_str()))?;
    let is_known = |item: &Item| !matches!(item, Item::Opaque(_));
    if *was_in_folder && !read.resumed && !read.transcript.messages.iter().flat_map(Message::items).any(is_known) {
        return Err(Error::new(ErrorKind::NoTranscript, "holds no messages").into());
    }
    let mut ingest = Ingest::new(read.transcript, address.clone());
    ingest.resumes = bookmark.filter(|_| read.resumed);
    if let Some(cursor) = read.cursor {
        ingest = ingest.with_bookmark(name, cursor);
    }
    Ok(vec![engine.ingest(ingest).await?])
}

async fn hermes(engine: &Engine, address: &Address, path: &Path) -> Result<Vec<Ingested>> {
    if address.id.is_some() {
        return Err(usage("Hermes' database names its own sessions; leave --session out"));
    }
    let mut ingested = Vec::new();
    for session in throughline_store::hermes::read_state(path).await? {
        let request = format!(r#"{{"messages":{}}}"#, session.history);
        let mut transcript = throughline_formats::read_request(Format::Chat, request.as_bytes())?;
        if let Some(prompt) = session.system_prompt {
            let instructions = json!({"role": "system", "content": prompt}).to_string();
            transcript.preamble.instructions = vec![Formats.parse(Format::Chat, &instructions)?];
            transcript.preamble.unprinted = true;
        }
        transcript.host = Some("hermes".to_owned());
        transcript.session = Some(session.id);
        transcript.parent = session.parent;
        transcript.folder = session.folder;
        ingested.push(engine.ingest(Ingest::new(transcript, address.clone())).await?);
    }
    Ok(ingested)
}

/// The path itself, or a folder's logs: each level before the next, so that a session comes before its subagents.
pub fn found_at(path: &Path) -> Result<Vec<Log>> {
    if !path.is_dir() {
        return Ok(vec![Log::named(path)]);
    }
    let mut folders = vec![path.to_owned()];
    let mut logs = BTreeSet::new();
    while let Some(folder) = folders.pop() {
        for entry in std::fs::read_dir(&folder).with_context(|| format!("cannot list {}", folder.display()))? {
            let entry = entry?;
            let name = entry.file_name().to_string_lossy().to_lowercase();
            // A link to a folder is not followed, since it could lead in a circle.
            if entry.file_type()?.is_dir() {
                folders.push(entry.path());
            } else if LOG_ENDINGS.iter().any(|ending| name.ends_with(ending)) && !name.starts_with("._") {
                logs.insert((entry.path().components().count(), name.starts_with("agent-"), entry.path()));
            }
        }
    }
    if logs.is_empty() {
        bail!("holds no logs; their names end in {}", LOG_ENDINGS.join(", "));
    }
    Ok(logs.into_iter().map(|(.., path)| Log { path, was_in_folder: true }).collect())
}
