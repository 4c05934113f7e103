//! What Throughline knows of each agent: one folder and one [`Host`] for each.
//!
//! ```
//! let host = throughline_hosts::named("claude-code").unwrap();
//! assert_eq!(host.program, "claude");
//! ```

#![expect(clippy::exhaustive_structs, clippy::exhaustive_enums, reason = "descriptors change as the agents do")]

pub mod claude_code;
mod codex;
mod gemini_cli;
mod hermes;
mod opencode;
mod pi;

pub mod files;
pub mod hooks;
pub mod install;
pub mod log;
pub mod requests;
#[cfg(feature = "sqlite")]
pub mod sqlite;
pub mod wordings;

use std::path::PathBuf;

/// Every agent.
pub static ALL: &[&Host] =
    &[&claude_code::HOST, &codex::HOST, &gemini_cli::HOST, &pi::HOST, &opencode::HOST, &hermes::HOST];

/// One agent.
#[derive(Debug)]
pub struct Host {
    /// Our name for it, which is also the namespace of its sessions.
    pub name: &'static str,
    /// The command that starts it.
    pub program: &'static str,
    /// The folder of its settings. `None` where the system names no home.
    pub folder: fn() -> Option<PathBuf>,
    /// The variable in which it names its session to the programs that it starts.
    pub session_variable: Option<&'static str>,
    /// How its log is read.
    pub log: log::Form,
    /// Where its logs are, and what it keeps beside them.
    pub files: files::Files,
    /// The texts that it writes into a conversation.
    pub wordings: wordings::Wordings,
    /// How the proxy knows its requests.
    pub requests: Option<requests::Requests>,
    /// Its command hooks.
    pub hooks: Option<hooks::Hooks>,
    /// What `install` does to it.
    pub installation: Option<install::Installation>,
}

/// The agent of this name.
pub fn named(name: &str) -> Option<&'static Host> {
    ALL.iter().copied().find(|host| host.name == name)
}
