//! For an agent whose requests we do not write, and to whose context we can only add.

use serde::{Deserialize, Serialize};
use throughline_core::{Entry, RecordScope, Reference, Result, Session, Transcript};
use throughline_policy::kit::is_checkpoint;

use crate::{Address, Engine, archive::records, recovery::VisibleText, session::ledger::Ledger};

/// Text that the host's model sees in place of the history up to an original.
#[derive(Serialize, Deserialize)]
pub(crate) struct StandIn {
    pub through: Reference,
    pub text: String,
}

/// Notes the last of a log's own compactions. Its messages are `client_list`, and follow the original `start`.
pub(crate) fn note_compaction(ledger: &mut Ledger, transcript: &Transcript, client_list: &[Entry], start: Reference) {
    if let Some(summary) = transcript.host_summaries.last() {
        let last_folded = summary.after.checked_sub(1).and_then(|last| client_list.get(last));
        let stand_in = StandIn { through: last_folded.map_or(start, |entry| entry.last), text: summary.text.clone() };
        ledger.add_record(records::record(records::HOST_COMPACTION, &stand_in));
        // The model no longer sees what an earlier compaction of ours left it.
        if !summary.text.is_empty() && !is_checkpoint(&summary.text) {
            ledger.session.compaction = None;
        }
    }
}

impl Engine {
    pub(crate) async fn stand_in(&self, session: &Session, key: &str) -> Result<Option<StandIn>> {
        self.recorded(&RecordScope::Session(session.archive), key).await
    }

    /// Whether the host has compacted by itself, and nothing was added since.
    pub async fn lacks_supplement(&self, address: &Address) -> Result<bool> {
        let session = self.session(address).await?;
        let Some(compaction) = self.stand_in(&session, records::HOST_COMPACTION).await? else { return Ok(false) };
        let added = self.stand_in(&session, records::HOST_SUPPLEMENT).await?;
        Ok(!is_checkpoint(&compaction.text) && added.is_none_or(|added| added.through < compaction.through))
    }

    /// The same as [`recall`](Self::recall), among what came before the last compaction in the host's log.
    pub async fn recall_after_host(&self, address: &Address, prompt: &str) -> Result<Option<String>> {
        let session = self.session(address).await?;
        let Some(StandIn { through, mut text }) = self.stand_in(&session, records::HOST_COMPACTION).await? else {
            return Ok(None);
        };
        let lineage = self.lineage(&session).await?;
        self.note_forks(&session).await?;
        let branch = self.ancestors(&lineage, session.leaf).await?;
        if !branch.contains(through) {
            return Ok(None);
        }
        let added = self.stand_in(&session, records::HOST_SUPPLEMENT).await?;
        text.extend(added.iter().filter(|added| added.through >= through).flat_map(|added| ["\n", &added.text]));
        self.recall_beyond(&lineage, VisibleText::of_all_after(through, branch, text), prompt).await
    }
}
