//! What a log's reader went past. A log keeps growing, so one bad line must not cost all that follows it.
//!
//! A crash can tear a line of a host's log, and the host then writes on. So the rest of the log is read, with a note.
//!
//! - A line that is cut off, is no JSON, or is a run of NULs: It is left out. A whole record at its end is read.
//! - Bytes that are not UTF-8: They read as U+FFFD.
//! - A whole record that is over a limit, or holds no valid message: `ingest`, hooks and plugins leave it out. The
//!   other commands refuse the file.
//!
//! In any other file, damage is an error that names the line.

use throughline_core::Error;

use crate::input::Input;

/// Places past this many are only counted.
const PLACES_NAMED: usize = 10;

#[derive(Default)]
pub(crate) struct Damage {
    notes: Vec<String>,
    places: usize,
    /// What is wrong at the first place, for a file that turns out to be no host's log.
    first: Option<Error>,
    /// The first record that is whole, and that we cannot take.
    pub refusal: Option<String>,
}

impl Damage {
    /// A line that is no JSON.
    pub fn torn(&mut self, input: Input<'_>, line: &str, error: impl FnOnce() -> Error) {
        self.first.get_or_insert_with(error);
        self.add(|| format!("line {}: a damaged record was left out", input.line(input.offset(line))));
    }

    /// A record that is over a limit, or holds no valid message.
    pub fn refused(&mut self, error: impl FnOnce() -> Error) {
        if self.refusal.is_some() {
            return self.add(|| left_out(&error()));
        }
        let error = error();
        self.add(|| left_out(&error));
        self.refusal = Some(error.to_string());
        self.first.get_or_insert(error);
    }

    pub fn not_utf8(&mut self, line: usize) {
        self.add(|| format!("line {line}: bytes that are not UTF-8 were read as U+FFFD, as are any later ones"));
    }

    /// Counting lines takes time, so a note is written only if it is kept.
    fn add(&mut self, note: impl FnOnce() -> String) {
        self.places += 1;
        if self.places <= PLACES_NAMED {
            self.notes.push(note());
        }
    }

    /// Fails if there is any.
    pub fn forbid(&mut self) -> Result<(), Error> {
        self.first.take().map_or(Ok(()), Err)
    }

    pub fn notes(&self) -> Vec<String> {
        let more = self.places - self.notes.len();
        let rest = (more > 0).then(|| format!("and {more} more damaged records were left out"));
        self.notes.iter().cloned().chain(rest).collect()
    }
}

fn left_out(error: &Error) -> String {
    format!("{error} (the record was left out)")
}
