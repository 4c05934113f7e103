//! Files as people save them: encodings, limits, and errors that name a line.

use std::{borrow::Cow, fmt};

use encoding_rs::{Encoding, UTF_8};
use throughline_core::{Error, ErrorKind, Result, json::mend_surrogates};

use crate::{MAX_LOG_BYTES, MAX_NESTING, MAX_RECORD_BYTES, json};

/// JSON text, and the line of its file on which it starts.
#[derive(Clone, Copy)]
pub(crate) struct Input<'a> {
    pub text: &'a str,
    pub first_line: usize,
}

impl<'a> Input<'a> {
    pub fn new(text: &'a str) -> Self {
        Self { text, first_line: 1 }
    }

    /// Where a slice of the text starts.
    pub fn offset(&self, part: &str) -> usize {
        json::offset(self.text, part)
    }

    pub fn line(&self, offset: usize) -> usize {
        self.first_line + lines(&self.text.as_bytes()[..offset])
    }

    /// An error on the line where `part` starts.
    pub fn error(&self, part: &str, cause: impl fmt::Display) -> Error {
        error_at(self.line(self.offset(part)), cause)
    }

    /// The same, for input that is no transcript.
    pub fn stranger(&self, part: &str, cause: &str) -> Error {
        let expected =
            "expected a request with `messages`, `input` or `contents`, a list of messages, or an agent's log";
        Error::new(ErrorKind::NoTranscript, format!("line {}: {cause}; {expected}", self.line(self.offset(part))))
    }

    /// An error in the JSON that starts at `part`. serde's own words can quote the input, so only those on syntax pass.
    pub fn syntax_error(&self, part: &str, error: &serde_json::Error) -> Error {
        let words = error.to_string();
        let cause = match words.split_once(" at line ") {
            _ if error.is_eof() => "the JSON is cut off; save the file again, whole".into(),
            Some((cause, _)) if error.is_syntax() => format!("not valid JSON ({cause})"),
            _ => "expected a JSON object here".into(),
        };
        error_at(self.line(self.offset(part)) + error.line().saturating_sub(1), cause)
    }

    /// `part` stands inside this many levels.
    pub fn check_nesting(&self, part: &str, levels: usize) -> Result<()> {
        let Some(at) = json::too_deep(part, MAX_NESTING - levels) else { return Ok(()) };
        Err(self.error(&part[at..], format_args!("the JSON nests deeper than the limit of {MAX_NESTING} levels")))
    }

    pub fn check_record_size(&self, record: &str) -> Result<()> {
        if record.len() <= MAX_RECORD_BYTES {
            return Ok(());
        }
        Err(self
            .error(record, format_args!("a record is over the limit of {} MiB; shorten it", MAX_RECORD_BYTES >> 20)))
    }
}

fn lines(bytes: &[u8]) -> usize {
    memchr::memchr_iter(b'\n', bytes).count()
}

fn error_at(line: usize, cause: impl fmt::Display) -> Error {
    Error::new(ErrorKind::Input, format!("line {line}: {cause}"))
}

pub(crate) fn check_size(bytes: u64) -> Result<()> {
    if bytes <= MAX_LOG_BYTES {
        return Ok(());
    }
    Err(Error::new(ErrorKind::Input, format!("the input is over the limit of {} GiB; split it", MAX_LOG_BYTES >> 30)))
}

/// UTF-8, unless a byte order mark says otherwise.
pub(crate) fn encoding_of(file: &[u8]) -> &'static Encoding {
    Encoding::for_bom(file).map_or(UTF_8, |(encoding, _)| encoding)
}

/// The text of a file, or of a part of one.
pub(crate) struct Decoded<'a> {
    bytes: &'a [u8],
    text: Cow<'a, str>,
    first_line: usize,
    /// The first line with bytes that are not UTF-8. They read as U+FFFD.
    pub broken_line: Option<usize>,
    /// Says where a lone surrogate was mended.
    pub note: Option<String>,
}

impl<'a> Decoded<'a> {
    pub fn new(bytes: &'a [u8], encoding: &'static Encoding, first_line: usize) -> Self {
        let (text, had_errors) = encoding.decode_without_bom_handling(bytes);
        let broken_line = if had_errors && encoding == UTF_8 { broken_line(bytes, first_line) } else { None };
        let Cow::Owned(mended) = mend_surrogates(&text) else {
            return Self { bytes, text, first_line, broken_line, note: None };
        };
        let same = text.bytes().zip(mended.bytes()).take_while(|(old, new)| old == new).count();
        let line = first_line + lines(&text.as_bytes()[..same]);
        let note = format!("line {line}: a lone surrogate escape was read as U+FFFD, as is any later one");
        Self { bytes, text: mended.into(), first_line, broken_line, note: Some(note) }
    }

    pub fn input(&self) -> Input<'_> {
        Input { text: &self.text, first_line: self.first_line }
    }

    /// How many bytes of a UTF-8 file come before this offset in its text.
    pub fn bytes_before(&self, mut offset: usize) -> usize {
        let mut before = 0;
        if self.broken_line.is_some() {
            for chunk in self.bytes.utf8_chunks() {
                let decoded = chunk.valid().len() + char::REPLACEMENT_CHARACTER.len_utf8();
                let Some(rest) = offset.checked_sub(decoded) else { break };
                before += chunk.valid().len() + chunk.invalid().len();
                offset = rest;
            }
        }
        before + offset
    }
}

/// A character that is half written at the very end does not count, since the next read finds it whole.
fn broken_line(bytes: &[u8], first_line: usize) -> Option<usize> {
    let error = std::str::from_utf8(bytes).err()?;
    error.error_len()?;
    Some(first_line + lines(&bytes[..error.valid_up_to()]))
}

pub(crate) fn not_utf8(line: usize) -> Error {
    error_at(line, "the text is neither UTF-8 nor UTF-16 with a byte order mark; save it as UTF-8")
}

pub(crate) fn utf8(bytes: &[u8], first_line: usize) -> Result<&str> {
    std::str::from_utf8(bytes).map_err(|error| not_utf8(first_line + lines(&bytes[..error.valid_up_to()])))
}

/// Skips space and byte order marks, which appending to a file can leave between records.
pub(crate) fn skip_space(text: &str) -> &str {
    text.trim_start_matches([' ', '\t', '\r', '\n', '\u{feff}'])
}

/// A file's text, whether it was saved as UTF-8, or as UTF-16 with a byte order mark. Escapes of lone surrogates in it
/// become `\ufffd`.
pub fn decode(bytes: &[u8]) -> Result<Cow<'_, str>> {
    let (encoding, mark) = Encoding::for_bom(bytes).unwrap_or((UTF_8, 0));
    let decoded = Decoded::new(&bytes[mark..], encoding, 1);
    decoded.broken_line.map_or(Ok(decoded.text), |line| Err(not_utf8(line)))
}
