//! The production engine on an archive of its own, and the arms that it runs.

#![allow(
    missing_debug_implementations,
    clippy::exhaustive_enums,
    clippy::exhaustive_structs,
    reason = "no part of the API"
)]

use std::sync::Arc;

use throughline_core::{Error, ErrorKind, Format, Message, O200k, Result, Summarizer, TokenCounter, Transcript};
use throughline_engine::{Address, Engine, Policy, Prepared, Request, Search, Settings};
use throughline_formats::Formats;
use throughline_policy::DEFAULT_WINDOW;
use throughline_search::TantivyIndex;
use throughline_store::MemoryStore;

use super::{
    Compactor, Program,
    evidence::Normal,
    record::{Arm, Row},
};

pub const NEVER_FIRED: &str = "compaction never fired";
pub const CANNOT_FIT: &str = "the newest round does not fit the budget";
/// Figures of a program's contexts: whether one breaks a rule of the wire, and whether it is larger than asked for.
pub const INVALID_LIST: &str = "invalid list";
pub const OVER_BUDGET: &str = "over budget";

/// A compactor at a budget, or else at its own size for a 200K window.
#[derive(Clone, Debug)]
pub struct Contender {
    pub compactor: Compactor,
    pub budget: Option<usize>,
}

impl Contender {
    pub fn of(policy: Policy, budget: Option<usize>) -> Self {
        Self { compactor: Compactor::Policy(policy), budget }
    }

    pub fn arm(&self) -> Arm {
        Arm::new(self.compactor.name(), self.budget)
    }

    pub fn is_program(&self) -> bool {
        matches!(self.compactor, Compactor::Program(_))
    }

    pub fn size(&self) -> usize {
        self.budget.unwrap_or_else(|| self.policy().default_budget(0, DEFAULT_WINDOW))
    }

    /// Settings that compact now.
    pub fn settings(&self) -> Settings {
        let mut settings = self.budget.map_or_else(Settings::now, Settings::within);
        settings.policy = self.policy();
        settings.window = Some(DEFAULT_WINDOW);
        settings
    }

    pub fn policy(&self) -> Policy {
        if let Compactor::Policy(policy) = self.compactor { policy } else { Policy::default() }
    }
}

/// What a compactor made of a history.
pub struct Context {
    pub messages: Vec<Message>,
    pub tokens: usize,
    /// Whether the history was over the budget.
    pub was_needed: bool,
}

/// One session in a fresh archive.
///
/// A checkpoint is built from originals alone, so the arms of one measure can take turns on it and share its counts,
/// excerpt candidates and index.
pub struct Trial {
    pub engine: Engine,
}

impl Default for Trial {
    fn default() -> Self {
        Self::new()
    }
}

impl Trial {
    pub fn new() -> Self {
        let engine =
            Engine::new(Arc::new(MemoryStore::default()), Arc::new(TantivyIndex::in_memory()), Arc::new(Formats));
        Self { engine }
    }

    /// The same, with this summarizer if there is one.
    pub fn with_summarizer(summarizer: Option<Arc<dyn Summarizer>>) -> Self {
        Self { engine: summarizer.into_iter().fold(Self::new().engine, Engine::with_summarizer) }
    }

    pub fn address() -> Address {
        Address::session("trial")
    }

    /// A request for Chat Completions messages.
    pub fn request(transcript: Transcript, settings: Settings) -> Request {
        let mut request = Request::new(transcript, Self::address()).with(settings);
        request.to = Some(Format::Chat);
        request
    }

    /// What to send. A compaction that is invalid on the wire or over its budget ends the run.
    pub async fn prepare(&self, request: Request) -> Result<Prepared> {
        let prepared = self.engine.prepare(request).await?;
        let report = &prepared.report;
        if report.compacted {
            let broke = |rule: String| Err(Error::new(ErrorKind::Plan, format!("{} made {rule}", report.policy)));
            if let Some(fault) = throughline_formats::check(&chat(prepared.messages.clone())).first() {
                return broke(format!("an invalid list: {fault}"));
            }
            if report.tokens_after > report.budget {
                return broke(format!("{} tokens for a budget of {}", report.tokens_after, report.budget));
            }
        }
        Ok(prepared)
    }

