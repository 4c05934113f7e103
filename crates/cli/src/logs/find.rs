//! Where logs are.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail};

use super::Log;

/// In a folder, only these are taken for logs, compressed or not.
const LOG_ENDINGS: &[&str] = &[".jsonl", ".json", ".traj", "state.db", "opencode.db"];
/// Codex files its logs by day under the first of these, and moves those that the user archives to the second.
const CODEX_FOLDERS: [&str; 2] = ["sessions", "archived_sessions"];
const SUBAGENTS: &str = "subagents";

/// The path itself, or a folder's logs: each level before the next, so that a session comes before its subagents.
pub fn found_at(path: &Path) -> Result<Vec<Log>> {
    if !path.is_dir() {
        return Ok(vec![Log::named(path)]);
    }
    let mut folders = vec![path.to_owned()];
    let mut logs = BTreeSet::new();
    while let Some(folder) = folders.pop() {
        for entry in std::fs::read_dir(&folder).with_context(|| format!("cannot list {}", folder.display()))? {
            let entry = entry?;
            let name = plain_name(&entry.path()).to_lowercase();
            // A link to a folder is not followed, since it could lead in a circle.
            if entry.file_type()?.is_dir() {
                folders.push(entry.path());
            } else if LOG_ENDINGS.iter().any(|ending| name.ends_with(ending)) && !name.starts_with("._") {
                logs.insert((entry.path().components().count(), name.starts_with("agent-"), entry.path()));
            }
        }
    }
    if logs.is_empty() {
        bail!("holds no logs; their names end in {}, with or without .zst", LOG_ENDINGS.join(", "));
    }
    Ok(logs.into_iter().map(|(.., path)| Log { path, was_in_folder: true }).collect())
}

/// A file's name before it was compressed.
fn plain_name(path: &Path) -> String {
    let is_compressed = path.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("zst"));
    let name = if is_compressed { path.file_stem() } else { path.file_name() };
    name.unwrap_or_default().to_string_lossy().into_owned()
}

/// The log of the session `id`, in the folders of the agent that wrote the log at `near`.
pub(super) fn log_of(id: &str, near: &Path) -> Option<PathBuf> {
    let is_codex_log = near.file_name()?.to_string_lossy().starts_with("rollout-");
    let codex_folder = near.ancestors().find(|folder| CODEX_FOLDERS.iter().any(|name| folder.ends_with(name)));
    let candidates: Vec<PathBuf> = match codex_folder.filter(|_| is_codex_log) {
        Some(folder) => {
            let logs = CODEX_FOLDERS.iter().filter_map(|name| found_at(&folder.with_file_name(name)).ok());
            logs.flatten().map(|log| log.path).collect()
        }
        None => std::fs::read_dir(session_folder(near).parent()?).ok()?.flatten().map(|entry| entry.path()).collect(),
    };
    candidates.into_iter().find(|path| path != near && is_log_of(id, path))
}

/// Hosts name a log by its session, some with a time before that.
fn is_log_of(id: &str, path: &Path) -> bool {
    let name = plain_name(path);
    let stem = name.strip_suffix(".jsonl");
    stem.and_then(|stem| stem.strip_suffix(id)).is_some_and(|time| time.is_empty() || time.ends_with(['-', '_']))
}

/// Where Claude Code keeps the files of the session that a log, or a subagent's log, belongs to.
pub(super) fn session_folder(log: &Path) -> PathBuf {
    // A workflow's subagents are two folders further down.
    let subagents = log.ancestors().skip(1).take(3).find(|folder| folder.ends_with(SUBAGENTS));
    subagents
        .and_then(Path::parent)
        .map_or_else(|| log.with_file_name(plain_name(log)).with_extension(""), Path::to_owned)
}

/// The logs of the subagents of a session of Claude Code.
pub fn subagent_logs(log: &Path) -> Vec<Log> {
    let folder = session_folder(log).join(SUBAGENTS);
    let mut logs = if folder.is_dir() { found_at(&folder).unwrap_or_default() } else { Vec::new() };
    logs.retain(|log| plain_name(&log.path).ends_with(".jsonl"));
    logs
}

/// The log of one of them.
pub fn subagent_log(log: &Path, agent: &str) -> Option<Log> {
    subagent_logs(log).into_iter().find(|log| is_log_of(agent, &log.path))
}
