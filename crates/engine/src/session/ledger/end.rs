//! The end of a session: all that a log's new part is aligned with, however long the history before it is.

use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};
use throughline_core::{Fingerprint, Message, RecordScope, Reference, Result, Session, SessionKey, Transcript, ViewId};

use super::Ledger;
use crate::{Engine, archive::records, runtime};

/// The items that we wrote into the views up to `through`, so that a log can be checked for them without those views.
#[derive(Serialize, Deserialize)]
struct Written {
    through: ViewId,
    fingerprints: Vec<u8>,
}

impl Ledger {
    /// Stores what [`Engine::end_of_session`] must know of the views. It holds until the next view.
    pub fn note_written(&mut self) {
        if self.session.newest_view == ViewId::default() {
            return;
        }
        let items: Vec<Fingerprint> = self.derived.keys().copied().collect();
        let written = Written { through: self.session.newest_view, fingerprints: Fingerprint::encode(&items) };
        self.add_record(records::record(records::WRITTEN, &written));
    }
}

impl Engine {
    /// A ledger of only the original `after` and the newer ones, in which `part` aligns after that original as it would
    /// in the whole. `None` where the whole is needed.
    pub(crate) async fn end_of_session(
        &self,
        key: &SessionKey,
        after: Reference,
        part: &Transcript,
    ) -> Result<Option<Box<Ledger>>> {
        let Some(session) = self.store.session(key).await? else { return Ok(None) };
        if self.may_hold_our_words(&session, part).await? {
            return Ok(None);
        }
        let nodes = self.store.nodes(session.archive, after..=session.newest).await?;
        // An ancestor's archive may hold the first of them.
        if nodes.is_empty() || !nodes.iter().map(|node| node.reference.0).eq(after.0..=session.newest.0) {
            return Ok(None);
        }
        let codec = self.codec.clone();
        runtime::blocking(move || {
            let mut ledger = Ledger::empty(session.clone(), Vec::new());
            ledger.take_in(&*codec, nodes, &[], Vec::new())?;
            ledger.mark_saved(session);
            Ok(Some(Box::new(ledger)))
        })
        .await
    }

    async fn may_hold_our_words(&self, session: &Session, part: &Transcript) -> Result<bool> {
        if session.newest_view == ViewId::default() {
            return Ok(false);
        }
        let written: Option<Written> = self.recorded(&RecordScope::Session(session.archive), records::WRITTEN).await?;
        let current = written.filter(|written| written.through == session.newest_view);
        let Some(ours) = current.and_then(|written| Fingerprint::decode(&written.fingerprints)) else {
            return Ok(true);
        };
        let ours: FxHashSet<Fingerprint> = ours.into_iter().collect();
        let abandoned = part.abandoned.iter().flat_map(|branch| &branch.messages);
        Ok(part.messages.iter().chain(abandoned).flat_map(Message::fingerprints).any(|item| ours.contains(item)))
    }
}
