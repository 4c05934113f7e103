//! The flags that choose a model for summaries, shared by every command that compacts.

use std::{sync::Arc, time::Duration};

use anyhow::{Context, Result};
use clap::{
    Args,
    builder::{BoolishValueParser, PossibleValuesParser, TypedValueParser},
};
use throughline_engine::{Engine, Settings};
use throughline_summarize::{Adapter, Client, Config, ModelSummarizer};

use crate::{
    failure::usage,
    output,
    settings::{timeout, tokens},
};

#[derive(Args, Clone)]
#[command(next_help_heading = "Summaries")]
pub struct SummarizerArgs {
    /// Add a model's summary to each checkpoint. The key comes from THROUGHLINE_SUMMARIZER_KEY, else OPENAI_API_KEY,
    /// ANTHROPIC_API_KEY or GEMINI_API_KEY [default: none]
    #[arg(long, env = "THROUGHLINE_SUMMARIZER", value_name = "ADAPTER", value_parser = choice())]
    summarizer: Option<Choice>,
    /// The base URL, as the provider's SDK takes it [default: the provider's own]
    #[arg(
        long,
        env = "THROUGHLINE_SUMMARIZER_URL",
        value_name = "URL",
        hide_env_values = true,
        hide_default_value = true
    )]
    summarizer_url: Option<String>,
    /// The model's name
    #[arg(long, env = "THROUGHLINE_SUMMARIZER_MODEL", value_name = "NAME")]
    summarizer_model: Option<String>,
    /// A program and its arguments, run without a shell; it reads the prompt on stdin and prints the summary
    #[arg(
        long,
        env = "THROUGHLINE_SUMMARIZER_COMMAND",
        value_name = "COMMAND",
        hide_env_values = true,
        hide_default_value = true
    )]
    summarizer_command: Option<String>,
    /// The model's window in tokens [default: a well-known model's, else 128K, until the server names another]
    #[arg(long, env = "THROUGHLINE_SUMMARIZER_WINDOW", value_name = "N", value_parser = tokens)]
    summarizer_window: Option<usize>,
    /// How long a compaction waits for its summary, retries included [default: 10m]
    #[arg(long, env = "THROUGHLINE_SUMMARIZER_TIMEOUT", value_name = "TIME", value_parser = timeout)]
    summarizer_timeout: Option<Duration>,
    /// Fail when the summary fails, rather than compact without it
    #[arg(long, env = "THROUGHLINE_STRICT", value_parser = BoolishValueParser::new())]
    strict: bool,
}

/// `none` overrides a variable or the file.
#[derive(Clone, Copy)]
struct Choice(Option<Adapter>);

impl SummarizerArgs {
    /// The engine with the chosen summarizer, which tells `progress` what it is doing.
    pub fn equip(
        &self,
        engine: Engine,
        settings: &mut Settings,
        progress: impl Fn(&str) + Send + Sync + 'static,
    ) -> Result<Engine> {
        settings.strict = self.strict;
        let Some(adapter) = self.adapter() else {
            engine.supports(settings.policy).map_err(|error| usage(format!("{error} (--summarizer, --policy)")))?;
            return Ok(engine);
        };
        let mut config = Config::new(adapter).with_key_from_env();
        config.url = given(&self.summarizer_url);
        config.model = given(&self.summarizer_model);
        config.command = given(&self.summarizer_command);
        config.timeout = self.summarizer_timeout.unwrap_or(config.timeout);
        let window = self.summarizer_window.or_else(|| throughline_policy::window_of(config.model.as_deref()?));
        let flags =
            if adapter == Adapter::Command { "--summarizer-command" } else { "--summarizer-url, --summarizer-model" };
        let summarizer = ModelSummarizer::new(Client::new(config).context(flags)?).with_progress(progress);
        Ok(engine.with_summarizer(Arc::new(window.into_iter().fold(summarizer, ModelSummarizer::with_window))))
    }

    pub fn is_chosen(&self) -> bool {
        self.adapter().is_some()
    }

    fn adapter(&self) -> Option<Adapter> {
        if let Some(Choice(chosen)) = self.summarizer {
            return chosen;
        }
        let implied = given(&self.summarizer_command).map(|_| Adapter::Command);
        if implied.is_none() && given(&self.summarizer_url).or(given(&self.summarizer_model)).is_some() {
            output::note("note: no summary is written until --summarizer names an adapter");
        }
        implied
    }
}

/// An empty variable counts as none.
fn given(value: &Option<String>) -> Option<String> {
    value.clone().filter(|value| !value.trim().is_empty())
}

fn choice() -> impl TypedValueParser<Value = Choice> {
    let names = Adapter::ALL.iter().map(|adapter| adapter.name()).chain(["none"]);
    PossibleValuesParser::new(names).map(|name| Choice(name.parse().ok()))
}
