//! Sends one prompt to a model.
//!
//! What it does about a failure:
//!
//! - 408, 409, 429, 5xx, a lost connection: Up to three retries, after `Retry-After` or from 0.5 s up; `x-should-retry`
//!   is obeyed. A wait over 120 s or past the deadline ends the attempt.
//! - Out of credit, another 4xx, a redirect: No retry.
//! - Overflow, 413, a request over a whole minute's allowance: Smaller chunks. The process remembers the window that
//!   worked.
//! - Cut-off output: One more request, for half the length.
//! - `max_tokens` refused: Sent again as `max_completion_tokens`, or lower.
//!
//! Errors give the status and the error's code, not the server's message, which may quote the prompt or the key.
//!
//! Ollama cuts a long prompt without an error. That counts as an overflow when its usage is below our count and about a
//! power of two. For another round figure a fifth of the prompt must be missing, and for any other a third.
//! `--summarizer-window` spares that request.

use std::{fmt, sync::Arc, time::Duration};

use throughline_core::{Error, Format, Meter, O200k, Overflow, Result, TokenCounter, Usage};
use tokio::time::Instant;

use crate::{Adapter, Config, command::Program, failure, http::Endpoint};

/// A longer deadline would overflow the clock.
const MAX_TIMEOUT: Duration = Duration::from_secs(365 * 86_400);

/// One question to a model.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Prompt {
    /// The instructions.
    pub system: String,
    /// The user-role message.
    pub user: String,
    /// The most tokens of the reply, reasoning included.
    pub max_tokens: usize,
}

impl Prompt {
    /// A prompt.
    pub fn new(system: impl Into<String>, user: impl Into<String>, max_tokens: usize) -> Self {
        Self { system: system.into(), user: user.into(), max_tokens }
    }
}

/// A model's reply.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Completion {
    /// Its text, without reasoning.
    pub text: String,
    /// What the server measured, or else our own count.
    pub usage: Usage,
    /// Whether it ended in any way but normally.
    pub cut_off: bool,
}

/// A reply as a transport reads it.
pub(crate) struct Reply {
    pub text: String,
    pub usage: Option<Usage>,
    pub cut_off: bool,
}

/// Why there is no reply.
pub(crate) enum Refusal {
    /// A shorter prompt may succeed.
    TooLong(Overflow),
    Failed(Error),
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

/// What the requests for one completion or summary share.
pub(crate) struct CallContext<'a> {
    pub deadline: Instant,
    pub meter: &'a Meter,
    pub progress: &'a (dyn Fn(&str) + Send + Sync),
}

enum Transport {
    Http(Box<Endpoint>),
    Command(Program),
}

/// Sends prompts to one model, and retries what is worth retrying. Cheap to clone.
#[derive(Clone)]
pub struct Client {
    transport: Arc<Transport>,
    name: String,
    timeout: Duration,
}

impl Client {
    /// Checks the configuration. Nothing is contacted or started before the first prompt.
    pub fn new(config: Config) -> Result<Self> {
        if config.timeout.is_zero() {
            return Err(Error::usage("the summarizer's timeout must be above 0"));
        }
        let http = |format| Endpoint::new(format, &config).map(|endpoint| Transport::Http(Box::new(endpoint)));
        let transport = match config.adapter {
            Adapter::OpenAi => http(Format::Chat)?,
            Adapter::Responses => http(Format::Responses)?,
            Adapter::Anthropic => http(Format::Anthropic)?,
            Adapter::Gemini => http(Format::Gemini)?,
            Adapter::Command => Transport::Command(Program::new(config.command.as_deref().unwrap_or_default())?),
        };
        let name = match &transport {
            Transport::Http(endpoint) => endpoint.name(),
            Transport::Command(program) => program.name(),
        };
        Ok(Self { transport: Arc::new(transport), name, timeout: config.timeout.min(MAX_TIMEOUT) })
    }

    /// Tells this model from others. It holds no secret.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The model's reply, within the timeout. Every request is noted in `meter`, failed ones too.
    pub async fn complete(&self, prompt: &Prompt, meter: &Meter) -> Result<Completion> {
        let context = CallContext { deadline: Instant::now() + self.timeout, meter, progress: &|_| {} };
        self.call(prompt, &context).await.map_err(|refusal| match refusal {
            Refusal::Failed(error) => error,
            Refusal::TooLong(Overflow { window: Some(window), .. }) => {
                failure(format!("the prompt is too long for the model's window of {window} tokens"))
            }
            Refusal::TooLong(_) => failure("the prompt is too long for the model"),
        })
    }

    pub(crate) fn timeout(&self) -> Duration {
        self.timeout
    }

    pub(crate) async fn call(&self, prompt: &Prompt, context: &CallContext<'_>) -> Result<Completion, Refusal> {
        let reply = async {
            match &*self.transport {
                Transport::Http(endpoint) => endpoint.send(prompt, context).await,
                Transport::Command(program) => Ok(program.run(prompt).await.inspect_err(|_| context.unanswered())?),
            }
        };
        let Reply { text, usage, cut_off } =
            tokio::time::timeout_at(context.deadline, reply).await.map_err(|_| {
                context.unanswered();
                failure(format!("timed out: the model did not answer within {:?}", self.timeout))
            })??;
        let sent = || O200k.count(&prompt.system) + O200k.count(&prompt.user);
        let usage = usage.unwrap_or_else(|| Usage::new(sent(), O200k.count(&text)));
        context.meter.add(usage);
        if was_cut(usage.input, sent()) {
            return Err(Refusal::TooLong(Overflow::new(Some(usage.input), None)));
        }
        Ok(Completion { text: without_reasoning(&text).to_owned(), usage, cut_off })
    }
}

impl CallContext<'_> {
    /// Notes a request that brought no reply.
    pub fn unanswered(&self) {
        self.meter.add(Usage::default());
    }
}

impl fmt::Debug for Client {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Client").field("name", &self.name).finish_non_exhaustive()
    }
}

/// Ollama cuts a long prompt to its window without a word, and counts what is left. A frugal vocabulary counts less too,
/// so the less a count looks like a window, the more must be missing.
fn was_cut(reported: usize, sent: usize) -> bool {
    const SMALLEST_WINDOW: usize = 2_000;
    const SLACK: usize = 16;
    let is_near = |step: usize| (reported + SLACK) % step <= 2 * SLACK;
    if sent <= reported || reported + SLACK < SMALLEST_WINDOW {
        false
    } else if is_near((reported - SLACK).next_power_of_two()) {
        true
    } else if is_near(1_000) || is_near(1_024) {
        sent > reported / 4 * 5
    } else {
        sent > reported / 2 * 3
    }
}

/// Local models put their reasoning at the start of the text.
fn without_reasoning(text: &str) -> &str {
    let answer = |thought| str::split_once(thought, "</think>").map_or("", |(_, answer)| answer);
    text.trim_start().strip_prefix("<think>").map_or(text, answer).trim()
}
