//! The agent's list of tasks.

use super::listed;
use crate::excerpt::{
    read::action::{
        Purpose,
        step::cell,
        tasks::{Task, TaskChange},
    },
    timeline::{Source, Timeline},
    tuning,
};

/// The list after its last change.
pub(super) struct Tasks {
    tasks: Vec<Task>,
    /// The index of the message that made that change.
    as_of: Option<usize>,
}

impl Tasks {
    pub fn open(&self, timeline: &Timeline<'_>) -> Option<String> {
        let open = listed(self.tasks.iter().filter(|task| task.is_open()).filter_map(line), 2 * tuning::MANY)?;
        let as_of = self.as_of?;
        let mut since = timeline.sources.iter().skip_while(|source| source.message < as_of);
        let change = since.next()?.reference;
        // Any later word of the user's may have called them off.
        Some(match since.find(|source| source.is_request()) {
            Some(next) => format!("as of #{change}, before what the user wrote from #{} on: {open}", next.reference),
            None => format!("as of #{change}: {open}"),
        })
    }

    /// The last ones that are done, which matter only while others are open.
    pub fn done(&self) -> Option<String> {
        self.tasks.iter().find(|task| task.is_open())?;
        let is_done = |task: &&Task| matches!(task.status.as_deref(), Some("completed" | "done"));
        listed(self.tasks.iter().rev().filter(is_done).filter_map(line), tuning::TERSE_WORDS)
    }

    pub fn of(timeline: &Timeline<'_>) -> Self {
        let mut tasks = Vec::<Task>::new();
        let mut as_of = None;
        for (call, change) in timeline.calls().filter_map(|(call, action)| Some((call, action.tasks.as_ref()?))) {
            let result = timeline.partner(call);
            if call.failed() {
                continue;
            }
            match change {
                TaskChange::List(list) => tasks.clone_from(list),
                TaskChange::Merge(changes) => changes.iter().for_each(|change| merge(&mut tasks, change)),
                TaskChange::Update(change) if tasks.iter().any(|task| task.id == change.id) => {
                    merge(&mut tasks, change)
                }
                TaskChange::Add(task) if call.purpose() == Some(Purpose::Repeat) => {
                    let Some(id) = result.and_then(first_number) else { continue };
                    tasks.retain(|task| task.id.as_deref() != Some(id));
                    tasks.push(Task { id: Some(id.into()), ..task.clone() });
                }
                TaskChange::Update(_) | TaskChange::Add(_) => continue,
            }
            as_of = Some(call.message);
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
    let status = cell(task.status.as_deref().unwrap_or("pending"));
    let id = task.id.as_deref().map(|id| format!(", id {}", cell(id))).unwrap_or_default();
    Some(format!("{} ({status}{id})", cell(task.text.as_deref()?)))
}
