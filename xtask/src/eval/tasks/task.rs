//! A task is given by the calls of one right solution. They also say what each tool answers, and what is checked.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

pub struct Task {
    /// The first words of the system message.
    pub role: &'static str,
    pub tools: Vec<Tool>,
    pub turns: Vec<Turn>,
}

pub struct Tool {
    pub name: &'static str,
    pub kind: Kind,
    /// The first names what the call is about.
    pub parameters: &'static [&'static str],
    pub description: &'static str,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// It gives the same text again.
    Read,
    /// It gives the next text, and none twice.
    Feed,
    Effect,
}

/// What the user says, and what a right solution then does.
#[derive(Default)]
pub struct Turn {
    pub prompt: String,
    pub calls: Vec<Answered>,
    /// What the reply that ends the turn must hold.
    pub answer: Option<String>,
    /// For a question that could not be foreseen: a search that finds its answer.
    pub query: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Call {
    pub tool: &'static str,
    pub arguments: Vec<String>,
}

pub struct Answered {
    pub call: Call,
    pub result: String,
}

/// The result of most effects, right or wrong.
const DONE: &str = "Done.";
/// In bytes.
const LONG_RESULT: usize = 200;

impl Task {
    pub fn tool(&self, name: &str) -> Option<&Tool> {
        self.tools.iter().find(|tool| tool.name == name)
    }

    /// Whether a tool answers with a long text. A step may call one such, or it could fill half of the window.
    pub fn is_long(&self, name: &str) -> bool {
        let mut calls = self.turns.iter().flat_map(|turn| &turn.calls);
        calls.any(|answered| answered.call.tool == name && answered.result.len() >= LONG_RESULT)
    }
}

impl Tool {
    pub fn new(kind: Kind, name: &'static str, parameters: &'static [&'static str], description: &'static str) -> Self {
        Self { name, kind, parameters, description }
    }
}

impl Turn {
    pub fn new(prompt: impl Into<String>) -> Self {
        Self { prompt: prompt.into(), ..Self::default() }
    }

    pub fn question(prompt: impl Into<String>, answer: impl ToString) -> Self {
        Self { answer: Some(answer.to_string()), ..Self::new(prompt) }
    }

    pub fn unforeseen(prompt: impl Into<String>, answer: impl ToString, query: impl Into<String>) -> Self {
        Self { query: Some(query.into()), ..Self::question(prompt, answer) }
    }

    pub fn call(&mut self, tool: &'static str, arguments: &[&str], result: String) {
        let call = Call { tool, arguments: arguments.iter().map(|&argument| argument.to_owned()).collect() };
        self.calls.push(Answered { call, result });
    }

    pub fn effect(&mut self, tool: &'static str, arguments: &[&str]) {
        self.call(tool, arguments, DONE.into());
    }
}

impl Call {
    fn has_subject_of(&self, other: &Self) -> bool {
        self.tool == other.tool && self.arguments.first() == other.arguments.first()
    }
}

/// A task under way.
pub struct World<'a> {
    task: &'a Task,
    calls: Vec<Call>,
    /// The reply that ended each turn.
    pub replies: Vec<String>,
}

/// How a task went.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Checks {
    #[serde(rename = "checks")]
    pub count: usize,
    pub failed: Vec<String>,
    pub repeated_effects: usize,
    pub rereads: usize,
}

impl<'a> World<'a> {
    pub fn new(task: &'a Task) -> Self {
        Self { task, calls: Vec::new(), replies: Vec::new() }
    }

    /// A result depends only on its call's subject, so it never tells whether the call was right.
    pub fn call(&mut self, name: &str, given: &Value) -> String {
        let Some(tool) = self.task.tool(name) else {
            return format!("Error: there is no tool {name}.");
        };
        let mut call = Call { tool: tool.name, arguments: Vec::new() };
        for parameter in tool.parameters {
            call.arguments.push(match &given[parameter] {
                Value::Null => return format!("Error: give {parameter}."),
                Value::String(text) => text.trim().to_owned(),
                other => other.to_string(),
            });
        }
        // The case of its letters does not matter.
        for argument in &mut call.arguments {
            let mut known = self.task.turns.iter().flat_map(|turn| &turn.calls).flat_map(|it| &it.call.arguments);
            if let Some(spelled) = known.find(|known| known.eq_ignore_ascii_case(argument)) {
                argument.clone_from(spelled);
            }
        }
        let so_far = self.task.turns.iter().take(self.replies.len() + 1).flat_map(|turn| &turn.calls);
        let results: Vec<&String> = so_far.filter(|it| it.call.has_subject_of(&call)).map(|it| &it.result).collect();
        let earlier = self.calls.iter().filter(|earlier| earlier.has_subject_of(&call)).count();
        let result = match (tool.kind, results.get(earlier), results.last()) {
            (_, Some(result), _) | (Kind::Read | Kind::Effect, None, Some(result)) => result.as_str(),
            (Kind::Feed, None, _) => return "Nothing more is waiting.".into(),
            (Kind::Read, None, None) => return "Error: not found.".into(),
            (Kind::Effect, None, None) => DONE,
        };
        self.calls.push(call);
        result.to_owned()
    }

    pub fn checks(&self) -> Checks {
        #[derive(Default)]
        struct Times {
            wanted: usize,
            made: usize,
        }
        let mut times: BTreeMap<&Call, Times> = BTreeMap::new();
        for answered in self.task.turns.iter().flat_map(|turn| &turn.calls) {
            times.entry(&answered.call).or_default().wanted += 1;
        }
        for call in &self.calls {
            times.entry(call).or_default().made += 1;
        }

        // Two checks are that no effect was wrong, and that none was repeated.
        let mut checks = Checks { count: 2, ..Checks::default() };
        let mut wrong = Vec::new();
        for (call, Times { wanted, made }) in times {
            let repeats = made.saturating_sub(wanted.max(1));
            if self.task.tool(call.tool).is_some_and(|tool| tool.kind != Kind::Effect) {
                checks.rereads += repeats;
                continue;
            }
            let name = format!("{} {}", call.tool, call.arguments.join(" "));
            checks.repeated_effects += repeats;
            checks.count += usize::from(wanted > 0);
            if wanted == 0 {
                wrong.push(name);
            } else if made < wanted {
                checks.failed.push(format!("missing: {name}"));
            }
        }
        if !wrong.is_empty() {
            checks.failed.push(format!("wrong: {}", wrong.join(", ")));
        }
        if checks.repeated_effects > 0 {
            checks.failed.push("an effect was repeated".into());
        }
        for (at, turn) in self.task.turns.iter().enumerate() {
            let Some(answer) = &turn.answer else { continue };
            checks.count += 1;
            if !self.replies.get(at).is_some_and(|reply| holds(reply, answer)) {
                checks.failed.push(format!("answer {}: {answer}", at + 1));
            }
        }
        checks
    }
}

/// Whether a text has the answer as whole words, in any case and with or without commas in its numbers.
pub fn holds(text: &str, answer: &str) -> bool {
    let words = |text: &str| {
        let spaced = text.to_lowercase().replace(',', "").replace(|letter: char| !letter.is_alphanumeric(), " ");
        format!(" {spaced} ")
    };
    words(text).contains(&words(answer))
}
