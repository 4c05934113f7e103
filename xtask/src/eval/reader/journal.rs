//! Every reply of a model, by what it was asked. A run that is repeated pays only for what is missing here.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    fs::File,
    io::{Read, Write},
    path::Path,
    sync::{Arc, Mutex, MutexGuard},
    time::Duration,
};

use anyhow::{Context, Result};
use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use throughline_core::{Error, ErrorKind, Meter, Spent, Summarizer, Summary, SummaryRequest, digest, lock};
use throughline_summarize::ModelSummarizer;

#[derive(Clone, Serialize, Deserialize)]
struct Entry {
    key: String,
    text: String,
    spent: Spent,
}

pub struct Journal(Mutex<State>);

struct State {
    file: File,
    entries: HashMap<String, Entry>,
    /// The keys that this run has paid for or reused.
    counted: HashSet<String>,
    costs: Costs,
}

/// What each role's replies cost.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Costs {
    pub this_run: BTreeMap<&'static str, Spent>,
    /// What earlier runs paid for the replies that this one reused.
    pub reused: BTreeMap<&'static str, Spent>,
}

impl Journal {
    /// A line that an interruption tore is skipped.
    pub fn open(path: &Path) -> Result<Self> {
        let open = || -> std::io::Result<Self> {
            path.parent().map(std::fs::create_dir_all).transpose()?;
            let mut file = File::options().read(true).append(true).create(true).open(path)?;
            let mut bytes = Vec::new();
            file.read_to_end(&mut bytes)?;
            if bytes.last().is_some_and(|&last| last != b'\n') {
                file.write_all(b"\n")?;
            }
            let entries =
                bytes.split(|&byte| byte == b'\n').filter_map(|line| serde_json::from_slice::<Entry>(line).ok());
            let entries = entries.map(|entry| (entry.key.clone(), entry)).collect();
            Ok(Self(Mutex::new(State { file, entries, counted: HashSet::new(), costs: Costs::default() })))
        };
        open().with_context(|| format!("cannot use the journal {}; choose another with --journal", path.display()))
    }

    fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.0)
    }

    /// The kept reply to `asked`, or else the one that `reply` gets while it notes its cost in `meter`.
    pub async fn reply(
        &self,
        role: &'static str,
        asked: serde_json::Value,
        meter: &Meter,
        reply: impl Future<Output = Result<String, Error>>,
    ) -> Result<String, Error> {
        let key = digest(asked.to_string());
        if let Some(text) = self.state().recall(role, &key) {
            return Ok(text);
        }
        let text = reply.await;
        let mut state = self.state();
        *state.costs.this_run.entry(role).or_default() += meter.spent();
        // Of two identical requests at once the first reply counts, as it will when the run is repeated.
        if let Some(text) = state.recall(role, &key) {
            return Ok(text);
        }
        let entry = Entry { key: key.clone(), text: text?, spent: meter.spent() };
        let written = serde_json::to_string(&entry)
            .map_err(std::io::Error::from)
            .and_then(|line| state.file.write_all((line + "\n").as_bytes()));
        written.map_err(|error| Error::new(ErrorKind::Storage, "cannot write to the journal").because(error))?;
        state.counted.insert(key.clone());
        Ok(state.entries.entry(key).or_insert(entry).text.clone())
    }

    pub fn costs(&self) -> Costs {
        self.state().costs.clone()
    }

    pub fn tally(&self) -> String {
        let mut total = Spent::default();
        self.costs().this_run.into_values().for_each(|spent| total += spent);
        format!("{} requests spent {} tokens in and {} out", total.requests, total.input, total.output)
    }
}

impl State {
    fn recall(&mut self, role: &'static str, key: &str) -> Option<String> {
        let entry = self.entries.get(key)?;
        if self.counted.insert(key.to_owned()) {
            *self.costs.reused.entry(role).or_default() += entry.spent;
        }
        Some(entry.text.clone())
    }
}

/// A summarizer whose summaries are in the journal.
pub struct Remembering {
    pub model: ModelSummarizer,
    pub journal: Arc<Journal>,
}

#[async_trait]
impl Summarizer for Remembering {
    fn name(&self) -> &str {
        self.model.name()
    }

    fn deadline(&self) -> Duration {
        self.model.deadline()
    }

    async fn summarize(&self, request: &SummaryRequest) -> Result<Summary, Error> {
        let asked =
            serde_json::json!([self.name(), request.style, request.max_tokens, request.earlier, request.rounds]);
        let summary = async { Ok(self.model.summarize(request).await?.text) };
        self.journal.reply("summarizer", asked, &request.meter, summary).await.map(Summary::new)
    }
}
