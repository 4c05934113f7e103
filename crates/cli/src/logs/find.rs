//! Where logs are.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail};
use throughline_hosts::{Host, files::plain_name};

use super::Log;

/// In a folder, only these and agents' databases are taken for logs, compressed or not.
const LOG_ENDINGS: [&str; 3] = [".jsonl", ".json", ".traj"];

/// The path itself, or a folder's logs: each level before the next, so that a session comes before its subagents.
pub fn found_at(path: &Path) -> Result<Vec<Log>> {
    if !path.is_dir() {
        return Ok(vec![Log::named(path)]);
    }
    let databases = throughline_hosts::ALL.iter().filter_map(|host| Some(host.files.database.as_ref()?.name));
    let endings: Vec<&str> = LOG_ENDINGS.into_iter().chain(databases).collect();
    let mut folders = vec![path.to_owned()];
    let mut logs = BTreeSet::new();
    while let Some(folder) = folders.pop() {
        for entry in std::fs::read_dir(&folder).with_context(|| format!("cannot list {}", folder.display()))? {
            let entry = entry?;
            let name = plain_name(&entry.path()).to_lowercase();
            // A link to a folder is not followed, since it could lead in a circle.
            if entry.file_type()?.is_dir() {
                folders.push(entry.path());
            } else if endings.iter().any(|ending| name.ends_with(ending)) && !name.starts_with("._") {
                logs.insert((entry.path().components().count(), name.starts_with("agent-"), entry.path()));
            }
        }
    }
    if logs.is_empty() {
        bail!("holds no logs; their names end in {}, with or without .zst", endings.join(", "));
    }
    Ok(logs.into_iter().map(|(.., path)| Log { path, was_in_folder: true }).collect())
}

/// The log of the session `id`, in the folders of the agent that wrote the log at `near`.
pub(super) fn log_of(host: &Host, id: &str, near: &Path) -> Option<PathBuf> {
    let folders = (host.files.parent_folders)(near);
    let entries = folders.iter().filter_map(|folder| folder.read_dir().ok()).flatten().flatten();
    entries.map(|entry| entry.path()).find(|path| path != near && is_log_of(id, path))
}

/// Hosts name a log by its session, some with a time before that.
fn is_log_of(id: &str, path: &Path) -> bool {
    let name = plain_name(path);
    let stem = name.strip_suffix(".jsonl");
    stem.and_then(|stem| stem.strip_suffix(id)).is_some_and(|time| time.is_empty() || time.ends_with(['-', '_']))
}

/// The logs of a session's subagents.
pub fn subagent_logs(host: &Host, log: &Path) -> Vec<Log> {
    let Some(folder) = (host.files.subagents)(log) else { return Vec::new() };
    let mut logs = if folder.is_dir() { found_at(&folder).unwrap_or_default() } else { Vec::new() };
    logs.retain(|log| plain_name(&log.path).ends_with(".jsonl"));
    logs
}

/// The log of one of them.
pub fn subagent_log(host: &Host, log: &Path, agent: &str) -> Option<Log> {
    subagent_logs(host, log).into_iter().find(|log| is_log_of(agent, &log.path))
}
