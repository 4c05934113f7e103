//! What a log holds, where that is not simply the bytes of its file.

use std::{
    fs::File,
    io::{BufRead, BufReader, Cursor, Read, Seek},
    path::Path,
};

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use throughline_formats::{MAX_LOG_BYTES, internal::LogFile};

use super::{MAX_ANCESTORS, find};

/// Codex's header holds its instructions, and is far shorter than this.
const MAX_HEADER_BYTES: u64 = 1 << 20;

/// The part of another log that a fork of Codex starts from, and does not repeat.
#[derive(Deserialize)]
struct Base {
    thread_id: String,
    end_byte_offset: u64,
}

#[derive(Deserialize)]
struct Header {
    payload: Payload,
}

#[derive(Deserialize)]
struct Payload {
    history_base: Base,
}

/// A log's file, or the bytes that stand for it.
pub trait Content: Read + Seek + Send {}

impl<T: Read + Seek + Send> Content for T {}

pub type OpenLog = LogFile<Box<dyn Content>>;

/// The log, and what the user should know of it.
pub fn open_log(path: &Path) -> Result<(OpenLog, Vec<String>)> {
    let (_, base) = header(path)?;
    let mut notes = Vec::new();
    let content: Box<dyn Content> = if base.is_none() && !is_compressed(path) {
        Box::new(File::open(path)?)
    } else {
        let mut bytes = Vec::new();
        append(path, MAX_LOG_BYTES + 1, MAX_ANCESTORS, &mut bytes, &mut notes)?;
        Box::new(Cursor::new(bytes))
    };
    Ok((LogFile::open(content)?, notes))
}

/// All of a log at once.
pub fn whole(path: &Path) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    append(path, MAX_LOG_BYTES + 1, MAX_ANCESTORS, &mut bytes, &mut Vec::new())?;
    Ok(bytes)
}

fn is_compressed(path: &Path) -> bool {
    path.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("zst"))
}

fn open(path: &Path) -> Result<Box<dyn Read>> {
    let file = File::open(path).context("cannot be opened")?;
    Ok(if is_compressed(path) { Box::new(zstd::Decoder::new(file)?) } else { Box::new(file) })
}

fn unreadable(path: &Path) -> &'static str {
    if is_compressed(path) { "is not a whole zstd file; copy it again" } else { "cannot be read" }
}

/// The first line, and the base that it names.
fn header(path: &Path) -> Result<(Vec<u8>, Option<Base>)> {
    let mut line = Vec::new();
    BufReader::new(open(path)?.take(MAX_HEADER_BYTES)).read_until(b'\n', &mut line).context(unreadable(path))?;
    let base = serde_json::from_slice(&line).ok().map(|header: Header| header.payload.history_base);
    Ok((line, base))
}

/// Appends the first `length` bytes of a log, with its base after its header, as earlier versions of Codex wrote a fork.
fn append(path: &Path, length: u64, ancestors: usize, bytes: &mut Vec<u8>, notes: &mut Vec<String>) -> Result<()> {
    let mut rest = open(path)?.take(length);
    if let (line, Some(base)) = header(path)? {
        rest.by_ref().take(line.len() as u64).read_to_end(bytes)?;
        match find::log_of(&base.thread_id, path).filter(|_| ancestors > 0) {
            Some(parent) => append(&parent, base.end_byte_offset, ancestors - 1, bytes, notes)
                .with_context(|| format!("its parent's log {}", parent.display()))?,
            None => notes.push(format!("it is a fork of {:?}, whose log is not here", base.thread_id)),
        }
    }
    let room = (MAX_LOG_BYTES + 1).saturating_sub(bytes.len() as u64);
    rest.take(room).read_to_end(bytes).context(unreadable(path))?;
    ensure!(bytes.len() as u64 <= MAX_LOG_BYTES, "holds more than the limit of {} GiB", MAX_LOG_BYTES >> 30);
    Ok(())
}
