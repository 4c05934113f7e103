//! Archives an agent's history, decides when to compact it, and lets the agent search what is out of view.
//!
//! [`Engine::prepare`] gives what to send, and [`Engine::observe`] takes how the request went. The engine knows no
//! backend: it is built from a [`Store`], a [`RecoveryIndex`] and a [`Codec`].

mod address;
mod align;
mod deadline;
mod destination;
mod export;
mod feedback;
mod hosted;
mod ingest;
mod inspect;
mod intake;
mod ledger;
mod lineage;
mod model;
mod pins;
mod preamble;
mod prepare;
mod prepared;
mod project;
mod recall;
mod records;
mod recovery;
mod report;
mod request;
mod runtime;
mod settings;
mod upkeep;

use std::sync::{Arc, Mutex};

pub use address::Address;
pub use export::Exported;
pub use hosted::Supplement;
pub use ingest::{Bookmark, Ingest, Ingested};
pub use inspect::{Inspection, SentMessage, SentRequest};
pub use pins::{NewPin, PinReach};
pub use prepared::{Prepared, ViewRef};
pub use recovery::{Found, FoundPassage, Page, Search, SearchReach, ToolReply, ToolSpec};
pub use report::{Report, Status, SummaryReport};
pub use request::Request;
pub use settings::Settings;
use throughline_core::{Codec, O200k, RecoveryIndex, Result, Store, Summarizer, TokenCounter};
pub use throughline_policy::{Decision, Gate, Policy, Prices, Section, Trigger, Verdict};
use tokio::task::JoinSet;

/// The engine. Clones share everything, and all may be used at once.
#[derive(Clone)]
pub struct Engine {
    store: Arc<dyn Store>,
    index: Arc<dyn RecoveryIndex>,
    codec: Arc<dyn Codec>,
    counter: Arc<dyn TokenCounter>,
    summaries: Option<Arc<prepare::Summaries>>,
    ledgers: Arc<ledger::Ledgers>,
    indexing: Arc<Mutex<JoinSet<Result<()>>>>,
}

impl Engine {
    /// An engine that counts o200k tokens and calls no model.
    pub fn new(store: Arc<dyn Store>, index: Arc<dyn RecoveryIndex>, codec: Arc<dyn Codec>) -> Self {
        let (counter, summaries) = (Arc::new(O200k), None);
        Self { store, index, codec, counter, summaries, ledgers: Arc::default(), indexing: Arc::default() }
    }

    /// The same engine, adding a model's summary to each checkpoint.
    #[must_use]
    pub fn with_summarizer(self, summarizer: Arc<dyn Summarizer>) -> Self {
        Self { summaries: Some(Arc::new(prepare::Summaries::new(summarizer))), ..self }
    }

    /// The same engine, counting in another vocabulary.
    #[must_use]
    pub fn with_counter(self, counter: Arc<dyn TokenCounter>) -> Self {
        Self { counter, ledgers: Arc::default(), ..self }
    }
}

impl std::fmt::Debug for Engine {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_struct("Engine").field("counter", &self.counter.name()).finish_non_exhaustive()
    }
}
