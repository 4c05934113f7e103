use std::sync::Arc;

use serde::{Deserialize, Serialize};
use throughline_core::{Codec, Error, ErrorKind, Message, Reference, Result, SessionKey, ViewId};

use crate::{Address, Engine, NoteRequest, Report, Request};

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

impl Engine {
    /// The same address at the branch of a request that was prepared there, wherever the session has gone since.
    pub async fn at_view(&self, address: &Address, view: ViewId) -> Result<Address> {
        let session = self.session(address).await?;
        let stored = self.store.views(session.archive, view..=view).await?.pop();
        let stored =
            stored.ok_or_else(|| Error::new(ErrorKind::NotFound, format!("the session has no view {view}")))?;
        Ok(Address { branch: Some(stored.leaf), ..address.clone() })
    }
}

/// What to send.
#[derive(Clone)]
#[non_exhaustive]
pub struct Prepared {
    /// The messages after the leading instructions.
    pub messages: Vec<Message>,
    /// For each of them, the index of the request's own message that it is or was made from. `None` for one of ours.
    pub sources: Vec<Option<usize>>,
    /// Whether they are the request's own, so that its bytes can go on as they came.
    pub unchanged: bool,
    /// Whether this or an earlier compaction left part of the history out.
    pub abridged: bool,
    /// Whether anything is out of view, if only part of a long result, so that the model needs the recovery tools.
    pub leaves_out: bool,
    /// Whether the request would fit as it was given, as far as the window and the limits on media are known.
    pub given_fits: bool,
    /// What to pass to [`Engine::observe`](crate::Engine::observe).
    pub view: ViewRef,
    /// The original that the history ends on.
    pub leaf: Reference,
    /// With [`Settings::notes`](crate::Settings::notes), once before each compaction: a question for the agent's model.
    pub note: Option<NoteRequest>,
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
