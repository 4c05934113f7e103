//! Archives an agent's history, decides when to compact it, and lets the agent search what is out of view.
//!
//! [`Engine::prepare`] gives what to send, and [`Engine::observe`] takes how the request went. The engine knows no
//! backend: it is built from a [`Store`], a [`RecoveryIndex`] and a [`Codec`].

mod address;
mod align;
mod deadline;
mod export;
mod feedback;
mod hosted;
mod ingest;
mod inspect;
mod intake;
mod ledger;
mod pins;
mod preamble;
mod prepare;
mod recall;
mod recovery;
mod report;
mod request;
mod upkeep;

use std::{
    sync::{Arc, Mutex},
    time::{Duration, SystemTime},
};

use throughline_core::{Codec, Error, ErrorKind, O200k, RecoveryIndex, Result, Store, Summarizer, TokenCounter};
use tokio::task::JoinSet;

pub use address::Address;
pub use export::Exported;
pub use hosted::Supplement;
pub use ingest::{Bookmark, Ingest, Ingested};
pub use inspect::{Inspection, SentMessage, SentRequest};
pub use pins::{NewPin, PinReach};
pub use recovery::{Found, FoundPassage, Page, Search, SearchReach, ToolReply, ToolSpec};
pub use report::{Report, SummaryReport};
pub use request::{Prepared, Request, Settings, ViewRef};
pub use throughline_policy::{Decision, Gate, Policy, Prices, Section, Trigger, Verdict};

/// How often a change is planned again because another process committed first.
const CONFLICT_RETRIES: u32 = 200;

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

/// Runs CPU work off the async threads.
async fn blocking<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    match tokio::task::spawn_blocking(work).await.map_err(tokio::task::JoinError::try_into_panic) {
        Ok(result) => result,
        Err(Ok(panic)) => std::panic::resume_unwind(panic),
        Err(Err(cancelled)) => Err(Error::new(ErrorKind::Io, "the runtime is stopping").because(cancelled)),
    }
}

/// Tries again for as long as other writers get there first.
async fn until_committed<T, F: Future<Output = Result<T>>>(mut attempt: impl FnMut() -> F) -> Result<T> {
    for conflicts in 0..CONFLICT_RETRIES {
        match attempt().await {
            Err(error) if error.kind() == ErrorKind::Conflict => {
                tokio::time::sleep(Duration::from_millis(conflicts.min(20).into())).await;
            }
            done => return done,
        }
    }
    attempt().await
}

fn now() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().map_or(0, |since| since.as_secs())
}
