//! What a call does, read from the argument names that agents' tools have in common.

pub(crate) mod edits;
mod script;
mod shell;
pub(crate) mod step;
pub(crate) mod tasks;

use rustc_hash::FxHashSet;
use serde_json::{Map, Value};
use throughline_core::{Call, redact, tools};
use throughline_hosts::wordings;

pub(crate) use self::shell::Switch;
use self::{edits::Edit, script::Script, step::Step, tasks::TaskChange};
use crate::{
    Cues,
    excerpt::{paths, tuning},
};

type Arguments = Map<String, Value>;

const COMMAND_KEYS: &[&str] = &["command", "cmd"];
const PATH_KEYS: &[&str] = &["file_path", "filePath", "path", "notebook_path", "target_file", "filename"];
const FOLDER_KEYS: &[&str] = &["workdir", "cwd"];
/// Where the agent says what a command is for.
const AIM_KEYS: &[&str] = &["description", "justification"];
/// A tool with such a word in its name, given a path, prints that file.
const PRINTING_WORDS: &[&str] = &["read", "view"];

/// What a call is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Purpose {
    /// It reads or searches files, which can be read again.
    Look,
    /// It runs a command.
    Run,
    /// It changes files.
    Write,
    /// It keeps the agent's list of tasks, or searches the history. Either repeats what is known.
    Repeat,
    /// Anything else.
    Other,
}

/// What a call says about the state of the work. Every text is redacted.
#[derive(Debug)]
pub(crate) struct Action {
    pub purpose: Purpose,
    /// The tool, or a command's program and subcommand. Results of one kind are alike.
    pub kind: String,
    /// `None` where the call is known only to read.
    pub step: Option<Step>,
    /// The files that it changes, and those that it prints, from the folder that it names.
    pub changed: Vec<String>,
    pub viewed: Vec<String>,
    /// The folder that it runs in.
    pub folder: Option<String>,
    pub tasks: Option<TaskChange>,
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

    /// The tool, or a command's program.
    pub fn program(&self) -> &str {
        self.kind.split(' ').next().unwrap_or_default()
    }

    /// A path that the call gives, as [`changed`](Self::changed) and [`viewed`](Self::viewed) have it.
    pub fn path(&self, given: &str) -> String {
        paths::resolved(self.folder.as_deref(), &safe(given))
    }
}

/// A call, read.
pub(crate) struct Reading {
    pub action: Action,
    /// The call in a line, and then what it wrote. It is not redacted yet.
    pub shown: String,
    /// The keys and values of its arguments, decoded and redacted.
    pub values: Vec<(String, String)>,
}

pub(crate) fn read(call: &Call, cues: &Cues) -> Reading {
    let arguments = arguments_of(call);
    let name = call.name.as_str();
    let path = first(&arguments, PATH_KEYS);
    let edits = edits::among(&arguments);
    let mut action = Action {
        purpose: Purpose::Other,
        kind: safe(name),
        step: None,
        changed: Vec::new(),
        viewed: Vec::new(),
        folder: first(&arguments, FOLDER_KEYS).map(safe),
        tasks: tasks::change(&arguments),
        switches: Vec::new(),
        rewrites_files: false,
    };
    let command = command_line(&arguments).filter(|_| path.is_none());
    if let Some(command) = &command {
        shell::describe(&redact(command), &mut action);
        if let Some((step, aim)) = action.step.as_mut().zip(first(&arguments, AIM_KEYS)) {
            step.aim = step::cell(&safe(aim));
        }
    }

    let is_lookup = tools::named(name).is_some() || tools::is_lookup(call);
    let shown = if is_lookup || tasks::is_only_about_tasks(name, &arguments, action.tasks.as_ref()) {
        action.purpose = Purpose::Repeat;
        action.step = None;
        name.to_owned()
    } else if !edits.is_empty() {
        action.purpose = Purpose::Write;
        let mut files: Vec<_> = edits.iter().map(|edit| action.path(&edit.path)).collect();
        files.dedup();
        action.step.get_or_insert_with(|| Step::of_edit(&safe(name), &files));
        let added: Vec<_> = edits.iter().map(added).collect();
        let shown = format!("{name} {}\n{}", files.join(" "), added.join("\n"));
        action.changed.extend(files);
        shown
    } else if let Some(command) = &command {
        format!("$ {}", shell::without_cd(command))
    } else {
        let prints = words_of(name).iter().any(|word| PRINTING_WORDS.contains(&word.as_str()));
        let is_view = first(&arguments, COMMAND_KEYS) == Some("view");
        let is_hosts_reader = is_view || wordings::names(name, |it| it.reading_tools);
        action.viewed = path.filter(|_| prints || is_view).map(|path| action.path(path)).into_iter().collect();
        if (is_hosts_reader && !is_from_afar(&arguments)) || !action.viewed.is_empty() {
            action.purpose = Purpose::Look;
        }
        action.step = (!is_hosts_reader).then(|| Step::of_tool(&safe(name), &arguments));
        in_general(name, &arguments, action.purpose)
    };
    if cues.only_reads(name) {
        action.step = None;
    }
    Reading { action, shown, values: fields(&arguments).into_iter().map(|(key, value)| (safe(key), value)).collect() }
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

/// Whether a reading tool asks the web or a job, whose answer cannot be had again as a file can.
fn is_from_afar(arguments: &Arguments) -> bool {
    arguments.keys().any(|key| key == "url" || key == "query" || key.ends_with("_id"))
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

/// Each string, number and flag in the arguments, redacted, with its innermost key.
fn fields(arguments: &Arguments) -> Vec<(&str, String)> {
    let mut fields = Vec::new();
    for (key, value) in arguments {
        flatten(key, value, &mut fields);
    }
    fields
}

fn flatten<'a>(key: &'a str, value: &'a Value, fields: &mut Vec<(&'a str, String)>) {
    match value {
        Value::Null => {}
        Value::Array(values) => values.iter().for_each(|value| flatten(key, value, fields)),
        Value::Object(object) => {
            let mut sorted: Vec<_> = object.iter().collect();
            sorted.sort_unstable_by_key(|(key, _)| *key);
            sorted.into_iter().for_each(|(key, value)| flatten(key, value, fields));
        }
        scalar => {
            // A secret is known by its key.
            let lead = format!("{key}: ");
            let line = scalar.as_str().map_or_else(|| format!("{lead}{scalar}"), |text| format!("{lead}{text}"));
            let line = redact(&line);
            fields.push((key, line.strip_prefix(&lead).unwrap_or(&line).to_owned()));
        }
    }
}

/// The short arguments on the tool's line, and the others below it.
fn in_general(name: &str, arguments: &Arguments, purpose: Purpose) -> String {
    let mut line = name.to_owned();
    let mut below = Vec::new();
    for (key, value) in arguments {
        match value {
            Value::String(path) if PATH_KEYS.contains(&key.as_str()) => line.extend([" ", path]),
            Value::String(text) if text.len() <= tuning::LINE_BYTES && !text.contains('\n') => {
                line.extend([" ", key, "=", text]);
            }
            // The numbers of a look are offsets and limits.
            Value::Number(number) if purpose != Purpose::Look => line.extend([" ", key, "=", &number.to_string()]),
            Value::String(_) | Value::Array(_) | Value::Object(_) => flatten(key, value, &mut below),
            _ => {}
        }
    }
    line.extend(below.iter().flat_map(|(key, value)| ["\n", key, ": ", value]));
    line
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
