//! The production engine on an archive of its own, and the arms that it runs.

use std::sync::Arc;

use anyhow::{Result, ensure};
use throughline_core::{ErrorKind, Format, Message, Summarizer, Transcript};
use throughline_engine::{Address, Engine, Policy, Prepared, Request, Search, Settings};
use throughline_formats::Formats;
use throughline_policy::DEFAULT_WINDOW;
use throughline_search::TantivyIndex;
use throughline_store::MemoryStore;

use super::{
    evidence::Normal,
    record::{Arm, Row},
};

pub const NEVER_FIRED: &str = "compaction never fired";
pub const CANNOT_FIT: &str = "the newest round does not fit the budget";

/// A policy at a budget, or else at its own size for a 200K window.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Contender {
    pub policy: Policy,
    pub budget: Option<usize>,
}

impl Contender {
    pub fn arm(self) -> Arm {
        Arm::new(self.policy.name(), self.budget)
    }

    pub fn size(self) -> usize {
        self.budget.unwrap_or_else(|| self.policy.default_budget(0, DEFAULT_WINDOW))
    }

    /// Settings that compact now.
    pub fn settings(self) -> Settings {
        let mut settings = self.budget.map_or_else(Settings::now, Settings::within);
        settings.policy = self.policy;
        settings.window = Some(DEFAULT_WINDOW);
        settings
    }
}

/// One session in a fresh archive.
///
/// A checkpoint is built from originals alone, so the arms of one measure can take turns on it and share its counts,
/// excerpt candidates and index.
pub struct Trial {
    pub engine: Engine,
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

    fn address() -> Address {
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
            self.engine.settle().await?;
            let faults = throughline_formats::check(&chat(prepared.messages.clone()));
            ensure!(faults.is_empty(), "{} made an invalid list: {}", report.policy, faults[0]);
            let tokens = report.tokens_after;
            let budget = report.budget;
            ensure!(tokens <= budget, "{} made {tokens} tokens for a budget of {budget}", report.policy);
        }
        Ok(prepared)
    }

    /// The compacted history, or `None` with the row marked invalid if there was no compaction to score.
    pub async fn compact(&self, history: Transcript, contender: Contender, row: &mut Row) -> Result<Option<Prepared>> {
        match self.prepare(Self::request(history, contender.settings())).await {
            Ok(prepared) if prepared.report.compacted => {
                row.add("tokens", prepared.report.tokens_after as f64);
                return Ok(Some(prepared));
            }
            Ok(_) => row.invalidate(NEVER_FIRED),
            Err(error) if cannot_fit(&error) => row.invalidate(CANNOT_FIT),
            Err(error) => return Err(error),
        }
        Ok(None)
    }

    /// What one search of 2,000 tokens shows a model that sees the last compaction.
    pub async fn search(&self, query: &str) -> Result<Normal> {
        Ok(Normal::new(&self.engine.search(&Self::address(), &Search::new(query)).await?.text))
    }
}

pub fn cannot_fit(error: &anyhow::Error) -> bool {
    error.downcast_ref::<throughline_core::Error>().is_some_and(|error| error.kind() == ErrorKind::CannotFit)
}

pub fn chat(messages: Vec<Message>) -> Transcript {
    Transcript::new(Format::Chat, messages)
}
