use std::{ops::DerefMut, sync::Arc};

use serde::{Deserialize, Serialize};
use throughline_core::{
    Codec, ErrorKind, Format, Mark, RecordScope, Reference, Result, Session, SessionKey, Transcript,
};

use crate::{
    Address, Engine,
    archive::records,
    recovery::hosted::note_compaction,
    runtime,
    session::{
        destination::Destination,
        intake::{FOREIGN_CHECKPOINT, intake},
        ledger::Ledger,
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
    /// Whether messages that were forgotten in this session are left out. By default they are for an agent's log.
    pub skips_forgotten: bool,
    read_to: Option<ReadTo>,
}

#[derive(Clone, Debug)]
struct ReadTo {
    /// The names under which the bookmark is left.
    names: Vec<String>,
    cursor: String,
}

impl Ingest {
    /// A whole history.
    pub fn new(transcript: Transcript, address: Address) -> Self {
        Self { skips_forgotten: transcript.host.is_some(), transcript, address, resumes: None, read_to: None }
    }

    /// The same, leaving a [`Bookmark`] with the reader's `cursor` under the name `log`, such as the log's full path.
    #[must_use]
    pub fn with_bookmark(self, log: impl Into<String>, cursor: impl Into<String>) -> Self {
        Self { read_to: Some(ReadTo { names: vec![log.into()], cursor: cursor.into() }), ..self }
    }

    /// The same, leaving that bookmark under a second name too, where the log's next bookmark does not replace it.
    #[doc(hidden)]
    #[must_use]
    pub fn with_copy_of_bookmark(mut self, name: String) -> Self {
        if let Some(read_to) = &mut self.read_to {
            read_to.names.push(name);
        }
        self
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

impl Ingested {
    /// The bookmark from which a reader goes on that has come as far as `cursor`.
    #[doc(hidden)]
    pub fn bookmark(self, cursor: String) -> Bookmark {
        Bookmark { session: self.session, leaf: self.leaf, cursor }
    }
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

    async fn try_ingest(&self, mut ingest: Arc<Ingest>, destination: &Destination) -> Result<Ingested> {
        let now = runtime::now();
        if let Some(Bookmark { session, leaf, .. }) = &ingest.resumes
            && let Some(end) = self.end_of_session(session, *leaf, &ingest.transcript).await?
        {
            return self.ingest_into(end, ingest, now).await;
        }
        let mut ledger = self.lock_session(&destination.key, destination.parent.as_ref(), now).await?;
        // This comes after the session was read, so that a `forget` in between makes the commit fail.
        let parent = ingest.address.parent.as_deref().or(ingest.transcript.parent.as_deref());
        if ingest.skips_forgotten
            && ingest.resumes.is_none()
            && let Some(rest) = self.without_forgotten(&ledger, parent, &ingest.transcript).await?
        {
            if rest.messages.is_empty() && rest.abandoned.is_empty() && ledger.session.revision == 0 {
                let session = destination.key.clone();
                return Ok(Ingested { session, archived: 0, messages: 0, leaf: Reference(0), notes: rest.notes });
            }
            Arc::make_mut(&mut ingest).transcript = rest;
        }
        if ingest.read_to.is_some() {
            ledger.note_written();
        }
        self.ingest_into(ledger, ingest, now).await
    }

    async fn ingest_into(
        &self,
        mut ledger: impl DerefMut<Target = Ledger> + Send + 'static,
        ingest: Arc<Ingest>,
        now: u64,
    ) -> Result<Ingested> {
        let codec = self.codec.clone();
        let (mut ledger, ingested) = runtime::blocking(move || {
            let ingested = ingest.add_to(&mut ledger, &*codec);
            Ok((ledger, ingested))
        })
        .await?;
        self.save(&mut ledger, now).await?;
        Ok(ingested)
    }
}

impl Ingest {
    /// Leaves what is new, and the bookmark, pending in the ledger.
    fn add_to(&self, ledger: &mut Ledger, codec: &dyn Codec) -> Ingested {
        let before = ledger.session.messages;
        let after = self.resumes.as_ref().map(|bookmark| bookmark.leaf);
        let aligned = intake(ledger, codec, &self.transcript, &self.address, after);
        note_compaction(ledger, &self.transcript, &aligned.client_list, after.unwrap_or_default());

        let session = ledger.session.key.clone();
        if let Some(ReadTo { names, cursor }) = &self.read_to {
            let bookmark = Bookmark { session: session.clone(), leaf: aligned.leaf, cursor: cursor.clone() };
            for name in names {
                let key = records::bookmark(&self.address, name);
                ledger.add_marks(vec![Mark::of(key.as_bytes())]);
                ledger.add_record(records::record(key, &bookmark));
            }
        }
        let mut notes = self.transcript.notes.clone();
        notes.extend(aligned.foreign_checkpoint.then(|| FOREIGN_CHECKPOINT.to_owned()));
        let messages = ledger.session.messages;
        Ingested { session, archived: messages - before, messages, leaf: aligned.leaf, notes }
    }
}
