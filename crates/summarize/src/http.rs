//! A model behind an HTTP API.

use std::{
    sync::{
        OnceLock,
        atomic::{AtomicBool, Ordering},
    },
    time::{Duration, SystemTime},
};

use reqwest::{Url, header::HeaderMap, redirect};
use serde_json::Value;
use throughline_core::{Error, Format, Overflow, Result};
use throughline_formats::reply::{Failure, classify};
use tokio::time::Instant;

use crate::{
    Config, MAX_REPLY_BYTES, Prompt,
    address::{headers, is_loopback, key_for, url},
    client::{CallContext, Refusal, Reply},
    failure, retry,
    wire::{self, Cap},
};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(20);
/// Every model allows a reply of this size.
const SAFE_CAP: usize = 4_096;

pub(crate) struct Endpoint {
    format: Format,
    url: Url,
    model: Option<String>,
    headers: HeaderMap,
    /// The variable to set, where the provider's own address has no key.
    missing_key: Option<&'static str>,
    client: OnceLock<reqwest::Client>,
    wants_new_cap_name: AtomicBool,
}

struct Answer {
    status: u16,
    headers: HeaderMap,
    body: Vec<u8>,
}

/// What to do about a request that brought no reply.
enum Next {
    Retry(Error, Option<Duration>),
    /// The server named what it wants otherwise.
    Resend(Cap),
    Stop(Refusal),
}

impl Endpoint {
    pub fn new(format: Format, config: &Config) -> Result<Self> {
        if config.url.is_none() && config.model.is_none() {
            return Err(Error::usage("the summarizer needs a model's name, or the URL of a server that has only one"));
        }
        let url = url(format, config.url.as_deref(), config.model.as_deref())?;
        let key = key_for(&url, format, config);
        Ok(Self {
            format,
            url,
            model: config.model.clone(),
            headers: headers(format, key)?,
            missing_key: config.adapter.key_variable().filter(|_| config.url.is_none() && key.is_none()),
            client: OnceLock::new(),
            wants_new_cap_name: AtomicBool::new(config.url.is_none()),
        })
    }

    pub fn name(&self) -> String {
        self.model.clone().unwrap_or_else(|| self.origin())
    }

    /// The rest of a URL may hold a secret.
    fn origin(&self) -> String {
        self.url.origin().ascii_serialization()
    }

    pub async fn send(&self, prompt: &Prompt, context: &CallContext<'_>) -> Result<Reply, Refusal> {
        if let Some(variable) = self.missing_key {
            return Err(failure(format!("{} needs a key; set {variable}", self.origin())).into());
        }
        let client = self.client()?;
        let mut cap = Cap { tokens: prompt.max_tokens, new_name: self.wants_new_cap_name.load(Ordering::Relaxed) };
        let mut retries = 0;
        loop {
            let next = match self.post(client, wire::request(self.format, self.model.as_deref(), prompt, cap)).await {
                Ok(answer) => match self.read(&answer, cap) {
                    Ok(reply) => return Ok(reply),
                    Err(next) => next,
                },
                Err(next) => next,
            };
            context.unanswered();
            match next {
                Next::Stop(refusal) => return Err(refusal),
                Next::Resend(wanted) => {
                    self.wants_new_cap_name.store(wanted.new_name, Ordering::Relaxed);
                    cap = wanted;
                }
                Next::Retry(error, _) if retries == retry::MAX_RETRIES => {
                    return Err(error.within(format_args!("after {} tries", retries + 1)).into());
                }
                Next::Retry(error, asked) => {
                    let wait = asked.unwrap_or_else(|| retry::backoff(retries));
                    if wait > retry::MAX_WAIT || Instant::now() + wait >= context.deadline {
                        return Err(error
                            .within(format_args!("no time to wait {} s for a retry", wait.as_secs()))
                            .into());
                    }
                    (context.progress)(&format!("{error}; trying again in {:.1} s", wait.as_secs_f64()));
                    tokio::time::sleep(wait).await;
                    retries += 1;
                }
            }
        }
    }

