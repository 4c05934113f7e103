//! Agents that keep all of their sessions in one SQLite file.

use std::{
    fs::File,
    io::{self, Read},
    path::Path,
};

use anyhow::Result;
use serde_json::json;
use throughline_core::{Codec, Format};
use throughline_engine::{Address, Engine, Ingest, Ingested};
use throughline_formats::Formats;

use super::Spilled;
use crate::{failure::usage, input::SQLITE_HEADER};

pub fn is_database(path: &Path) -> io::Result<bool> {
    let mut header = [0; SQLITE_HEADER.len()];
    Ok(File::open(path)?.read_exact(&mut header).is_ok() && header == SQLITE_HEADER)
}

pub async fn ingest(engine: &Engine, address: &Address, path: &Path) -> Result<Vec<Ingested>> {
    if address.id.is_some() {
        return Err(usage("an agent's database names its own sessions; leave --session out"));
    }
    let Some(exports) = throughline_store::opencode::read_sessions(path).await? else {
        return hermes(engine, address, path).await;
    };
    let mut ingested = Vec::new();
    let spilled = Spilled::in_opencodes(&path.canonicalize()?.with_file_name(""));
    for export in exports {
        let mut transcript = throughline_formats::read(export.as_bytes())?;
        spilled.restore(&mut transcript);
        ingested.push(engine.ingest(Ingest::new(transcript, address.clone())).await?);
    }
    Ok(ingested)
}

async fn hermes(engine: &Engine, address: &Address, path: &Path) -> Result<Vec<Ingested>> {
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
