//! Reads many logs to measure them, and stores nothing.

use std::{
    collections::HashSet,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use throughline_core::Transcript;

use super::{Log, found_at};
use crate::{input, output};

/// More than this many skipped files are only counted.
const SKIPS_SHOWN: usize = 5;

/// A log, and the size of its file.
pub struct Surveyed {
    log: Log,
    pub bytes: u64,
}

impl Surveyed {
    pub fn path(&self) -> &Path {
        &self.log.path
    }

    /// Its history. `None` for the other JSON that agents keep beside their logs.
    pub fn read(&self) -> Result<Option<Transcript>> {
        match input::transcript(&self.log.path) {
            Err(error) if self.log.is_stray(&error) => Ok(None),
            read => read.map(Some),
        }
    }
}

/// Each log at these paths once, the largest first.
pub fn logs_at(paths: &[PathBuf]) -> Result<Vec<Surveyed>> {
    let mut seen = HashSet::new();
    let mut logs = Vec::new();
    for path in paths {
        path.metadata().with_context(|| format!("cannot open {}", path.display()))?;
        for log in found_at(path).with_context(|| path.display().to_string())? {
            if seen.insert(log.path.canonicalize().unwrap_or_else(|_| log.path.clone())) {
                logs.push(Surveyed { bytes: log.path.metadata().map_or(0, |file| file.len()), log });
            }
        }
    }
    logs.sort_by_key(|log| std::cmp::Reverse(log.bytes));
    Ok(logs)
}

/// The folders in which this user's agents have logs.
pub fn agents_folders() -> Vec<PathBuf> {
    let all =
        throughline_hosts::ALL.iter().filter_map(|host| Some((host.files.log_folders)(&(host.folder)()?))).flatten();
    all.filter(|folder| folder.is_dir() && found_at(folder).is_ok()).collect()
}

pub fn note_skipped(errors: &[anyhow::Error]) {
    for error in errors.iter().take(SKIPS_SHOWN) {
        output::note(format_args!("skipped {error:#}"));
    }
    if errors.len() > SKIPS_SHOWN {
        output::note(format_args!("and skipped {} more", errors.len() - SKIPS_SHOWN));
    }
}

pub fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}
