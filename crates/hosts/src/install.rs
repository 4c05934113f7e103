//! What an installation changes, as data. The command applies it, and takes it back.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{Host, hooks, requests::FindGateway};

/// What we are called in an agent's settings and folders.
pub const NAME: &str = "throughline";

/// How one agent is set up.
#[derive(Debug)]
pub struct Installation {
    /// The file of its settings, in its folder, if they concern us.
    pub settings: Option<&'static str>,
    /// What to do to the user's files.
    pub steps: fn(&Setup<'_>) -> Vec<Step>,
    /// The user's setting that keeps us from running.
    pub switched_off: fn(&Value) -> Option<&'static str>,
    /// For an agent with one provider, which a proxy can stand before.
    pub gateway: Option<FindGateway>,
    /// How it loads our plugin for one run.
    pub one_run: Option<OneRun>,
    /// Whether it can be told to compact before it would by itself.
    pub compacts_early: bool,
    /// Whether its plugin can ask its model for a hand-over note, with no tool being run.
    pub asks_for_notes: bool,
}

/// How an agent loads a plugin that is not installed.
#[derive(Clone, Copy, Debug)]
pub struct OneRun {
    /// Its flag for that.
    pub flag: &'static str,
    /// What the flag names, within a folder in which the steps were taken.
    pub plugin: &'static str,
}

/// What the steps are made from.
#[derive(Debug)]
pub struct Setup<'a> {
    /// The agent.
    pub host: &'a Host,
    /// Its folder.
    pub folder: &'a Path,
    /// Our program and its global options.
    pub command: Vec<&'a str>,
    /// That command, quoted for a shell.
    pub line: String,
    /// The path and the text of each file of its plugin.
    pub plugin: &'a [(&'a str, &'a str)],
    /// The text of the skill that tells of our commands.
    pub skill: String,
    /// Whether the agent goes on compacting by itself.
    pub hooks_only: bool,
}

/// One change to the user's files. Receipts store it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Step {
    /// The file.
    pub file: PathBuf,
    /// What happens to it.
    pub action: Action,
    /// The way to a setting in it.
    pub keys: Vec<String>,
    /// What is put there.
    pub value: Value,
}

/// What a step does.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Action {
    /// The value is the whole file's text.
    Write,
    /// The value is the setting's.
    Set,
    /// The value joins a list.
    Append,
}

impl Step {
    /// Writes a whole file.
    pub fn file(file: PathBuf, text: &str) -> Self {
        Self { file, action: Action::Write, keys: Vec::new(), value: text.into() }
    }

    /// Gives a setting a value.
    pub fn set(file: &Path, keys: &[impl ToString], value: Value) -> Self {
        Self { file: file.to_owned(), action: Action::Set, keys: keys.iter().map(ToString::to_string).collect(), value }
    }

    pub(crate) fn append(file: &Path, keys: &[&str], value: Value) -> Self {
        Self { action: Action::Append, ..Self::set(file, keys, value) }
    }
}

impl Setup<'_> {
    pub(crate) fn plugin_in(&self, folder: &Path) -> Vec<Step> {
        self.plugin.iter().map(|(name, text)| Step::file(folder.join(name), text)).collect()
    }

    /// A TypeScript plugin's files, and in `command_folder` the one that tells it how to start us.
    pub(crate) fn typescript_in(&self, folder: &Path, command_folder: &str) -> Vec<Step> {
        let module = format!(
            "export const COMMAND: readonly string[] = {};\nexport const COMPACTS: boolean = {};\n",
            json!(self.command),
            !self.hooks_only
        );
        let mut steps = self.plugin_in(folder);
        steps.push(Step::file(folder.join(command_folder).join("command.ts"), &module));
        steps
    }

    /// Each event with its group of hooks.
    pub(crate) fn hooks(&self) -> Vec<(&'static str, Value)> {
        let Some(offered) = &self.host.hooks else { return Vec::new() };
        let command = format!("{} hook {}", self.line, self.host.name);
        let mut groups = Vec::new();
        for &event in offered.events {
            // The hook gives up by itself before the agent would report a timeout.
            let mut hook =
                json!({"type": "command", "command": command, "timeout": hooks::time_limit(event).as_secs() + 2});
            if let Some(room) = offered.checkpoint_room
                && event == hooks::SESSION_START
            {
                hook["command"] = json!(format!("{command} --room {room}"));
                hook["additionalContextLimit"] = json!(room);
            }
            groups.push((event, json!({"hooks": [hook]})));
        }
        groups
    }
}

/// Where an agent with this folder finds our skill.
pub fn skill_file(folder: &Path) -> PathBuf {
    folder.join("skills").join(NAME).join("SKILL.md")
}
