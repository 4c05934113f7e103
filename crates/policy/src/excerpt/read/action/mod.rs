//! What a call does, read from the argument names that agents' tools have in common.

pub(crate) mod edits;
mod effect;
mod script;
mod shell;
pub(crate) mod tasks;

use rustc_hash::FxHashSet;
use serde_json::{Map, Value};
use throughline_core::{Call, redact, tools};

pub(crate) use self::shell::Switch;
use self::{edits::Edit, script::Script, shell::Command, tasks::TaskChange};

type Arguments = Map<String, Value>;

const COMMAND_KEYS: &[&str] = &["command", "cmd"];
const PATH_KEYS: &[&str] = &["file_path", "filePath", "path", "notebook_path", "target_file", "filename"];
const FOLDER_KEYS: &[&str] = &["workdir", "cwd"];
const LOOKING_TOOLS: &[&str] = &["read", "grep", "glob", "ls", "find", "view", "list"];
const READING_TOOLS: &[&str] = &["read", "view"];
/// A longer argument stands below the tool's line.
const SHORT_BYTES: usize = 160;

/// What a call is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Purpose {
    /// It reads or searches files, which can be read again.
    Look,
    /// It runs a command.
    Run,
    /// It runs tests.
    Test,
    /// It changes files.
    Write,
    /// It keeps the agent's list of tasks.
    Plan,
    /// It is one of the recovery tools, whose results repeat the history.
    Recall,
    /// Anything else.
    Other,
}

/// What a call says about the state of the work. Every text is redacted.
#[derive(Debug)]
pub(crate) struct Action {
    pub purpose: Purpose,
    /// The files that it changes.
    pub changed: Vec<String>,
    /// The files that it prints.
    pub viewed: Vec<String>,
    /// The folder that it runs in.
    pub folder: Option<String>,
    pub tasks: Option<TaskChange>,
    /// What it does outside the conversation and its files, in a line.
    pub effect: Option<String>,
    /// How it changes the branch of a folder.
    pub switches: Vec<Switch>,
    /// Whether it may change files that it does not name, as a formatter or a checkout does.
    pub rewrites_files: bool,
}

impl Action {
    /// Whether its result is nothing but the text of files.
    pub fn prints_files(&self) -> bool {
        self.purpose == Purpose::Look && !self.viewed.is_empty()
    }
}

/// A call, read.
pub(crate) struct Reading {
    pub action: Action,
    /// The call in a line, and then what it wrote. It is not redacted yet.
    pub shown: String,
    /// The values of its arguments, decoded and redacted. Their keys are the tool's, and name nothing of the work.
    pub values: String,
}

pub(crate) fn read(call: &Call) -> Reading {
    let arguments = arguments_of(call);
    let name = call.name.as_str();
    let path = first(&arguments, PATH_KEYS);
    let edits = edits::among(&arguments);
    let line = command_line(&arguments).filter(|_| path.is_none());
    let command = line.as_deref().map(Command::parse);
    let mut action = Action {
        purpose: Purpose::Other,
        changed: Vec::new(),
        viewed: Vec::new(),
        folder: first(&arguments, FOLDER_KEYS).map(safe),
        tasks: tasks::change(&arguments),
        effect: None,
        switches: Vec::new(),
        rewrites_files: false,
    };
    if let Some(command) = &command {
        command.describe(&mut action);
    }

    let shown = if tools::named(name).is_some() || tools::is_lookup(call) {
        action.purpose = Purpose::Recall;
        name.to_owned()
    } else if !edits.is_empty() {
        action.purpose = Purpose::Write;
        action.changed.extend(edits.iter().map(|edit| safe(&edit.path)));
        action.changed.dedup();
        let added: Vec<_> = edits.iter().map(added).collect();
        format!("{name} {}\n{}", action.changed.join(" "), added.join("\n"))
    } else if let Some(line) = &line {
        format!("$ {}", shell::without_cd(line))
    } else if tasks::is_only_about_tasks(name, &arguments, action.tasks.as_ref()) {
        action.purpose = Purpose::Plan;
        name.to_owned()
    } else {
        let words = words_of(name);
        let has_word = |known: &[&str]| words.iter().any(|word| known.contains(&word.as_str()));
        let views = first(&arguments, COMMAND_KEYS) == Some("view") || has_word(READING_TOOLS);
        action.viewed.extend(path.filter(|_| views).map(safe));
        action.effect = effect::of_tool(name, &words, &arguments);
        if action.effect.is_none() && (views || has_word(LOOKING_TOOLS)) {
            action.purpose = Purpose::Look;
        }
        in_general(name, &arguments, action.purpose)
    };
    Reading { action, shown, values: values(&arguments) }
}

