//! Archives a log on disk, reading no more of it than is new.

use std::{fs::File, io::Read, path::Path};

use anyhow::{Context, Result};
use serde_json::json;
use throughline_core::{Codec, Format};
use throughline_engine::{Address, Engine, Ingest, Ingested};
use throughline_formats::Formats;

use crate::failure::usage;

const SQLITE_HEADER: &[u8; 16] = b"SQLite format 3\0";

/// The sessions that the file went into: one for a log, any number for Hermes' database.
pub async fn ingest(engine: &Engine, address: &Address, path: &Path) -> Result<Vec<Ingested>> {
    let mut file = File::open(path).context("cannot be opened")?;
    let mut header = [0; SQLITE_HEADER.len()];
    if file.read_exact(&mut header).is_ok() && header == *SQLITE_HEADER {
        drop(file);
        return hermes(engine, address, path).await;
    }
    let name = path.canonicalize()?.to_string_lossy().into_owned();
    let bookmark = engine.bookmark(address, &name).await?;
    let read = throughline_formats::read_log(&mut file, bookmark.as_ref().map(|bookmark| bookmark.cursor.as_str()))?;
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
        (transcript.session, transcript.parent, transcript.folder) = (Some(session.id), session.parent, session.folder);
        ingested.push(engine.ingest(Ingest::new(transcript, address.clone())).await?);
    }
    Ok(ingested)
}
