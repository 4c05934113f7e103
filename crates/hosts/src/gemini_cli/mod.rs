//! Gemini CLI.

mod log;

use std::path::PathBuf;

use crate::{
    Host,
    files::{Files, folders_in, named_or},
    requests::{Purpose, Requests, variable},
    wordings::Wordings,
};

const SUMMARY: &str = "<state_snapshot>";
/// How it starts its first message. Today's date, the folder's files and GEMINI.md follow.
const CONTEXT: &str = "<session_context>";

pub static HOST: Host = Host {
    name: "gemini-cli",
    program: "gemini",
    folder,
    session_variable: None,
    log: log::FORM,
    files: Files {
        log_folders: |folder| folders_in(&folder.join("tmp")).iter().map(|project| project.join("chats")).collect(),
        ..Files::NONE
    },
    wordings: Wordings {
        summaries: &[SUMMARY],
        elements: &["session_context", "hook_context"],
        project_elements: &["session_context"],
        failed: &["[Operation Cancelled]"],
        edited: &[
            ("Successfully modified file", ""),
            ("Successfully created and wrote to new file", ""),
            ("Successfully overwrote file", ""),
        ],
        reading_tools: &["read_file", "read_many_files", "list_directory", "glob", "grep_search", "activate_skill"],
        skill_tools: &["activate_skill"],
        ..Wordings::NONE
    },
    requests: Some(Requests {
        sent: |headers| headers.get("user-agent").is_some_and(|agent| agent.starts_with("GeminiCLI")),
        // It can lose its first prompt on a resume, but it makes the ids of its calls from the clock.
        session_headers: &[],
        subagent_header: None,
        parent_header: None,
        fresh_context: Some(CONTEXT),
        // Half of its window.
        limit: |_, _| 524_288,
        // It streams its conversation, and nothing else: no choice of a model, web search or summary.
        purpose: |_, _, is_streamed| if is_streamed { Purpose::Turn } else { Purpose::Unrelated },
        needed_variable: sign_in,
    }),
    hooks: None,
    installation: None,
};

fn folder() -> Option<PathBuf> {
    Some(named_or("GEMINI_CLI_HOME", "")?.join(".gemini"))
}

/// Given an address and no way to sign in, it does not start. This has it use its key, as it would without the address.
fn sign_in() -> Option<(&'static str, &'static str)> {
    const OVERRIDE: &str = "GEMINI_CLI_AUTH_OVERRIDE";
    let choices = [OVERRIDE, "GOOGLE_GENAI_USE_GCA", "GOOGLE_GENAI_USE_VERTEXAI"];
    // The file can have comments, and need not be there.
    let settings = std::fs::read_to_string(folder()?.join("settings.json")).unwrap_or_default();
    let has_chosen =
        settings.contains("\"selectedType\"") || choices.into_iter().filter_map(variable).any(|value| value != "false");
    (!has_chosen).then_some((OVERRIDE, "gemini-api-key"))
}
