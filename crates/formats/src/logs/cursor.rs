//! Reads only the new part of a log that grew.

use std::io::{self, Read, Seek, SeekFrom};

use serde::{Deserialize, Serialize};
use throughline_core::{
    Error, ErrorKind, Result, Transcript,
    internal::{log_buffer, to_json},
};

use super::{Progress, hashes::hash, records};
use crate::{
    input::{self, Input},
    read::read_whole,
};

/// Changes when a reader's state or results do, so that older cursors are not trusted.
const VERSION: u32 = 1;
/// How much of the start and of the end of the part already read must still be the same.
const WITNESS_BYTES: u64 = 16 << 10;

/// What [`read_log`] found.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct LogRead {
    /// The whole log, or if `resumed` just the messages that follow the cursor. Positions then count from there, and
    /// the preamble is empty.
    pub transcript: Transcript,
    /// Whether only the new part was read.
    pub resumed: bool,
    /// Where to go on next time, for a log that can grow. It is opaque, and holds no conversation text.
    pub cursor: Option<String>,
}

#[derive(Serialize, Deserialize)]
struct Cursor {
    version: u32,
    witness: [u64; 2],
    progress: Progress,
}

/// Reads any file that [`read`](crate::read) does. With the cursor of an earlier call it reads only what is new, unless
/// the log was rewritten or reaches back into the old part. A cursor that does not fit is ignored.
pub fn read_log(source: &mut (impl Read + Seek), cursor: Option<&str>) -> Result<LogRead> {
    let length = source.seek(SeekFrom::End(0)).map_err(unreadable)?;
    input::check_size(length)?;
    let cursor = cursor.and_then(|cursor| serde_json::from_str::<Cursor>(cursor).ok());
    if let Some(Cursor { version: VERSION, witness: known, progress }) = cursor
        && progress.offset <= length
        && witness(source, progress.offset)? == known
        && let Some((transcript, progress)) = read_on(&bytes(source, progress.offset, length)?, progress)?
    {
        return Ok(LogRead { transcript, resumed: true, cursor: Some(encode(source, progress)?) });
    }
    let all = bytes(source, 0, length)?;
    let (transcript, progress) = read_whole(&all)?;
    let cursor = progress.filter(|_| input::utf16(&all).is_none()).map(|progress| encode(source, progress));
    Ok(LogRead { transcript, resumed: false, cursor: cursor.transpose()? })
}

fn read_on(new: &[u8], progress: Progress) -> Result<Option<(Transcript, Progress)>> {
    if input::utf16(new).is_some() {
        return Ok(None);
    }
    let mut notes = Vec::new();
    let text = input::decode_from(new, progress.line, &mut notes)?;
    let input = Input { text: &text, first_line: progress.line };
    let (records, note) = records::split(input)?;
    let mut read = progress.advance(input, &records, note)?;
    if let Some((transcript, _)) = &mut read {
        transcript.notes.splice(0..0, notes);
    }
    Ok(read)
}

fn encode(source: &mut (impl Read + Seek), progress: Progress) -> Result<String> {
    let cursor = Cursor { version: VERSION, witness: witness(source, progress.offset)?, progress };
    Ok(to_json(&cursor))
}

fn witness(source: &mut (impl Read + Seek), end: u64) -> Result<[u64; 2]> {
    Ok([hash(bytes(source, 0, end.min(WITNESS_BYTES))?), hash(bytes(source, end.saturating_sub(WITNESS_BYTES), end)?)])
}

fn bytes(source: &mut (impl Read + Seek), start: u64, end: u64) -> Result<Vec<u8>> {
    let mut bytes = log_buffer(end - start)?;
    source.seek(SeekFrom::Start(start)).map_err(unreadable)?;
    source.take(end - start).read_to_end(&mut bytes).map_err(unreadable)?;
    Ok(bytes)
}

fn unreadable(error: io::Error) -> Error {
    Error::new(ErrorKind::Input, format!("cannot be read: {}", error.kind())).because(error)
}
