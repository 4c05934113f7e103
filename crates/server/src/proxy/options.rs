use std::{net::SocketAddr, time::Duration};

use throughline_engine::Settings;

use super::AccessTokens;

/// How a [`Proxy`](super::Proxy) behaves.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Options {
    /// The API's origin, such as `https://api.anthropic.com`. A request's path is appended.
    pub upstream: String,
    /// Where a request with a ChatGPT sign-in goes instead, such as `https://chatgpt.com/backend-api/codex`. It takes
    /// the place of the origin and `/v1`.
    pub chatgpt_upstream: Option<String>,
    /// Where to listen. Without `tokens` it must be a loopback address. By default any free port there.
    pub listen: SocketAddr,
    /// How to compact.
    pub settings: Settings,
    /// The namespace of all sessions. By default it depends on how a request names its session.
    pub host: Option<String>,
    /// The working folder of sessions whose requests name none.
    pub project: Option<String>,
    /// Whether all requests are one person's. A request that names no session may then join one by an overlap.
    pub single_user: bool,
    /// Who may call. Without any, every request is the local user's.
    pub tokens: AccessTokens,
    /// Whether the model is offered `history_search` and `history_read` from the first compaction on.
    pub recovery_tools: bool,
    /// How long one call of the store may take before the store counts as failed.
    pub store_timeout: Duration,
    /// How long a stop waits for the requests in flight.
    pub grace: Duration,
    /// How long a client may take over a request's head, or pause within its body. An idle connection ends then too.
    pub read_timeout: Duration,
    /// The bytes of memory in which the proxy and its engine keep recent conversations. Requests in flight add to them.
    pub cache_memory: usize,
    /// Forget the sessions of all callers once they have not changed for this long; only those under `host`, if set.
    pub retain: Option<Duration>,
}

impl Options {
    /// The defaults, in front of this upstream.
    pub fn new(upstream: impl Into<String>) -> Self {
        Self {
            upstream: upstream.into(),
            chatgpt_upstream: None,
            listen: SocketAddr::from(([127, 0, 0, 1], 0)),
            settings: Settings::default(),
            host: None,
            project: None,
            single_user: false,
            tokens: AccessTokens::default(),
            recovery_tools: true,
            store_timeout: Duration::from_secs(10),
            grace: Duration::from_secs(30),
            read_timeout: Duration::from_secs(75),
            cache_memory: 128_000_000,
            retain: None,
        }
    }
}
