//! Reads a file, or stdin for `-`.

use std::{fs::File, io::Read, path::Path};

use anyhow::{Context, Result, bail};
use throughline_core::{Transcript, internal::log_buffer};
use throughline_formats::MAX_LOG_BYTES;

pub fn is_stdin(path: &Path) -> bool {
    path == Path::new("-")
}

/// How errors and notes name the input.
pub fn name(path: &Path) -> String {
    if is_stdin(path) { "stdin".to_owned() } else { path.display().to_string() }
}

pub fn transcript(path: &Path) -> Result<Transcript> {
    let read = || Ok(throughline_formats::read(&bytes(path)?)?);
    let mut transcript = read().map_err(|error: anyhow::Error| error.context(name(path)))?;
    transcript.notes.iter_mut().for_each(|note| *note = format!("{}: {note}", name(path)));
    Ok(transcript)
}

fn bytes(path: &Path) -> Result<Vec<u8>> {
    let (source, size): (Box<dyn Read>, u64) = if is_stdin(path) {
        (Box::new(std::io::stdin().lock()), size_of_stdin())
    } else {
        let file = File::open(path).context("cannot be opened")?;
        let metadata = file.metadata()?;
        if metadata.is_dir() {
            bail!("is a folder; name one file, or archive the folder with `throughline ingest`");
        }
        (Box::new(file), metadata.len())
    };
    if size > MAX_LOG_BYTES {
        bail!("is larger than the limit of {} GiB; split the log", MAX_LOG_BYTES >> 30);
    }
    let mut bytes = log_buffer(size)?;
    // One byte more, so that the reader can tell a stream that is too long.
    source.take(MAX_LOG_BYTES + 1).read_to_end(&mut bytes).context("cannot be read")?;
    Ok(bytes)
}

/// 0 unless it is redirected from a file.
fn size_of_stdin() -> u64 {
    std::fs::metadata("/dev/stdin").map_or(0, |metadata| if metadata.is_file() { metadata.len() } else { 0 })
}
