use std::sync::Arc;

use serde::{Deserialize, Serialize};
use throughline_core::{Codec, Format, Message, Reference, Result, SessionKey, Transcript, ViewId};
use throughline_policy::{Policy, Prices, Trigger};

use crate::{Address, Report};

/// How to compact. The defaults suit an agent's loop.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Settings {
    /// What a compaction keeps.
    pub policy: Policy,
    /// The most tokens in a compacted request, instructions and tools included. By default those plus a quarter of the
    /// window, at most 25K, or 50K from a 512K window up.
    pub budget: Option<usize>,
    /// The model's window. By default one that was observed, else a well-known model's, else 200K.
    pub window: Option<usize>,
    /// When to compact. `None` compacts whenever the history is over the budget.
    pub trigger: Option<Trigger>,
    /// What the provider's cache costs, for [`Trigger::Economy`].
    pub prices: Prices,
    /// The most characters of a new tool result that are shown, and never more than the window has tokens.
    pub result_cap: Option<usize>,
    /// Whether archived passages are attached to a new user message that points to them.
    pub recall: bool,
    /// What a compaction should keep above all.
    pub focus: Option<String>,
    /// Tokens that the caller will add to the request, such as tools of its own.
    pub reserved: usize,
    /// Whether a list that is neither compacted nor capped is still made valid. Otherwise it stays the client's own.
    pub always_repair: bool,
    /// Whether a failed summary fails the compaction, which otherwise goes on without it.
    pub strict: bool,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            policy: Policy::default(),
            budget: None,
            window: None,
            trigger: Some(Trigger::default()),
            prices: Prices::default(),
            result_cap: Some(100_000),
            recall: true,
            focus: None,
            reserved: 0,
            always_repair: true,
            strict: false,
        }
    }
}

impl Settings {
    /// Compacts whenever the history is over the default budget, and attaches nothing.
    pub fn now() -> Self {
        Self { trigger: None, recall: false, ..Self::default() }
    }

    /// The same as [`now`](Self::now), with this budget.
    pub fn within(budget: usize) -> Self {
        Self { budget: Some(budget), ..Self::now() }
    }
}

/// A history that is about to be sent to a model.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Request {
    /// The whole history, or our last output and what came since.
    pub transcript: Transcript,
    /// Its session.
    pub address: Address,
    /// How to compact.
    pub settings: Settings,
    /// The format to write, as a bare list. By default the request keeps its own format and envelope.
    pub to: Option<Format>,
    /// Whether to store nothing.
    pub dry_run: bool,
    /// The time in seconds since 1970, for replays. By default the clock's.
    pub time: Option<u64>,
}

impl Request {
    /// A request with the default settings.
    pub fn new(transcript: Transcript, address: Address) -> Self {
        Self { transcript, address, settings: Settings::default(), to: None, dry_run: false, time: None }
    }

    /// The same request with these settings.
    #[must_use]
    pub fn with(self, settings: Settings) -> Self {
        Self { settings, ..self }
    }

    pub(crate) fn format(&self) -> Format {
        self.to.unwrap_or(self.transcript.format)
    }
}

/// Names a request that was prepared, for [`Engine::observe`](crate::Engine::observe).
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ViewRef {
    /// Its session.
    pub session: SessionKey,
    /// Its view.
    pub id: ViewId,
}

impl ViewRef {
    /// The view `id` of a session.
    pub fn new(session: SessionKey, id: ViewId) -> Self {
        Self { session, id }
    }
}

/// What to send.
#[derive(Clone)]
#[non_exhaustive]
pub struct Prepared {
    /// The messages after the leading instructions.
    pub messages: Vec<Message>,
    /// Whether they are the request's own, so that its bytes can go on as they came.
    pub unchanged: bool,
    /// Whether this or an earlier compaction left part of the history out.
    pub abridged: bool,
    /// What to pass to [`Engine::observe`](crate::Engine::observe).
    pub view: ViewRef,
    /// The original that the history ends on.
    pub leaf: Reference,
    /// What was done.
    pub report: Report,
    pub(crate) request: Arc<Request>,
    pub(crate) codec: Arc<dyn Codec>,
}

impl Prepared {
    /// The JSON to send.
    pub fn body(&self) -> Result<String> {
        self.codec.write(&self.request.transcript, &self.messages, self.request.to)
    }

    /// The request that this was prepared from.
    pub fn request(&self) -> &Request {
        &self.request
    }

    /// Where the recovery tools see this request's own ancestors and nothing else.
    pub fn address(&self) -> Address {
        Address { branch: Some(self.leaf), ..Address::from(&self.view.session) }
    }
}

impl std::fmt::Debug for Prepared {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_struct("Prepared").field("report", &self.report).finish_non_exhaustive()
    }
}
