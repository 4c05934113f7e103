//! pi.

mod log;

use crate::{
    Host,
    files::{Files, named_or},
    install::{Installation, OneRun},
    wordings::Wordings,
};

pub static HOST: Host = Host {
    name: "pi",
    program: "pi",
    folder: || named_or("PI_CODING_AGENT_DIR", ".pi/agent"),
    session_variable: Some("PI_SESSION_ID"),
    log: log::FORM,
    files: Files { log_folders: |folder| vec![folder.join("sessions")], ..Files::NONE },
    wordings: Wordings {
        summaries: &[
            "The conversation history before this point was compacted",
            "The following is a summary of a branch that this conversation",
        ],
        around_folder: &[("<cwd>", '<')],
        failed: &["Could not find the exact text", "Could not find edits"],
        edited: &[("Successfully replaced ", ""), ("Successfully wrote ", "")],
        reading_tools: &["read", "grep", "find", "ls"],
        ..Wordings::NONE
    },
    requests: None,
    hooks: None,
    installation: Some(Installation {
        settings: None,
        steps: |setup| setup.typescript_in(&setup.folder.join("extensions"), "throughline/shared"),
        switched_off: |_| None,
        gateway: None,
        one_run: Some(OneRun { flag: "--extension", plugin: "extensions/throughline.ts" }),
        compacts_early: true,
        asks_for_notes: true,
    }),
};
