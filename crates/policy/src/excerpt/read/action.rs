//! What a call does, read from the argument names that agents' tools have in common.

use rustc_hash::FxHashSet;
use serde_json::{Map, Value};
use throughline_core::{Call, internal::tools, redact};

const COMMAND_KEYS: &[&str] = &["command", "cmd"];
const PATH_KEYS: &[&str] = &["file_path", "filePath", "path", "notebook_path", "target_file", "filename"];
const FOLDER_KEYS: &[&str] = &["workdir", "cwd"];
const NEW_KEYS: &[&str] =
    &["new_string", "newString", "newText", "new_str", "new_text", "new", "content", "file_text", "new_source"];
const OLD_KEYS: &[&str] = &["old_string", "oldString", "oldText", "old_str", "old_text", "old"];
const TASK_KEYS: &[&str] = &["content", "step", "subject", "title"];
const PATCH_MARKS: &[&str] = &["*** Update File: ", "*** Add File: ", "*** Delete File: "];
const LOOKING_TOOLS: &[&str] = &["read", "grep", "glob", "ls", "find", "view", "list"];
const LOOKING_COMMANDS: &[&str] =
    &["cat", "sed", "nl", "head", "tail", "rg", "grep", "ls", "find", "fd", "tree", "awk"];
const TEST_WORDS: &[&str] =
    &["test", "tests", "pytest", "jest", "vitest", "rspec", "ctest", "nextest", "unittest", "tox"];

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

/// A change to the agent's list of tasks.
#[derive(Debug)]
pub(crate) enum TaskChange {
    /// The whole list: each task and its status.
    List(Vec<(String, String)>),
    /// A new task, whose result gives its number.
    Add(String),
    Status {
        id: String,
        status: String,
    },
}

/// What a call says about the state of the work. Every text is redacted.
#[derive(Debug)]
pub(crate) struct Action {
    pub purpose: Purpose,
    pub changed: Vec<String>,
    pub folder: Option<String>,
    pub tasks: Option<TaskChange>,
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
    let mut object = call.arguments_object();
    // Clients reorder keys.
    object.sort_keys();
    let name = call.name.as_str();
    let mut arguments = String::new();
    let mut values = String::new();
    for (key, value) in &object {
        flatten(key, value, &mut |key, line| {
            arguments.push_str(line);
            let safe = redact(line);
            values.push_str(safe.strip_prefix(key).unwrap_or(&safe));
        });
    }
    let path = first(&object, PATH_KEYS);
    let tasks = task_change(&object);
    let mut changed = Vec::new();

    let (purpose, shown) = if tools::named(name).is_some() {
        (Purpose::Recall, name.to_owned())
    } else if tasks.is_some() {
        (Purpose::Plan, name.to_owned())
    } else if arguments.contains("*** Begin Patch") {
        changed
            .extend(arguments.lines().filter_map(|line| PATCH_MARKS.iter().find_map(|mark| line.strip_prefix(mark))));
        // A secret may span lines, so it goes before any line does.
        let patch = redact(&arguments);
        let added: Vec<_> = patch.lines().filter_map(|line| line.strip_prefix('+')).collect();
        (Purpose::Write, format!("{name} {}\n{}", changed.join(" "), added.join("\n")))
    } else if let Some((path, added)) = path.zip(added(&object)) {
        changed.push(path);
        (Purpose::Write, format!("{name} {path}\n{added}"))
    } else if let Some(command) = command(&object).filter(|_| path.is_none()) {
        let command = without_cd(&command);
        (purpose_of(command), format!("$ {command}"))
    } else {
        let lower = name.to_ascii_lowercase();
        let looks = lower.split('_').any(|word| LOOKING_TOOLS.contains(&word));
        (if looks { Purpose::Look } else { Purpose::Other }, in_general(name, &object))
    };
    let changed = changed.into_iter().map(safe).collect();
    let action = Action { purpose, changed, folder: first(&object, FOLDER_KEYS).map(safe), tasks };
    Reading { action, shown, values }
}

fn safe(text: &str) -> String {
    redact(text.trim()).into_owned()
}

fn first<'a>(object: &'a Map<String, Value>, keys: &[&str]) -> Option<&'a str> {
    keys.iter().find_map(|key| object.get(*key)?.as_str())
}

