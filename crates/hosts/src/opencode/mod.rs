//! opencode.

mod database;
mod log;

use std::path::{Path, PathBuf};

use serde_json::Value;
use throughline_core::{Message, ToolResult};

use crate::{
    Host,
    files::{Files, Spill, named_by, named_or},
    install::{Installation, Setup, Step},
    wordings::Wordings,
};

pub static HOST: Host = Host {
    name: "opencode",
    program: "opencode",
    folder: || {
        named_by("OPENCODE_CONFIG_DIR").or_else(|| Some(named_or("XDG_CONFIG_HOME", ".config")?.join("opencode")))
    },
    session_variable: None,
    log: log::FORM,
    files: Files {
        spill: Some(Spill { folder: spill_folder, file_of }),
        database: Some(database::DATABASE),
        ..Files::NONE
    },
    wordings: Wordings {
        file_headings: &["Instructions from: "],
        around_folder: &[("Working directory: ", '\n')],
        failed: &[log::INTERRUPTED, "The user rejected permission to use this specific tool call"],
        edited: &[("Edit applied successfully", ""), ("Wrote file successfully", "")],
        reading_tools: &["read", "grep", "glob", "list", "webfetch", "question", "skill"],
        skill_tools: &["skill"],
        ..Wordings::NONE
    },
    requests: None,
    hooks: None,
    installation: Some(Installation {
        settings: None,
        steps,
        switched_off: |_| None,
        gateway: None,
        one_run: None,
        compacts_early: true,
        // Only a fork of the session could ask, and that runs the calls that its model makes.
        asks_for_notes: false,
    }),
};

fn steps(setup: &Setup<'_>) -> Vec<Step> {
    let mut steps = setup.typescript_in(&setup.folder.join("plugins"), "throughline/shared");
    // Its screen loads only the modules that are listed.
    let module = "./plugins/throughline/opencode/screen.ts";
    steps.push(Step::append(&setup.folder.join("tui.json"), &["plugin"], module.into()));
    steps
}

/// It is beside the database. An export can be anywhere.
fn spill_folder(source: Option<&Path>) -> Option<PathBuf> {
    let data = match source {
        Some(database) if database.extension().is_some_and(|ending| ending == "db") => database.with_file_name(""),
        _ => named_or("XDG_DATA_HOME", ".local/share")?.join("opencode"),
    };
    Some(data.canonicalize().unwrap_or(data).join("tool-output"))
}

/// All of its sessions share the folder, so a result's own words must not name the file.
fn file_of(message: &Message, result: &ToolResult) -> Option<(String, String)> {
    let extra: Value = serde_json::from_str(message.provenance().extra.as_deref()?).ok()?;
    // After a command's output, it tells here of a timeout or an abort. The file lacks that.
    let remarks = result.text.rfind("\n\n<shell_metadata>\n").map_or("", |at| &result.text[at..]);
    Some((extra["outputPaths"][&result.call_id].as_str()?.to_owned(), remarks.to_owned()))
}
