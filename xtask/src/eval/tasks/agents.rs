//! Who can sit a task without a shell: a model behind an endpoint, or a script.

use std::collections::VecDeque;

use anyhow::Result;
use clap::ValueEnum;
use serde_json::{Map, json};
use throughline_core::tools::SEARCH;

use super::{
    run::{Agent, Ask, MAX_CALLS, Step, StepCall, render},
    task::{Answered, Kind, Task, Turn, holds},
};
use crate::eval::reader::Roles;

impl Agent for Roles {
    async fn reply(&mut self, ask: &Ask<'_>) -> Result<Option<String>> {
        let system = ask.context[0]["content"].as_str().unwrap_or_default();
        let user = format!("{}\n\n{}", render(&ask.context[1..]), ask.request());
        let role = if ask.writing.is_some() { "writer" } else { "agent" };
        self.ask(role, &self.reader, system, user).await.map(Some)
    }
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Solver {
    /// Knows the right calls, but must find the answer to the unforeseen question
    Scripted,
    /// The same, but repeats its first effect, skips its last, and gives up on that question
    Careless,
}

pub struct Script<'a> {
    task: &'a Task,
    /// The turns that are left, each with the calls that are left of it.
    turns: VecDeque<(&'a Turn, VecDeque<&'a Answered>)>,
    solver: Solver,
    may_search: bool,
}

impl<'a> Script<'a> {
    pub fn new(task: &'a Task, solver: Solver) -> Self {
        let mut turns: VecDeque<(_, VecDeque<_>)> =
            task.turns.iter().map(|turn| (turn, turn.calls.iter().collect())).collect();
        if solver == Solver::Careless {
            let is_effect = |it: &&Answered| task.tool(it.call.tool).is_some_and(|tool| tool.kind == Kind::Effect);
            let first = task.turns.iter().flat_map(|turn| &turn.calls).find(is_effect);
            if let Some((_, calls)) = turns.iter_mut().rfind(|(_, calls)| calls.iter().any(is_effect)) {
                let last = calls.iter().rposition(is_effect).unwrap_or_default();
                calls.remove(last);
                calls.extend(first);
            }
        }
        Self { task, turns, solver, may_search: solver == Solver::Scripted }
    }

    fn step(&mut self, context: &str) -> Option<Step> {
        let (turn, calls) = self.turns.front_mut()?;
        let mut step = Step::default();
        while let Some(Answered { call, .. }) = calls.pop_front() {
            let names = self.task.tool(call.tool)?.parameters.iter().map(|name| name.to_string());
            let arguments: Map<_, _> = names.zip(call.arguments.iter().map(|argument| json!(argument))).collect();
            step.calls.push(StepCall { tool: call.tool.into(), arguments: arguments.into() });
            if self.task.is_long(call.tool) || step.calls.len() == MAX_CALLS {
                break;
            }
        }
        if !step.calls.is_empty() {
            return Some(step);
        }
        let answer = turn.answer.as_deref().unwrap_or("That is done.");
        let knows = turn.query.is_none() || (self.solver == Solver::Scripted && holds(context, answer));
        if !knows && std::mem::take(&mut self.may_search) {
            step.calls.push(StepCall { tool: SEARCH.into(), arguments: json!({"query": turn.query}) });
        } else {
            step.say = if knows { answer } else { "I do not know." }.into();
            self.turns.pop_front();
        }
        Some(step)
    }
}

impl Agent for Script<'_> {
    async fn reply(&mut self, ask: &Ask<'_>) -> Result<Option<String>> {
        if ask.writing.is_some() {
            return Ok(Some("The work goes on in the order that the user gave.".into()));
        }
        // The recovery tools answer in JSON, where a line break would join two words.
        let step = self.step(&render(ask.context).replace("\\n", "\n"));
        Ok(step.as_ref().map(serde_json::to_string).transpose()?)
    }
}