/// Gives each value's key, and a line with both, since a secret is known by its key.
fn flatten(key: &str, value: &Value, out: &mut dyn FnMut(&str, &str)) {
    match value {
        Value::String(text) => out(key, &format!("{key}: {text}\n")),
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
fn in_general(name: &str, object: &Map<String, Value>) -> String {
    let mut line = name.to_owned();
    let mut body = String::new();
    for (key, value) in object {
        match value {
            Value::String(path) if PATH_KEYS.contains(&key.as_str()) => line.extend([" ", path]),
            Value::String(text) if text.len() <= 160 && !text.contains('\n') => line.extend([" ", key, "=", text]),
            Value::Number(number) if key.to_ascii_lowercase().ends_with("id") => {
                line.extend([" ", key, "=", &number.to_string()])
            }
            Value::String(_) | Value::Array(_) | Value::Object(_) => {
                flatten(key, value, &mut |_, line| body.push_str(line))
            }
            _ => {}
        }
    }
    format!("{line}\n{body}")
}

/// The lines that an edit adds.
fn added(object: &Map<String, Value>) -> Option<String> {
    if let Some(edits) = object.get("edits").and_then(Value::as_array) {
        return Some(edits.iter().filter_map(|edit| added(edit.as_object()?)).collect::<Vec<_>>().join("\n"));
    }
    let new = redact(first(object, NEW_KEYS)?);
    let old = first(object, OLD_KEYS).unwrap_or_default();
    let old: FxHashSet<_> = old.lines().map(str::trim).collect();
    Some(new.lines().filter(|line| !old.contains(line.trim())).collect::<Vec<_>>().join("\n"))
}

fn command(object: &Map<String, Value>) -> Option<String> {
    match COMMAND_KEYS.iter().find_map(|key| object.get(*key))? {
        Value::String(command) => Some(command.clone()),
        Value::Array(words) => match &words.iter().filter_map(Value::as_str).collect::<Vec<_>>()[..] {
            [_shell, "-c" | "-lc", script] => Some((*script).to_owned()),
            words => Some(words.join(" ")),
        },
        _ => None,
    }
}

fn without_cd(command: &str) -> &str {
    let rest = command.strip_prefix("cd ").and_then(|rest| rest.split_once(" && "));
    rest.filter(|(folder, _)| !folder.contains([' ', '\n'])).map_or(command, |(_, rest)| rest).trim()
}

fn purpose_of(command: &str) -> Purpose {
    let line = command.lines().next().unwrap_or_default();
    let steps = || line.split(['&', ';']).map(|step| step.split_ascii_whitespace().take(4).collect::<Vec<_>>());
    let looks = |step: &[&str]| match step {
        ["sed", "-i", ..] | ["cat", ">" | ">>", ..] => false,
        ["git", rest @ ..] => rest.iter().any(|word| ["diff", "show", "grep", "blame"].contains(word)),
        [program, ..] => LOOKING_COMMANDS.contains(program),
        [] => false,
    };
    let tests = |step: Vec<&str>| {
        let is_runner =
            step.first().is_some_and(|program| !["git", "test", "echo", "mkdir", "rm", "cd"].contains(program));
        is_runner
            && !looks(&step)
            && step.iter().any(|word| TEST_WORDS.contains(&word.split(':').next().unwrap_or(word)))
    };
    if steps().any(tests) {
        Purpose::Test
    } else if steps().next().is_some_and(|step| looks(&step)) {
        Purpose::Look
    } else {
        Purpose::Run
    }
}

fn task_change(object: &Map<String, Value>) -> Option<TaskChange> {
    let task =
        |value: &Value| Some((safe(first(value.as_object()?, TASK_KEYS)?), safe(value.get("status")?.as_str()?)));
    if let Some(list) = ["todos", "plan", "tasks"].iter().find_map(|key| object.get(*key)?.as_array()) {
        return Some(TaskChange::List(list.iter().map(task).collect::<Option<_>>()?));
    }
    match (first(object, &["taskId", "task_id"]), first(object, &["status"]), first(object, &["subject"])) {
        (Some(id), Some(status), _) => Some(TaskChange::Status { id: id.to_owned(), status: safe(status) }),
        (None, _, Some(subject)) if object.contains_key("description") => Some(TaskChange::Add(safe(subject))),
        _ => None,
    }
}