    /// There is no timeout on reading: a model may think in silence until the deadline.
    fn client(&self) -> Result<&reqwest::Client> {
        if let Some(client) = self.client.get() {
            return Ok(client);
        }
        // It fails only where the program has chosen a provider already.
        #[allow(deprecated, reason = "ring has no post-quantum key exchange, but needs no CMake to build")]
        rustls::crypto::ring::default_provider().install_default().ok();
        let mut builder =
            reqwest::Client::builder().redirect(redirect::Policy::none()).connect_timeout(CONNECT_TIMEOUT);
        if is_loopback(&self.url) {
            builder = builder.no_proxy();
        }
        if self.url.scheme() == "http" {
            builder = builder.tls_certs_only([]);
        }
        let client =
            builder.build().map_err(|error| failure("TLS cannot be set up; install CA certificates").because(error))?;
        Ok(self.client.get_or_init(|| client))
    }

    async fn post(&self, client: &reqwest::Client, body: Value) -> Result<Answer, Next> {
        let lost = |error: reqwest::Error| {
            let error = error.without_url();
            let causes = std::iter::successors(Some(&error as &dyn std::error::Error), |error| error.source());
            let cause = causes.last().map(ToString::to_string).unwrap_or_default();
            Next::Retry(failure(format!("the connection to {} failed: {cause}", self.origin())), None)
        };
        let request = client.post(self.url.clone()).headers(self.headers.clone()).body(body.to_string());
        let mut response = request.send().await.map_err(lost)?;
        let mut body = Vec::new();
        while let Some(bytes) = response.chunk().await.map_err(lost)? {
            body.extend_from_slice(&bytes);
            if body.len() > MAX_REPLY_BYTES {
                return Err(Next::Stop(failure(format!("{} sent more than any reply takes", self.origin())).into()));
            }
        }
        Ok(Answer { status: response.status().as_u16(), headers: std::mem::take(response.headers_mut()), body })
    }

    fn read(&self, answer: &Answer, cap: Cap) -> Result<Reply, Next> {
        let Answer { status, headers, body } = answer;
        // Some servers send an error as an event, though no stream was asked for.
        let event = body.split(|&byte| byte == b'\n').find_map(|line| line.strip_prefix(b"data:"));
        let body = event.unwrap_or(body);
        let json = serde_json::from_slice(body).unwrap_or(Value::Null);
        let kind = classify(*status, body);
        let is_reply = *status < 300 && json["error"].is_null() && event.is_none();
        if let Some(reply) = is_reply.then(|| wire::reply(self.format, &json, cap)).flatten() {
            return Ok(reply);
        }
        let code = wire::error_code(&json).map(|code| format!(" ({code})")).unwrap_or_default();
        let error = |remedy: &str| failure(format!("{} answered {status}{code}{remedy}", self.origin()));
        let stop = |remedy| Next::Stop(error(remedy).into());
        let names = |field: &str| *status == 400 && String::from_utf8_lossy(body).contains(field);
        Err(match kind {
            Failure::Overflow(overflow) => Next::Stop(Refusal::TooLong(overflow)),
            Failure::TooLarge => Next::Stop(Refusal::TooLong(Overflow::default())),
            Failure::Billing => stop(": the account is out of credit; see its billing"),
            _ if retry::advice(headers).unwrap_or(kind == Failure::Retryable) => {
                Next::Retry(error(""), retry::wait(headers, SystemTime::now()))
            }
            _ if !cap.new_name && names("max_completion_tokens") => Next::Resend(Cap { new_name: true, ..cap }),
            _ if cap.tokens > SAFE_CAP && names("max_") => {
                Next::Resend(Cap { tokens: (cap.tokens / 2).max(SAFE_CAP), ..cap })
            }
            _ => stop(match status {
                0..=299 if is_reply => " without a reply of the expected format; check the adapter and the URL",
                300..=399 => ", a redirect, which is not followed; give the final URL",
                401 | 403 => {
                    "; check the key, which for any server but the provider's belongs in THROUGHLINE_SUMMARIZER_KEY"
                }
                404 => "; check the model's name, and whether the URL should end in /v1",
                _ => "",
            }),
        })
    }
}