/// A call's arguments. For a script, those of the commands and patches in it.
pub(crate) fn arguments_of(call: &Call) -> Arguments {
    let mut arguments = call.arguments_object();
    if let Some(script) = first(&arguments, &["input", "code"]).and_then(Script::parse) {
        arguments = script.into_arguments();
    }
    // Clients reorder keys.
    arguments.sort_keys();
    arguments
}

fn safe(text: &str) -> String {
    redact(text.trim()).into_owned()
}

pub(crate) fn first<'a>(arguments: &'a Arguments, keys: &[&str]) -> Option<&'a str> {
    keys.iter().find_map(|key| arguments.get(*key)?.as_str())
}

/// The words of a tool's name in lower case, without its server's.
fn words_of(name: &str) -> Vec<String> {
    let own = name.rsplit("__").next().unwrap_or(name);
    let mut spaced = String::new();
    let mut was_lower = false;
    for letter in own.chars() {
        spaced.extend((was_lower && letter.is_uppercase()).then_some(' '));
        spaced.extend(letter.to_lowercase());
        was_lower = letter.is_lowercase();
    }
    spaced.split(|letter: char| !letter.is_alphanumeric()).map(str::to_owned).collect()
}

fn values(arguments: &Arguments) -> String {
    let mut values = String::new();
    for (key, value) in arguments {
        flatten(key, value, &mut |key, line| {
            let safe = redact(line);
            values.push_str(safe.strip_prefix(key).unwrap_or(&safe));
        });
    }
    values
}

/// Gives each value's key, and a line with both, since a secret is known by its key.
fn flatten(key: &str, value: &Value, out: &mut dyn FnMut(&str, &str)) {
    match value {
        Value::String(text) => out(key, &[key, ": ", text, "\n"].concat()),
        Value::Array(values) => values.iter().for_each(|value| flatten(key, value, out)),
        Value::Object(fields) => {
            let mut sorted: Vec<_> = fields.iter().collect();
            sorted.sort_unstable_by_key(|(key, _)| *key);
            sorted.into_iter().for_each(|(key, value)| flatten(key, value, out));
        }
        scalar => out(key, &format!("{key}: {scalar}\n")),
    }
}

/// The short arguments on the tool's line, and the others below it.
fn in_general(name: &str, arguments: &Arguments, purpose: Purpose) -> String {
    let mut line = name.to_owned();
    let mut body = String::new();
    for (key, value) in arguments {
        match value {
            Value::String(path) if PATH_KEYS.contains(&key.as_str()) => line.extend([" ", path]),
            Value::String(text) if text.len() <= SHORT_BYTES && !text.contains('\n') => {
                line.extend([" ", key, "=", text]);
            }
            // The other numbers of a look are offsets and limits.
            Value::Number(number) if purpose != Purpose::Look || key.to_ascii_lowercase().ends_with("id") => {
                line.extend([" ", key, "=", &number.to_string()]);
            }
            Value::String(_) | Value::Array(_) | Value::Object(_) => {
                flatten(key, value, &mut |_, line| body.push_str(line));
            }
            _ => {}
        }
    }
    format!("{line}\n{body}")
}

/// The lines that an edit adds.
fn added(edit: &Edit) -> String {
    let old: FxHashSet<_> = edit.old.iter().flat_map(|old| old.lines()).map(str::trim).collect();
    // A secret may span lines, so it goes before any line does.
    let new = redact(&edit.new);
    new.lines().filter(|line| !old.contains(line.trim())).collect::<Vec<_>>().join("\n")
}

fn command_line(arguments: &Arguments) -> Option<String> {
    match COMMAND_KEYS.iter().find_map(|key| arguments.get(*key))? {
        Value::String(command) => Some(command.clone()),
        Value::Array(words) => match &words.iter().filter_map(Value::as_str).collect::<Vec<_>>()[..] {
            [_shell, "-c" | "-lc", script] => Some((*script).to_owned()),
            words => Some(words.join(" ")),
        },
        _ => None,
    }
}
