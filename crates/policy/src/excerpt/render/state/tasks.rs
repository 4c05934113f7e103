//! The agent's list of tasks.

use throughline_core::{Reference, text};

use super::{MAX_LINE_BYTES, listed};
use crate::excerpt::{
    candidates::{Candidates, Source},
    read::action::tasks::{Task, TaskChange},
};

const MAX_TASKS: usize = 20;
const MAX_DONE: usize = 5;
const MAX_STATUS_BYTES: usize = 20;

/// The list after its last change.
pub(super) struct Tasks {
    tasks: Vec<Task>,
    as_of: Option<Reference>,
}

impl Tasks {
    pub fn open(&self) -> Option<String> {
        let open = self.tasks.iter().filter(|task| task.is_open()).filter_map(line);
        Some(format!("as of #{}: {}", self.as_of?, listed(open.collect(), MAX_TASKS, "; ")?))
    }

    /// The last ones that are done, which matter only while others are open.
    pub fn done(&self) -> Option<String> {
        self.tasks.iter().find(|task| task.is_open())?;
        let is_done = |task: &&Task| matches!(task.status.as_deref(), Some("completed" | "done"));
        let done: Vec<_> = self.tasks.iter().filter(is_done).filter_map(line).collect();
        listed(done[done.len().saturating_sub(MAX_DONE)..].to_vec(), MAX_DONE, "; ")
    }

    pub fn of(candidates: &Candidates<'_>) -> Self {
        let mut tasks = Vec::<Task>::new();
        let mut as_of = None;
        for (call, change) in candidates.actions().filter_map(|(call, action)| Some((call, action.tasks.as_ref()?))) {
            let result = candidates.partner(call);
            if result.is_some_and(|result| result.passage.failed) {
                continue;
            }
            match change {
                TaskChange::List(list) => tasks.clone_from(list),
                TaskChange::Merge(changes) => changes.iter().for_each(|change| merge(&mut tasks, change)),
                TaskChange::Update(change) if tasks.iter().any(|task| task.id == change.id) => {
                    merge(&mut tasks, change)
                }
                TaskChange::Add(task) if call.action().is_some_and(|action| action.effect.is_none()) => {
                    let Some(id) = result.and_then(first_number) else { continue };
                    tasks.retain(|task| task.id.as_deref() != Some(id));
                    tasks.push(Task { id: Some(id.into()), ..task.clone() });
                }
                TaskChange::Update(_) | TaskChange::Add(_) => continue,
            }
            as_of = Some(call.reference);
        }
        Self { tasks, as_of }
    }
}

fn merge(tasks: &mut Vec<Task>, change: &Task) {
    let is_it = |task: &&mut Task| if change.id.is_some() { task.id == change.id } else { task.text == change.text };
    match tasks.iter_mut().find(is_it) {
        Some(task) => {
            task.text = change.text.clone().or(task.text.take());
            task.status = change.status.clone().or(task.status.take());
        }
        None => tasks.push(change.clone()),
    }
}

fn first_number<'a>(result: &Source<'a>) -> Option<&'a str> {
    result.headline().split(|letter: char| !letter.is_ascii_digit()).find(|number| !number.is_empty())
}

fn line(task: &Task) -> Option<String> {
    let words = text::head(task.text.as_deref()?, MAX_LINE_BYTES);
    let status = text::head(task.status.as_deref().unwrap_or("pending"), MAX_STATUS_BYTES);
    let id = task.id.as_deref().map(|id| format!(", id {}", text::head(id, MAX_LINE_BYTES))).unwrap_or_default();
    Some(format!("{words} ({status}{id})"))
}
