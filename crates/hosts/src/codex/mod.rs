//! Codex.

mod log;
mod requests;

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::{
    Host,
    files::{Base, Files, folder_of, folders_in, named_or},
    hooks::{self, Hooks},
    install::{Installation, NAME, Setup, Step, skill_file},
    wordings::Wordings,
};

const SETTINGS: &str = "config.toml";
/// It files its logs by day under the first of these, and moves those that the user archives to the second.
const LOG_FOLDERS: [&str; 2] = ["sessions", "archived_sessions"];

pub static HOST: Host = Host {
    name: "codex",
    program: "codex",
    folder: || named_or("CODEX_HOME", ".codex"),
    session_variable: Some("CODEX_THREAD_ID"),
    log: log::FORM,
    files: Files {
        log_folders: |folder| LOG_FOLDERS.map(|name| folder.join(name)).into(),
        parent_folders,
        base,
        ..Files::NONE
    },
    wordings: WORDINGS,
    requests: Some(requests::REQUESTS),
    hooks: Some(Hooks {
        events: &[hooks::SESSION_START, hooks::PROMPT, hooks::BEFORE_COMPACTION, hooks::SESSION_END, "SubagentStop"],
        approval: Some("open /hooks in it and trust them"),
        calling_session: Some("/x-codex-turn-metadata/thread_id"),
        checkpoint_room: Some(30_000),
    }),
    installation: Some(Installation {
        settings: Some(SETTINGS),
        steps,
        switched_off: |settings| (settings["features"]["hooks"] == false).then_some("features.hooks"),
        gateway: Some(requests::gateway),
        one_run: None,
        compacts_early: false,
        asks_for_notes: false,
    }),
};

const WORDINGS: Wordings = Wordings {
    summaries: &["Another language model started to solve this problem"],
    notices: &[
        "Approved command prefix saved:",
        "Warning: apply_patch was requested via",
        "Warning: The maximum number of unified exec",
    ],
    prefaces: &[
        ("# Context from my IDE setup:", "## My request for Codex:"),
        ("# Files mentioned by the user:", "## My request for Codex:"),
    ],
    elements: &[
        "environment_context", "user_instructions", "user_shell_command", "turn_aborted", "subagent_notification",
        "permissions instructions", "collaboration_mode", "apps_instructions", "skills_instructions",
        "plugins_instructions", "personality_spec", "model_switch", "app-context", "skill",
    ],
    project_elements: &["user_instructions"],
    setting_elements: &[
        "permissions instructions", "collaboration_mode", "apps_instructions", "skills_instructions",
        "plugins_instructions", "personality_spec", "model_switch", "app-context", "multi_agent_role",
        "multi_agent_mode",
    ],
    events: &["<subagent_notification>", "<turn_aborted>"],
    new_tasks: &["Message Type: NEW_TASK"],
    side_prompts: &["You are performing a CONTEXT CHECKPOINT COMPACTION"],
    around_folder: &[("<cwd>", '<')],
    failed: &[
        "apply_patch verification failed",
        "Script failed\n",
        "exec command rejected by user",
        "patch rejected by user",
    ],
    edited: &[("Success. Updated the following files", ""), ("Script completed\n", "")],
    output_headers: &["Command: ", "Chunk ID: ", "Exit code: ", "Wall time", "Script "],
    reading_tools: &["view_image", "wait", "wait_agent", "request_user_input"],
    around_skill: &[("<skill>\n<name>", "</name>")],
    plan_handovers: &["Implement the plan"],
    job_starts: &[
        ("Chunk ID: ", "Process running with session ID "),
        ("Command: ", "Process running with session ID "),
        ("Wall time", "Process running with session ID "),
        ("Script running", "with cell ID "),
        ("{\"agent_id\"", ":"),
    ],
    polling_tools: &["write_stdin", "wait", "wait_agent"],
    stopping_tools: &["close_agent"],
    job_ends: &[
        "<subagent_notification>", "Process exited with code", "Unknown process id", "Script completed",
        "Script failed", "\"completed\":",
    ],
    ..Wordings::NONE
};

fn steps(setup: &Setup<'_>) -> Vec<Step> {
    let file = setup.folder.join("hooks.json");
    let mut steps: Vec<Step> =
        setup.hooks().into_iter().map(|(event, group)| Step::append(&file, &["hooks", event], group)).collect();
    let arguments = [&setup.command[1..], &["mcp"]].concat();
    let server = json!({"command": setup.command[0], "args": arguments});
    steps.push(Step::set(&setup.folder.join(SETTINGS), &["mcp_servers", NAME], server));
    steps.push(Step::file(skill_file(setup.folder), &setup.skill));
    steps
}

/// A parent can be of any day, and be archived.
fn parent_folders(log: &Path) -> Vec<PathBuf> {
    let is_in_place = log.file_name().is_some_and(|name| name.to_string_lossy().starts_with("rollout-"));
    let top = log.ancestors().find(|folder| is_in_place && LOG_FOLDERS.iter().any(|name| folder.ends_with(name)));
    let Some(top) = top else { return folder_of(log) };
    let mut unlisted = LOG_FOLDERS.map(|name| top.with_file_name(name)).to_vec();
    let mut folders = Vec::new();
    while let Some(folder) = unlisted.pop() {
        unlisted.extend(folders_in(&folder));
        folders.push(folder);
    }
    folders
}

fn base(header: &[u8]) -> Option<Base> {
    let header: Value = serde_json::from_slice(header).ok()?;
    let base = &header["payload"]["history_base"];
    Some(Base { session: base["thread_id"].as_str()?.to_owned(), bytes: base["end_byte_offset"].as_u64()? })
}
