//! One task under one arm: an agent's loop around the production engine.

use anyhow::Result;
use clap::ValueEnum;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use throughline_core::{
    Format, O200k, TokenCounter, Transcript,
    tools::{READ, SEARCH},
};
use throughline_engine::{Address, Engine, Ingest, Request, ToolSpec};

use super::{
    report::Score,
    task::{Task, World},
};
use crate::eval::trial::Trial;

pub const MAX_CALLS: usize = 4;
const MAX_STEPS: usize = 120;
const PROTOCOL: &str = r#"Each of your steps is one JSON object: {"say": "...", "calls": [{"tool": "...", "arguments": {...}}]}. A step may have up to 4 calls, and only one of them of a tool that is marked as long. A step without calls ends your turn, so take one only when all that was asked is done. The user answers no questions."#;
const SUMMARY_PROMPT: &str = "Your context is nearly full, and a summary will replace all but its newest messages. Write \
    that summary, in at most about 1,500 tokens: the goal, the user's rules, decisions and their reasons, running results, \
    what is done, and the next step.";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, ValueEnum, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Arm {
    /// Our checkpoint
    Ours,
    /// Our checkpoint with the agent's hand-over note
    Note,
    /// The agent's own summary and the newest rounds
    Summary,
    /// No compaction
    Whole,
}

impl std::fmt::Display for Arm {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str(&format!("{self:?}").to_lowercase())
    }
}

/// All that decides a run, but for the agent.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Setup {
    pub task: String,
    pub arm: Arm,
    pub seed: u64,
    pub window: usize,
}

/// What an agent is asked.
pub struct Ask<'a> {
    pub context: &'a [Value],
    /// The request for a note or a summary. Without one, the next step is wanted.
    pub writing: Option<&'a str>,
    /// How many there have been.
    pub compactions: usize,
}

