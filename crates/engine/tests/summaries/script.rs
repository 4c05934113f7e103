use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use async_trait::async_trait;
use serde_json::Value;
use throughline_core::{Error, ErrorKind, Result, Summarizer, Summary, SummaryRequest, Usage};
use throughline_engine::{Engine, Policy, Prepared, Settings, SummaryReport};
use tokio::sync::Semaphore;

use crate::support::*;

pub const ACCOUNT: &str = "The tables were audited, and all were in order.";

type Script = dyn Fn(&SummaryRequest, usize) -> Result<Summary> + Send + Sync;

/// A summarizer whose script gets each request and how many came before it.
pub struct Scripted {
    script: Box<Script>,
    seen: Mutex<Vec<SummaryRequest>>,
    /// It answers once for each permit.
    pub gate: Semaphore,
    pub deadline: Duration,
}

impl Scripted {
    pub fn new(script: impl Fn(&SummaryRequest, usize) -> Result<Summary> + Send + Sync + 'static) -> Self {
        let gate = Semaphore::new(Semaphore::MAX_PERMITS);
        let deadline = Duration::from_secs(600);
        Self { script: Box::new(script), seen: Mutex::default(), gate, deadline }
    }

    pub fn saying(text: &str) -> Self {
        let text = text.to_owned();
        Self::new(move |_, _| Ok(Summary::new(&text)))
    }

    pub fn stalled(self) -> Self {
        Self { gate: Semaphore::new(0), ..self }
    }

    pub fn on(self, engine: Engine) -> (Engine, Arc<Self>) {
        let model = Arc::new(self);
        (engine.with_summarizer(model.clone()), model)
    }

    pub fn seen(&self) -> Vec<SummaryRequest> {
        self.seen.lock().unwrap().clone()
    }

    pub async fn is_asked(&self) {
        while self.seen().is_empty() {
            tokio::time::sleep(Duration::from_millis(2)).await;
        }
    }
}

#[async_trait]
impl Summarizer for Scripted {
    fn name(&self) -> &str {
        "scripted"
    }

    fn deadline(&self) -> Duration {
        self.deadline
    }

    async fn summarize(&self, request: &SummaryRequest) -> Result<Summary> {
        let before = self.seen().len();
        self.seen.lock().unwrap().push(request.clone());
        self.gate.acquire().await.unwrap().forget();
        request.meter.add(Usage::new(1_000, 50));
        (self.script)(request, before)
    }
}

pub fn refusal() -> Result<Summary> {
    Err(Error::new(ErrorKind::Model, "the server answered 429"))
}

pub fn under(policy: Policy, budget: Option<usize>) -> Settings {
    let mut settings = budget.map_or_else(Settings::now, Settings::within);
    settings.policy = policy;
    settings
}

pub async fn run(engine: &Engine, messages: &[Value]) -> Prepared {
    prepare(engine, request("s", messages, within(4_000))).await
}

pub fn summary_of(prepared: &Prepared) -> &SummaryReport {
    prepared.report.summary.as_ref().expect("a summary was wanted")
}

pub fn checkpoint(prepared: &Prepared) -> String {
    let texts = prepared.messages.iter().flat_map(|message| message.texts()).map(|(text, _)| text);
    texts.filter(|text| throughline_policy::kit::is_checkpoint(text)).collect()
}
