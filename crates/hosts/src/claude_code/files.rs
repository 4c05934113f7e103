//! Beside a session's log stands a folder of its name, with its subagents' logs and its large results.

use std::path::{Path, PathBuf};

use throughline_core::{Message, ToolResult};

use crate::files::{Files, Spill, folder_of, plain_name};

const SUBAGENTS: &str = "subagents";

pub(super) const FILES: Files = Files {
    log_folders: |folder| vec![folder.join("projects")],
    parent_folders: |log| folder_of(&session_folder(log)),
    subagents: |log| Some(session_folder(log).join(SUBAGENTS)),
    spill: Some(Spill { folder: |log| Some(session_folder(log?).join("tool-results")), file_of }),
    ..Files::NONE
};

/// That of the session that a log, or a subagent's log, belongs to.
fn session_folder(log: &Path) -> PathBuf {
    // A workflow's subagents are two folders further down.
    match log.ancestors().skip(1).take(3).find(|folder| folder.ends_with(SUBAGENTS)).and_then(Path::parent) {
        Some(folder) => folder.to_owned(),
        None => log.with_file_name(plain_name(log)).with_extension(""),
    }
}

fn file_of(_: &Message, result: &ToolResult) -> Option<(String, String)> {
    let first_line = result.text.strip_prefix("<persisted-output>")?.trim_start().lines().next()?;
    Some((first_line.split_once("saved to: ")?.1.trim_end().to_owned(), String::new()))
}
