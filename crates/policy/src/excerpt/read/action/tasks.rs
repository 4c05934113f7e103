//! How a call changes the agent's list of tasks.

use serde_json::Value;

use super::{Arguments, first, safe, words_of};

const LIST_KEYS: &[&str] = &["todos", "plan", "tasks"];
const ID_KEYS: &[&str] = &["taskId", "task_id"];
const TEXT_KEYS: &[&str] = &["content", "step", "subject", "title"];
/// Arguments that hold a checklist in Markdown. Some hosts add one to a call of any tool.
const CHECKLIST_KEYS: &[&str] = &["task_progress", "todos"];
const CLOSED: &[&str] = &["completed", "done", "cancelled", "canceled", "deleted"];

/// A task, or what changes in one.
#[derive(Clone, Debug)]
pub(crate) struct Task {
    pub id: Option<String>,
    pub text: Option<String>,
    pub status: Option<String>,
}

impl Task {
    pub fn is_open(&self) -> bool {
        self.status.as_deref().is_none_or(|status| !CLOSED.contains(&status))
    }

    fn of(fields: &Arguments, id_keys: &[&str]) -> Self {
        let id = id_keys.iter().find_map(|key| fields.get(*key));
        Self {
            id: id.map(|id| id.as_str().map_or_else(|| id.to_string(), safe)),
            text: first(fields, TEXT_KEYS).map(safe),
            status: first(fields, &["status"]).map(safe),
        }
    }
}

#[derive(Debug)]
pub(crate) enum TaskChange {
    /// The whole list.
    List(Vec<Task>),
    /// Changes to the tasks with these ids, and new ones. The others stay.
    Merge(Vec<Task>),
    /// A new task, whose result gives its number.
    Add(Task),
    /// A change to a task, if the list has it.
    Update(Task),
}

pub(super) fn change(arguments: &Arguments) -> Option<TaskChange> {
    if let Some(list) = LIST_KEYS.iter().find_map(|key| arguments.get(*key)?.as_array()) {
        let task = |value: &Value| Some(Task::of(value.as_object()?, &["id"]));
        let tasks: Vec<_> = list.iter().map(task).collect::<Option<_>>()?;
        if arguments.get("merge") == Some(&Value::Bool(true)) {
            return Some(TaskChange::Merge(tasks));
        }
        return tasks
            .iter()
            .all(|task| task.text.is_some() && task.status.is_some())
            .then_some(TaskChange::List(tasks));
    }
    if let Some(checklist) = first(arguments, CHECKLIST_KEYS) {
        let tasks: Vec<_> = checklist.lines().filter_map(of_checklist).collect();
        return (!tasks.is_empty()).then_some(TaskChange::List(tasks));
    }
    if ID_KEYS.iter().any(|key| arguments.contains_key(*key)) {
        let task = Task::of(arguments, ID_KEYS);
        return (task.status.is_some() || task.text.is_some()).then_some(TaskChange::Update(task));
    }
    let is_new = arguments.contains_key("subject") && arguments.contains_key("description");
    is_new.then(|| TaskChange::Add(Task::of(arguments, ID_KEYS)))
}

/// Whether the call does nothing but keep the list. A ticket has a subject and a description too.
pub(super) fn is_only_about_tasks(name: &str, arguments: &Arguments, change: Option<&TaskChange>) -> bool {
    match change {
        Some(TaskChange::Add(_) | TaskChange::Update(_)) => words_of(name).first().is_some_and(|word| word == "task"),
        Some(_) => !arguments.contains_key("task_progress"),
        None => false,
    }
}

fn of_checklist(line: &str) -> Option<Task> {
    let (mark, text) = line.trim_start_matches([' ', '-', '*']).strip_prefix('[')?.split_once("] ")?;
    let status = match mark {
        " " => "pending",
        "-" | "~" => "in_progress",
        "x" | "X" => "completed",
        _ => return None,
    };
    Some(Task { id: None, text: Some(safe(text)), status: Some(status.into()) })
}
