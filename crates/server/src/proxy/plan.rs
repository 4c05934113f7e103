//! Asks the engine what to send, and falls back where it cannot say.

use axum::http::StatusCode;
use throughline_core::{ErrorKind, Result, Transcript};
use throughline_engine::{Address, Ingest, Prepared, Request};

use super::{Shared, passing::Passing, refusal::Refusal};

/// What to send.
pub(super) struct Plan {
    pub prepared: Prepared,
    /// Whether the store has it. If not, it leaves out nothing new.
    pub archived: bool,
}

impl Plan {
    /// In tokens or in pictures and files. A compaction starts from the originals, so the other can grow.
    pub fn is_smaller_than(&self, other: &Self) -> bool {
        let media = |plan: &Self| plan.prepared.messages.iter().map(|it| it.effects().media.len()).sum::<usize>();
        media(self) < media(other) || self.prepared.report.tokens_after < other.prepared.report.tokens_after
    }
}

impl Shared {
    /// `None` means that the request is best sent as it came.
    pub(super) async fn plan(&self, request: &Request) -> Result<Option<Plan>, Refusal> {
        let error = match self.engine.prepare(request.clone()).await {
            Ok(prepared) => {
                self.announce(&prepared);
                return Ok(Some(Plan { prepared, archived: true }));
            }
            Err(error) => error,
        };
        if matches!(error.kind(), ErrorKind::Input | ErrorKind::Usage | ErrorKind::CannotFit | ErrorKind::Plan) {
            self.warn_of(Passing::CannotCompact, &request.address, Some(&error.to_string()));
            return Ok(None);
        }
        // Only a strict compaction fails with its summarizer.
        if error.kind() == ErrorKind::Model {
            return Err(Refusal::new(StatusCode::BAD_GATEWAY, error.to_string()));
        }
        self.metrics.store_failures.inc();
        tracing::warn!("the archive failed, so nothing new is left out: {error:#}");
        let prepared = self.engine.prepare_unarchived(request.clone()).await.map_err(|_| Refusal::unarchived())?;
        Ok(Some(Plan { prepared, archived: false }))
    }

    /// Archives a history, and gives the address of its end. `None` if the store has failed.
    pub(super) async fn archive(&self, history: Transcript, address: &Address) -> Option<Address> {
        match self.engine.ingest(Ingest::new(history, address.clone())).await {
            Ok(ingested) => {
                let mut end = Address::from(&ingested.session);
                end.branch = Some(ingested.leaf);
                Some(end)
            }
            Err(error) => {
                self.metrics.store_failures.inc();
                tracing::warn!("the archive failed, so a side request goes on as it came: {error:#}");
                None
            }
        }
    }

    fn announce(&self, Prepared { report, .. }: &Prepared) {
        self.metrics.prepared(report);
        match report.compacted {
            true => tracing::info!("{report}; compacted, as {}", report.decision.reason),
            false => tracing::debug!("{report}; {}", report.decision.reason),
        }
        report.notes.iter().for_each(|note| tracing::info!(session = ?report.session, "{note}"));
    }

    /// Feedback that cannot be stored must not cost the client its reply.
    pub(super) fn tolerate(&self, stored: Result<()>) {
        if let Err(error) = stored {
            self.metrics.store_failures.inc();
            tracing::warn!("the archive failed to note a reply: {error:#}");
        }
    }
}
