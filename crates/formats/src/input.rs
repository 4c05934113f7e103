//! Files as people save them: encodings, limits, and errors that name a line.

use std::{borrow::Cow, fmt};

use encoding_rs::{Encoding, UTF_16BE, UTF_16LE};
use throughline_core::{Error, ErrorKind, Result, internal::mend_surrogates};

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

/// The encoding, if it is UTF-16. The first release also read files without a byte order mark, which is more than
/// encoding_rs can tell: JSON starts with ASCII, so a zero byte shows the order.
pub(crate) fn utf16(bytes: &[u8]) -> Option<&'static Encoding> {
    match bytes {
        [0xFF, 0xFE, ..] | [1..=0x7F, 0, ..] => Some(UTF_16LE),
        [0xFE, 0xFF, ..] | [0, 1..=0x7F, ..] => Some(UTF_16BE),
        _ => None,
    }
}

/// The text of a file, or of the part of a UTF-8 file that starts on `first_line`, where every byte keeps its offset.
pub(crate) fn decode_from<'a>(bytes: &'a [u8], first_line: usize, notes: &mut Vec<String>) -> Result<Cow<'a, str>> {
    let text = match utf16(bytes) {
        // A unit that is half written at the very end is left for the next read.
        Some(encoding) => encoding.decode_without_bom_handling(&bytes[..bytes.len() / 2 * 2]).0,
        None => Cow::Borrowed(utf8(bytes, first_line)?),
    };
    let Cow::Owned(mended) = mend_surrogates(&text) else { return Ok(text) };
    let same = text.bytes().zip(mended.bytes()).take_while(|(old, new)| old == new).count();
    let line = first_line + lines(&text.as_bytes()[..same]);
    notes.push(format!("line {line}: a lone surrogate escape was read as U+FFFD, as is any later one"));
    Ok(mended.into())
}

/// A character that is half written at the very end is left for the next read.
pub(crate) fn utf8(bytes: &[u8], first_line: usize) -> Result<&str> {
    std::str::from_utf8(bytes).or_else(|error| {
        let valid = &bytes[..error.valid_up_to()];
        let whole = std::str::from_utf8(valid).ok().filter(|_| error.error_len().is_none());
        whole.ok_or_else(|| error_at(first_line + lines(valid), "the text is not UTF-8 or UTF-16; save it as UTF-8"))
    })
}

/// Skips space and byte order marks, which appending to a file can leave between records.
pub(crate) fn skip_space(text: &str) -> &str {
    text.trim_start_matches([' ', '\t', '\r', '\n', '\u{feff}'])
}

/// A file's text, whether it was saved as UTF-8, with or without a BOM, or as UTF-16.
pub fn decode(bytes: &[u8]) -> Result<Cow<'_, str>> {
    let text = decode_from(bytes, 1, &mut Vec::new())?;
    Ok(if text.starts_with('\u{feff}') { text.trim_start_matches('\u{feff}').to_owned().into() } else { text })
}
