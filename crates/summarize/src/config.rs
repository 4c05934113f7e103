use std::{fmt, str::FromStr, time::Duration};

use throughline_core::{Error, Result};

/// The variable whose key goes before a provider's own.
const KEY_VARIABLE: &str = "THROUGHLINE_SUMMARIZER_KEY";

/// How a model is reached.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Adapter {
    /// Chat Completions, also as Ollama, vLLM, llama.cpp and OpenRouter serve it.
    OpenAi,
    /// OpenAI's Responses.
    Responses,
    /// Anthropic Messages.
    Anthropic,
    /// A program that reads the prompt on stdin and writes the reply to stdout.
    Command,
    /// Gemini's `generateContent`.
    Gemini,
}

impl Adapter {
    /// Every adapter.
    pub const ALL: &'static [Self] = &[Self::OpenAi, Self::Responses, Self::Anthropic, Self::Command, Self::Gemini];

    /// Its name on the command line.
    pub fn name(self) -> &'static str {
        match self {
            Self::OpenAi => "openai",
            Self::Responses => "responses",
            Self::Anthropic => "anthropic",
            Self::Command => "command",
            Self::Gemini => "gemini",
        }
    }

    /// The variable from which its provider's SDK reads a key.
    pub(crate) fn key_variable(self) -> Option<&'static str> {
        match self {
            Self::OpenAi | Self::Responses => Some("OPENAI_API_KEY"),
            Self::Anthropic => Some("ANTHROPIC_API_KEY"),
            Self::Gemini => Some("GEMINI_API_KEY"),
            Self::Command => None,
        }
    }

    fn url_variable(self) -> &'static str {
        match self {
            Self::Anthropic => "ANTHROPIC_BASE_URL",
            Self::Gemini => "GOOGLE_GEMINI_BASE_URL",
            _ => "OPENAI_BASE_URL",
        }
    }
}

impl FromStr for Adapter {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let unknown =
            || Error::usage(format!("unknown adapter {name:?}; use openai, responses, anthropic, gemini or command"));
        Self::ALL.iter().copied().find(|adapter| adapter.name() == name).ok_or_else(unknown)
    }
}

/// Which model to call, and how.
#[derive(Clone)]
#[non_exhaustive]
pub struct Config {
    /// How it is reached.
    pub adapter: Adapter,
    /// The base URL, as the provider's SDK takes it. By default the provider's own.
    pub url: Option<String>,
    /// The model's name. A server with one model may need none.
    pub model: Option<String>,
    /// For [`Adapter::Command`]: a program and its arguments, split as a shell would, but run without one.
    pub command: Option<String>,
    /// The API key.
    pub key: Option<String>,
    /// The one deadline of a completion or a summary, retries included. 10 minutes by default.
    pub timeout: Duration,
    /// A key that was meant for the provider's SDK, and so is not for any URL.
    pub(crate) sdk_key: Option<SdkKey>,
}

#[derive(Clone)]
pub(crate) struct SdkKey {
    pub key: String,
    /// Where the SDK was told to send it, in place of the provider.
    pub url: Option<String>,
}

impl Config {
    /// The defaults of an adapter.
    pub fn new(adapter: Adapter) -> Self {
        let timeout = Duration::from_secs(600);
        Self { adapter, url: None, model: None, command: None, key: None, timeout, sdk_key: None }
    }

    /// Takes the key from `THROUGHLINE_SUMMARIZER_KEY`, else from `OPENAI_API_KEY`, `ANTHROPIC_API_KEY` or
    /// `GEMINI_API_KEY`, whichever suits the adapter. An empty `THROUGHLINE_SUMMARIZER_KEY` means that no key is sent.
    ///
    /// A provider's key goes only to that provider, to loopback, or to the base URL in its SDK's variable.
    #[must_use]
    pub fn with_key_from_env(self) -> Self {
        let Some(variable) = self.adapter.key_variable() else { return self };
        let read = |name| std::env::var(name).ok();
        let sdk_key = read(variable).map(|key| SdkKey { key, url: read(self.adapter.url_variable()) });
        Self { key: read(KEY_VARIABLE), sdk_key, ..self }
    }
}

/// A key, a URL and a command may all hold a secret.
impl fmt::Debug for Config {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("Config")
            .field("adapter", &self.adapter)
            .field("model", &self.model)
            .finish_non_exhaustive()
    }
}