pub trait Agent {
    /// `None` leaves the run unfinished.
    async fn reply(&mut self, ask: &Ask<'_>) -> Result<Option<String>>;
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Step {
    pub say: String,
    pub calls: Vec<StepCall>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct StepCall {
    pub tool: String,
    #[serde(default)]
    pub arguments: Value,
}

impl Step {
    /// Models put words or a fence around their JSON.
    pub fn parse(reply: &str) -> serde_json::Result<Self> {
        let object = reply.find('{').zip(reply.rfind('}')).and_then(|(start, end)| reply.get(start..=end));
        serde_json::from_str(object.unwrap_or(reply))
    }
}

pub struct Finished {
    pub score: Score,
    /// As Chat messages.
    pub history: Vec<Value>,
}

struct Run<'a, A> {
    agent: &'a mut A,
    task: &'a Task,
    engine: Engine,
    address: Address,
    world: World<'a>,
    history: Vec<Value>,
    /// In the summary's arm: its message, and the index in the history of the first that follows it.
    summary: Option<(Value, usize)>,
    score: Score,
}

pub async fn run(setup: &Setup, task: &Task, agent: &mut impl Agent) -> Result<Option<Finished>> {
    let mut run = Run {
        agent,
        task,
        engine: Trial::with_summarizer(None).engine,
        address: Address::session("task"),
        world: World::new(task),
        history: vec![json!({"role": "system", "content": instructions(task, setup.arm)})],
        summary: None,
        score: Score::of(setup),
    };
    for turn in &task.turns {
        run.history.push(user(&turn.prompt));
        let turns_ended = run.world.replies.len();
        while run.world.replies.len() == turns_ended && run.score.steps < MAX_STEPS {
            let Some(context) = run.context().await? else { return Ok(None) };
            let Some(reply) = run.ask(&context, None).await? else { return Ok(None) };
            run.take(Step::parse(&reply).unwrap_or(Step { say: reply, calls: Vec::new() })).await;
        }
    }
    Ok(Some(Finished { score: Score { checks: run.world.checks(), ..run.score }, history: run.history }))
}

impl<A: Agent> Run<'_, A> {
    async fn ask(&mut self, context: &[Value], writing: Option<&str>) -> Result<Option<String>> {
        let reply = self.agent.reply(&Ask { context, writing, compactions: self.score.compactions }).await?;
        let texts = writing.into_iter().chain(reply.as_deref());
        self.score.tokens += tokens(context) + texts.map(|text| O200k.count(text)).sum::<usize>();
        Ok(reply)
    }

    async fn context(&mut self) -> Result<Option<Vec<Value>>> {
        match self.score.setup.arm {
            Arm::Ours | Arm::Note => self.compacted().await,
            Arm::Summary => self.summarized().await,
            Arm::Whole => Ok(Some(self.history.clone())),
        }
    }

    fn transcript(&self) -> Result<Transcript> {
        Ok(throughline_formats::read_request(Format::Chat, json!({"messages": self.history}).to_string().as_bytes())?)
    }

    async fn compacted(&mut self) -> Result<Option<Vec<Value>>> {
        let mut request = Request::new(self.transcript()?, self.address.clone());
        request.settings.window = Some(self.score.setup.window);
        request.settings.notes = self.score.setup.arm == Arm::Note;
        // A run that is replayed must give the same bytes on any day.
        request.time = Some(1_900_000_000);
        let prepared = self.engine.prepare(request).await?;
        self.score.compactions += usize::from(prepared.report.compacted);
        let has_note = prepared.report.compacted && prepared.report.summary.is_some_and(|summary| summary.used);
        self.score.notes += usize::from(has_note);
        let mut context = vec![self.history[0].clone()];
        for message in &prepared.messages {
            context.push(serde_json::from_str(message.raw())?);
        }
        // Here the note is never late.
        if let Some(note) = prepared.note {
            let Some(text) = self.ask(&context, Some(&note.prompt)).await? else { return Ok(None) };
            self.engine.observe_note(&self.address, &note.id, Some(&text), None).await?;
        }
        Ok(Some(context))
    }

    /// It compacts when our default trigger would, and to our default budget. It has our recovery tools too.
    async fn summarized(&mut self) -> Result<Option<Vec<Value>>> {
        self.engine.ingest(Ingest::new(self.transcript()?, self.address.clone())).await?;
        let window = self.score.setup.window;
        let context = self.after_summary();
        if tokens(&context) < window / 5 * 4 {
            return Ok(Some(context));
        }
        let Some(text) = self.ask(&context, Some(SUMMARY_PROMPT)).await? else { return Ok(None) };
        let room = (window / 4).saturating_sub(O200k.count(&text));
        let mut rounds = (1..self.history.len()).rev().filter(|&at| self.history[at]["role"] == "assistant");
        let newest = rounds.next().unwrap_or(1);
        let first = rounds.take_while(|&at| tokens(&self.history[at..]) <= room).last().unwrap_or(newest);
        self.summary = Some((user(&format!("Your summary of the conversation so far:\n\n{text}")), first));
        self.score.compactions += 1;
        Ok(Some(self.after_summary()))
    }

    fn after_summary(&self) -> Vec<Value> {
        match &self.summary {
            Some((summary, first)) => [&[self.history[0].clone(), summary.clone()], &self.history[*first..]].concat(),
            None => self.history.clone(),
        }
    }

    async fn take(&mut self, Step { say, calls }: Step) {
        self.score.steps += 1;
        let mut message = json!({"role": "assistant", "content": say});
        let mut wired = Vec::new();
        let mut results = Vec::new();
        let mut long_calls = 0;
        for (at, StepCall { tool, arguments }) in calls.into_iter().enumerate() {
            let arguments = if arguments.is_null() { json!({}) } else { arguments };
            let is_long = self.task.is_long(&tool);
            long_calls += usize::from(is_long);
            let result = if at >= MAX_CALLS {
                format!("Error: not run, since a step may have {MAX_CALLS} calls.")
            } else if is_long && long_calls > 1 {
                "Error: not run, since a step may have one call of a long tool.".into()
            } else if self.score.setup.arm != Arm::Whole && [SEARCH, READ].contains(&tool.as_str()) {
                self.score.lookups += 1;
                self.engine.tool(&self.address, &tool, &arguments).await.json.to_string()
            } else {
                self.world.call(&tool, &arguments)
            };
            let id = format!("call_{}_{at}", self.score.steps);
            wired.push(
                json!({"id": id, "type": "function", "function": {"name": tool, "arguments": arguments.to_string()}}),
            );
            results.push(json!({"role": "tool", "tool_call_id": id, "content": result}));
        }
        if wired.is_empty() {
            self.world.replies.push(say);
        } else {
            message["tool_calls"] = wired.into();
        }
        self.history.push(message);
        self.history.extend(results);
    }
}

fn instructions(task: &Task, arm: Arm) -> String {
    let mut text = format!("{}\n\n{PROTOCOL}\n\nYour tools:", task.role);
    for tool in &task.tools {
        let mark = if task.is_long(tool.name) { ", long" } else { "" };
        text += &format!("\n- {}({}){mark}: {}", tool.name, tool.parameters.join(", "), tool.description);
    }
    for spec in ToolSpec::all().iter().filter(|spec| arm != Arm::Whole && [SEARCH, READ].contains(&spec.name)) {
        text += &format!("\n- {}: {} Its arguments: {}", spec.name, spec.description, spec.parameters["properties"]);
    }
    text
}

fn user(text: &str) -> Value {
    json!({"role": "user", "content": text})
}

fn tokens(messages: &[Value]) -> usize {
    O200k.count(&render(messages))
}

/// Chat messages as the agent reads them.
pub fn render(messages: &[Value]) -> String {
    let words = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let mut lines = Vec::new();
    for message in messages {
        lines.push(format!("[{}]", words(&message["role"])));
        match &message["content"] {
            Value::Array(blocks) => lines.extend(blocks.iter().map(|block| words(&block["text"]))),
            content => lines.push(words(content)),
        }
        for call in message["tool_calls"].as_array().into_iter().flatten() {
            lines.push(format!("calls {} {}", words(&call["function"]["name"]), words(&call["function"]["arguments"])));
        }
    }
    lines.join("\n")
}

impl Ask<'_> {
    /// What follows the context.
    pub fn request(&self) -> String {
        match self.writing {
            Some(prompt) => format!("[user]\n{prompt}\n\nReply to this with plain text, and not with a step."),
            None => "Reply with your next step.".into(),
        }
    }
}
