//! What went wrong with logs, kept for `doctor`, since nobody sees what a hook prints.

use std::{
    cmp::Reverse,
    fs,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};
use throughline_core::{digest, json::to_json};

/// In the home: a file for each log that has trouble.
const FOLDER: &str = "log-troubles";
/// A log's notes past this many are dropped.
const NOTES_KEPT: usize = 20;

/// It holds no conversation text.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Trouble {
    pub log: String,
    /// The damage that its archiving went past.
    pub damage: Vec<String>,
    /// Why it could not be archived when an agent last asked for that.
    pub failure: Option<String>,
}

/// The troubles of one home. They only inform `doctor`, so a failure to keep them stops nothing.
pub struct Troubles {
    folder: PathBuf,
}

impl Troubles {
    pub fn in_home(home: &Path) -> Self {
        Self { folder: home.join(FOLDER) }
    }

    /// A part of the log was read. If it is the first, what was known of the log may no longer be true.
    pub(super) fn note_read(&self, log: &Path, damage: &[String], is_start: bool) {
        self.change(log, |trouble| {
            trouble.failure = None;
            trouble.damage.retain(|known| !is_start && !damage.contains(known));
            trouble.damage.extend_from_slice(damage);
            trouble.damage.truncate(NOTES_KEPT);
        });
    }

    pub fn note_failure(&self, log: &Path, error: &anyhow::Error) {
        self.change(log, |trouble| trouble.failure = Some(format!("{error:#}")));
    }

    /// Those of the logs that still exist, the newest first.
    pub fn all(&self) -> Vec<Trouble> {
        let mut files: Vec<_> = fs::read_dir(&self.folder).into_iter().flatten().flatten().collect();
        files.sort_by_cached_key(|file| Reverse(file.metadata().and_then(|metadata| metadata.modified()).ok()));
        let mut troubles = Vec::new();
        for file in files {
            match read(&file.path()) {
                Some(trouble) if Path::new(&trouble.log).exists() => troubles.push(trouble),
                _ => drop(fs::remove_file(file.path())),
            }
        }
        troubles
    }

    fn change(&self, log: &Path, change: impl FnOnce(&mut Trouble)) {
        let Ok(log) = log.canonicalize() else { return };
        let log = log.to_string_lossy().into_owned();
        let file = self.folder.join(digest(&log));
        let before = read(&file).unwrap_or(Trouble { log, ..Trouble::default() });
        let mut trouble = before.clone();
        change(&mut trouble);
        if trouble == before {
            return;
        }
        if trouble.damage.is_empty() && trouble.failure.is_none() {
            fs::remove_file(file).ok();
        } else {
            // The home itself is left to the store, which makes it private.
            fs::create_dir(&self.folder).ok();
            fs::write(file, to_json(&trouble)).ok();
        }
    }
}

fn read(file: &Path) -> Option<Trouble> {
    serde_json::from_slice(&fs::read(file).ok()?).ok()
}
