use std::{path::PathBuf, sync::Arc, time::Duration};

use anyhow::{Context, Result};
use clap::Args;
use throughline_summarize::{Adapter, Client, Config, ModelSummarizer};

use super::{journal::Journal, roles::Roles};
use crate::{chores, eval::tokens};

/// Keys come from the same variables as for `throughline compact`.
#[derive(Args)]
#[command(next_help_heading = "Model-read mode")]
pub struct ModelRead {
    /// Have a model write, sit and judge exams, through this adapter: openai, responses, anthropic or command
    #[arg(long, value_name = "ADAPTER", conflicts_with_all = ["only", "from", "gate", "cross_check"])]
    reader: Option<Adapter>,
    /// The reader's base URL
    #[arg(long, value_name = "URL", requires = "reader")]
    reader_url: Option<String>,
    /// The reader's model
    #[arg(long, value_name = "NAME", requires = "reader")]
    reader_model: Option<String>,
    /// The reader's command
    #[arg(long, value_name = "COMMAND", requires = "reader")]
    reader_command: Option<String>,
    /// Another model of the reader's server, to write and judge the exams
    #[arg(long, value_name = "NAME", requires = "reader")]
    judge_model: Option<String>,
    /// Add the arms that use a summary, written through this adapter
    #[arg(long, value_name = "ADAPTER", requires = "reader")]
    summarizer: Option<Adapter>,
    /// The summarizer's base URL
    #[arg(long, value_name = "URL", requires = "summarizer")]
    summarizer_url: Option<String>,
    /// The summarizer's model
    #[arg(long, value_name = "NAME", requires = "summarizer")]
    summarizer_model: Option<String>,
    /// The summarizer's command
    #[arg(long, value_name = "COMMAND", requires = "summarizer")]
    summarizer_command: Option<String>,
    /// The summarizer's window [default: 128k, until its server names another]
    #[arg(long, value_name = "N", value_parser = tokens, requires = "summarizer")]
    summarizer_window: Option<usize>,
    /// Read no key from the environment, as for a local server
    #[arg(long, requires = "reader")]
    no_key: bool,
    /// How long one answer or summary may take
    #[arg(long, value_name = "SECONDS", default_value_t = 600)]
    model_timeout: u64,
    /// The questions that are written for each transcript
    #[arg(long, value_name = "N", default_value_t = 12)]
    pub(super) questions: usize,
    /// The details that are planted in each transcript
    #[arg(long, value_name = "N", default_value_t = 9)]
    pub(super) plants: usize,
    /// The size of the passage from which one question is written
    #[arg(long, value_name = "N", value_parser = tokens, default_value = "2k")]
    pub(super) passage_tokens: usize,
    /// The size of a search's results
    #[arg(long, value_name = "N", value_parser = tokens, default_value = "2k")]
    pub(super) search_tokens: usize,
    /// The most tokens of a question, query, answer or verdict, reasoning included
    #[arg(long, value_name = "N", value_parser = tokens, default_value = "2k")]
    reply_tokens: usize,
    /// Where every reply is kept, so that none is paid for twice [default: target/eval/journal.jsonl]
    #[arg(long, value_name = "FILE")]
    journal: Option<PathBuf>,
}

impl ModelRead {
    pub fn is_wanted(&self) -> bool {
        self.reader.is_some()
    }

    pub fn open(&self) -> Result<Roles> {
        let usual = || chores::root().join("target/eval/journal.jsonl");
        let journal = Arc::new(Journal::open(&self.journal.clone().unwrap_or_else(usual))?);
        let adapter = self.reader.context("give --reader")?;
        let client = |model| self.client(adapter, [&self.reader_url, model, &self.reader_command]).context("--reader");
        let reader = client(&self.reader_model)?;
        let judge = if self.judge_model.is_some() { client(&self.judge_model)? } else { reader.clone() };
        Ok(Roles { reader, judge, journal, reply_tokens: self.reply_tokens })
    }

    pub(super) fn summarizer(&self) -> Result<Option<ModelSummarizer>> {
        let Some(adapter) = self.summarizer else { return Ok(None) };
        let place = [&self.summarizer_url, &self.summarizer_model, &self.summarizer_command];
        let summarizer = ModelSummarizer::new(self.client(adapter, place).context("--summarizer")?);
        Ok(Some(self.summarizer_window.into_iter().fold(summarizer, ModelSummarizer::with_window)))
    }

    fn client(&self, adapter: Adapter, [url, model, command]: [&Option<String>; 3]) -> Result<Client> {
        let mut config = Config::new(adapter);
        if !self.no_key {
            config = config.with_key_from_env();
        }
        config.url = url.clone();
        config.model = model.clone();
        config.command = command.clone();
        config.timeout = Duration::from_secs(self.model_timeout);
        Ok(Client::new(config)?)
    }
}
