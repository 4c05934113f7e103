//! Model clients, and a [`Summarizer`](throughline_core::Summarizer) on them.
//!
//! A [`Client`] sends one prompt to Chat Completions, Responses, Anthropic Messages, Gemini or a command. A
//! [`ModelSummarizer`] fits a region of any size to its window.
//!
//! ```
//! use throughline_summarize::{Adapter, Client, Config, ModelSummarizer};
//!
//! let mut config = Config::new(Adapter::OpenAi);
//! config.url = Some("http://localhost:11434/v1".into());
//! config.model = Some("qwen3".into());
//! // Nothing is sent until an engine, given this by `with_summarizer`, compacts.
//! let summarizer = std::sync::Arc::new(ModelSummarizer::new(Client::new(config)?));
//! # Ok::<(), throughline_core::Error>(())
//! ```

mod address;
mod chunks;
mod client;
mod command;
mod config;
mod http;
mod prompt;
mod retry;
mod summarizer;
mod wire;

pub use client::{Client, Completion, Prompt};
pub use config::{Adapter, Config};
pub use summarizer::ModelSummarizer;
use throughline_core::{Error, ErrorKind};

/// No reply is read beyond this.
const MAX_REPLY_BYTES: usize = 16 << 20;

fn failure(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::Model, message)
}
