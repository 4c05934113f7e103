//! Reads only the new part of a log that grew.
//!
//! A log that grew is read from where the last read ended, provided that the first and last 16 KiB of the old part are
//! unchanged. It is read whole if it is UTF-16 or Gemini CLI's, or if the new part reaches into the old: a rewind, a
//! sidechain that goes on, a prompt queued earlier. A log of more than about 6,000 messages has its place stored only
//! now and then, and its last rounds are read again until then. An edit in the middle of the old part that keeps its
//! length goes unnoticed.

use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};

use encoding_rs::UTF_8;
use serde::{Deserialize, Serialize};
use throughline_core::{Error, ErrorKind, Result, Transcript, json::to_json};
use throughline_hosts::log::{hash, log_buffer};

use super::{Progress, Reading, records};
use crate::{
    MAX_RECORD_BYTES,
    input::{self, Decoded},
    json::Object,
    read::read_whole,
};

/// Changes when a reader's state or results do, so that older cursors are not trusted.
const VERSION: u32 = 1;
/// How much of the start and of the end of the part already read must still be the same.
const WITNESS_BYTES: u64 = 16 << 10;
/// How much of a log's end is looked at for the session that it belongs to.
const END_BYTES: u64 = 1 << 20;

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
///
/// A log goes on growing, so a record that `read` refuses, such as one over a limit, is left out with a note.
pub fn read_log(source: &mut (impl Read + Seek), cursor: Option<&str>) -> Result<LogRead> {
    let mut log = LogFile::open(source)?;
    let place = cursor.map(|cursor| log.place(cursor)).transpose()?.flatten();
    let new = place.map(|place| log.read_after(place, u64::MAX)).transpose()?.flatten();
    let resumed = new.is_some();
    let LogPart { transcript, cursor, .. } = new.map_or_else(|| log.read_start(u64::MAX), Ok)?;
    Ok(LogRead { transcript, resumed, cursor })
}

/// A log that is read in parts, so that only one of them is in memory.
#[derive(Debug)]
pub struct LogFile<S> {
    source: S,
    length: u64,
}

/// A cursor that fits its log.
#[derive(Debug)]
pub struct LogPlace(Progress);

/// One part of a log.
#[derive(Debug)]
#[non_exhaustive]
pub struct LogPart {
    /// What it holds.
    pub transcript: Transcript,
    /// Those of its notes that tell of damage.
    pub damage: Vec<String>,
    /// Where to go on, for a log that can grow.
    pub cursor: Option<String>,
    /// The byte at which it ends.
    pub end: u64,
    /// Whether the log ends there too.
    pub is_last: bool,
}

impl LogPlace {
    /// How many bytes of the log come before it.
    pub fn offset(&self) -> u64 {
        self.0.offset
    }
}

impl<S: Read + Seek> LogFile<S> {
    /// The log as long as it is now.
    pub fn open(mut source: S) -> Result<Self> {
        let length = source.seek(SeekFrom::End(0)).map_err(unreadable)?;
        input::check_size(length)?;
        Ok(Self { source, length })
    }

    /// `None` if the cursor is another log's, or the log was rewritten.
    pub fn place(&mut self, cursor: &str) -> Result<Option<LogPlace>> {
        let Ok(Cursor { version: VERSION, witness: known, progress }) = serde_json::from_str(cursor) else {
            return Ok(None);
        };
        let fits = progress.offset <= self.length && witness(&mut self.source, progress.offset)? == known;
        Ok(fits.then_some(LogPlace(progress)))
    }

    /// Reads from the start to the end of the line that holds the byte `until`, or further where it cannot stop there.
    pub fn read_start(&mut self, mut until: u64) -> Result<LogPart> {
        loop {
            let end = self.end_of_record(until)?;
            if end == self.length {
                break;
            }
            // Only the whole file tells what is wrong with it, or what it is if it is no log.
            let Ok(reading) = read_whole(&bytes(&mut self.source, 0, end)?) else { break };
            let Some(progress) = &reading.progress else { break };
            if !self.goes_on_as_another_session(progress)? {
                return self.part(reading, end);
            }
            until = end * 2;
        }
        let all = bytes(&mut self.source, 0, self.length)?;
        let mut reading = read_whole(&all)?;
        if input::encoding_of(&all) != UTF_8 {
            reading.progress = None;
        }
        self.part(reading, self.length)
    }

    /// The same, from a place on. `None` if that part reaches back before the place.
    pub fn read_after(&mut self, LogPlace(progress): LogPlace, until: u64) -> Result<Option<LogPart>> {
        let end = self.end_of_record(until.max(progress.offset))?;
        let new = bytes(&mut self.source, progress.offset, end)?;
        let decoded = Decoded::new(&new, UTF_8, progress.line);
        let reading = progress.advance(decoded.input(), records::split(decoded.input()))?;
        reading.map(|reading| self.part(reading.of(&decoded), end)).transpose()
    }

    fn part(&mut self, Reading { transcript, damage, progress, .. }: Reading, end: u64) -> Result<LogPart> {
        let cursor = progress.map(|progress| cursor_at(&mut self.source, progress)).transpose()?;
        Ok(LogPart { transcript, damage: damage.notes(), cursor, end, is_last: end == self.length })
    }

    /// The end of the line that holds this byte, if a whole record follows on the next. Otherwise the end of the log,
    /// since its records may be spread over lines, or be in UTF-16.
    fn end_of_record(&mut self, byte: u64) -> Result<u64> {
        if byte >= self.length {
            return Ok(self.length);
        }
        self.source.seek(SeekFrom::Start(byte)).map_err(unreadable)?;
        let mut rest = BufReader::new((&mut self.source).take(self.length - byte));
        let end = byte + rest.skip_until(b'\n').map_err(unreadable)? as u64;
        let mut next = Vec::new();
        rest.take(MAX_RECORD_BYTES as u64).read_until(b'\n', &mut next).map_err(unreadable)?;
        let is_record = next.starts_with(b"{") && Object::parse(&String::from_utf8_lossy(&next)).is_some();
        Ok(if is_record { end } else { self.length })
    }

    /// A resumed session's file can start with its parent's records, which say nothing of the session that it is.
    fn goes_on_as_another_session(&mut self, start: &Progress) -> Result<bool> {
        let Some(field) = start.reader.lines.session_field else { return Ok(false) };
        let end = bytes(&mut self.source, self.length.saturating_sub(END_BYTES), self.length)?;
        let end = String::from_utf8_lossy(&end);
        let last = end.lines().rev().find_map(|line| Object::parse(line)?.name(field));
        // A subagent's records name its parent.
        Ok(last.is_some() && last != start.history.session && last != start.history.parent)
    }
}

fn cursor_at(source: &mut (impl Read + Seek), progress: Progress) -> Result<String> {
    Ok(to_json(&Cursor { version: VERSION, witness: witness(source, progress.offset)?, progress }))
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