    /// The same archive, with the contender's planner if it has one.
    pub fn planned_by(&self, contender: &Contender) -> Self {
        match &contender.compactor {
            Compactor::Planner(planner) => Self { engine: self.engine.clone().with_planner(planner.clone()) },
            _ => Self { engine: self.engine.clone() },
        }
    }

    /// What any contender makes of a history, or `None` with the row marked invalid.
    pub async fn context(&self, history: Transcript, contender: &Contender, row: &mut Row) -> Result<Option<Context>> {
        if let Compactor::Program(program) = &contender.compactor {
            return by_program(program, &history, contender.size(), row).await;
        }
        let Some(Prepared { messages, report, .. }) = self.prepared(history, contender, row).await? else {
            return Ok(None);
        };
        Ok(Some(Context { messages, tokens: report.tokens_after, was_needed: report.compacted }))
    }

    /// The compacted history, or `None` with the row marked invalid if there was no compaction to score.
    pub async fn compact(
        &self,
        history: Transcript,
        contender: &Contender,
        row: &mut Row,
    ) -> Result<Option<Vec<Message>>> {
        let context = self.context(history, contender, row).await?;
        Ok(context.filter(|context| is_scored(context.was_needed, context.tokens, row)).map(|context| context.messages))
    }

    /// The same for a contender in the engine, with all that the engine says of it.
    pub async fn compact_by_engine(
        &self,
        history: Transcript,
        contender: &Contender,
        row: &mut Row,
    ) -> Result<Option<Prepared>> {
        let prepared = self.prepared(history, contender, row).await?;
        Ok(prepared.filter(|prepared| is_scored(prepared.report.compacted, prepared.report.tokens_after, row)))
    }

    async fn prepared(&self, history: Transcript, contender: &Contender, row: &mut Row) -> Result<Option<Prepared>> {
        match self.planned_by(contender).prepare(Self::request(history, contender.settings())).await {
            Err(error) if cannot_fit(&error) => {
                row.invalidate(CANNOT_FIT);
                Ok(None)
            }
            prepared => prepared.map(Some),
        }
    }

    /// What one search of 2,000 tokens shows a model that sees the last compaction.
    pub async fn search(&self, query: &str) -> Result<Normal> {
        Ok(Normal::new(&self.engine.search(&Self::address(), &Search::new(query)).await?.text))
    }
}

/// Notes a compaction's size, or that there was none.
fn is_scored(was_needed: bool, tokens: usize, row: &mut Row) -> bool {
    if was_needed {
        row.add("tokens", tokens as f64);
    } else {
        row.invalidate(NEVER_FIRED);
    }
    was_needed
}

/// A list that breaks the wire's rules or the budget is scored all the same, and counted as such.
async fn by_program(program: &Program, history: &Transcript, budget: usize, row: &mut Row) -> Result<Option<Context>> {
    let input = throughline_formats::convert(history, Some(Format::Chat))?.json;
    let unreadable = |_| "it printed no list of Chat Completions messages".to_owned();
    let printed = program.run(&input, budget).await;
    let output = match printed.and_then(|json| throughline_formats::read_list(Format::Chat, &json).map_err(unreadable))
    {
        Ok(output) => output,
        Err(reason) => {
            row.invalidate(reason);
            return Ok(None);
        }
    };
    let size = |list: &Transcript| with_instructions(list).iter().map(|message| O200k.message(message)).sum::<usize>();
    let tokens = size(&output);
    let given = size(&throughline_formats::read_list(Format::Chat, input.as_bytes())?);
    row.count(INVALID_LIST, output.messages.is_empty() || !throughline_formats::check(&output).is_empty());
    row.count(OVER_BUDGET, tokens > budget);
    Ok(Some(Context { messages: with_instructions(&output), tokens, was_needed: given > budget }))
}

/// A program may put its summary into a system message.
fn with_instructions(list: &Transcript) -> Vec<Message> {
    [&list.preamble.instructions[..], &list.messages].concat()
}

pub fn cannot_fit(error: &Error) -> bool {
    error.kind() == ErrorKind::CannotFit
}

pub fn chat(messages: Vec<Message>) -> Transcript {
    Transcript::new(Format::Chat, messages)
}
