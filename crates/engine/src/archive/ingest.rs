use std::sync::Arc;

use serde::{Deserialize, Serialize};
use throughline_core::{ErrorKind, Format, Mark, RecordScope, Reference, Result, Session, SessionKey, Transcript};

use crate::{
    Address, Engine,
    archive::records,
    runtime,
    session::{
        destination::Destination,
        intake::{FOREIGN_CHECKPOINT, intake},
    },
};

/// How far a log was read.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Bookmark {
    /// The session that the log went into.
    pub session: SessionKey,
    /// The original that the part already read ends on.
    pub leaf: Reference,
    /// The reader's own note of its place.
    pub cursor: String,
}

/// A history to archive.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Ingest {
    /// The history, or with `resumes`, its new part.
    pub transcript: Transcript,
    /// Its session.
    pub address: Address,
    /// The bookmark that the reader went on from.
    pub resumes: Option<Bookmark>,
    read_to: Option<ReadTo>,
}

#[derive(Clone, Debug)]
struct ReadTo {
    log: String,
    cursor: String,
}

impl Ingest {
    /// A whole history.
    pub fn new(transcript: Transcript, address: Address) -> Self {
        Self { transcript, address, resumes: None, read_to: None }
    }

    /// The same, leaving a [`Bookmark`] with the reader's `cursor` under the name `log`, such as the log's full path.
    #[must_use]
    pub fn with_bookmark(self, log: impl Into<String>, cursor: impl Into<String>) -> Self {
        Self { read_to: Some(ReadTo { log: log.into(), cursor: cursor.into() }), ..self }
    }
}

/// What [`Engine::ingest`] did.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Ingested {
    /// The session that the history went into.
    pub session: SessionKey,
    /// How many originals were new.
    pub archived: u64,
    /// How many the session now holds itself.
    pub messages: u64,
    /// The original that the history ends on.
    pub leaf: Reference,
    /// What else the user should know.
    pub notes: Vec<String>,
}

impl Engine {
    /// Archives what is new in a history. It is indexed by [`index`](Self::index), or else by the next search.
    pub async fn ingest(&self, ingest: Ingest) -> Result<Ingested> {
        let destination = match &ingest.resumes {
            Some(bookmark) => Destination::new(bookmark.session.clone(), None),
            None => self.destination(&ingest.address, &ingest.transcript).await?,
        };
        let ingest = Arc::new(ingest);
        match &ingest.resumes {
            Some(Bookmark { leaf, .. })
                if ingest.transcript.messages.is_empty()
                    && ingest.transcript.abandoned.is_empty()
                    && ingest.transcript.host_summaries.is_empty() =>
            {
                let messages = self.session(&Address::from(&destination.key)).await?.messages;
                let notes = ingest.transcript.notes.clone();
                Ok(Ingested { session: destination.key, archived: 0, messages, leaf: *leaf, notes })
            }
            _ => runtime::until_committed(|| self.try_ingest(ingest.clone(), &destination)).await,
        }
    }

    /// The session at an address, which is begun without messages if it is new.
    pub async fn ensure_session(&self, address: &Address) -> Result<Session> {
        match self.session(address).await {
            Err(error) if error.kind() == ErrorKind::NoSession => {
                self.ingest(Ingest::new(Transcript::new(Format::Chat, Vec::new()), address.clone())).await?;
                self.session(address).await
            }
            found => found,
        }
    }

    /// Where the last [`ingest`](Self::ingest) of this log at this address stopped.
    pub async fn bookmark(&self, address: &Address, log: &str) -> Result<Option<Bookmark>> {
        let key = records::bookmark(address, log);
        let Some((_, session)) = self.store.marked(&address.caller, &[Mark::of(key.as_bytes())], 1).await?.pop() else {
            return Ok(None);
        };
        self.recorded(&RecordScope::Session(session.archive), &key).await
    }

    async fn try_ingest(&self, ingest: Arc<Ingest>, destination: &Destination) -> Result<Ingested> {
        let now = runtime::now();
        let mut ledger = self.lock_session(&destination.key, destination.parent.as_ref(), now).await?;
        let codec = self.codec.clone();
        let before = ledger.session.messages;
        let (mut ledger, ingested) = runtime::blocking(move || {
            let after = ingest.resumes.as_ref().map(|bookmark| bookmark.leaf);
            let aligned = intake(&mut ledger, &*codec, &ingest.transcript, &ingest.address, after);
            crate::recovery::hosted::note_compaction(
                &mut ledger,
                &ingest.transcript,
                &aligned.client_list,
                after.unwrap_or_default(),
            );
            let session = ledger.session.key.clone();
            let messages = ledger.session.messages;
            if let Some(ReadTo { log, cursor }) = &ingest.read_to {
                let bookmark = Bookmark { session: session.clone(), leaf: aligned.leaf, cursor: cursor.clone() };
                let key = records::bookmark(&ingest.address, log);
                ledger.add_marks(vec![Mark::of(key.as_bytes())]);
                ledger.add_record(records::record(key, &bookmark));
            }
            let mut notes = ingest.transcript.notes.clone();
            notes.extend(aligned.foreign_checkpoint.then(|| FOREIGN_CHECKPOINT.to_owned()));
            Ok((ledger, Ingested { session, archived: messages - before, messages, leaf: aligned.leaf, notes }))
        })
        .await?;
        self.save(&mut ledger, now).await?;
        Ok(ingested)
    }
}
