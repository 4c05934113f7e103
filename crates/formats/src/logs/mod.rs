//! Hosts' logs of one JSON record a line.

pub(crate) mod cursor;
mod damage;
mod records;

use std::collections::HashSet;

use serde::{Deserialize, Serialize};
use throughline_core::{Result, Transcript};
use throughline_hosts::{
    ALL,
    log::{Form, History, LineReader, Record, Refusal, Replayed, Stop},
};

use self::{damage::Damage, records::Split};
use crate::{
    Formats,
    input::{Decoded, Input},
    json::Object,
    recognise::{self, unread},
};

/// A host's log shows itself within this many lines, even if the first are damaged.
const OPENING_LINES: usize = 8;

/// Whether a record starts a log that is read whole.
pub(crate) fn is_header(record: &Object<'_>) -> bool {
    ALL.iter().any(|host| matches!(host.log, Form::Revised { is_header, .. } if is_header(record)))
}

/// Whether a host wrote this as a record of its log, and not as a part of one.
fn is_hosts(record: &Object<'_>) -> bool {
    let is_dated = record.has("type") && record.has("timestamp");
    is_dated || is_header(record) || record.has("$set") || LineReader::for_record(record).is_some()
}

/// Whether a text that has damage is a host's log. Any other file is refused for it.
pub(crate) fn opens_as_hosts(text: &str) -> bool {
    let lines = text.lines().filter(|line| !line.trim().is_empty()).take(OPENING_LINES);
    lines.flat_map(records::records_after_tear).any(|record| is_hosts(&record.fields))
}

/// A file or a part of a log, read.
pub(crate) struct Reading {
    pub transcript: Transcript,
    pub damage: Damage,
    /// For a log that can be read on.
    progress: Option<Progress>,
    /// Where in the text that would be.
    end: usize,
}

impl From<Transcript> for Reading {
    fn from(transcript: Transcript) -> Self {
        Self { transcript, damage: Damage::default(), progress: None, end: 0 }
    }
}

impl Reading {
    /// Adds what only the bytes behind the text tell.
    pub fn of(mut self, decoded: &Decoded<'_>) -> Self {
        if let Some(progress) = &mut self.progress {
            progress.offset += decoded.bytes_before(self.end) as u64;
            progress.line = decoded.input().line(self.end);
        }
        if let Some(line) = decoded.broken_line {
            self.damage.not_utf8(line);
        }
        self.transcript.notes.splice(0..0, decoded.note.iter().cloned().chain(self.damage.notes()));
        self
    }
}

/// How far a log was read, and what reading on needs.
#[derive(Debug, Serialize, Deserialize)]
struct Progress {
    /// The end of the last whole record or damaged line.
    offset: u64,
    line: usize,
    reader: LineReader,
    history: History,
}

/// Reads a log from its start.
pub(crate) fn read(input: Input<'_>) -> Result<Reading> {
    let mut split = records::split(input);
    let records = &split.records;
    if let Some(mut transcript) = replay(input, records, &mut split.damage)? {
        transcript.notes.extend(split.unfinished);
        return Ok(Reading { damage: split.damage, ..transcript.into() });
    }
    if let Some(reader) = records.iter().find_map(|record| LineReader::for_record(&record.fields)) {
        return from_start(reader, input, split);
    }
    split.damage.forbid()?;
    if !records.iter().any(|record| recognise::may_be_message(&record.fields)) {
        return Err(input.stranger(records.first().map_or(input.text, |record| record.raw), "not a known transcript"));
    }
    let elements: Vec<_> = records.iter().map(|record| record.raw).collect();
    let mut transcript = recognise::bare_list(input, &elements)?;
    transcript.notes.extend(split.unfinished);
    Ok(transcript.into())
}

/// Reads a log whose records were gathered into one JSON list. `None` if the list is no log.
pub(crate) fn read_gathered(input: Input<'_>, elements: &[&str]) -> Result<Option<Transcript>> {
    let records = elements.iter().filter_map(|&raw| Some(Record { raw, fields: Object::parse(raw)? }));
    // A list of messages shows itself at once, by a role.
    let mut opening = records.clone().take_while(|record| !record.fields.has("role"));
    let mut damage = Damage::default();
    let mut reading = if opening.clone().any(|record| is_header(&record.fields))
        && let Some(transcript) = replay(input, &records.clone().collect::<Vec<_>>(), &mut damage)?
    {
        Reading { damage, ..transcript.into() }
    } else if let Some(reader) = opening.find_map(|record| LineReader::for_record(&record.fields)) {
        elements.iter().try_for_each(|raw| input.check_record_size(raw))?;
        from_start(reader, input, Split { records: records.collect(), ..Split::default() })?
    } else {
        return Ok(None);
    };
    reading.damage.forbid()?;
    Ok(Some(reading.transcript))
}

/// Reads a log whose later records can change earlier ones. `None` if it is no such log.
fn replay(input: Input<'_>, records: &[Record<'_>], damage: &mut Damage) -> Result<Option<Transcript>> {
    for host in ALL {
        if let Form::Revised { claims, read, .. } = host.log
            && records.iter().any(|record| claims(&record.fields))
        {
            let Replayed { mut transcript, refused, unknown } = read(records, &Formats);
            for Refusal(raw, cause) in refused {
                damage.refused(|| input.error(raw, cause));
            }
            transcript.host = Some(host.name.into());
            let unknown: Vec<_> = unknown.iter().map(|record| (record.raw, &record.fields)).collect();
            unread::check_log(input, &transcript, &unknown)?;
            transcript.notes.extend(unread::note_on(input, unknown, true));
            return Ok(Some(transcript));
        }
    }
    Ok(None)
}

fn from_start(reader: LineReader, input: Input<'_>, split: Split<'_>) -> Result<Reading> {
    let progress = Progress { offset: 0, line: 1, reader, history: History::default() };
    Ok(progress.advance(input, split)?.expect("a log that is read from its start has no earlier part"))
}

impl Progress {
    /// Reads the records that follow. `None` if they need the earlier part.
    fn advance(mut self, input: Input<'_>, split: Split<'_>) -> Result<Option<Reading>> {
        let Split { records, end, mut damage, unfinished } = split;
        let is_whole_log = !self.history.resumed;
        let mut silent = Vec::new();
        let mut known_types = HashSet::from(["user".into(), "assistant".into(), "message".into()]);
        for Record { raw, fields } in &records {
            let before = self.history.messages.len();
            match self.reader.reader.record(fields, &mut self.history, &Formats) {
                Ok(()) => {}
                Err(Stop::NeedsAll) => return Ok(None),
                Err(Stop::Invalid(cause)) => damage.refused(|| input.error(raw, cause)),
            }
            if !self.history.messages.iter().skip(before).any(unread::says_something) {
                silent.push((*raw, fields));
            } else {
                known_types.insert(fields.kind());
            }
        }
        let mut transcript = self.history.finish(self.reader.reader.format());
        transcript.host = Some(self.reader.host.into());
        transcript.notes.extend(unfinished);
        if is_whole_log {
            if transcript.messages.is_empty() {
                damage.forbid()?;
            }
            unread::check_log(input, &transcript, &silent)?;
            silent.retain(|(_, fields)| !known_types.contains(&fields.kind()));
            transcript.notes.extend(unread::note_on(input, silent, false));
        }
        Ok(Some(Reading { transcript, damage, progress: Some(self), end }))
    }
}
