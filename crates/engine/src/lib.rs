//! Archives an agent's history, decides when to compact it, and lets the agent search what is out of view.
//!
//! [`Engine::prepare`] gives what to send, and [`Engine::observe`] takes how the request went. The engine knows no
//! backend: it is built from a [`Store`], a [`RecoveryIndex`] and a [`Codec`]. The crate `throughline` opens one on the
//! default backends in one call.
//!
//! ```
//! use std::sync::Arc;
//!
//! use throughline_engine::{Address, Engine, Request, Search};
//!
//! # #[tokio::main]
//! # async fn main() -> throughline_core::Result<()> {
//! let store = throughline_store::open("memory:").await?;
//! let index = Arc::new(throughline_search::TantivyIndex::in_memory());
//! let engine = Engine::new(store, index, Arc::new(throughline_formats::Formats));
//!
//! let history = throughline_formats::read(br#"[{"role": "user", "content": "The staging port is 8443."}]"#)?;
//! let prepared = engine.prepare(Request::new(history, Address::session("demo"))).await?;
//! assert!(prepared.unchanged, "a short history goes out as it came");
//!
//! let found = engine.search(&prepared.address(), &Search::new("staging port")).await?;
//! assert!(found.text.contains("8443"));
//! # Ok(())
//! # }
//! ```

mod archive;
mod compact;
mod feedback;
mod prepare;
mod prepared;
mod recovery;
mod report;
mod request;
mod runtime;
mod session;
mod settings;

use std::sync::Arc;

pub use archive::{
    export::Exported,
    forget::Erase,
    ingest::{Bookmark, Ingest, Ingested},
    inspect::{Inspection, SentMessage, SentRequest},
    tenant::Tenant,
};
pub use compact::{
    AskedNote, HeldMessage, HostCompaction, HostContext, HostDecision, NOTE_OPENING, NoteRequest, Supplement,
};
pub use prepared::{Prepared, ViewRef};
pub use recovery::{
    Carries, Found, FoundPassage, Page, Reach, References, Search, ToolAccess, ToolReply, ToolSpec,
    pins::{NewPin, PinReach},
};
pub use report::{Report, Status, SummaryReport};
pub use request::Request;
pub use session::address::{Address, Matching};
pub use settings::Settings;
use throughline_core::{Codec, Error, O200k, RecoveryIndex, Result, Store, Summarizer, TokenCounter};
use throughline_policy::Guarded;
pub use throughline_policy::{
    CompactAt, Cues, Decision, Gate, Planner, Policy, Prices, Section, ToolNames, Trigger, Verdict,
};

/// The engine. Clones share everything, and all may be used at once.
#[derive(Clone)]
pub struct Engine {
    store: Arc<dyn Store>,
    index: Arc<dyn RecoveryIndex>,
    codec: Arc<dyn Codec>,
    counter: Arc<dyn TokenCounter>,
    own_planner: Option<Arc<dyn Planner>>,
    summary_jobs: Option<Arc<compact::SummaryJobs>>,
    ledgers: Arc<session::ledger::Ledgers>,
    open_messages: Arc<recovery::OpenMessages>,
}

impl Engine {
    /// An engine that counts o200k tokens and calls no model.
    pub fn new(store: Arc<dyn Store>, index: Arc<dyn RecoveryIndex>, codec: Arc<dyn Codec>) -> Self {
        Self {
            store,
            index: Arc::new(recovery::OwnIndex(index)),
            codec,
            counter: Arc::new(O200k),
            own_planner: None,
            summary_jobs: None,
            ledgers: Arc::default(),
            open_messages: Arc::default(),
        }
    }

    /// The same engine, adding a model's summary to each checkpoint.
    #[must_use]
    pub fn with_summarizer(self, summarizer: Arc<dyn Summarizer>) -> Self {
        Self { summary_jobs: Some(Arc::new(compact::SummaryJobs::new(summarizer))), ..self }
    }

    /// The same engine, counting in another vocabulary.
    #[must_use]
    pub fn with_counter(self, counter: Arc<dyn TokenCounter>) -> Self {
        Self { counter, ledgers: Arc::default(), ..self }
    }

    /// The same engine, with this planner in place of [`Settings::policy`].
    ///
    /// Whatever it plans, the output is valid, fits the budget, and leaves out nothing that is not archived. A plan that
    /// breaks a rule fails with [`ErrorKind::Plan`](throughline_core::ErrorKind::Plan), and the error names the rule.
    /// See `examples/own_planner.rs`.
    #[must_use]
    pub fn with_planner(self, planner: Arc<dyn Planner>) -> Self {
        Self { own_planner: Some(Arc::new(Guarded::new(planner))), ..self }
    }

    /// Fails with [`ErrorKind::Usage`](throughline_core::ErrorKind::Usage) if the policy, or the planner in its place,
    /// needs a model and this engine has no summarizer.
    pub fn supports(&self, policy: Policy) -> Result<()> {
        let planner = self.planner(policy);
        if planner.needs_model() && self.summary_jobs.is_none() {
            let name = planner.name();
            return Err(Error::usage(format!(
                "the policy {name} needs a model to write its summary; set a summarizer, or use excerpt or lean"
            )));
        }
        Ok(())
    }

    fn planner(&self, policy: Policy) -> Arc<dyn Planner> {
        self.own_planner.clone().unwrap_or_else(|| Arc::new(policy))
    }
}

impl std::fmt::Debug for Engine {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_struct("Engine").field("counter", &self.counter.name()).finish_non_exhaustive()
    }
}
