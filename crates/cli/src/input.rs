//! The one way to open a transcript: a file or stdin, plain or compressed with zstd.

use std::{
    fs::File,
    io::{self, BufRead, BufReader, Cursor, Read, Seek},
    path::Path,
};

use anyhow::{Context, Result, bail, ensure};
use throughline_core::Transcript;
use throughline_formats::MAX_LOG_BYTES;
use throughline_hosts::log::log_buffer;

use crate::logs;

pub const SQLITE_HEADER: &[u8] = b"SQLite format 3\0";
/// The first bytes of files that hold a transcript in a form that we do not open, and what to do about them.
const NOT_OPENED: &[(&[u8], &str)] = &[
    (SQLITE_HEADER, "is an agent's database, which only `throughline ingest` reads; export a session from it"),
    (b"\x1f\x8b", "is compressed with gzip; unpack it, or compress it with zstd"),
    (b"\xfd7zXZ", "is compressed with xz; unpack it, or compress it with zstd"),
    (b"PK\x03\x04", "is a zip archive; unpack it"),
];

pub fn is_stdin(path: &Path) -> bool {
    path == Path::new("-")
}

/// How errors and notes name the input.
pub fn name(path: &Path) -> String {
    if is_stdin(path) { "stdin".to_owned() } else { path.display().to_string() }
}

pub fn transcript(path: &Path) -> Result<Transcript> {
    let read = || -> Result<Transcript> {
        let (content, notes) = logs::with_inherited(path)?;
        let mut transcript = throughline_formats::read(&content.into_bytes(u64::MAX)?)?;
        transcript.notes.extend(notes);
        Ok(transcript)
    };
    let mut transcript = read().with_context(|| name(path))?;
    transcript.notes.iter_mut().for_each(|note| *note = format!("{}: {note}", name(path)));
    Ok(transcript)
}

/// What an input holds, which is within the limit. A plain file stays on disk, so that it can be read in parts.
pub enum Content {
    File(File),
    Bytes(Vec<u8>),
}

pub fn open(path: &Path) -> Result<Content> {
    let mut content = open_as_it_is(path)?;
    if is_zstd(&content.start(4)?) {
        content = Content::Bytes(expand(&mut content)?);
    }
    let start = content.start(SQLITE_HEADER.len() as u64)?;
    if let Some((_, refusal)) = NOT_OPENED.iter().find(|(header, _)| start.starts_with(header)) {
        bail!(*refusal);
    }
    Ok(content)
}

fn open_as_it_is(path: &Path) -> Result<Content> {
    if is_stdin(path) {
        let redirected = std::fs::metadata("/dev/stdin").ok().filter(|metadata| metadata.is_file());
        return Ok(Content::Bytes(read_all(io::stdin().lock(), redirected.map_or(0, |file| file.len()))?));
    }
    let file = File::open(path).context("cannot be opened")?;
    let metadata = file.metadata()?;
    ensure!(!metadata.is_dir(), "is a folder; name one file, or archive the folder with `throughline ingest`");
    check_size(metadata.len())?;
    Ok(if metadata.is_file() { Content::File(file) } else { Content::Bytes(read_all(file, 0)?) })
}

pub fn check_size(bytes: u64) -> Result<()> {
    ensure!(bytes <= MAX_LOG_BYTES, "holds more than the limit of {} GiB; split the log", MAX_LOG_BYTES >> 30);
    Ok(())
}

fn read_all(source: impl Read, expected: u64) -> Result<Vec<u8>> {
    check_size(expected)?;
    let mut bytes = log_buffer(expected)?;
    let mut source = source.take(MAX_LOG_BYTES + 1);
    let read = source.read_to_end(&mut bytes);
    if read.as_ref().is_err_and(|error| error.kind() == io::ErrorKind::OutOfMemory) {
        // More memory is no remedy for a stream that is over the limit.
        io::copy(&mut source, &mut io::sink()).ok();
    }
    check_size(MAX_LOG_BYTES + 1 - source.limit())?;
    read.context("cannot be read")?;
    Ok(bytes)
}

/// A frame of data, or one to skip, which `pzstd` writes first.
fn is_zstd(start: &[u8]) -> bool {
    matches!(start, [0x28, 0xB5, 0x2F, 0xFD] | [0x50..=0x5F, 0x2A, 0x4D, 0x18])
}

/// A few kilobytes can expand to any size, so that is measured before any memory is taken.
fn expand(compressed: &mut Content) -> Result<Vec<u8>> {
    let mut measured = zstd::Decoder::with_buffer(compressed.reader()?)?.take(MAX_LOG_BYTES + 1);
    let size = io::copy(&mut measured, &mut io::sink()).context("is not a whole zstd file; copy it again")?;
    drop(measured);
    read_all(zstd::Decoder::with_buffer(compressed.reader()?)?, size)
}

impl Content {
    /// Reads from the start.
    fn reader(&mut self) -> io::Result<Box<dyn BufRead + '_>> {
        Ok(match self {
            Self::File(file) => {
                file.rewind()?;
                Box::new(BufReader::new(file))
            }
            Self::Bytes(bytes) => Box::new(bytes.as_slice()),
        })
    }

    fn start(&mut self, length: u64) -> Result<Vec<u8>> {
        read_all(self.reader()?.take(length), 0)
    }

    /// With its line break, and of at most this many bytes.
    pub fn first_line(&mut self, limit: u64) -> Result<Vec<u8>> {
        let mut line = Vec::new();
        self.reader()?.take(limit).read_until(b'\n', &mut line).context("cannot be read")?;
        Ok(line)
    }

    /// At most this many bytes from the start.
    pub fn into_bytes(self, limit: u64) -> Result<Vec<u8>> {
        match self {
            Self::File(mut file) => {
                file.rewind()?;
                let size = file.metadata()?.len().min(limit);
                read_all(file.take(limit), size)
            }
            Self::Bytes(mut bytes) => {
                bytes.truncate(usize::try_from(limit).unwrap_or(usize::MAX));
                Ok(bytes)
            }
        }
    }

    pub fn into_seekable(self) -> Box<dyn Seekable> {
        match self {
            Self::File(file) => Box::new(file),
            Self::Bytes(bytes) => Box::new(Cursor::new(bytes)),
        }
    }
}

pub trait Seekable: Read + Seek + Send {}

impl<T: Read + Seek + Send> Seekable for T {}
