use std::sync::Arc;

use serde::{Deserialize, Serialize};
use throughline_core::{Codec, Edit, Error, ErrorKind, Item, Message, Reference, Result, SessionKey, ViewId};
use throughline_policy::internal::without_tool_advice;

use crate::{Address, Engine, Report, Request};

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
    /// Whether they are the request's own, so that its bytes can go on as they came.
    pub unchanged: bool,
    /// Whether this or an earlier compaction left part of the history out.
    pub abridged: bool,
    /// Whether the request would fit as it was given, as far as the window and the limits on media are known.
    #[doc(hidden)]
    pub given_fits: bool,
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

    /// The messages for a model that lacks the recovery tools: none of our notes tells it to call one.
    #[doc(hidden)]
    pub fn messages_without_tool_advice(&self) -> Vec<Message> {
        let edit = |(item, content): (usize, &Item)| {
            let text = match content {
                Item::Text(text) => &text.text,
                Item::Result(result) => &result.text,
                _ => return None,
            };
            let plain = without_tool_advice(text);
            (plain.len() < text.len()).then(|| Edit::Replace { item, text: plain.into_owned() })
        };
        let plain = |message: &Message| {
            let edits: Vec<Edit> = message.items().iter().enumerate().filter_map(edit).collect();
            // The client's own messages may quote such advice.
            if edits.is_empty() || self.request.transcript.messages.contains(message) {
                return message.clone();
            }
            self.codec.edit(message, &edits).unwrap_or_else(|| message.clone())
        };
        self.messages.iter().map(plain).collect()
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
